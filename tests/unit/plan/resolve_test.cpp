#include "harness/plan/resolver.hpp"

#include <gmock/gmock.h>

#include <random>

#include "benchmarks/mix/layout.hpp"
#include "common/error.hpp"
#include "harness/kernels/pair_shape.hpp"
#include "harness/plan/axis.hpp"
#include "harness/verbs/queue_sizes.hpp"
#include "tests/unit/plan/planning.hpp"

namespace rdmabench {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using Ports = std::vector<Capabilities>;

Capabilities infiniband() {
  return {.name = "ib0",
          .protocol = "infiniband",
          .max_inline = {{"rc", 828}, {"uc", 828}, {"ud", 956}},
          .mtu = 4096,
          .max_message = gibibyte,
          .max_qps = 131'072,
          .max_depth = 32'768,
          .max_cq_entries = 4'194'303,
          .max_srq_depth = 32'767,
          .max_reads_sent = 16,
          .max_reads_served = 16,
          .max_sges = 30,
          .max_regions = 1 << 20,
          .atomics = true};
}

Capabilities roce() {
  Capabilities port = infiniband();
  port.name = "roce0";
  port.protocol = "roce";
  port.max_inline = {{"rc", 96}, {"ud", 96}};
  port.mtu = 1024;
  port.max_reads_served = 126;
  port.max_reads_sent = 126;
  return port;
}

Capabilities iwarp() {
  Capabilities port = roce();
  port.name = "iwarp0";
  port.protocol = "iwarp";
  port.max_inline = {{"rc", 48}};
  port.atomics = false;
  return port;
}

Capabilities efa() {
  return {.name = "efa0",
          .protocol = "roce",
          .max_inline = {{"ud", 32}},
          .mtu = 4096,
          .max_message = 8928,
          .max_qps = 256,
          .max_depth = 512,
          .max_cq_entries = 32'768,
          .must_signal_all = true};
}

Capabilities with(Capabilities port, const std::map<std::string, TransportLimits>& transports) {
  for (const auto& [name, limits] : transports) port.max_inline[name] = port.max_inline.at("ud");
  port.limits = transports;
  port.max_wr_inline = port.max_wr_inline_of_sends = port.max_inline;
  return port;
}

// One point: an RC WRITE of 32 B, but for what the sweeps say.
Params resolved(const std::string& benchmark, Sweeps sweeps, const Ports& ports = {infiniband()},
                const Settings& settings = {}) {
  sweeps.insert({{"op", "write"}, {"transport", "rc"}, {"size", "32"}});
  return resolve(plan_of(benchmark, sweeps).front(), settings, ports);
}

std::string skip_reason(const std::string& benchmark, const Sweeps& sweeps,
                        const Ports& ports = {infiniband()}, const Settings& settings = {}) {
  try {
    resolved(benchmark, sweeps, ports, settings);
  } catch (const Unsupported& reason) {
    return reason.what();
  }
  return "runs";
}

TEST(Resolve, SkipsWithTheReason) {
  struct Case {
    const char* benchmark;
    Sweeps sweeps;
    Capabilities port;
    const char* reason;
  };
  const Sweeps::value_type send = {"op", "send"};
  const Sweeps::value_type ud = {"transport", "ud"};
  const std::vector<Case> cases = {
      {"bandwidth", {ud}, infiniband(), "UD has only send"},
      {"bandwidth", {{"op", "read"}, {"transport", "uc"}}, infiniband(), "read needs RC"},
      {"bandwidth", {send, ud, {"size", "1025"}}, roce(), "fit the MTU of 1024 B"},
      {"bandwidth", {send, ud, {"size", "1024"}}, roce(), "runs"},
      {"bandwidth", {{"transport", "uc"}}, roce(), "roce0 has no UC"},
      {"bandwidth", {{"mtu", "2048"}}, roce(), "above the 1024 that roce0 allows"},
      {"bandwidth", {{"inline", "97"}}, roce(), "above the 96 B that roce0 takes"},
      {"bandwidth", {{"sl", "8"}}, roce(), "up to 7"},
      {"bandwidth", {{"sl", "8"}}, infiniband(), "runs"},
      {"bandwidth", {{"size", "2G"}}, infiniband(), "--size is above"},
      {"bandwidth", {{"op", "fetch-add"}}, infiniband(), "use --size 8"},
      {"bandwidth", {{"op", "fetch-add"}, {"size", "8"}, {"offset", "4"}}, infiniband(), "aligned to 8"},
      {"bandwidth", {{"op", "read"}, {"read_depth", "32"}}, infiniband(), "above the 16"},
      {"bandwidth", {{"op", "read"}, {"read_depth", "3"}}, infiniband(), "power of two"},
      {"bandwidth",
       {{"postlist", "12"}, {"signal_every", "50"}, {"depth", "59"}},
       roce(),
       "at least 60, not 59"},
      {"bandwidth", {{"postlist", "12"}, {"signal_every", "48"}, {"depth", "48"}}, roce(), "runs"},
      {"bandwidth", {send, {"postlist", "16"}, {"rx_depth", "8"}}, roce(), "--rx-depth of at least 16"},
      {"bandwidth", {{"srq", "on"}}, roce(), "uses RECVs"},
      {"bandwidth", {{"pkey", "5"}, {"pkey_index", "1"}}, infiniband(), "not both"},
      {"bandwidth", {send, ud}, iwarp(), "iWARP has only RC"},
      {"bandwidth", {{"op", "send-imm"}}, iwarp(), "no SEND with immediate"},
      {"bandwidth", {{"op", "compare-swap"}, {"size", "8"}}, iwarp(), "iwarp0 has no atomics"},
      {"bandwidth", {}, efa(), "efa0 has no RC"},
      {"bandwidth", {send, ud, {"srq", "on"}}, efa(), "efa0 has no SRQ"},
      {"bandwidth", {send, ud, {"signal_every", "2"}}, efa(), "every request signalled"},
      {"bandwidth", {send, ud, {"depth", "513"}}, efa(), "above the 512"},
      {"bandwidth", {send, ud, {"qps", "200"}, {"threads", "2"}}, efa(), "above the 256"},
      {"latency", {{"size", "0"}}, roce(), "use --op write-imm"},
      {"latency", {{"events", "on"}}, roce(), "no completion event"},
      {"latency", {{"relaxed_ordering", "on"}}, roce(), "unsafe"},
      {"postlist-latency", {{"transport", "uc"}}, infiniband(), "cannot be timed"}};
  for (const Case& item : cases) {
    EXPECT_THAT(skip_reason(item.benchmark, item.sweeps, {item.port, item.port}), HasSubstr(item.reason));
  }
}

TEST(Resolve, TheWeakerEndDecidesAndIsNamed) {
  const Params params = resolved("bandwidth", {{"op", "read"}, {"inline", "max"}}, {infiniband(), roce()});
  EXPECT_EQ(params.number("mtu"), 1024);
  EXPECT_EQ(params.number("inline"), 96);
  EXPECT_EQ(params.number("read_depth"), 16);
  EXPECT_EQ(resolved("bandwidth", {{"op", "read"}}, {roce()}).number("read_depth"), 64);
  EXPECT_THAT(skip_reason("bandwidth", {{"mtu", "4K"}}, {infiniband(), roce()}), HasSubstr("roce0"));
}

TEST(Resolve, InlinesUpToTheLimitAndNeverAFetch) {
  const auto inlined = [](const Sweeps& sweeps) { return resolved("latency", sweeps).flag("inlined"); };
  EXPECT_TRUE(inlined({{"size", std::to_string(default_inline_bytes)}}));
  EXPECT_FALSE(inlined({{"size", std::to_string(default_inline_bytes + 1)}}));
  EXPECT_TRUE(inlined({{"size", "828"}, {"inline", "max"}}));
  EXPECT_FALSE(inlined({{"size", "829"}, {"inline", "max"}}));
  EXPECT_FALSE(inlined({{"inline", "off"}}));
  EXPECT_FALSE(inlined({{"op", "read"}, {"inline", "max"}}));
}

TEST(Resolve, RdmaCmIsAutomaticOnIwarpAndHasNoUc) {
  EXPECT_TRUE(resolved("latency", {}, {iwarp()}).flag("rdma_cm"));
  EXPECT_FALSE(resolved("latency", {}, {roce()}).flag("rdma_cm"));
  EXPECT_THAT(skip_reason("latency", {{"transport", "uc"}}, {infiniband()}, {.rdma_cm = true}),
              HasSubstr("leave out -R"));
  Capabilities port = infiniband();
  port.rdma_cm_problem = "no IPoIB address";
  EXPECT_EQ(skip_reason("latency", {}, {port}, {.rdma_cm = true}), "no IPoIB address");
}

TEST(Resolve, ABatchIsOneChainOrSinglePostsWithOneSignal) {
  for (const auto& [posting, postlist] : {std::pair{"chained", 12}, {"single", 1}}) {
    const Workload workload(resolved("postlist-latency", {{"batch", "12"}, {"posting", posting}}));
    const PairShape work(workload);
    EXPECT_EQ(workload.kernel->name, "batch");
    EXPECT_EQ(work.postlist, postlist);
    EXPECT_EQ(work.signal_every, 12);
    EXPECT_EQ(work.slots, 12);
    EXPECT_EQ(work.stride % 64, 0) << "each request has its own cache lines";
  }
}

TEST(Plan, AnAxisThatABenchmarkDoesNotUseIsRefused) {
  EXPECT_THAT([] { plan_of("latency", {{"postlist", "2"}}); },
              testing::ThrowsMessage<UsageError>(HasSubstr("--postlist is not an axis of 'latency'")));
  EXPECT_EQ(plan_of("latency", {{"postlist", "1"}}).size(), plan_of("latency").size());
}

TEST(Resolve, LengthAndWarmUpAreBounded) {
  const Workload timed(resolved("latency", {}, {roce()}, {.duration = 10s}));
  EXPECT_EQ(timed.limit.duration, 10s);
  EXPECT_FALSE(timed.limit.operations);
  EXPECT_EQ(timed.warmup.duration, 200ms);
  const Workload counted(resolved("latency", {}, {roce()}, {.iterations = 5'000'000'000, .verify = false}));
  EXPECT_EQ(counted.limit.operations, 5'000'000'000);
  EXPECT_FALSE(counted.limit.duration || counted.verify);
  EXPECT_EQ(counted.warmup.duration, 200ms);
}

TEST(Resolve, AnAutomaticDepthFitsAShallowQueue) {
  Capabilities port = roce();
  port.max_depth = 8;
  for (const char* benchmark : {"bandwidth", "latency"}) {
    EXPECT_EQ(skip_reason(benchmark, {{"op", "send"}}, {port}), "runs") << benchmark;
  }
}

TEST(Resolve, AWorkloadRefusesValuesThatCannotWork) {
  const std::vector<std::pair<std::string, Value>> damage = {
      {"depth", 1}, {"postlist", 0}, {"op", "erase"}, {"size", true}, {"working_set", 1}};
  for (const auto& [name, value] : damage) {
    Params params = resolved("bandwidth", {});
    params.set(name, value);
    EXPECT_THROW(pair_endpoint(Workload(params), {}), Failure) << name;
  }
  Params params = resolved("bandwidth", {{"op", "send"}, {"transport", "ud"}});
  params.set("qps", 65536);
  params.set("targets", 65536);
  EXPECT_THROW(pair_endpoint(Workload(params), {}), Failure);
  params = resolved("bandwidth", {});
  params.set("loop", "spiral");
  EXPECT_THAT([&] { Workload{params}; },
              testing::ThrowsMessage<Unsupported>(HasSubstr("no kernel 'spiral'")));
}

void expect_values_kept(const Point& point, const Params& params) {
  const Params requested = point.requested();
  for (const auto& [name, asked] : requested.values().items) {
    const Value* in_force = params.values().find(name);
    if (in_force == nullptr || asked == automatic) continue;
    if (name == "working_set") {
      // Whole buffers only.
      const auto unused = static_cast<uint64_t>(requested.number(name) - params.number(name));
      EXPECT_LT(unused, params.has(mix::lap_axis) ? mix::Layout(params, mix::Lap(params)).cell_bytes
                                                  : slot_stride(params) * destinations_of(params) *
                                                        params.given("regions").value_or(1));
    } else if (name == "op" && params.is("loop", "ping-pong") &&
               (!cpu_reaches_payload(params) || !transport_of(params).ordered)) {
      EXPECT_EQ(to_text(*in_force), asked == Value("write") ? "write-imm" : to_text(asked));
    } else if (name == "threads" && params.has("workers")) {
      EXPECT_THAT(requested.number(name), testing::AnyOf(1, params.number("workers")));
    } else if (point.benchmark->takes(*find_axis(name)) && (name != "inline" || requested.given(name))) {
      EXPECT_EQ(to_text(*in_force), to_text(asked)) << name;
    }
  }
}

void expect_within_limits(const Workload& work, const Capabilities& port) {
  const Params& params = work.params;
  const QueueShape queues = queue_shape(params);
  EXPECT_GE(queues.depth, least_depth(queues.postlist, queues.signal_every));
  EXPECT_LE(queues.depth, port.max_depth);
  EXPECT_LE(queues.rx_depth, queues.srq ? port.max_srq_depth : port.max_depth);
  EXPECT_LE(params[axis::mtu], port.mtu);
  const bool is_mixed = params.has(mix::lap_axis);
  if (params.is("inlined", true)) {
    EXPECT_LE(is_mixed ? mix::sender_of(params, mix::Lap(params)).inline_bytes : params[axis::size],
              port.max_inline.at(work.transport->name));
  }
  EXPECT_TRUE(!port.must_signal_all || queues.signal_every == 1);
  std::optional<uint64_t> widest_slot;
  for (const Role role : {Role::source, Role::target}) {
    const EndpointSpec spec = work.kernel->endpoint(work, {role});
    EXPECT_LE(spec.sender().send_depth, port.max_depth);
    EXPECT_LE(spec.receiver().recv_depth, spec.options.srq ? port.max_srq_depth : port.max_depth);
    for (const auto& region : {spec.inbox, spec.outbox}) {
      if (region) widest_slot = std::max(widest_slot.value_or(0), region->stride);
    }
  }
  EXPECT_GE(widest_slot.value_or(UINT64_MAX), params.given(axis::size).value_or(0));
  const bool is_of_pairs = params.has(axis::working_set);
  const bool takes_recvs =
      is_of_pairs && (is_mixed ? mix::Lap(params).any(consumes_receive) : consumes_receive(params[axis::op]));
  const bool can_overrun = takes_recvs && work.reliable() && !work.kernel->is_answered;
  EXPECT_EQ(params.given(param::credit_batch) > 0, can_overrun);
  if (!is_of_pairs || is_mixed) return;
  const PairShape shape(work);
  EXPECT_GE(shape.stride, shape.size);
}

// False if the point is skipped.
bool check_point(const Point& point, const Capabilities& port) {
  SCOPED_TRACE(point.name + " on " + port.name);
  Params params;
  try {
    params = resolve(point, {}, {port, port});
  } catch (const Unsupported&) {
    return false;
  }
  expect_values_kept(point, params);
  EXPECT_NO_THROW(expect_within_limits(Workload(params), port));
  return true;
}

TEST(Resolve, DefaultSweepsSkipOnlyWhatTheTransportLacks) {
  for (const Capabilities& port : {infiniband(), roce(), iwarp(), efa()}) {
    for (const char* name : {"latency", "bandwidth", "postlist", "postlist-latency", "inline", "unsignaled",
                             "numa-loopback", "interference", "load-latency", "ud-fanout", "ud-fanin"}) {
      for (const Point& point : plan_of(name, {}, port.max_inline.begin()->second)) {
        const Params asked = point.requested();
        const std::string transport = asked[axis::transport];
        const bool possible =
            port.max_inline.contains(transport) && (transport == "rc" || !fetches(asked[axis::op])) &&
            (transport != "ud" || (is_send(asked[axis::op]) && asked.number("size") <= port.mtu));
        EXPECT_EQ(check_point(point, port), possible) << point.name << " on " << port.name;
      }
    }
  }
}

TEST(Resolve, HerdInlinesWhatBothOfItsTransportsTake) {
  Capabilities port = infiniband();
  port.max_inline["ud"] = 16;
  const Params params = resolve(plan_of("rpc", {{"inline", "max"}, {"size", "16"}}).front(), {}, {port});
  EXPECT_EQ(params.number("inline"), 16);
  EXPECT_TRUE(params.flag("inlined"));
  EXPECT_FALSE(params.flag("reply_inlined"));
}

TEST(Resolve, OnAFullDeviceDefaultSweepsSkipOnlyWhatCannotBe) {
  for (const auto& entry : all_benchmarks()) {
    for (const Point& point : plan_of(entry.first)) {
      if (entry.first == "latency" || entry.first == "bandwidth" || entry.first == "postlist") continue;
      EXPECT_TRUE(check_point(point, infiniband())) << point.name;
    }
  }
}

std::string random_value(const AnyAxis& axis, std::mt19937& random) {
  constexpr std::array<int64_t, 14> numbers = {0,  1,   2,   3,    8,    8,      12,
                                               48, 128, 256, 1000, 4096, 65'536, 1 << 24};
  const std::map<std::string, std::vector<std::string>> texts = {
      {"mix",
       {"send", "97% send 0, 3% send-imm 1000", "read, write 8M, fetch-add", "0.01% write 1M, 99.99% read"}},
      {"sequence", {"write", "read 4K, write 0, send fence"}},
      {"sizes", {"none", "rpc", "datagram"}}};
  if (axis.kind == AnyAxis::Kind::text) {
    const auto& some = texts.at(axis.name.ends_with("mix") ? "mix" : axis.name);
    return some[random() % some.size()];
  }
  const auto words = axis.all_words();
  for (;;) {
    const Value value = axis.kind == AnyAxis::Kind::toggle    ? Value(random() % 2 == 0)
                        : !words.empty() && random() % 4 == 0 ? Value(words[random() % words.size()])
                                                              : Value(numbers.at(random() % numbers.size()));
    const bool is_time = axis.kind == AnyAxis::Kind::time && value != automatic;
    if (axis.accepts(value)) return to_text(value) + (is_time ? "ns" : "");
  }
}

TEST(Resolve, RandomPointsAreSkippedOrRunAsAsked) {
  std::mt19937 random(1);
  const Ports ports = {infiniband(),
                       infiniband(),
                       roce(),
                       iwarp(),
                       efa(),
                       with(infiniband(), {{"dc", {.max_streams = 8}}, {"xrc", {}}}),
                       with(efa(), {{"srd", {.max_rdma_bytes = gibibyte}}})};
  int ran = 0;
  for (int round = 0; round < 1200 && !HasFailure(); ++round) {
    for (const auto& [name, benchmark] : all_benchmarks()) {
      Sweeps sweeps;
      for (const AnyAxis* each : all_axes()) {
        const AnyAxis& axis = *each;
        const bool is_key = std::ranges::count(benchmark.axes, axis.name, &KeyAxis::name) > 0;
        if (is_key ||
            (benchmark.takes(axis) && random() % (benchmark.traffic < Traffic::to_server ? 8 : 24) == 0))
          sweeps[axis.name] = random_value(axis, random);
      }
      ran += check_point(plan_of(name, sweeps).at(0), ports[random() % ports.size()]) ? 1 : 0;
    }
  }
  EXPECT_GT(ran, 1000);
}

}  // namespace
}  // namespace rdmabench
