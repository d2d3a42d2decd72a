// A card like an Elastic Fabric Adapter. None of it has been compared with a card in operation.
//
// The commands, masks, rights and counters' names are those of Linux 6.12.122, and the WQEs, CQEs and
// statuses are rdma-core's. That an error at the other end leaves the QP working is from Amazon's SRD.txt.
// The limits here and in adapter.cpp belong to the firmware, and are not confirmed. Nor is the status for a
// wrong Q_Key.
//
// It lacks WQEs of 128 B, inline and unsolicited WRITEs, and completion counters. A CQ that overruns
// overwrites its entries without a report. rdma-core 44 has no WRITE on SRD, and reports GENERAL_ERR for a
// bad rkey, a missing address handle at the target and an unknown GID.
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
