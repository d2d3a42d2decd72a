#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <functional>

#include "harness/plan/workload.hpp"
#include "harness/verbs/choice.hpp"

namespace rdmabench {

// rdma_cm's, so that one value serves both ways of connecting. A set top bit would need CAP_NET_RAW.
constexpr uint32_t ud_qkey = 0x01234567;

// With 7, Soft-RoCE retries for ever and a dead peer gives no error.
constexpr uint8_t transport_retries = 6;
// For ever: credits keep RECVs posted, and the wait has its own deadline.
constexpr uint8_t receiver_not_ready_retries = 7;
constexpr uint8_t receiver_not_ready_timer = 12;  // 0.64 ms; the default 0 means 655 ms

ibv_qp_type qp_type_of(Transport transport);

// The entry for the pkey's partition: as a full member if there is one, since two limited members cannot
// talk.
std::optional<uint16_t> find_partition(const std::vector<uint16_t>& table, uint16_t pkey);

// How packets get from one port to the other.
ibv_ah_attr address_of_peer(const PortChoice& own, const PortChoice& peer, const Workload& workload);

// What one QP needs to know to reach RTS.
struct Path {
  Transport transport = Transport::rc;
  uint8_t port = 1;
  uint16_t pkey_index = 0;
  unsigned access = 0;
  ibv_ah_attr address{};
  uint32_t mtu = 0;
  uint8_t read_depth = 0;
  uint32_t own_psn = 0;
  uint32_t peer_psn = 0;
  uint32_t peer_qp = 0;
};

struct Transition {
  ibv_qp_attr attributes;
  int mask;
};

// On RoCE the kernel gives the peer's MAC address one second to resolve, which one lost ARP packet uses up.
// Makes the call, which returns an errno, again if it timed out.
int despite_lost_arp(const std::function<int()>& call, const std::function<void()>& keep_going);

// Exactly the attributes that the transport takes on the way to INIT, RTR or RTS: one more is refused too.
Transition transition_to(ibv_qp_state state, const Path& path);

}  // namespace rdmabench
