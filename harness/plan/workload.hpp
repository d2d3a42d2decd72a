#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "benchmarks/stream/ring_plan.hpp"
#include "common/units.hpp"
#include "harness/plan/params.hpp"
#include "harness/plan/service.hpp"

namespace rdmabench {

// Each lists its values in the order of its axis's words.
enum class Op { write, read, send, write_imm, send_imm, fetch_add, compare_swap };
enum class Transport { rc, uc, ud, tcp };
enum class SetUpCall { register_memory, create_qp, create_cq, create_ah, connect, connect_cm };
enum class Isolation { shared, context, thread_domain };

enum class Loop {
  stream,     // keeps a window of requests in flight: a rate
  ping_pong,  // the target answers each message: half a round trip
  batch,      // posts requests and waits for the last to complete: a round trip
  open,       // posts each request when it is due, whatever became of the others
  set_up,     // makes one verbs object after another
  ring,       // numbered parts through a ring of buffers, with credits
  relay,      // the same, through ranks that send on what they receive
  // The rest have a server, each of whose threads meets every client.
  fan_out,        // datagrams to the clients
  fan_in,         // datagrams to the server
  request_reply,  // each client keeps a window of requests in flight
  sequencer,      // the same, and each reply is a number
  atomics,        // on the server's words, while it sleeps
  shipping,       // a function's input or output crosses the wire
};

inline bool has_server(Loop loop) {
  return loop >= Loop::fan_out;
}
inline bool is_fan(Loop loop) {
  return loop == Loop::fan_out || loop == Loop::fan_in;
}
inline bool has_ring(Loop loop) {
  return loop == Loop::ring || loop == Loop::relay;
}
inline bool measures_latency(Loop loop) {
  return loop != Loop::stream && !is_fan(loop) && !has_ring(loop);
}
inline bool measures_rate(Loop loop) {
  return loop != Loop::ping_pong && loop != Loop::batch && loop != Loop::set_up;
}

// The source of a flow starts each operation, whichever way the data goes.
enum class Role { source, target };

Op op_of(const Params& params);
Transport transport_of(const Params& params);
std::string to_text(Op op);
std::string to_text(Transport transport);
std::string to_text(Role role);
std::string to_text(Loop loop);

inline bool is_atomic(Op op) {
  return op == Op::fetch_add || op == Op::compare_swap;
}
inline bool fetches(Op op) {
  return op == Op::read || is_atomic(op);
}
inline bool is_send(Op op) {
  return op == Op::send || op == Op::send_imm;
}
inline bool is_write(Op op) {
  return op == Op::write || op == Op::write_imm;
}
inline bool has_immediate(Op op) {
  return op == Op::write_imm || op == Op::send_imm;
}
inline bool consumes_receive(Op op) {
  return is_send(op) || op == Op::write_imm;
}

// The loop that measures an operation's latency in the way that perftest does.
inline Loop latency_loop(Op op) {
  return fetches(op) ? Loop::batch : Loop::ping_pong;
}

constexpr uint64_t ud_header_bytes = 40;

inline uint64_t round_up(uint64_t value, uint64_t unit) {
  return (value + unit - 1) / unit * unit;
}

// Part of a message that is to be gathered. The pieces lie apart from each other, behind their slot's
// message.
struct Piece {
  uint64_t in_slot;
  uint64_t in_message;
  uint32_t bytes;
};

// The distance between the buffers of consecutive messages.
uint64_t slot_stride(const Params& params);

// When a timed window ends: at whichever is given and comes first.
struct Limit {
  std::optional<uint64_t> operations;
  std::optional<Duration> duration;
};

// A point's values in force, in the form that set-up and the loops use. Every rank builds the same one.
struct Workload {
  // Throws Failure for values that resolve() could not have made.
  explicit Workload(const Params& params);

  Loop loop;
  Op op;
  Transport transport;
  uint64_t size;
  bool inlined;

  uint32_t postlist;
  uint32_t signal_every;
  uint32_t depth;
  uint32_t batch;
  uint32_t rx_depth;
  uint32_t rx_postlist;
  uint32_t credit_batch;  // RECVs granted to the sender at a time; 0 for no credits
  uint32_t read_depth;
  uint32_t poll_batch;
  uint32_t qps;
  uint32_t threads;  // with a server, the server's

  uint64_t stride;
  uint64_t slots;  // per QP; a QP's message k uses slot k modulo this
  uint64_t align;
  uint64_t offset;
  bool huge_pages;
  bool relaxed_ordering;
  bool random_access;  // that slot's place in memory is then scrambled
  uint64_t regions;
  std::vector<Piece> pieces;  // none for a message that lies whole
  bool copies_pieces;

  uint32_t mtu;
  uint8_t sl;
  uint8_t tclass;
  uint32_t flow_label;
  std::optional<uint16_t> pkey;
  uint16_t pkey_index;

  bool rdma_cm;
  bool srq;
  bool events;
  bool wr_api;
  bool extended_cq;
  bool lock_free_cq;
  bool nic_timestamps;
  Isolation isolation;

  double rate;  // of an open loop, in operations a second
  bool poisson;
  SetUpCall call;
  Service service;
  RingPlan ring;

  Limit limit;
  Limit warmup;
  bool verify;
  uint32_t check_rounds;  // of a check run, each as long as `limit`; 0 for a timed window
  bool samples_arrivals;

  bool reliable() const { return transport == Transport::rc || transport == Transport::tcp; }
  bool polls_memory() const { return loop == Loop::ping_pong && op == Op::write; }

  bool is_server(Role role) const { return (role == Role::source) == (loop == Loop::fan_out); }
  // The other loops check a round's messages after it, each in a buffer of its own.
  bool checks_on_arrival() const { return check_rounds > 0 && (polls_memory() || has_server(loop)); }
  uint64_t bytes_per_operation() const {
    return loop == Loop::shipping ? service.shipped_size() : size + service.reply_size;
  }
  uint32_t sges() const { return pieces.empty() || copies_pieces ? 1 : pieces.size(); }
  bool is_busy(Role role) const {
    return posts(role) || receives(role) || has_ring(loop) || (has_server(loop) && loop != Loop::atomics);
  }

  // For the loops between pairs of threads.
  bool posts(Role role) const { return role == Role::source || loop == Loop::ping_pong; }
  bool receives(Role role) const { return consumes_receive(op) && has_inbox(role); }
  bool has_outbox(Role role) const {
    return op == Op::read ? role == Role::target : !is_atomic(op) && posts(role);
  }
  bool has_inbox(Role role) const {
    return role == Role::target ? op != Op::read : fetches(op) || loop == Loop::ping_pong;
  }
};

}  // namespace rdmabench
