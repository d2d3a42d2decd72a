#include "harness/plan/workload.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "common/error.hpp"
#include "harness/plan/axis.hpp"
#include "harness/verbs/queue_sizes.hpp"

namespace rdmabench {
namespace {

const std::vector<std::string> loop_names = {
    "stream", "ping-pong",     "batch",     "open",    "set-up",           "ring", "relay", "fan-out",
    "fan-in", "request-reply", "sequencer", "atomics", "function-shipping"};

template <typename Enum>
Enum from_word(const std::vector<std::string>& words, const std::string& word) {
  const auto found = std::ranges::find(words, word);
  if (found == words.end())
    throw Failure(fmt::format("'{}' is unknown here; run the same version at both ends", word));
  return static_cast<Enum>(found - words.begin());
}

// It comes first, so it also checks the values that the other members are made from.
Loop checked_loop(const Params& params) {
  for (const auto& [name, value] : params.values().items) {
    const Axis* axis = find_axis(name);
    if (axis == nullptr || axis->accepts(value)) continue;
    throw Failure(fmt::format("the plan has '{}' for {}; run the same version at both ends", to_text(value),
                              axis->flag()));
  }
  return from_word<Loop>(loop_names, params.word("loop"));
}

Limit limit_of(const Params& params, const std::string& operations, const std::string& duration) {
  Limit limit;
  if (const auto count = params.given(operations)) limit.operations = *count;
  if (const auto nanoseconds = params.given(duration)) limit.duration = Duration(*nanoseconds);
  return limit;
}

uint64_t slots_per_qp(const Params& params, Loop loop, uint64_t stride) {
  if (has_server(loop) || loop == Loop::set_up) return 1;
  const uint64_t per_slot = stride * params.number("qps");
  if (has_ring(loop)) return round_up(params.number("ring"), per_slot) / per_slot;
  return params.number("working_set") / stride / params.number("qps");
}

// Each starts on a cache line, with an unused one before it.
std::vector<Piece> pieces_of(const Params& params) {
  constexpr uint64_t line = 64;
  const uint64_t size = params.number("size");
  const uint64_t count = params.given("pieces").value_or(0);
  std::vector<Piece> pieces;
  uint64_t in_slot = size;
  uint64_t in_message = 0;
  for (uint64_t index = 0; index < count; ++index) {
    const auto bytes = static_cast<uint32_t>(share_of(size, index, count));
    in_slot = round_up(in_slot, line) + line;
    pieces.push_back({in_slot, in_message, bytes});
    in_slot += bytes;
    in_message += bytes;
  }
  return pieces;
}

}  // namespace

Op op_of(const Params& params) {
  return static_cast<Op>(params.choice("op"));
}

Transport transport_of(const Params& params) {
  return static_cast<Transport>(params.choice("transport"));
}

std::string to_text(Op op) {
  return find_axis("op")->words.at(static_cast<size_t>(op));
}

std::string to_text(Transport transport) {
  return find_axis("transport")->words.at(static_cast<size_t>(transport));
}

std::string to_text(Role role) {
  return role == Role::source ? "source" : "target";
}

std::string to_text(Loop loop) {
  return loop_names.at(static_cast<size_t>(loop));
}

uint64_t slot_stride(const Params& params) {
  // A UD header lands in the gap before its payload, so that the payload is what is aligned.
  const uint64_t header = transport_of(params) == Transport::ud ? ud_header_bytes : 0;
  const auto pieces = pieces_of(params);
  const uint64_t bytes = pieces.empty() ? params.number("size") : pieces.back().in_slot + pieces.back().bytes;
  return round_up(std::max<uint64_t>(bytes, 1) + header, params.number("align"));
}

Workload::Workload(const Params& params)
    : loop(checked_loop(params)),
      op(op_of(params)),
      transport(transport_of(params)),
      size(params.number("size")),
      inlined(params.has("inlined") && params.flag("inlined")),
      postlist(params.given("postlist").value_or(1)),
      signal_every(params.given("signal_every").value_or(1)),
      depth(params.given("depth").value_or(1)),
      batch(params.given("batch").value_or(1)),
      rx_depth(params.given("rx_depth").value_or(0)),
      rx_postlist(params.given("rx_postlist").value_or(1)),
      credit_batch(params.given("credit_batch").value_or(0)),
      read_depth(params.given("read_depth").value_or(1)),
      poll_batch(params.given("poll_batch").value_or(1)),
      qps(params.number("qps")),
      threads(params.number("threads")),
      stride(slot_stride(params)),
      slots(slots_per_qp(params, loop, stride)),
      align(params.number("align")),
      offset(params.number("offset")),
      huge_pages(params.flag("huge_pages")),
      relaxed_ordering(params.flag("relaxed_ordering")),
      random_access(params.choice("access") == 1),
      regions(params.given("regions").value_or(1)),
      pieces(pieces_of(params)),
      copies_pieces(params.choice("gather") == 1),
      mtu(params.number("mtu")),
      sl(params.number("sl")),
      tclass(params.number("tclass")),
      flow_label(params.number("flow_label")),
      pkey(params.given("pkey")),
      pkey_index(params.given("pkey_index").value_or(0)),
      rdma_cm(params.flag("rdma_cm")),
      srq(params.flag("srq")),
      events(params.flag("events")),
      wr_api(params.word("post_api") == "wr"),
      extended_cq(params.word("poll_api") == "extended"),
      lock_free_cq(params.flag("lock_free_cq")),
      nic_timestamps(params.flag("nic_timestamps")),
      isolation(from_word<Isolation>({"shared", "context", "thread-domain"}, params.word("isolation"))),
      rate(static_cast<double>(params.given("rate").value_or(0))),
      poisson(params.choice("arrivals") == 1),
      call(static_cast<SetUpCall>(params.choice("call"))),
      service(has_server(loop) ? Service(params) : Service()),
      ring(has_ring(loop) ? RingPlan(params) : RingPlan()),
      limit(limit_of(params, "iterations", "duration_ns")),
      warmup(limit_of(params, "warmup_iterations", "warmup_ns")),
      verify(params.flag("verify")),
      check_rounds(params.given("check_rounds").value_or(0)),
      samples_arrivals(params.has("samples_arrivals") && params.flag("samples_arrivals")) {
  const bool whole_batches = loop != Loop::batch || (batch % postlist == 0 && signal_every == batch);
  if (slots == 0 || slots * qps % regions != 0 || (loop == Loop::open && rate <= 0) || size > UINT32_MAX ||
      depth < least_depth(postlist, signal_every) || !whole_batches ||
      (loop == Loop::ping_pong && fetches(op)) || (polls_memory() && size == 0) ||
      (is_atomic(op) && size != sizeof(uint64_t)) ||
      (!limit.operations && !limit.duration && !ring.total_bytes && !ring.forever) ||
      (transport == Transport::tcp && !has_ring(loop)) || !warmup.duration) {
    throw Failure("the plan contradicts itself; run the same version at both ends");
  }
}

}  // namespace rdmabench
