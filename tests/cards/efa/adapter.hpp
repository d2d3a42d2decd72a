// A card like an Elastic Fabric Adapter. docs/emulated-card.md says where each limit comes from.
#pragma once

#include "tests/cards/model.hpp"

namespace cards::efa {

constexpr uint32_t largest_send_queue = 4096;
constexpr uint32_t smallest_send_queue = 32;
constexpr uint32_t largest_receive_queue = 32768;  // in segments
constexpr uint32_t most_segments = 2;              // of a SEND or a RECV
constexpr uint32_t most_inline = 32;
constexpr uint32_t largest_batch = 16;  // the WQEs that one doorbell may announce
constexpr uint32_t sub_queues = 2;      // of a CQ

Model adapter(std::string name);

}  // namespace cards::efa
