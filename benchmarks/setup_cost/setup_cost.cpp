// Makes and releases one verbs object after another. The flow's target has nothing to do.

#include "benchmarks/setup_cost/timed_calls.hpp"
#include "harness/plan/resolver.hpp"

namespace rdmabench::setup_cost {
namespace {

const Axis<Call> call({.name = "call", .help = "the set-up step that is timed"},
                      {{"register", Call::register_memory},
                       {"create-qp", Call::create_qp},
                       {"create-cq", Call::create_cq},
                       {"create-ah", Call::create_ah},
                       {"connect", Call::connect},
                       {"connect-cm", Call::connect_cm}});

bool connects(Call timed) {
  return timed == Call::connect || timed == Call::connect_cm;
}

// The ports of a run take turns, since their calls would contend for Linux's locks. A storm's threads at one
// port are meant to.
struct Turns {
  std::atomic<uint64_t> next = 0;
  std::atomic<uint64_t> serving = 0;
};

class Loop final : public Kernel {
 public:
  explicit Loop(Worker& worker)
      : worker_(worker), call_(make_timed_call(worker.workload().params[call], worker)) {}

  void reset() override { releases_.take(); }

  void run() override {
    while (worker_.more()) {
      for (const uint64_t ticket = turns_.next++; turns_.serving != ticket;) worker_.idle();
      call_->prepare();
      const int64_t start = worker_.now();
      call_->make();
      const int64_t made = worker_.now();
      call_->release();
      releases_.record(worker_.now() - made);
      worker_.record(made - start);
      ++turns_.serving;
    }
  }

  void check() override { worker_.report().other_times["release"] = releases_.take(); }

