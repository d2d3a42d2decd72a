// The kernel's uverbs commands. The caller holds a CardLock, and each may throw a Refusal.
#pragma once

#include "tests/cards/card.hpp"

namespace cards {

void run_command(Card& card, Context& context, Command& command);

// Destroys what the program has left in a context that it closes.
void release_context(Card& card, const Context& context);

}  // namespace cards
