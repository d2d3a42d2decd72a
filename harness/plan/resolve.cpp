#include "harness/plan/resolve.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "common/error.hpp"
#include "common/text.hpp"
#include "harness/plan/resolver.hpp"
#include "harness/verbs/queue_sizes.hpp"

namespace rdmabench {
namespace {

// For the loops between pairs of threads.
class PairFitting : Resolver {
 public:
  using Resolver::Resolver;

  Params resolve() {
    check_operation();
    check_size();
    check_loop();
    settle_ordering(loop_ == Loop::ping_pong && op_ == Op::write
                        ? "a WRITE ping-pong watches the last byte of one buffer; use --op write-imm"
                        : nullptr);
    settle_connection(fetches(op_));
    params_.set("inlined", settle_inline(transport_, size_, !fetches(op_)));
    if (loop_ == Loop::open) settle_rate();
    settle_send_window();
    settle_receive_window();
    settle_polling();
    check_pieces();
    settle_buffers();
    settle_length();
    if (loop_ == Loop::stream && op_ == Op::write && transport_ == Transport::uc)
      params_.set("samples_arrivals", moves_data() && size_ > 0);
    return params_;
  }

  Params resolve_set_up() {
    const auto call = static_cast<SetUpCall>(params_.choice("call"));
    if (params_.at("relaxed_ordering") == automatic) params_.set("relaxed_ordering", false);
    require_defaults({"op", "postlist", "signal_every", "inline", "rx_depth", "qps", "threads", "rx_postlist",
                      "poll_batch", "relaxed_ordering"});
    require_plain_queues();
    require(call != SetUpCall::register_memory || size_ > 0,
            "an empty region cannot be registered; give a --size");
    require(call != SetUpCall::create_ah || !iwarp(), "iWARP has no address handles");
    require(call != SetUpCall::connect || !iwarp(),
            "iWARP connects only through rdma_cm; see --call connect-cm");
    require(call != SetUpCall::connect || !settings_.rdma_cm,
            "this call connects by hand; leave out -R, or see --call connect-cm");
    if (call == SetUpCall::create_qp || call >= SetUpCall::connect) require_transport(transport_);
    require_within("--depth",
                   params_.settle("depth", std::min<int64_t>(128, lowest(&Capabilities::max_depth))),
                   &Capabilities::max_depth);
    settle_mtu();
    settle_connection(false, call == SetUpCall::connect_cm);
    for (const char* name : {"postlist", "signal_every", "inline", "rx_depth", "rx_postlist", "poll_batch"})
      params_.erase(name);
    settle_length();
    params_.set("verify", false);
    return params_;
  }

 private:
  void check_operation() const {
    require(transport_ != Transport::ud || is_send(op_), "UD has only send and send-imm");
    require(transport_ == Transport::rc || !fetches(op_), "{} needs RC", to_text(op_));
    require_transport(transport_);
    require(!iwarp() || op_ != Op::send_imm, "iWARP has no SEND with immediate data");
    for (const Capabilities& port : ports_) {
      require(port.atomics || !is_atomic(op_), "{} has no atomics", port.name);
      require(port.max_srq_depth > 0 || !params_.flag("srq"), "{} has no SRQ", port.name);
    }
    require(consumes_receive(op_) || !params_.flag("srq"),
            "--srq needs an operation that uses RECVs: send, send-imm or write-imm");
    require_within("--qps x --threads", qps_ * params_.number("threads"), &Capabilities::max_qps);
  }

  void check_size() {
    const int64_t mtu = settle_mtu();
    require(transport_ != Transport::ud || size_ <= mtu, "a UD message must fit the MTU of {} B", mtu);
    require(!is_atomic(op_) || size_ == 8, "atomics work on 8 bytes; use --size 8");
    require_within("--size", size_, &Capabilities::max_message);
  }

