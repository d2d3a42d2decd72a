#include "harness/plan/resolver.hpp"

#include <algorithm>
#include <bit>

#include "common/text.hpp"

namespace rdmabench {

int64_t qps_to_fill_link(int64_t bits_per_second, int64_t bond_members, Op op) {
  // A QP stays on one link of a bond, and switches spread QPs by a hash, so each link gets several.
  if (bond_members > 1) return 4 * bond_members;
  // One QP of a ConnectX-7 or -8 READs at about 300 Gb/s at most.
  return op == Op::read && bits_per_second >= 400'000'000'000 ? 4 : 1;
}

namespace {

int64_t default_qps_of_stream(const Params& point, const std::vector<Capabilities>& ports) {
  // Smaller messages are limited by their rate, and not by the link.
  if (point.number("size") < 4 * kibibyte) return 1;
  const int64_t wanted =
      qps_to_fill_link(std::ranges::min(ports, {}, &Capabilities::link_bits_per_second).link_bits_per_second,
                       std::ranges::max(ports, {}, &Capabilities::bond_members).bond_members, op_of(point));
  // A given working set must still hold a buffer for each QP and region.
  const int64_t buffers = point.given("working_set").value_or(INT64_MAX) /
                          static_cast<int64_t>(slot_stride(point)) / point.given("regions").value_or(1);
  return buffers < wanted ? 1 : (wanted + point.number("threads") - 1) / point.number("threads");
}

}  // namespace

Resolver::Resolver(const Point& point, const Settings& settings, const std::vector<Capabilities>& ports)
    : settings_(settings), ports_(ports), params_(point.requested()), loop_(point.benchmark->loop(params_)) {
  if (point.benchmark->tune) point.benchmark->tune(params_);
  params_.set("loop", to_text(loop_));
  params_.settle("qps", loop_ == Loop::stream ? default_qps_of_stream(params_, ports) : 1);
  require(has_ring(loop_) || transport_of(params_) != Transport::tcp,
          "only stream and relay have a TCP baseline; use --transport rc");
  if (params_.number("background") > 0) return;
  for (const char* name : {"background_at", "background_node", "background_size", "background_depth"})
    params_.erase(name);
}

const Capabilities& Resolver::weakest(int64_t Capabilities::* limit) const {
  return *std::ranges::min_element(ports_, {}, limit);
}

bool Resolver::iwarp() const {
  return std::ranges::count(ports_, "iwarp", &Capabilities::protocol) > 0;
}

bool Resolver::moves_data() const {
  return std::ranges::all_of(ports_, &Capabilities::moves_data);
}

bool Resolver::several_threads() const {
  return params_.number("threads") > 1 || params_.given("client_threads") > 1;
}

void Resolver::require_within(const char* flag, int64_t value, int64_t Capabilities::* limit) const {
  require(value <= lowest(limit), "{} is above the {} that {} allows; ask for that or less", flag,
          lowest(limit), weakest(limit).name);
}

void Resolver::require_transport(Transport transport) const {
  require(!iwarp() || transport == Transport::rc, "iWARP has only RC");
  for (const Capabilities& port : ports_) {
    require(port.max_inline.contains(to_text(transport)), "{} has no {} QPs", port.name,
            upper_case(to_text(transport)));
  }
}

void Resolver::require_defaults(std::initializer_list<const char*> axes) const {
  for (const char* name : axes) {
    const Axis& axis = *find_axis(name);
    require(!params_.has(name) || params_.at(name) == axis.first_default.value_or(axis.fallback),
            "{} does not apply to this benchmark; leave it out", axis.flag());
  }
}

void Resolver::require_plain_queues() {
  require_defaults({"bidirectional", "srq", "events", "post_api", "lock_free_cq", "nic_timestamps", "align",
                    "offset", "working_set"});
  require(params_.word("poll_api") != "extended",
          "--poll-api does not apply to this benchmark; leave it out");
  params_.set("poll_api", std::string("poll-cq"));
  params_.erase("working_set");
}

int64_t Resolver::settle_mtu() {
  require(!iwarp() || !params_.given("mtu"), "on iWARP the netdev's MTU is the path's; leave out --mtu");
  const int64_t mtu = params_.settle("mtu", lowest(&Capabilities::mtu));
  require_within("--mtu", mtu, &Capabilities::mtu);
  return mtu;
}

void Resolver::settle_ordering(const char* polled) {
  if (params_.at("relaxed_ordering") == automatic) {
    params_.set("relaxed_ordering",
                polled == nullptr && std::ranges::all_of(ports_, &Capabilities::relaxed_ordering));
  }
  const bool relaxed = params_.flag("relaxed_ordering");
  if (polled != nullptr) require(!relaxed, "relaxed ordering makes this unsafe: {}", polled);
  for (const Capabilities& port : ports_) {
    require(port.relaxed_ordering || !relaxed, "{} refuses relaxed ordering; leave out --relaxed-ordering",
            port.name);
    require(port.strict_ordering || relaxed, "{} registers memory only with relaxed ordering{}", port.name,
            polled != nullptr ? fmt::format(", which makes this unsafe: {}", polled)
                              : "; leave out --relaxed-ordering");
  }
}

void Resolver::settle_connection(bool fetching, bool needs_cm) {
  const bool cm = needs_cm || settings_.rdma_cm || iwarp();
  params_.set("rdma_cm", cm);
  require(!params_.given("pkey") || !params_.given("pkey_index"), "give --pkey or --pkey-index, not both");
  require(ports_.front().protocol == "infiniband" || params_.number("sl") <= 7,
          "on Ethernet --sl goes up to 7");
  if (params_.at("isolation") == automatic) {
    // The threads of one mlx5 context can come to share a doorbell register and its lock.
    params_.set("isolation", std::string(several_threads() && !cm ? "context" : "shared"));
  }
  if (cm) {
    for (const Capabilities& port : ports_) require(port.rdma_cm_problem.empty(), "{}", port.rdma_cm_problem);
    require(transport_of(params_) != Transport::uc, "rdma_cm connects only RC and UD; leave out -R");
    require(params_.word("isolation") != "context",
            "rdma_cm keeps one context per device; use --isolation thread-domain");
    require(params_.number("sl") == 0 && params_.number("flow_label") == 0 && !params_.given("pkey") &&
                !params_.given("pkey_index"),
            "with rdma_cm the route decides the SL, flow label and partition; use --tclass, or connect "
            "without it");
  }
  if (params_.given("pkey") || cm)
    params_.erase("pkey_index");
  else
    params_.settle("pkey_index", 0);
  if (!params_.given("pkey")) params_.erase("pkey");
  if (fetching)
    settle_read_depth();
  else
    params_.erase("read_depth");
}

void Resolver::settle_read_depth() {
  const int64_t offered = std::min(
      {lowest(&Capabilities::max_reads_sent), lowest(&Capabilities::max_reads_served), int64_t{255}});
  require(offered > 0, "{} serves no READs or atomics", weakest(&Capabilities::max_reads_served).name);
  // Drivers round the depth up to a power of two.
  const int64_t depth = params_.settle("read_depth", std::bit_floor<uint64_t>(offered));
  require(depth <= offered, "--read-depth is above the {} that both ends allow", offered);
  require(std::has_single_bit<uint64_t>(depth),
          "--read-depth must be a power of two, or the driver would round it up");
}

const Capabilities& Resolver::least_inlining(Transport transport) const {
  const auto limit_of = [&](const Capabilities& port) { return port.max_inline.at(to_text(transport)); };
  return *std::ranges::min_element(ports_, {}, limit_of);
}

bool Resolver::settle_inline(Transport transport, int64_t size, bool sends_data) {
  const Capabilities& port = least_inlining(transport);
  const int64_t limit = port.max_inline.at(to_text(transport));
  const Value asked = params_.at("inline");
  const int64_t bytes = params_.settle("inline", asked == automatic ? std::min(limit, default_inline_bytes)
                                                 : to_text(asked) == "max" ? limit
                                                                           : 0);
  require(bytes <= limit || !sends_data, "--inline is above the {} B that {} takes on {}; use --inline max",
          limit, port.name, upper_case(to_text(transport)));
  return sends_data && size > 0 && size <= bytes;
}

void Resolver::settle_length() {
  constexpr Duration longest_warmup = std::chrono::milliseconds(200);
  constexpr int64_t most_warmup_operations = 16'384;
  if (settings_.iterations) {
    params_.set("iterations", *settings_.iterations);
    if (!settings_.warmup)
      params_.set("warmup_iterations", std::min(*settings_.iterations, most_warmup_operations));
  } else {
    params_.set("duration_ns", settings_.duration.count());
  }
  const Duration usual =
      settings_.iterations ? longest_warmup : std::min(longest_warmup, settings_.duration / 5);
  params_.set("warmup_ns", settings_.warmup.value_or(usual).count());
  params_.set("repetitions", int64_t{settings_.repetitions});
  params_.set("verify", settings_.verify && moves_data());
  if (settings_.check_messages) params_.set("check_messages", *settings_.check_messages);
  if (settings_.soak) params_.set("soak_ns", settings_.soak->count());
  require(moves_data() || !settings_.soak, "a soak checks the data, and this device moves none");
}

}  // namespace rdmabench
