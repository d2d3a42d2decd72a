// The values in force for streams and relays.

#include <algorithm>

#include "harness/plan/resolver.hpp"

namespace rdmabench {
namespace {

class RingFitting : Resolver {
 public:
  using Resolver::Resolver;

  Params resolve() {
    const auto unused = {"postlist", "signal_every", "inline",      "depth",
                         "rx_depth", "read_depth",   "rx_postlist", "poll_batch"};
    require_defaults(unused);
    require_defaults({"op", "threads", "background"});
    require_plain_queues();
    settle_transport();
    settle_rate();
    settle_ring();
    settle_end();
    for (const char* name : unused) params_.erase(name);
    return params_;
  }

 private:
  bool is_tcp() const { return transport_of(params_) == Transport::tcp; }

  void settle_transport() {
    if (is_tcp()) {
      require(params_.number("qps") == 1, "the TCP baseline is one connection; leave out --qps");
      if (params_.at("relaxed_ordering") == automatic) params_.set("relaxed_ordering", false);
      require_defaults({"mtu", "sl", "tclass", "flow_label", "pkey", "pkey_index", "relaxed_ordering"});
    } else {
      require(transport_of(params_) == Transport::rc,
              "a stream must lose nothing; use --transport rc or tcp");
      require_transport(Transport::rc);
      require(moves_data(), "parts are numbered and checked, and this device moves no data");
      settle_ordering();
    }
    settle_mtu();
    settle_connection(false);
  }

  void settle_rate() {
    if (params_.at("rate") == automatic) {
      require_defaults({"catch_up_ns"});
      params_.erase("rate");
      params_.erase("catch_up_ns");
    } else if (const auto parts = params_.given("rate")) {
      const auto size = params_.given("size");
      require(size > 0,
              "a --rate without a unit counts parts, and needs a --size; or give bits, like 500Mbps");
      require(*parts <= INT64_MAX / 8 / *size, "--rate is beyond any link; lower it");
    }
  }

  std::optional<int64_t> bit_rate() const { return pace_in_bits(params_); }

  void settle_ring() {
    const int64_t parts = params_.number("parts");
    const auto asked = params_.given("size");
    require(asked != 0, "a part must carry something; give a --size above 0");
    require_within("--size", asked.value_or(1), &Capabilities::max_message);
    require(asked.value_or(1) <= find_axis("ring")->max / parts,
            "the ring would take over 1 TiB; lower --size or --parts");
    const int64_t ring = params_.settle("ring", asked ? *asked * parts : 4 * mebibyte);
    require(ring / parts >= asked.value_or(1), "a ring of {} cannot hold {} parts of {}; raise --ring",
            format_size(ring), parts, format_size(asked.value_or(1)));
    // A slow stream fills each part only with what falls due in 4 ms, so that it flows evenly.
    const int64_t due = bit_rate() ? std::max<int64_t>(*bit_rate() / 8 / 250, 1) : INT64_MAX;
    require_within("a part (--ring / --parts)", params_.settle("size", std::min(ring / parts, due)),
                   &Capabilities::max_message);
    require(params_.number("qps") <= parts, "each QP needs a part; raise --parts, or lower --qps");
    require_within("twice --parts", most_unread_receipts(parts), &Capabilities::max_depth);
    require_within("--qps", params_.number("qps"), &Capabilities::max_qps);
  }

  void settle_end() {
    settle_length();
    params_.set("verify", settings_.verify);
    if (settings_.interval) params_.set("interval_ns", settings_.interval->count());
    if (settings_.bytes || settings_.forever) {
      for (const char* name : {"duration_ns", "iterations", "warmup_iterations"}) params_.erase(name);
    }
    if (settings_.bytes) params_.set("bytes", *settings_.bytes);
    if (settings_.forever) params_.set("forever", true);
    const auto duration = params_.given("duration_ns");
    require(
        !duration || !bit_rate() || static_cast<double>(*bit_rate()) * to_seconds(Duration(*duration)) >= 16,
        "at this --rate nothing falls due in the time; raise it, or --duration");
  }
};

}  // namespace

Params resolve_ring(const Point& point, const Settings& settings, const std::vector<Capabilities>& ports) {
  return RingFitting(point, settings, ports).resolve();
}

}  // namespace rdmabench