  void check_loop() {
    require((loop_ != Loop::batch && loop_ != Loop::open) || transport_ == Transport::rc,
            "a {} completion does not mean that anything arrived, so it cannot be timed; use RC",
            transport_name());
    if (loop_ != Loop::ping_pong || op_ != Op::write) return;
    constexpr std::string_view polled = "a WRITE ping-pong watches the last byte of one buffer";
    require(size_ > 0, "{}, and an empty message has none; use --op write-imm", polled);
    require(moves_data(), "{}, and this device moves no data", polled);
    require(!params_.flag("events"), "{}, and gets no completion event; use --op write-imm", polled);
    require(!params_.given("working_set"), "{}, so it has no --working-set; use --op write-imm", polled);
  }

  void settle_rate() {
    if (const auto bits = bit_rate_of(params_.at("rate"))) {
      require(size_ > 0 && *bits >= 8 * size_,
              "--rate is under one message a second; raise it, or give it in ops");
      params_.set("rate", (*bits + 4 * size_) / (8 * size_));
    }
    require(qps_ == 1, "an open loop has one QP for each thread; use --threads");
    require(!params_.flag("events"), "a thread that sleeps on events would post late; leave out --events");
    require(params_.settle("postlist", 1) == 1 && params_.settle("signal_every", 1) == 1,
            "an open loop posts and times each request alone; leave out --postlist and --signal-every");
  }

  void check_pieces() const {
    const auto pieces = params_.given("pieces");
    if (!pieces) return;
    require(!fetches(op_) && loop_ == Loop::stream,
            "only the rate of WRITEs and SENDs can be measured in pieces");
    require(*pieces <= size_, "a message of {} B cannot have {} pieces; raise --size", size_, *pieces);
    if (params_.word("gather") == "sge") require_within("--pieces", *pieces, &Capabilities::max_sges);
    require(params_.word("post_api") != "wr",
            "pieces are posted through ibv_post_send; leave out --post-api");
  }

  void settle_send_window() {
    const bool signal_all = std::ranges::any_of(ports_, &Capabilities::must_signal_all);
    if (keeps_window()) {
      settle_stream_window(signal_all);
    } else {
      const int64_t batch = params_.given("batch").value_or(1);
      const int64_t postlist = batch > 1 && params_.word("posting") == "chained" ? batch : 1;
      require(params_.settle("postlist", postlist) == postlist,
              "--postlist does not apply to latency; see postlist-latency and its --batch");
      const int64_t signal_every = params_.settle("signal_every", batch);
      require(loop_ == Loop::ping_pong || signal_every == batch,
              "--signal-every does not apply: the completion is what is timed");
      const int64_t roomy =
          std::min(std::max<int64_t>(16, 2 * signal_every), lowest(&Capabilities::max_depth));
      params_.settle("depth", loop_ == Loop::batch ? batch : std::max(signal_every, roomy));
    }
    const int64_t postlist = params_.number("postlist");
    const int64_t signal_every = params_.number("signal_every");
    const int64_t depth = params_.number("depth");
    require(!signal_all || signal_every == 1, "this device needs every request signalled");
    const auto needed = static_cast<int64_t>(least_depth(postlist, signal_every));
    require(depth >= needed,
            "postlist {} with a signal every {} needs a depth of at least {}, not {}; raise --depth",
            postlist, signal_every, needed, depth);
    require_within("--depth", depth, &Capabilities::max_depth);
  }

  void settle_stream_window(bool signal_all) {
    const int64_t postlist = params_.settle("postlist", 1);
    // 16 MiB in flight fills any link short of a WAN, and more would stretch a short window.
    const int64_t usual =
        std::clamp<int64_t>(16 * mebibyte / std::max<int64_t>(size_, 1) / qps_, qps_ == 1 ? 4 : 2, 128);
    const int64_t room =
        std::min(lowest(&Capabilities::max_depth), lowest(&Capabilities::max_cq_entries) / qps_);
    const auto needed =
        static_cast<int64_t>(least_depth(postlist, params_.given("signal_every").value_or(postlist)));
    const int64_t depth =
        params_.settle("depth", std::max(needed, std::min(std::max(usual, 2 * postlist), room)));
    const int64_t interval =
        size_ > 8 * kibibyte ? postlist : static_cast<int64_t>(default_signal_interval(postlist, depth));
    params_.settle("signal_every", signal_all ? 1 : interval);
  }

