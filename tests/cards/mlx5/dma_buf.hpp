// mlx5's methods for dma-buf regions, data-direct included.
#pragma once

#include "tests/cards/card.hpp"

namespace cards::mlx5 {

// False if the method is another, or if the card plays a kernel without them.
bool answer_dma_buf(Card& card, Context& context, const Method& method);

}  // namespace cards::mlx5
