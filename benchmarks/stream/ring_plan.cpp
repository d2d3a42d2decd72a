#include "benchmarks/stream/ring_plan.hpp"

#include <algorithm>

namespace rdmabench {
namespace {

const param::Key<int64_t> total_bytes_key{"bytes"};
const param::Key<bool> forever_key{"forever"};
const param::Key<int64_t> interval_key{"interval_ns"};

// The period of the series of a stream that was given no --interval.
Duration usual_interval(const Params& params) {
  using namespace std::chrono_literals;
  const auto duration = params.given(param::duration);
  if (!duration) return params.has(forever_key) ? 1s : 100ms;
  return std::clamp<Duration>(Duration(*duration) / 10, 10ms, 1s);
}

// --rate in bits a second, whether it was given in those or in parts; 0 if it is beyond an int64_t.
std::optional<int64_t> pace_in_bits(const Params& params) {
  if (!params.has(axis::rate)) return std::nullopt;
  const auto parts = params.given(axis::rate);
  if (!parts) return bit_rate_of(params.at(axis::rate)).value_or(0);
  const int64_t size = params[axis::size];
  return size <= INT64_MAX / 8 / *parts ? 8 * size * *parts : 0;
}

void require_default(const Params& params, const AnyAxis& axis, const char* why) {
  require(params.at(axis) == axis.first_default.value_or(axis.fallback), "{} does not apply {}; leave it out",
          axis.flag(), why);
}

void resolve_ring_transport(Resolver& resolver) {
  Params& params = resolver.params;
  const Transport& transport = transport_of(params);
  if (transport.qp_type) {
    require(transport.reliable && transport.connected && transport.ordered,
            "a stream runs only over RC or TCP; use --transport rc or tcp");
    resolver.require_operation(transport, Op::write);
    require(resolver.moves_data(), "parts are numbered and checked, and this device moves no data");
    require(post_api_of(params) != PostApi::direct,
            "streams and relays sleep on events, which --post-api direct lacks; use --post-api wr");
    resolver.resolve_ordering();
  } else {
    require(params[axis::qps] == 1, "the TCP baseline is one connection; leave out --qps");
    if (params.at(axis::relaxed_ordering) == automatic) params.set(axis::relaxed_ordering, false);
    require(params[axis::poll_api] != "extended",
            "TCP has no CQ; leave out --poll-api and the other CQ flags");
    for (const AnyAxis* unused :
         AxisList{&axis::mtu, &axis::sl, &axis::tclass, &axis::flow_label, &axis::pkey, &axis::pkey_index,
                  &axis::relaxed_ordering, &axis::srq, &axis::post_api})
      require_default(params, *unused, "to TCP");
  }
  resolver.resolve_mtu();
  resolver.resolve_connection(false);
}

void resolve_pace(Params& params) {
  if (params.at(axis::rate) == automatic) {
    require_default(params, ring_axis::catch_up, "without a --rate");
    params.erase(axis::rate);
    params.erase(ring_axis::catch_up);
  } else if (const auto parts = params.given(axis::rate)) {
    const auto size = params.given(axis::size);
    require(
        size > 0,
        "a --rate without a unit counts WRITEs per second, and needs a --size; or give bits, like 500Mbps");
    require(*parts <= INT64_MAX / 8 / *size, "--rate is beyond any link; lower it");
  }
}

void resolve_parts(Resolver& resolver) {
  Params& params = resolver.params;
  const int64_t parts = params[ring_axis::parts];
  const auto asked = params.given(axis::size);
  require(asked != 0, "a part must carry something; give a --size above 0");
  resolver.require_within("--size", asked.value_or(1), &Capabilities::max_message);
  require(asked.value_or(1) <= ring_axis::ring.max / parts,
          "the ring would take over 1 TiB; lower --size or --parts");
  // The default of --align holds only for the ring's start, so that parts of any size lie side by side.
  const int64_t align = params.at(axis::align) == axis::align.fallback ? 1 : params[axis::align];
  const int64_t ring =
      params.set_default(ring_axis::ring, asked ? divided_up(*asked, align) * align * parts : 4 * mebibyte);
  require(ring / parts >= asked.value_or(1), "a ring of {} cannot hold {} parts of {}; raise --ring",
          format_size(ring), parts, format_size(asked.value_or(1)));
  require(ring / parts % align == 0, "a part (--ring / --parts) must be a multiple of --align");
  // A slow stream fills each part only with what falls due in 4 ms, so that it flows evenly.
  const auto bits = pace_in_bits(params);
  const int64_t due = bits ? std::max<int64_t>(*bits / 8 / 250, 1) : INT64_MAX;
  resolver.require_within("a part (--ring / --parts)",
                          params.set_default(axis::size, std::min(ring / parts, due)),
                          &Capabilities::max_message);
  require(params[axis::qps] <= parts, "each QP needs a part; raise --parts, or lower --qps");
  resolver.require_depth("twice --parts", most_unread_receipts(parts),
                         {.transport = &transport_of(params), .operations = {Op::write}});
  resolver.require_within("twice --parts", most_unread_receipts(parts), resolver.recv_depth_limit());
  resolver.require_within("--qps", params[axis::qps], &Capabilities::max_qps);
}

void resolve_end(Resolver& resolver) {
  Params& params = resolver.params;
  const Settings& settings = resolver.settings;
  resolver.resolve_length();
  params.set(param::verify, settings.verify);
  if (settings.interval) params.set(interval_key, settings.interval->count());
  if (settings.bytes || settings.forever) {
    for (const auto* length : {&param::duration, &param::iterations, &param::warmup_iterations})
      params.erase(*length);
  }
  if (settings.bytes) params.set(total_bytes_key, *settings.bytes);
  if (settings.forever) params.set(forever_key, true);
  const auto duration = params.given(param::duration);
  const auto bits = pace_in_bits(params);
  require(!duration || !bits || static_cast<double>(*bits) * to_seconds(Duration(*duration)) >= 16,
          "at this --rate nothing would be sent in a repetition; raise --rate or --duration");
}

}  // namespace

void resolve_ring(Resolver& resolver) {
  resolve_ring_transport(resolver);
  resolve_pace(resolver.params);
  resolve_parts(resolver);
  resolve_end(resolver);
}

RingPlan::RingPlan(const Params& params)
    : bytes(params[ring_axis::ring]),
      parts(params[ring_axis::parts]),
      part_bytes(params[axis::size]),
      qps(params[axis::qps]),
      catch_up(params.given(ring_axis::catch_up).value_or(0)),
      total_bytes(params.given(total_bytes_key)),
      forever(params.has(forever_key)),
      interval(params.given(interval_key).value_or(usual_interval(params).count())),
      prints_intervals(params.has(interval_key)) {
  if (const auto bits = pace_in_bits(params)) bits_per_second = static_cast<double>(*bits);
  const bool ends = total_bytes || forever || params.has(param::duration) || params.has(param::iterations);
  expect_of_plan(part_bytes > 0 && part_bytes <= bytes / parts && qps <= parts &&
                 params[axis::threads] == 1 && bits_per_second != 0 &&
                 interval >= std::chrono::milliseconds(1) && ends);
}

}  // namespace rdmabench