  void settle_receive_window() {
    if (!consumes_receive(op_)) {
      params_.erase("rx_depth");
      params_.erase("rx_postlist");
      return;
    }
    const bool srq = params_.flag("srq");
    const auto limit = srq ? &Capabilities::max_srq_depth : &Capabilities::max_depth;
    const int64_t burst = params_.number(loop_ == Loop::batch ? "signal_every" : "postlist");
    // Nothing holds a UC or UD sender back, so its receiver gets more slack.
    const int64_t usual = loop_ == Loop::ping_pong ? 32 : transport_ == Transport::rc ? 512 : 4096;
    const int64_t sends = loop_ == Loop::ping_pong ? params_.number("depth") : 1;
    const int64_t cq_room = (lowest(&Capabilities::max_cq_entries) - qps_ * sends) / (srq ? 1 : qps_);
    // On RC the RECVs are also the sender's credits, which must not run out before its depth does.
    const bool credited = transport_ == Transport::rc && keeps_window();
    const int64_t in_flight = credited ? params_.number("depth") * (srq ? qps_ : 1) : 0;
    const int64_t wanted =
        std::max({usual, 2 * in_flight, 4 * burst, 4 * params_.given("rx_postlist").value_or(1)});
    const int64_t rx_depth =
        params_.settle("rx_depth", std::max<int64_t>(std::min({wanted, lowest(limit), cq_room}), 2));
    require_within("--rx-depth", rx_depth, limit);

    const int64_t usual_chain = keeps_window() ? std::min(rx_depth / 4, rx_depth + 1 - burst) : 1;
    const int64_t chain = params_.settle("rx_postlist", std::clamp<int64_t>(usual_chain, 1, 16));
    // A ping-pong replies first and reposts afterwards, so it needs a RECV to spare.
    const int64_t needed = chain + (loop_ == Loop::ping_pong ? 1 : burst - 1);
    require(rx_depth >= needed, "this point needs an --rx-depth of at least {}, not {}", needed, rx_depth);
    if (transport_ == Transport::rc && loop_ != Loop::ping_pong && moves_data()) {
      params_.set("credit_batch", static_cast<int64_t>(credit_batch(rx_depth, chain, burst)));
    }
  }

  void settle_polling() {
    const bool needs_extended = params_.flag("lock_free_cq") || params_.flag("nic_timestamps");
    if (params_.at("poll_api") == automatic)
      params_.set("poll_api", std::string(needs_extended ? "extended" : "poll-cq"));
    const bool extended = params_.word("poll_api") == "extended";
    require(extended || !needs_extended, "--lock-free-cq and --nic-timestamps need --poll-api extended");
    const bool one_only = extended && std::ranges::any_of(ports_, &Capabilities::extended_poll_takes_one);
    const int64_t batch = params_.settle("poll_batch", one_only || !keeps_window() ? 1 : 16);
    require(!one_only || batch == 1,
            "Soft-RoCE's ibv_next_poll damages the CQ before rdma-core 59; use --poll-batch 1");
    require(keeps_window() || batch == 1,
            "--poll-batch does not apply to latency: one completion is awaited at a time");
  }

