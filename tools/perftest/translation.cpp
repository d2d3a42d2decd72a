#include "tools/perftest/translation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "common/error.hpp"
#include "common/range.hpp"
#include "harness/run/check_run.hpp"
#include "harness/transport/transport.hpp"
#include "tools/import/naming.hpp"

namespace rdmabench::stand_in {
namespace {

constexpr int64_t usual_depth = 128;
constexpr int64_t most_iterations_with_peak = 20'000;

// The part of a command line that both ends must share.
std::string test_of(const CommandLine& line) {
  std::string test = fmt::format("{} -c {} -q {}", line.program().name, line.transport().title(), line.qps());
  if (line.op() == Op::compare_swap) test += " -A CMP_AND_SWAP";
  if (line.op() == Op::write_imm) test += " --write_with_imm";
  for (const std::string name : {"send_with_imm", "bidirectional", "dualport", "reversed", "rdma_cm"})
    test += line.has(name) ? " --" + name : "";
  return test;
}

std::vector<int> cpus_named_by(const CommandLine& line) {
  const auto list = line.text("pin_cores");
  return list ? expand_cpu_list(*list) : std::vector<int>{};
}

}  // namespace

void check_ends_agree(const CommandLine& client, const CommandLine& server) {
  if (test_of(client) != test_of(server)) {
    throw UsageError(fmt::format("the client runs '{}' and the server '{}'; give both ends the same",
                                 test_of(client), test_of(server)));
  }
  const CommandLine& sender = client.sends() ? client : server;
  const CommandLine& receiver = client.sends() ? server : client;
  if (sender.largest_size() <= receiver.largest_size()) return;
  throw UsageError(
      fmt::format("messages of {} do not fit the {}'s buffers of {}; give both ends the same -s or -a",
                  format_size(sender.largest_size()), client.sends() ? "server" : "client",
                  format_size(receiver.largest_size())));
}

Translation::Translation(const End& client, const End& server, std::vector<Capabilities> ports,
                         bool are_hardware)
    : client_(client),
      server_(server),
      sender_(client.line.sends() ? client.line : server.line),
      receiver_(client.line.sends() ? server.line : client.line),
      transport_(sender_.transport()),
      ports_(std::move(ports)),
      are_hardware_(are_hardware),
      is_latency_(client.line.program().is_latency),
      benchmark_(find_benchmark(is_latency_                 ? "latency"
                                : sender_.has("rate_limit") ? "load-latency"
                                                            : "bandwidth")),
      sweeps_{{"op", to_text(sender_.op())}, {"transport", transport_.name}} {
  require_of_ports();
  if (!client.line.sends()) benchmark_.traffic = Traffic::from_peers;
  benchmark_.tune = [this](Params& params) { set_defaults(params); };
  translate_path();
  translate_queues();
  translate_memory();
  warn_of_unused_flags();
  if (sender_.has("rate_limit")) translate_rate();
  if (benchmark_.name == "bandwidth" && !sender_.duration() && !sender_.has("noPeak") &&
      sender_.iterations() <= most_iterations_with_peak)
    extras_.set(param::peak, true);
  if (benchmark_.name == "bandwidth" && sender_.duration()) extras_.set(param::drains_in_time, true);
  if (is_latency_ && !transport_.reliable) extras_.set(param::loss_fails, true);
  // Runs that were started a moment apart still load each other through the whole of their windows.
  if (sender_.margin() > Duration::zero()) extras_.set(param::cools_down, true);
}

int64_t Translation::lowest(int64_t Capabilities::* limit) const {
  return std::ranges::min(ports_, {}, limit).*limit;
}

// Both ends run with one value.
std::optional<int64_t> Translation::of_both(const char* name) {
  const auto own = sender_.number(name);
  const auto other = receiver_.number(name);
  if (own && other && own != other)
    warnings_.push_back(fmt::format("the ends differ in --{}; the sender's {} holds at both", name, *own));
  return own ? own : other;
}

// As perftest does, this lowers a value that the ports cannot take, and says so.
std::optional<int64_t> Translation::lower_of_both(const char* name, int64_t most) {
  std::optional<int64_t> asked;
  for (const CommandLine* line : {&sender_, &receiver_}) {
    if (const auto value = line->number(name); value > 0) asked = std::min(*value, asked.value_or(*value));
  }
  if (asked <= most) return asked;
  warnings_.push_back(fmt::format("--{} is above the {} that the ports allow, so that is used", name, most));
  return std::nullopt;
}

void Translation::ask(const std::string& axis, std::optional<int64_t> value) {
  if (value) sweeps_[axis] = std::to_string(*value);
}

// The harness would refuse these too, but without a remedy in perftest's flags.
void Translation::require_of_ports() const {
  for (const Capabilities& port : ports_) {
    const Transport& usual = port.usual_transport();
    if (usual.replaces_rc && !port.has(transport_.name)) {
      throw UsageError(fmt::format("{} has no {} QPs; leave out -c at both ends, or give -c {}", port.name,
                                   transport_.title(), usual.title()));
    }
    if (either_has("use-srq") && port.max_srq_depth == 0)
      throw UsageError(fmt::format("{} has no SRQ; leave out --use-srq", port.name));
  }
}

// As in perftest, the default size and those of -a give way to the longest message, and that of -s does not.
void Translation::translate_size(int64_t most) {
  int64_t size = sender_.largest_size();
  if (size > most && (sender_.has("all") || !sender_.has("size"))) {
    size = sender_.has("all") ? static_cast<int64_t>(std::bit_floor<uint64_t>(most)) : most;
    warnings_.push_back(fmt::format("a {} on {} is limited to {} here, so {}, as in perftest",
                                    to_text(sender_.op()), transport_.title(), format_size(most),
                                    sender_.has("all") ? "the sizes end there" : "that size is used"));
  }
  sweeps_["size"] = fmt::format("{}{}", sender_.has("all") ? "2.." : "", size);
}

void Translation::translate_path() {
  // With rdma_cm the route decides, and the banner warns of an -m that it overrules.
  const bool has_route = sender_.has("rdma_cm") || ports_.front().protocol == "iwarp";
  auto mtu = has_route ? std::nullopt : lower_of_both("mtu", lowest(&Capabilities::mtu));
  if (mtu && !axis::mtu.accepts(*mtu)) {
    warnings_.push_back(
        fmt::format("--mtu {} is not a valid RDMA MTU, so the ports' own is used, as in perftest", *mtu));
    mtu.reset();
  }
  const bool is_one_packet = transport_.single_packet;
  if (!is_one_packet) ask("mtu", mtu);
  if (is_one_packet && mtu) extras_.set(axis::mtu, *mtu);

  int64_t longest = is_one_packet ? mtu.value_or(lowest(&Capabilities::mtu)) : INT64_MAX;
  int64_t most_reads = 255;
  for (const Capabilities& port : ports_) {
    longest = std::min(longest, port.longest_message(transport_, sender_.op()));
    most_reads = std::min(most_reads, port.read_depth_limit(transport_));
  }
  translate_size(longest);

  ask("sl", of_both("sl"));
  ask("tclass", of_both(either_has("tos") ? "tos" : "tclass"));
  ask("flow_label", of_both("flow_label"));
  if (const auto index = of_both("pkey_index"); index > 0) ask("pkey_index", index);
  if (const auto exponent = of_both("qp-timeout")) extras_.set(param::qp_timeout, *exponent);
  if (const auto count = of_both("retry_count")) extras_.set(param::retry_count, *count);
  ask("read_depth", lower_of_both("outs", most_reads));
}

void Translation::translate_queues() {
  ask("qps", sender_.qps());
  if (sender_.has("bidirectional")) sweeps_["bidirectional"] = "on";
  if (either_has("events")) sweeps_["events"] = "on";
  // On DC and XRC an SRQ is perftest's default, and so is not in the name.
  if (shares_recvs() && transport_.responder) extras_.set(axis::srq, true);
  if (shares_recvs() && !transport_.responder) sweeps_["srq"] = "on";
  if (either_has("no_lock")) sweeps_["isolation"] = "thread-domain";
  // perftest posts in the newer way only on the NICs that it knows.
  if (either_has("use_old_post_send") || (!are_hardware_ && !transport_.needs_wr_api.contains(sender_.op())))
    sweeps_["post_api"] = "post-send";
  if (const auto list = sender_.number("post_list"); list > 1) ask("postlist", list);
  if (const auto bytes = sender_.number("inline_size"))
    sweeps_["inline"] = *bytes > 0 ? std::to_string(*bytes) : "off";
  ask("poll_batch", of_both("cqe_poll"));
  if (consumes_receive(sender_.op())) {
    ask("rx_depth", (receiver_.has("rx-depth") ? receiver_ : sender_).number("rx-depth"));
    ask("rx_postlist", (receiver_.has("recv_post_list") ? receiver_ : sender_).number("recv_post_list"));
  }

  const auto depth = sender_.number("tx-depth");
  const auto interval = transport_.ordered ? sender_.number("cq-mod") : std::nullopt;
  if (is_latency_) {
    // One request is under way whatever the queue's depth, but a ping-pong posts before it reaps.
    if (depth > 1) ask("depth", depth);
    if (interval > 1) ask("signal_every", interval);
    return;
  }
  const int64_t most = sender_.duration() ? INT64_MAX : sender_.iterations();
  depth_ = std::min(depth.value_or(usual_depth), std::max(most, sender_.number("post_list").value_or(1)));
  if (depth_ != std::min(usual_depth, most) && depth_ != usual_depth) ask("depth", depth_);
  if (interval && (sender_.has("all") || interval != usual_signal_interval(sender_.largest_size())))
    ask("signal_every", std::min(*interval, depth_));
}

void Translation::translate_memory() {
  const auto kind_at = [](const End& end) { return end.line.gpu_kind().empty() ? "host" : end.memory; };
  if (kind_at(client_) != "host" || kind_at(server_) != "host") {
    sweeps_["memory"] = kind_at(client_);
    sweeps_["peer_memory"] = kind_at(server_);
  }
  if (either_has("use_hugepages")) sweeps_["huge_pages"] = "on";
  if (either_has("disable_pcie_relaxed")) sweeps_["relaxed_ordering"] = "off";
  if (either_has("mr_per_qp") && either_has("use-srq"))
    throw UsageError("an SRQ's buffers are shared by all QPs; leave out --mr_per_qp");
  if (either_has("mr_per_qp")) extras_.set(param::mr_per_qp, true);
  if (either_has("mr_per_qp") && transport_.responder && consumes_receive(sender_.op()) && sender_.qps() > 1)
    warnings_.emplace_back("with --mr_per_qp each QP has an SRQ of its own, where perftest's share one");
  for (const std::string axis : {"cpu_node", "memory_node"}) {
    ask(axis, client_.line.number("numa_node"));
    ask("peer_" + axis, server_.line.number("numa_node"));
  }
}

void Translation::translate_rate() {
  const std::string unit = sender_.text("rate_units").value_or("g");
  const double scale = unit == "g" ? 1e9 : unit == "M" ? 8 * mebibyte : 1;
  sweeps_["rate"] = fmt::format("{:.0f}{}", *sender_.limit("rate_limit") * scale, unit == "p" ? "" : "bps");
  sweeps_["arrivals"] = "constant";
  sweeps_.emplace("inline", "off");
}

// In perftest these mean nothing at an end that only receives.
void Translation::warn_of_unused_flags() {
  if (!sender_.has("bidirectional") && (!is_latency_ || fetches(sender_.op()))) return;
  for (const char* name :
       {"iters", "duration", "tx-depth", "post_list", "cq-mod", "inline_size", "rate_limit"}) {
    if (!receiver_.has(name) || receiver_.text(name) == sender_.text(name)) continue;
    warnings_.push_back(fmt::format("the ends differ in --{}; the {}'s holds in both directions", name,
                                    client_.line.sends() ? "client" : "server"));
  }
}

int64_t Translation::usual_signal_interval(int64_t size) const {
  if (sender_.has("rate_limit") || !transport_.ordered ||
      std::ranges::any_of(ports_, &Capabilities::must_signal_all))
    return 1;
  if (const auto list = sender_.number("post_list"); list > 1) return *list;
  // With -a perftest keeps to 100 for large messages too, between which a slow link would seem to hang.
  return size > 8 * kibibyte && !either_has("events") ? 1 : std::min<int64_t>(100, depth_);
}

// perftest has one SRQ for all its DCTs or XRC QPs, and the harness one for each unless it is told to share.
bool Translation::shares_recvs() const {
  if (!transport_.responder) return either_has("use-srq");
  return consumes_receive(sender_.op()) && sender_.qps() > 1 && !either_has("mr_per_qp");
}

// Nothing holds a UC or UD sender back, so its receiver posts a RECV for each message if it can.
int64_t Translation::usual_rx_depth() const {
  const bool is_overrun = !is_latency_ && !transport_.reliable;
  const bool is_shared = shares_recvs();
  const int64_t messages =
      sender_.duration() ? INT64_MAX : sender_.iterations() * (is_shared && is_overrun ? sender_.qps() : 1);
  const int64_t room = std::min(
      lowest(is_shared || transport_.responder ? &Capabilities::max_srq_depth : &Capabilities::max_depth),
      lowest(&Capabilities::max_cq_entries) / sender_.qps() - 1);
  const int64_t lists =
      sender_.number("post_list").value_or(1) + receiver_.number("recv_post_list").value_or(1);
  return std::max(std::min<int64_t>({is_overrun ? 16'000 : 512, messages, room}),
                  is_shared && transport_.responder ? std::max(lists, sender_.qps()) : lists);
}

// perftest inlines only for a latency, and only on the NICs that it knows.
int64_t Translation::usual_inline(const Params& params) const {
  if (!are_hardware_ || fetches(sender_.op()) || !cpu_reaches_payload(params)) return 0;
  const bool only_sends = is_send(sender_.op());
  int64_t bytes = transport_.name == "dc" ? 150 : !only_sends ? 220 : transport_.name == "ud" ? 188 : 236;
  for (const Capabilities& port : ports_)
    bytes = std::min(bytes, port.inline_limit(transport_.name, PostApi::post_send, only_sends));
  return bytes;
}

void Translation::set_defaults(Params& params) const {
  for (const auto& [name, value] : extras_.values().items) params.set(name, value);
  if (consumes_receive(sender_.op())) {
    const int64_t rx_depth = params.set_default(axis::rx_depth, usual_rx_depth());
    // Lists would leave some of the RECVs unposted after a warm-up.
    if (!sender_.duration() && rx_depth >= sender_.iterations()) params.set_default(axis::rx_postlist, 1);
  }
  if (is_latency_) {
    if (params.is(axis::inline_limit, automatic)) params.set(axis::inline_limit, usual_inline(params));
    return;
  }
  params.set_default(axis::depth, depth_);
  params.set_default(axis::signal_every, usual_signal_interval(params[axis::size]));
}

Settings Translation::settings() const {
  Settings settings{.repetitions = 1,
                    .rdma_cm = sender_.has("rdma_cm"),
                    .cpus = cpus_named_by(client_.line),
                    .peer_cpus = cpus_named_by(server_.line)};
  if (const auto duration = sender_.duration()) {
    settings.duration = *duration - 2 * sender_.margin();
  } else {
    settings.iterations = sender_.iterations() * sender_.qps();
  }
  if (sender_.margin() > Duration::zero() || !sender_.has("perform_warm_up") || is_endless())
    settings.warmup = sender_.margin();
  // A script's own timeout was chosen for perftest, so the check is no longer than the run.
  if (settings.iterations && *settings.iterations < int64_t{CheckRun::usual_messages})
    settings.check_messages = settings.iterations;
  return settings;
}

void Translation::complete_name(PointResult& point) const {
  Params axes(point.axes);
  if (sender_.has("dualport")) {
    axes.set("dual_port", true);
    axes.set(axis::qps, 2 * sender_.qps());
  }
  if (!client_.line.sends()) axes.set("reversed", true);
  for (const std::string& name : {param::mr_per_qp.name, param::qp_timeout.name, param::retry_count.name}) {
    if (extras_.has(name)) axes.set(name, extras_.at(name));
  }
  if (axes.values().items == point.axes.items) return;
  point.axes = axes.values();
  perftest::compose_name(point);
}

// The axis is for both ends, and perftest's flag for one.
void Translation::complete_order(Order& order) const {
  for (FlowOrder& flow : order.flows) {
    for (EndOrder* end : {&flow.source, &flow.target}) {
      if (!end->gpu) end->memory = (end->rank == 0 ? client_ : server_).memory;
    }
  }
}

}  // namespace rdmabench::stand_in
