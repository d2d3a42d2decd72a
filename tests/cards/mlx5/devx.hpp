// The firmware commands by which the provider asks for capabilities and whether a QP's data lands in order,
// and resets a DCI's stream. No other is emulated.
#pragma once

#include "tests/cards/card.hpp"

namespace cards::mlx5 {

// False for any other method.
bool answer_devx(const Card& card, const Context& context, const Method& method);

}  // namespace cards::mlx5
