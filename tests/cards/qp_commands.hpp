// The uverbs commands about QPs. The caller holds a CardLock, and each may throw a Refusal.
#pragma once

#include "tests/cards/card.hpp"

namespace cards {

void create_qp(Card& card, Context& context, Command& command);
void open_qp(Card& card, Context& context, Command& command);
void modify_qp(Card& card, Context& context, Command& command);
void query_qp(Card& card, Context& context, Command& command);
void destroy_qp(Card& card, Context& context, Command& command);

void release_qps(Card& card, const Context& context);
// The QP that a handle of this context stands for.
Qp& qp_of(const Card& card, const Context& context, uint32_t handle);

}  // namespace cards
