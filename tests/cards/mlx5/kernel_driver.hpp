// The part of the kernel that is mlx5_ib. The rings are the program's own memory, and it is told their
// addresses.
#pragma once

#include "tests/cards/card.hpp"

namespace cards::mlx5 {

std::unique_ptr<Driver> make_kernel_driver(Card& card);

}  // namespace cards::mlx5