 private:
  Worker& worker_;
  std::unique_ptr<TimedCall> call_;
  HistogramRecorder releases_;
  Turns& turns_ = worker_.group().shared<Turns>(worker_.index());
};

std::unique_ptr<Kernel> make(Worker& worker) {
  require(Clock::get().driver == nullptr,
          "a driven clock cannot time the CPU's or the kernel's work; unset RDMABENCH_SIM_CLOCK");
  return worker.is_source() ? make_kernel<Loop>(worker) : nullptr;
}

EndpointSpec endpoint(const Workload& workload, const ThreadId& thread) {
  EndpointSpec spec{.peers = {{}}};
  if (thread.role == Role::target || workload.params[call] != Call::register_memory) return spec;
  spec.outbox = payload_region(workload.params, 1, workload.params[axis::size],
                               IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE);
  spec.outbox->registrations = 0;
  return spec;
}

void resolve(Resolver& resolver) {
  Params& params = resolver.params;
  const Call timed = params[call];
  if (params.at(axis::relaxed_ordering) == automatic) params.set(axis::relaxed_ordering, false);
  if (params[axis::relaxed_ordering]) resolver.resolve_ordering();
  require(timed != Call::register_memory || params[axis::size] > 0,
          "an empty region cannot be registered; give a --size");
  require(timed != Call::create_ah || !resolver.iwarp(), "iWARP has no address handles");
  require(timed != Call::connect || !resolver.iwarp(),
          "iWARP connects only through rdma_cm; see --call connect-cm");
  require(timed != Call::connect || !resolver.settings.rdma_cm,
          "--call connect does not use rdma_cm; leave out -R, or use --call connect-cm");
  if (timed == Call::create_qp || connects(timed)) resolver.require_transport(transport_of(params));
  require(!connects(timed) || !transport_of(params).responder,
          "on {} a QP connects to one of another kind; use --call create-qp", transport_of(params).title());
  const int64_t depth =
      params.set_default(axis::depth, std::min<int64_t>(128, resolver.lowest(&Capabilities::max_depth)));
  resolver.require_depth("--depth", depth, {.transport = &transport_of(params), .operations = {Op::send}});
  resolver.resolve_mtu();
  // The listening end makes its QPs on a second thread.
  if (timed == Call::connect_cm && params.at(axis::isolation) == automatic)
    params.set(axis::isolation, "shared");
  resolver.resolve_connection(false, timed == Call::connect_cm);
  resolver.resolve_length();
  params.set(param::verify, false);
}

Remarks remarks(const Params& /*requested*/, const Workload& workload) {
  const Call timed = workload.params[call];
  const bool makes_qp = connects(timed) || timed == Call::create_qp;
  Remarks remarks{.subject = "--call " + workload.params.word(call)};
  const auto only_if = [&](bool has_effect, const AxisList& axes) {
    if (!has_effect) remarks.without_effect = remarks.without_effect + axes;
  };
  only_if(connects(timed), {&axis::mtu, &axis::pkey, &axis::pkey_index});
  only_if(connects(timed) || timed == Call::create_ah, {&axis::sl, &axis::tclass, &axis::flow_label});
  only_if(makes_qp, {&axis::transport, &axis::post_api});
  only_if(makes_qp || timed == Call::create_cq, {&axis::depth});
  only_if(timed == Call::create_cq, {&axis::poll_api, &axis::lock_free_cq});
  only_if(timed == Call::register_memory, AxisList{&axis::memory_node, &axis::memory} + axis::of_buffers());
  return remarks;
}

void add_call_rate(const Workload& /*workload*/, Reports /*reports*/, size_t /*ports*/, Tally& tally) {
  tally.metrics["registrations_per_second"] = static_cast<double>(tally.operations) / tally.seconds;
}

KernelType kernel_of_calls(std::string name, const AxisList& axes,
                           decltype(KernelType::add_metrics) add_metrics = {}) {
  return {.name = std::move(name),
          .axes = AxisList{&call, &axis::size} + axes + axis::of_buffers(),
          .resolve = resolve,
          .endpoint = endpoint,
          .make = make,
          .latency = Latency::round_trip,
          .measures_rate = false,
          .sends_messages = false,
          .touches_payload = false,
          .names_destinations = true,
          .target_runs = [](const Workload&) { return false; },
          .remarks = remarks,
          .add_metrics = std::move(add_metrics)};
}

const RegisteredKernel kernel(kernel_of_calls("set-up", {&axis::transport, &axis::depth, &axis::post_api,
                                                         &axis::poll_api, &axis::lock_free_cq}));
const RegisteredKernel storm_kernel(kernel_of_calls("registrations", {&axis::threads}, add_call_rate));

const RegisterBenchmark benchmark({
    .name = "setup-cost",
    .question = "What does it cost to register memory, and to create and connect queues?",
    .axes = {{"call", "register,create-qp,create-cq,create-ah,connect,connect-cm"},
             {"huge_pages", "off,on"},
             {"size", "4K,64K,1M,16M,256M"}},
    .kernel = kernel,
    .traffic = Traffic::to_self,
    .refused = {"peer_cpu_node", "peer_memory_node", "peer_memory"},
    .simplify =
        [](Params& point) {
          if (point[call] == Call::register_memory) return;
          point.set(axis::huge_pages, false);
          point.set(axis::size, 0);
        },
    .columns = {{"release p50", "release_p50_ns"}},
});

const RegisterBenchmark storm({
    .name = "registration-storm",
    .question = "How fast can several threads register and release memory at once?",
    .axes = {{"size", "4K,4M"},
             {"threads", "doubling, up to 8 or the CPUs",
              [](const Surroundings& here) {
                return "1.." + std::to_string(std::min<int64_t>(here.cpus, 8));
              }}},
    .defaults = {{"call", "register"}},
    .kernel = storm_kernel,
    .traffic = Traffic::to_self,
    .refused = {"call", "peer_cpu_node", "peer_memory_node", "peer_memory"},
    .caution =
        "registration-storm registers memory without a pause, which can slow every other user of the NIC",
    .columns = {{"release p50", "release_p50_ns"}, {"registrations", "registrations_per_second"}},
});

}  // namespace
}  // namespace rdmabench::setup_cost
