#pragma once

// What the kernels with a server share. The server's threads are on rank 0, and each of them meets every
// thread of clients on the other ranks.

#include <span>
#include <vector>

#include "common/pattern.hpp"
#include "harness/plan/benchmark.hpp"
#include "harness/plan/resolver.hpp"
#include "harness/run/worker.hpp"

namespace rdmabench::client_server {

// clang-format off
inline const Axis<int64_t> workers({.name = "workers", .fallback = automatic, .min = 1, .max = 1024,
    .help = "server threads on each port (auto: --threads)"});
inline const Axis<int64_t> window({.name = "window", .fallback = 1, .min = 1, .max = 65536,
    .help = "requests that each client has in flight, or sequences on each QP"});
// clang-format on
inline const param::Key<int64_t> client_ranks{"client_ranks"};
inline const param::Key<bool> reply_inlined{"reply_inlined"};

// The axes that all these kernels take.
inline AxisList usual_axes() {
  return AxisList{&axis::clients, &axis::events} + axis::of_extended_apis() + axis::of_buffers();
}

// For a benchmark's sweep.
KeyAxis doubling_clients(int64_t most);

// The clients of one thread.
struct ClientGroup {
  uint32_t rank = 0;  // counting only the clients' ranks, from 0
  uint32_t first_client = 0;
  uint32_t clients = 0;
};

// A point's values in force, as these kernels use them.
struct Shape : QueueShape {
  explicit Shape(const Params& params);

  uint32_t clients;
  uint32_t workers;
  uint32_t window;
  uint32_t qps;  // the datagram QPs of a worker
  std::vector<ClientGroup> groups;

  size_t group_of(uint32_t client) const;
};

// How the messages in one direction travel. Without a transport there are none.
struct Direction {
  const Transport* transport = nullptr;
  Op op = Op::send;
  uint64_t bytes = 0;
  bool inlined = false;

  bool is_datagram() const { return transport != nullptr && !transport->connected; }
  uint32_t header_bytes() const { return transport != nullptr ? transport->header_bytes : 0; }
};

// A thread's QPs, without its memory. Each pair of a client and a worker has a connected QP, if a direction
// needs one. For datagrams a client has one QP, and a worker `qps`.
EndpointSpec queues_of(const Workload& workload, const Shape& shape, bool is_server, uint32_t thread,
                       const Direction& sends, const Direction& receives);

// For KernelType::threads.
ThreadRange threads(const Workload& workload, Role role, int rank);

// The steps of resolve(), in order. Each throws Unsupported.

// Spreads the clients over the ranks, and over the CPUs that the server leaves them.
void resolve_clients(Resolver& resolver, bool server_runs);
int64_t most_clients_of_a_thread(const Params& params);
void check_message(const Resolver& resolver, const char* flag, int64_t size, const Transport& transport);
// So many queues share a CQ.
void resolve_send_queues(Resolver& resolver, int64_t usual_depth, int64_t queues);
// `expected` messages can be on their way to a queue. The remedy is for a queue that cannot take them.
void resolve_recv_queues(Resolver& resolver, int64_t expected, int64_t usual_depth, int64_t queues,
                         const char* remedy);
// The length of a repetition, and the threads' totals against the ports' limits.
void finish_resolving(Resolver& resolver);

class ClientServerKernel : public Kernel {
 protected:
  ClientServerKernel(Worker& worker, bool is_server);

  const ClientGroup& own_clients() const { return shape_.groups.at(worker_.index()); }
  // What the messages of a client, or of a worker, are filled with.
  Pattern pattern_of(bool server, uint64_t index) const { return {key_, server ? 1U : 0U, index, 0}; }
  void check_bytes(const Pattern& pattern, std::span<const std::byte> bytes) const;
  bool verifies() const { return worker_.workload().verify; }
  bool is_check_run() const { return worker_.workload().is_check_run(); }

  Worker& worker_;
  const Endpoint& endpoint_;
  Shape shape_;
  bool is_server_;
  uint64_t key_;  // the same for a server and all its clients, and new for each repetition
};

}  // namespace rdmabench::client_server
