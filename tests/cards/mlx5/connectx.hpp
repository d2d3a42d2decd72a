// A card like a ConnectX-6. docs/emulated-card.md says where each limit comes from.
#pragma once

#include "tests/cards/model.hpp"

namespace cards::mlx5 {

constexpr uint32_t block_size = 64;    // a send queue is made of these
constexpr uint32_t segment_size = 16;  // and a WQE of these
constexpr uint32_t largest_send_wqe = 1024;
constexpr uint32_t largest_receive_wqe = 512;
constexpr uint32_t largest_read_wqe = 512;
constexpr uint32_t largest_queue = 1U << 15;  // in blocks or RECVs
constexpr uint32_t blueflame_register_size = 512;
constexpr uint8_t log_reads_at_once = 4;
constexpr uint8_t log_most_streams = 4;  // of a DCI, in all and in error

Model connectx6(std::string name, Link link);

}  // namespace cards::mlx5
