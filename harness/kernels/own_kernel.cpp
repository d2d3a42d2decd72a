// Turns what rdmabench/kernel.hpp declares into a KernelType. The leader writes the kernel's Needs into the
// params, so an agent can make the target's endpoint without knowing the kernel.

#include "harness/kernels/own_kernel.hpp"

#include <algorithm>
#include <deque>

#include "common/metrics.hpp"
#include "harness/plan/resolver.hpp"
#include "harness/run/tally.hpp"
#include "harness/run/worker.hpp"

namespace rdmabench {
namespace own_kernel {
namespace {

const param::Key<int64_t> qps{"kernel_qps"};
const param::Key<int64_t> send_depth{"kernel_send_depth"};
const param::Key<int64_t> recv_depth{"kernel_recv_depth"};
const param::Key<int64_t> inline_bytes{"kernel_inline_bytes"};
const param::Key<int64_t> source_bytes{"kernel_source_bytes"};
const param::Key<int64_t> target_bytes{"kernel_target_bytes"};
const param::Key<int64_t> remote_access{"kernel_remote_access"};
const param::Key<int64_t> operation_bytes{"kernel_operation_bytes"};

constexpr unsigned any_remote_access =
    IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
constexpr uint64_t most_bytes = uint64_t{1024} * gibibyte;

void check_needs(const Resolver& resolver, const KernelType& kernel, const extension::Needs& needs,
                 const Transport& transport) {
  require(needs.qps > 0 && needs.send_depth > 0,
          "the kernel must ask for a QP, and for a send depth above 0");
  require((needs.remote_access & ~any_remote_access) == 0,
          "the kernel's remote_access may have only IBV_ACCESS_REMOTE_* flags");
  require(std::max({needs.source_bytes, needs.target_bytes, needs.operation_bytes}) <= most_bytes,
          "the kernel asks for a buffer of over 1 TiB");
  resolver.require_within("the number of QPs", needs.qps * resolver.params[axis::threads],
                          &Capabilities::max_qps);
  resolver.require_within("the kernel's depth", needs.recv_depth, &Capabilities::max_depth);
  resolver.require_depth("the kernel's depth", needs.send_depth,
                         {.transport = &transport, .inline_bytes = needs.inline_bytes});
  require(needs.inline_bytes <= resolver.inline_limit(transport),
          "the kernel inlines {} B, and the ports take {} B", needs.inline_bytes,
          resolver.inline_limit(transport));
  // A point must not be named for a queue that it does not have.
  const Params& params = resolver.params;
  const auto exceeds = [&](const AnyAxis& axis, uint32_t asked) {
    return params.given(axis) > int64_t{asked};
  };
  require(!kernel.takes(axis::qps) || params[axis::qps] == needs.qps,
          "the kernel has the axis qps, and must pass it on as Needs::qps");
  require(!exceeds(axis::depth, needs.send_depth) && !exceeds(axis::rx_depth, needs.recv_depth) &&
              !exceeds(axis::inline_limit, needs.inline_bytes),
          "the kernel has the axis depth, rx_depth or inline, and must ask for as much in its Needs");
  if ((needs.remote_access & IBV_ACCESS_REMOTE_ATOMIC) != 0) resolver.require_atomics();
}

void resolve(Resolver& resolver, const extension::KernelBenchmark& own) {
  Params& params = resolver.params;
  const Transport& transport = transport_of(params);
  require(transport.reliable && transport.connected,
          "this kernel's QPs must be reliable and connected; use --transport rc");
  resolver.require_transport(transport);
  require(resolver.moves_data(), "a kernel may act on the data that arrives, and this device moves none");
  resolver.resolve_ordering();
  resolver.resolve_mtu();
  const extension::Needs needs = own.needs ? own.needs(ExtensionPoint(params)) : extension::Needs{};
  const KernelType& kernel = *find_kernel(own.name);
  check_needs(resolver, kernel, needs, transport);
  resolver.resolve_connection((needs.remote_access & (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)) !=
                              0);
  resolver.resolve_length();
  // Defaults that nothing reads would only mislead.
  for (const AnyAxis* unused : all_axes()) {
    if (unused->is_common && !kernel.takes(*unused) && unused != &axis::transport) params.erase(*unused);
  }
  if (!own.target) params.set(param::one_sided, true);
  for (const auto& [key, value] : std::initializer_list<std::pair<const std::string&, uint64_t>>{
           {qps, needs.qps},
           {send_depth, needs.send_depth},
           {recv_depth, needs.recv_depth},
           {inline_bytes, needs.inline_bytes},
           {source_bytes, needs.source_bytes},
           {target_bytes, needs.target_bytes},
           {remote_access, needs.remote_access},
           {operation_bytes, needs.operation_bytes}})
    params.set(key, static_cast<int64_t>(value));
}

EndpointSpec endpoint(const Workload& workload, const ThreadId& thread) {
  const Params& params = workload.params;
  const auto read = [&](const param::Key<int64_t>& key, uint64_t most) {
    expect_of_plan(static_cast<uint64_t>(params[key]) <= most);
    return static_cast<uint64_t>(params[key]);
  };
  const auto count = [&](const param::Key<int64_t>& key) {
    return static_cast<uint32_t>(read(key, axis::most_requests));
  };
  const bool is_source = thread.role == Role::source;
  const bool is_passive = !is_source && params.has(param::one_sided);
  const auto access = static_cast<unsigned>(params[remote_access]) & any_remote_access;
  expect_of_plan(count(qps) > 0 && workload.transport->connected);
  // On iWARP the answer to a READ arrives as a tagged write.
  const unsigned tagged =
      thread.on_iwarp && !is_passive && (access & IBV_ACCESS_REMOTE_READ) != 0 ? IBV_ACCESS_REMOTE_WRITE : 0;
  const uint64_t bytes = read(is_source ? source_bytes : target_bytes, most_bytes);
  RegionSpec buffer = payload_region(params, 1, bytes, access | tagged);
  // So that a request past the end fails, also within the last page.
  buffer.registered_bytes = std::max<uint64_t>(bytes, 1);
  return {.peers = std::vector<PeerSpec>(is_passive ? workload.threads : 1, {count(qps)}),
          .paired = {.transport = workload.transport,
                     .send_depth = is_passive ? 1 : count(send_depth),
                     .recv_depth = is_passive ? 0 : count(recv_depth),
                     .inline_bytes = is_passive ? 0 : count(inline_bytes),
                     .remote_access = access},
          .calls = is_source,
          .options = {.events = params[axis::events]},
          .inbox = buffer};
}

KernelType one_sided(KernelType type) {
  type.target_runs = [](const Workload&) { return false; };
  type.threads = [](const Workload& workload, Role role, int /*rank*/) {
    return ThreadRange{0, role == Role::source ? workload.threads : 1};
  };
  return type;
}

const RegisteredKernel passive_target(one_sided({
    .name = passive_target_name,
    .endpoint = endpoint,
    .make = [](Worker& worker) -> std::unique_ptr<Kernel> {
      require(!worker.is_source(),
              "this agent has no kernel '{}'; start 'serve' there with the program that has it",
              printable(worker.workload().params[param::kernel]));
      return nullptr;
    },
}));

void check_reports(const std::vector<std::string>& counters, Reports reports) {
  for (const WorkerReport* report : reports) {
    for (const auto& [counter, amount] : report->counts) {
      if (std::ranges::count(counters, counter) == 0)
        throw Failure(
            fmt::format("the kernel counted '{}'; add it to the benchmark's counters", printable(counter)));
    }
  }
  if (std::ranges::none_of(reports, [](const WorkerReport* report) { return report->operations > 0; }))
    throw Failure("the kernel counted no operation; its source must call more() before each");
}

KernelType kernel_type(const extension::KernelBenchmark& own, const AxisList& axes) {
  const bool measures_latency = own.measure == extension::Measure::latency;
  KernelType type{
      .name = own.name,
      .axes = axes + AxisList{&axis::threads, &axis::read_depth, &axis::events} + axis::of_buffers(),
      .resolve = [own](Resolver& resolver) { resolve(resolver, own); },
      .endpoint = endpoint,
      .make = [own](Worker& worker) -> std::unique_ptr<Kernel> {
        if (!worker.is_source() && !own.target) return nullptr;
        std::unique_ptr<Kernel> kernel = (worker.is_source() ? own.source : own.target)(worker);
        if (!kernel) throw Failure("the benchmark made no kernel");
        return kernel;
      },
      .latency = measures_latency ? Latency::round_trip : Latency::none,
      .posts_before_start = true,
      .operation_bytes = [](const Workload& workload) { return workload.params[operation_bytes]; },
      .check_reports = [counters = own.counters](const Workload&,
                                                 Reports reports) { check_reports(counters, reports); },
      .add_metrics =
          [own, measures_latency](const Workload&, Reports reports, size_t /*ports*/, Tally& tally) {
            if (measures_latency && !tally.metrics.contains("latency_p50_ns"))
              throw Failure("the kernel recorded no time; call record(), or measure a rate");
            for (const std::string& counter : own.counters) {
              tally.metrics[metric_of_counter(counter)] =
                  static_cast<double>(sum_of(reports, counter)) / static_cast<double>(tally.operations);
            }
          }};
  return own.target ? type : one_sided(type);
}

// A name goes into flags, points' names, file names and Prometheus metrics.
void check_name(const std::string& name, const char* what) {
  const auto is_plain = [](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') || letter == '_';
  };
  if (name.empty() || name.front() < 'a' || !std::ranges::all_of(name, is_plain))
    throw UsageError(fmt::format("{} cannot be called '{}'; use small letters, digits and underscores", what,
                                 printable(name)));
}

const AnyAxis& add_new_axis(const extension::NewAxis& own) {
  static std::deque<AnyAxis> axes;
  check_name(own.name, "an axis");
  AnyAxis axis{.name = own.name,
               .kind = own.words.empty() ? AnyAxis::Kind::count : AnyAxis::Kind::choice,
               .fallback = own.fallback,
               .min = own.min,
               .max = own.max,
               .words = own.words,
               .help = own.help};
  if (const AnyAxis* known = find_axis(own.name)) {
    // Several of a program's benchmarks may declare one axis alike.
    const bool is_own = std::ranges::any_of(axes, [&](const AnyAxis& one) { return &one == known; });
    if (is_own && known->words == axis.words && known->min == axis.min && known->max == axis.max &&
        (!own.words.empty() || known->fallback == axis.fallback))
      return *known;
    throw UsageError(fmt::format(
        "there is an axis '{}' already; give yours another name, or name that one in the sweep", own.name));
  }
  add_axis(axes.emplace_back(std::move(axis)));
  if (axes.back().accepts(axes.back().fallback)) return axes.back();
  throw UsageError(fmt::format("the default of the axis '{}' is not from its min to its max", own.name));
}

}  // namespace
}  // namespace own_kernel

void take_axes(Benchmark& benchmark, const std::vector<extension::Axis>& sweep,
               const std::vector<extension::Axis>& defaults) {
  for (const extension::Axis& key : sweep) benchmark.axes.push_back({axis_called(key.name).name, key.values});
  for (const extension::Axis& other : defaults)
    benchmark.defaults[axis_called(other.name).name] = other.values;
}

RegisterKernelBenchmark::RegisterKernelBenchmark(const extension::KernelBenchmark& own) {
  static std::deque<RegisteredKernel> kernels;
  if (!own.source) throw UsageError(fmt::format("the benchmark '{}' has no source; give it one", own.name));
  if (find_kernel(own.name) != nullptr)
    throw UsageError(
        fmt::format("there is a kernel '{}' already; give the benchmark another name", own.name));
  AxisList axes;
  for (const extension::NewAxis& one : own.axes) axes.push_back(&own_kernel::add_new_axis(one));
  for (const auto* listed : {&own.sweep, &own.defaults}) {
    for (const extension::Axis& one : *listed) axes.push_back(&axis_called(one.name));
  }
  for (const AnyAxis* fixed : AxisList{&axis::srq, &axis::post_api, &axis::doorbell, &axis::poll_api,
                                       &axis::lock_free_cq, &axis::nic_timestamps}) {
    if (std::ranges::count(axes, fixed) == 0) continue;
    throw UsageError(
        fmt::format("'{}' gets plain QPs and a plain CQ, so it cannot have the axis '{}'; leave that out",
                    own.name, fixed->name));
  }
  Benchmark benchmark{.name = own.name,
                      .question = own.question,
                      .kernel = kernels.emplace_back(own_kernel::kernel_type(own, axes))};
  // The harness cannot know whether the kernel polls its memory.
  benchmark.defaults[axis::relaxed_ordering] = "off";
  take_axes(benchmark, own.sweep, own.defaults);
  if (own.measure == extension::Measure::latency) benchmark.columns.push_back({"rate", "ops_per_second"});
  for (const std::string& counter : own.counters) {
    own_kernel::check_name(counter, "a counter");
    benchmark.columns.push_back({counter + "/op", metric_of_counter(counter)});
  }
  const RegisterBenchmark registration(std::move(benchmark));
}

}  // namespace rdmabench
