// The part of the kernel that is efa. The rings are the kernel's or the card's memory, which the program
// maps.
#pragma once

#include "tests/cards/card.hpp"

namespace cards::efa {

std::unique_ptr<Driver> make_kernel_driver(Card& card);

}  // namespace cards::efa
