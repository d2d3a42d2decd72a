#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <functional>

#include "harness/transport/transport.hpp"
#include "harness/verbs/choice.hpp"

namespace rdmabench {

// The verbs objects that each thread has to itself.
enum class Isolation { shared, context, thread_domain };

// The settings that all the QPs of a thread share.
struct ConnectionOptions {
  uint32_t mtu = 0;
  uint8_t sl = 0;
  uint8_t tclass = 0;
  uint32_t flow_label = 0;
  std::optional<uint16_t> pkey;
  uint16_t pkey_index = 0;
  uint32_t read_depth = 1;
  std::optional<uint8_t> ack_timeout;
  uint8_t retries = transport_retries;
  bool rdma_cm = false;
  Isolation isolation = Isolation::shared;
};

// The table's entry for the pkey's partition. It prefers full membership, since two limited members cannot
// talk.
std::optional<uint16_t> find_partition(const std::vector<uint16_t>& table, uint16_t pkey);

// How packets get from one port to the other.
ibv_ah_attr address_of_peer(const PortChoice& own, const PortChoice& peer, const ConnectionOptions& options);

// On RoCE the kernel gives the peer's MAC address one second to resolve, which one lost ARP packet uses up.
// This repeats a call that returns ETIMEDOUT, and returns its last errno.
int despite_lost_arp(const std::function<int()>& call, const std::function<void()>& keep_going);

}  // namespace rdmabench
