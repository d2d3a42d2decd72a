// The two firmware commands by which the provider asks whether a QP's data lands in order. No other is
// emulated.
#pragma once

#include "tests/cards/card.hpp"

namespace cards::mlx5 {

// False for any other method.
bool answer_devx(const Card& card, const Context& context, const Method& method);

}  // namespace cards::mlx5
