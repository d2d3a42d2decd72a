#include "harness/kernels/pair_resolve.hpp"

#include <algorithm>
#include <numeric>

#include "harness/verbs/credits.hpp"
#include "harness/verbs/mlx5/wqe_size.hpp"

namespace rdmabench {
namespace {

QpSpec sender_of(const Params& params) {
  const bool is_gathered = params.has(axis::pieces) && !params.is(axis::gather, "copy");
  return {.transport = &transport_of(params),
          .sges = static_cast<uint32_t>(is_gathered ? params[axis::pieces]
                                                    : std::min<int64_t>(params[axis::size], 1)),
          .inline_bytes = static_cast<uint32_t>(params[param::inlined] ? params[axis::size] : 0),
          .operations = {params[axis::op]}};
}

// The adapter for ibv_wr_* inlines only whole messages, and before rdma-core 64 Soft-RoCE's takes every SGE
// to be as long as the first. One way serves any number of pieces, so that their curve has no step.
void choose_post_api_for_pieces(Resolver& resolver) {
  Params& params = resolver.params;
  if (resolver.post_api_is_automatic && params.has(axis::pieces) &&
      !transport_of(params).needs_wr_api.contains(params[axis::op]) &&
      (!params.is(axis::inline_limit, "off") ||
       std::ranges::any_of(resolver.ports, &Capabilities::wr_api_miscounts_lists)))
    params.set(axis::post_api, "post-send");
}

void check_doorbell(Resolver& resolver, const QpSpec& qp) {
  Params& params = resolver.params;
  if (!params.is(axis::doorbell, "blueflame")) return;
  int64_t bytes = 0;
  for (const Op op : qp.operations) {
    bytes = std::max<int64_t>(
        bytes,
        mlx5::block_bytes * mlx5::blocks_of(mlx5::header_bytes(*qp.transport, op), qp.sges, qp.inline_bytes));
  }
  const int64_t most = resolver.lowest(&Capabilities::blueflame_bytes);
  if (params[axis::postlist] == 1 && bytes <= most) return;
  require(resolver.doorbell_is_automatic,
          "BlueFlame carries a single request of up to {} B, not {} of {} B; give --doorbell plain", most,
          params[axis::postlist], bytes);
  params.set(axis::doorbell, "plain");
}

void check_send_queue(const Resolver& resolver, const QpSpec& sender) {
  const Params& params = resolver.params;
  const int64_t postlist = params[axis::postlist];
  const int64_t signal_every = params[axis::signal_every];
  const int64_t depth = params[axis::depth];
  require(!resolver.must_signal_all() || signal_every == 1, "this device needs every request signalled");
  const auto needed = static_cast<int64_t>(least_depth(postlist, signal_every));
  require(depth >= needed,
          "postlist {} with a signal every {} needs a depth of at least {}, not {}; raise --depth", postlist,
          signal_every, needed, depth);
  const int64_t targets = targets_of(params);
  resolver.require_depth(targets > 1 ? "--depth x --targets" : "--depth", depth * targets, sender);
}

void resolve_recv_queue(Resolver& resolver, const QpSpec& sender, Pacing pacing) {
  Params& params = resolver.params;
  if (std::ranges::none_of(sender.operations, consumes_receive)) {
    params.erase(axis::rx_depth);
    params.erase(axis::rx_postlist);
    return;
  }
  const bool answered = pacing == Pacing::awaits_answer;
  const bool reliable = transport_of(params).reliable;
  const int64_t qps = destinations_of(params);
  const int64_t qps_per_queue = params[axis::srq] ? qps : 1;
  const auto limit = resolver.recv_depth_limit();
  const int64_t burst =
      pacing == Pacing::awaits_completion ? params[axis::signal_every] : params[axis::postlist];
  // Nothing holds a UC or UD sender back, so its receiver gets more slack.
  const int64_t usual = answered ? 32 : std::max<int64_t>((reliable ? 512 : 4096) / targets_of(params), 64);
  const int64_t sends = answered ? params[axis::depth] : 1;
  const int64_t cq_room =
      (resolver.lowest(&Capabilities::max_cq_entries) - qps * sends) / (qps / qps_per_queue);
  // On RC the RECVs are also the sender's credits, which must not run out before its depth does.
  const int64_t in_flight =
      reliable && pacing == Pacing::full_queue ? params[axis::depth] * qps_per_queue : 0;
  const int64_t wanted =
      std::max({usual, 2 * in_flight, 4 * burst, 4 * params.given(axis::rx_postlist).value_or(1)});
  const int64_t rx_depth = params.set_default(
      axis::rx_depth, std::max<int64_t>(std::min({wanted, resolver.lowest(limit), cq_room}), 2));
  resolver.require_within("--rx-depth", rx_depth, limit);

  const int64_t usual_list = pacing == Pacing::full_queue ? std::min(rx_depth / 4, rx_depth + 1 - burst) : 1;
  const int64_t list = params.set_default(axis::rx_postlist, std::clamp<int64_t>(usual_list, 1, 16));
  // A ping-pong replies first and reposts afterwards, so it needs a RECV to spare.
  const int64_t needed = list + (answered ? 1 : burst - 1);
  require(rx_depth >= needed, "this point needs an --rx-depth of at least {}, not {}", needed, rx_depth);
  if (!reliable || answered || !resolver.moves_data()) return;
  const uint64_t grant = credit_batch(rx_depth, list, burst);
  params.set(param::credit_batch, static_cast<int64_t>(grant));
  if (transport_of(params).ordered) return;
  const auto for_credits =
      static_cast<int64_t>(CreditMailbox::recvs_for_a_queue(rx_depth, grant)) * targets_of(params);
  require(for_credits <= resolver.lowest(&Capabilities::max_depth),
          "a QP cannot hold the {} RECVs for its targets' credits; lower --targets, and raise --qps",
          for_credits);
}

void check_targets(const Resolver& resolver) {
  const Params& params = resolver.params;
  const Transport& transport = transport_of(params);
  const int64_t streams = params.given(axis::dc_streams).value_or(1);
  for (const Capabilities& port : resolver.ports) {
    const int64_t most = port.limits_of(transport).max_streams;
    require(streams <= most, "{} has {} streams on {}; {} --dc-streams", port.name,
            most > 1 ? std::to_string(most) : "no", transport.title(), most > 1 ? "lower" : "leave out");
  }
  if (targets_of(params) == 1)
    return resolver.require_within("--qps x --threads", params[axis::qps] * params[axis::threads],
                                   &Capabilities::max_qps);
  require(transport.has_targets(), "a QP of {} has one target; use --qps, or --transport dc, xrc, srd or ud",
          transport.title());
  require(!resolver.settings.rdma_cm, "rdma_cm finds one target for each QP; leave out -R");
  require(!params[axis::srq] || !transport.connected, "on {} the targets are the SRQs; leave out --srq",
          transport.title());
  resolver.require_within("--targets x --qps x --threads", destinations_of(params) * params[axis::threads],
                          &Capabilities::max_qps);
}

void check_pieces(const Resolver& resolver, Pacing pacing) {
  const Params& params = resolver.params;
  const auto pieces = params.given(axis::pieces);
  if (!pieces) return;
  require(!fetches(params[axis::op]) && pacing == Pacing::full_queue,
          "only the rate of WRITEs and SENDs can be measured in pieces");
  require(*pieces <= params[axis::size], "a message of {} B cannot have {} pieces; raise --size",
          params[axis::size], *pieces);
  if (params.is(axis::gather, "copy")) return resolver.require_cpu_access();
  require(*pieces == 1 || is_send(params[axis::op]) || !transport_of(params).rdma_has_one_sge,
          "on {} only a SEND can have pieces; use --op send", transport_of(params).title());
  resolver.require_within("--pieces", *pieces, &Capabilities::max_sges);
  require(params[axis::post_api] != "wr" || !params[param::inlined] || *pieces == 1,
          "pieces are inlined only through ibv_post_send; give --inline off");
}

void resolve_buffers(Resolver& resolver, int64_t usual_slots) {
  Params& params = resolver.params;
  const int64_t qps = destinations_of(params);
  const auto stride = static_cast<int64_t>(slot_stride(params));
  // A buffer may be copied into only once its last request has completed.
  const int64_t least = params.has(axis::pieces) ? params[axis::depth] : 0;
  const auto working_set = params.given(axis::working_set);
  int64_t slots = working_set ? *working_set / stride / qps : least > 0 ? least : usual_slots;
  require(slots > 0, "--working-set must hold a buffer for each QP");
  require(slots >= least, "--working-set must hold a buffer for each request in flight");
  if (const auto regions = params.given(axis::regions)) {
    require(!consumes_receive(params[axis::op]),
            "a RECV picks its own buffer; use --op read, write or an atomic");
    resolver.require_within("--regions", *regions, &Capabilities::max_regions);
    slots -= slots % *regions;
    require(slots > 0, "--working-set must hold a buffer for each region");
  }
  require(slots * qps <= axis::working_set.max / stride,
          "the buffers would take over 1 TiB; use a smaller --size, or fewer --qps");
  params.set(axis::working_set, slots * stride * qps);
}

}  // namespace

void resolve_operation(Resolver& resolver, Pacing pacing) {
  const Params& params = resolver.params;
  const Transport& transport = transport_of(params);
  resolver.require_operation(transport, params[axis::op]);
  resolver.recv_depth_limit();
  require(consumes_receive(params[axis::op]) || !params[axis::srq],
          "--srq needs an operation that uses RECVs: send, send-imm or write-imm");
  check_targets(resolver);
  const int64_t mtu = resolver.resolve_mtu();
  require(!transport.single_packet || params[axis::size] <= mtu, "a {} message must fit the MTU of {} B",
          transport.title(), mtu);
  resolver.require_size(transport, params[axis::op]);
  if (pacing == Pacing::awaits_completion) require_reliable_completions(resolver);
}

void require_reliable_completions(const Resolver& resolver) {
  const Transport& transport = transport_of(resolver.params);
  require(transport.reliable,
          "a {} completion does not mean that anything arrived, so it cannot be timed; use RC",
          transport.title());
}

void resolve_message(Resolver& resolver, const std::string& polled) {
  Params& params = resolver.params;
  const Op op = params[axis::op];
  choose_post_api_for_pieces(resolver);
  resolver.resolve_ordering(polled);
  resolver.resolve_connection(fetches(op));
  const Inlining use{.sends_data = !fetches(op),
                     .only_sends = is_send(op),
                     .for_rate = params[param::kernel] == window_kernel_name};
  params.set(param::inlined, resolver.resolve_inline(transport_of(params), params[axis::size], use));
}

void size_full_queue(Resolver& resolver, const QpSpec& sender, int64_t size) {
  Params& params = resolver.params;
  require(!params.is(axis::qp_shares, true) || !resolver.settings.iterations,
          "with --iterations every QP is given the same share; give --duration");
  const int64_t qps = destinations_of(params);
  const int64_t targets = targets_of(params);
  const int64_t postlist = params.set_default(axis::postlist, 1);
  // 16 MiB in flight fills any link short of a WAN, and more would stretch a short phase.
  const int64_t usual = std::clamp<int64_t>(16 * mebibyte / std::max<int64_t>(size, 1) / qps,
                                            qps == 1 ? 4 : 2, std::max<int64_t>(128 / targets, 4));
  const int64_t room =
      std::min(resolver.depth_limit(sender) / targets, resolver.lowest(&Capabilities::max_cq_entries) / qps);
  const auto needed =
      static_cast<int64_t>(least_depth(postlist, params.given(axis::signal_every).value_or(postlist)));
  const int64_t depth =
      params.set_default(axis::depth, std::max(needed, std::min(std::max(usual, 2 * postlist), room)));
  // A run of unsignalled requests to one target would hide what it costs to change targets.
  const int64_t interval = size > 8 * kibibyte || targets > 1
                               ? postlist
                               : static_cast<int64_t>(default_signal_interval(postlist, depth));
  params.set_default(axis::signal_every, resolver.must_signal_all() ? 1 : interval);
}

void resolve_full_queue(Resolver& resolver) {
  const Params& params = resolver.params;
  size_full_queue(resolver, sender_of(params), params[axis::size]);
  const uint64_t slots = slots_for_period(4 * kibibyte / slot_stride(params),
                                          std::lcm(params[axis::postlist], params[axis::signal_every]));
  resolve_queues(resolver, Pacing::full_queue, static_cast<int64_t>(slots));
}

void resolve_queue_pair(Resolver& resolver, const QpSpec& sender, Pacing pacing) {
  check_send_queue(resolver, sender);
  resolve_recv_queue(resolver, sender, pacing);
  resolver.resolve_poll_batch(pacing == Pacing::full_queue ? 16 : 1);
  check_doorbell(resolver, sender);
}

void resolve_queues(Resolver& resolver, Pacing pacing, int64_t usual_slots) {
  resolve_queue_pair(resolver, sender_of(resolver.params), pacing);
  check_pieces(resolver, pacing);
  resolve_buffers(resolver, usual_slots);
  resolver.resolve_length();
}

}  // namespace rdmabench
