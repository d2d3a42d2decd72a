// Registering memory: the host's pages, a peer's through its module, or a dma-buf. The caller holds a
// CardLock, and each may throw a Refusal.
#pragma once

#include "tests/cards/card.hpp"

namespace cards {

const Mr& register_address(Card& card, Context& context, const ib_uverbs_reg_mr& input);

// Answers UVERBS_METHOD_REG_DMABUF_MR, for a driver that has it.
void register_dma_buf(Card& card, Context& context, const Method& method, bool is_data_direct);

}  // namespace cards