  void settle_buffers() {
    require(!is_atomic(op_) || (params_.number("align") >= 8 && params_.number("offset") % 8 == 0),
            "atomics need buffers aligned to 8 bytes");
    const auto stride = static_cast<int64_t>(slot_stride(params_));
    int64_t slots = 0;
    if (const auto working_set = params_.given("working_set")) {
      slots = *working_set / stride / qps_;
      require(slots > 0, "--working-set must hold a buffer for each QP");
    } else if (params_.has("pieces")) {
      // A buffer may be copied into only once its last request has completed.
      slots = params_.number("depth");
    } else if (keeps_window()) {
      slots = slots_for_period(4 * kibibyte / stride,
                               std::lcm(params_.number("postlist"), params_.number("signal_every")));
    } else if (loop_ == Loop::batch) {
      slots = params_.number("signal_every");
    } else {
      // A WRITE is noticed by its last byte differing from the one before, or on UC from the three before.
      slots = op_ != Op::write ? 1 : transport_ == Transport::rc ? 2 : 4;
    }
    require(!params_.has("pieces") || slots >= params_.number("depth"),
            "--working-set must hold a buffer for each request in flight");
    if (const auto regions = params_.given("regions")) {
      require(!consumes_receive(op_), "a RECV picks its own buffer; use --op read, write or an atomic");
      require_within("--regions", *regions, &Capabilities::max_regions);
      slots -= slots % *regions;
      require(slots > 0, "--working-set must hold a buffer for each region");
    }
    require(slots * qps_ <= find_axis("working_set")->max / stride,
            "the buffers would take over 1 TiB; use a smaller --size, or fewer --qps");
    params_.set("working_set", slots * stride * qps_);
  }

  bool keeps_window() const { return loop_ == Loop::stream || loop_ == Loop::open; }
  std::string transport_name() const { return upper_case(to_text(transport_)); }

  Op op_ = op_of(params_);
  Transport transport_ = transport_of(params_);
  int64_t size_ = params_.number("size");
  int64_t qps_ = params_.number("qps");
};

}  // namespace

Params resolve(const Point& point, const Settings& settings, const std::vector<Capabilities>& ports,
               const ClientHosts& clients) {
  const Loop loop = point.benchmark->loop(point.requested());
  if (has_server(loop)) return resolve_service(point, settings, ports, clients);
  if (has_ring(loop)) return resolve_ring(point, settings, ports);
  PairFitting fitting(point, settings, ports);
  return loop == Loop::set_up ? fitting.resolve_set_up() : fitting.resolve();
}

Params resolve_probe(const Params& foreground, const Settings& settings,
                     const std::vector<Capabilities>& ports) {
  static const Benchmark reads{.defaults = {{"op", "read"}, {"size", "8"}},
                               .loop = [](const Params&) { return Loop::batch; }};
  Point point{.benchmark = &reads};
  point.values.items = {{"relaxed_ordering", foreground.at("relaxed_ordering")}};
  // It must wait in the same queues of the fabric as the load.
  for (const char* name : {"sl", "tclass", "pkey", "pkey_index"}) {
    if (const auto value = foreground.given(name)) point.values.items.emplace_back(name, *value);
  }
  if (foreground.given("pkey"))
    std::erase_if(point.values.items, [](const auto& item) { return item.first == "pkey_index"; });
  try {
    return resolve(point, settings, ports);
  } catch (const Unsupported& reason) {
    throw Unsupported(fmt::format("the probe cannot run: {}; give --probe off", reason.what()));
  }
}

Params resolve_background(const Params& foreground, const Settings& settings,
                          const std::vector<Capabilities>& ports) {
  // Each READ is signalled, so that it is reposted as it completes.
  static const Benchmark reads{.defaults = {{"op", "read"}, {"signal_every", "1"}, {"qps", "1"}}};
  Point point{.benchmark = &reads};
  point.values.items = {{"size", foreground.at("background_size")},
                        {"depth", foreground.at("background_depth")},
                        {"relaxed_ordering", foreground.at("relaxed_ordering")}};
  for (const char* name : {"cpu_node", "memory_node"})
    point.values.items.emplace_back(name, foreground.at("background_node"));
  try {
    return resolve(point, settings, ports);
  } catch (const Unsupported& reason) {
    throw Unsupported(fmt::format("the background flows cannot run: {}", reason.what()));
  }
}

}  // namespace rdmabench
