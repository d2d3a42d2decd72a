// A client sends a key, and needs the function's result for the input that the server keeps under it.

#include <endian.h>

#include <algorithm>
#include <unordered_map>

#include "benchmarks/function_shipping/function.hpp"
#include "harness/kernels/client_server.hpp"
#include "harness/verbs/addressed_recv_queue.hpp"
#include "harness/verbs/addressed_send_queue.hpp"

namespace rdmabench::function_shipping {
namespace {

using namespace client_server;

enum class Strategy { send_output, write_output, read_output, send_input, read_input };

// clang-format off
const Axis<Strategy> strategy({.name = "strategy", .help = "whether the function's input or output is transferred, and by which verb"},
    {{"send-output", Strategy::send_output}, {"write-output", Strategy::write_output},
     {"read-output", Strategy::read_output}, {"send-input", Strategy::send_input},
     {"read-input", Strategy::read_input}});
const Axis<int64_t> input_size({.name = "input_size", .kind = AnyAxis::Kind::bytes, .fallback = 64, .min = 8,
    .max = gibibyte, .help = "bytes that the function reads"});
const Axis<int64_t> output_size({.name = "output_size", .kind = AnyAxis::Kind::bytes, .fallback = 64, .min = 8,
    .max = gibibyte, .help = "bytes that the function writes"});
const Axis<int64_t> compute({.name = "compute_ns", .kind = AnyAxis::Kind::time, .max = axis::one_second,
    .help = "time that the function takes on a side whose speed is 100%"});
const Axis<int64_t> client_speed({.name = "client_speed", .fallback = 100, .min = 1, .max = 100'000,
    .help = "the client's speed at the function, in percent"});
const Axis<int64_t> server_speed({.name = "server_speed", .fallback = 100, .min = 1, .max = 100'000,
    .help = "the server's speed at the function, in percent"});
// clang-format on

// A client asks for the keys in turn. Their count is odd and that of its RECVs is even, so that a buffer
// never holds the right answer already.
constexpr uint64_t keys = 3;
constexpr uint32_t recvs_per_client = 2;

// The server's outbox has the inputs, and then each client's output. A client's inbox has its RECVs, and then
// these.
constexpr uint64_t landing_slot = recvs_per_client;  // for what is read or written
constexpr uint64_t own_output_slot = landing_slot + 1;

struct Plan {
  explicit Plan(const Params& params)
      : chosen(params[strategy]),
        input_bytes(params[input_size]),
        output_bytes(params[output_size]),
        compute_time(params[compute] * 100 / params[server_computes() ? server_speed : client_speed]) {}

  Strategy chosen;
  uint64_t input_bytes;
  uint64_t output_bytes;
  Duration compute_time;  // at the end that computes

  bool server_computes() const { return chosen != Strategy::send_input && chosen != Strategy::read_input; }
  bool client_reads() const { return chosen == Strategy::read_output || chosen == Strategy::read_input; }
  bool server_writes() const { return chosen == Strategy::write_output; }
  uint64_t shipped_bytes() const { return server_computes() ? output_bytes : input_bytes; }
  uint64_t reply_bytes() const { return client_reads() ? 0 : shipped_bytes(); }
};

class End : public ClientServerKernel {
 protected:
  End(Worker& worker, bool is_server)
      : ClientServerKernel(worker, is_server),
        plan_(worker.workload().params),
        inlines_(endpoint_.spec().paired.inline_bytes > 0),
        senders_(endpoint_, shape_),
        receivers_(endpoint_, shape_, endpoint_.inbox(), is_server ? sizeof(uint64_t) : plan_.reply_bytes()) {
  }

  std::span<std::byte> input_at(std::byte* start) const { return {start, plan_.input_bytes}; }
  std::span<std::byte> output_at(std::byte* start) const { return {start, plan_.output_bytes}; }

  // A work request, of no bytes if there is no region.
  struct Transfer {
    ibv_wr_opcode opcode = IBV_WR_SEND;
    const Region* region = nullptr;
    std::span<const std::byte> bytes;
    Route route;
  };

  void post(size_t qp, PollGuard& guard, std::initializer_list<Transfer> list) {
    const Transfer* next = list.begin();
    senders_.await_room(senders_[qp], std::ssize(list), guard);
    senders_.post(senders_[qp], std::ssize(list), [&](ibv_send_wr& request) {
      const auto& [opcode, region, bytes, route] = *next++;
      const bool inlined = region != nullptr && opcode != IBV_WR_RDMA_READ && inlines_;
      route.aim(request);
      request.opcode = opcode;
      request.num_sge = region != nullptr ? 1 : 0;
      request.send_flags = IBV_SEND_SIGNALED | (inlined ? IBV_SEND_INLINE : 0);
      if (region != nullptr)
        *request.sg_list = {reinterpret_cast<uint64_t>(bytes.data()), static_cast<uint32_t>(bytes.size()),
                            region->local_key()};
    });
  }

  void calibrate(std::span<const std::byte> input, std::span<std::byte> output) {
    function_.calibrate(input, output, plan_.compute_time);
    if (plan_.compute_time == Duration::zero() || function_.time() <= plan_.compute_time) return;
    worker_.report().warnings.emplace_back(
        "reading the input and writing the output alone take longer than --compute allows, so the function "
        "took that long");
  }

  Plan plan_;
  bool inlines_;
  AddressedSendQueues senders_;
  AddressedRecvQueues receivers_;
  ShippedFunction function_;
};

class Server final : public End {
 public:
  explicit Server(Worker& worker) : End(worker, true), outbox_(*endpoint_.outbox()) {
    for (uint64_t key = 0; key < keys; ++key) pattern_of(true, key).fill(input_at(outbox_.slot(key)));
    if (plan_.server_computes()) calibrate(input_at(outbox_.slot(0)), output_at(outbox_.slot(keys)));
    for (size_t client = 0; client < shape_.clients; ++client) {
      const RegionName& inbox = endpoint_.peer(client).info.inbox;
      landings_.emplace_back(inbox.address + landing_slot * endpoint_.spec().outbox->stride, inbox);
      client_of_qp_[endpoint_.recv_qps()[client]->qp_num] = client;
    }
  }

  void reset() override { receivers_.clear(0); }

  void run() override {
    PollGuard& guard = worker_.guard();
    for (;;) {
      const auto completions = receivers_.poll();
      if (!completions.empty()) {
        answer(completions.front(), guard);
        guard.busy();
      } else if (senders_.poll() == 0 && guard.idle() && is_known(worker_.sync().expected)) {
        guard.set_patient(false);
        return senders_.drain(guard);
      }
    }
  }

 private:
  void answer(const ibv_wc& completion, PollGuard& guard) {
    RecvSlot& slot = AddressedRecvQueues::slot_of(completion);
    const size_t client = shape_.srq ? client_of_qp_.at(completion.qp_num) : slot.queue->index();
    uint64_t key = 0;
    std::memcpy(&key, slot.end - sizeof key, sizeof key);
    key = le64toh(key);
    if (key >= keys) fail_check(fmt::format("a request came with the key {:#x}, which no client has", key));
    std::span<std::byte> shipped = input_at(outbox_.slot(key));
    if (plan_.server_computes()) {
      // The client's asking again shows that it has had all of the last output.
      const auto output = output_at(outbox_.slot(keys + client));
      function_(shipped, output);
      shipped = output;
    }
    const Transfer notice;
    if (plan_.server_writes()) {
      post(client, guard, {{IBV_WR_RDMA_WRITE, &outbox_, shipped, landings_[client]}, notice});
    } else {
      post(client, guard, {plan_.client_reads() ? notice : Transfer{IBV_WR_SEND, &outbox_, shipped}});
    }
    slot.give_back();
  }

  const Region& outbox_;
  std::vector<Route> landings_;  // by client
  std::unordered_map<uint32_t, size_t> client_of_qp_;
};

class Client final : public End {
 public:
  explicit Client(Worker& worker)
      : End(worker, false),
        inbox_(*endpoint_.inbox()),
        landing_(inbox_.slot(landing_slot)),
        own_output_(output_at(inbox_.slot(own_output_slot))) {
    const RegionName& outbox = endpoint_.peer(0).info.outbox;
    for (uint64_t key = 0; key < keys; ++key) {
      pattern_of(true, key).fill(input_at(landing_));
      answers_.emplace_back(plan_.output_bytes);
      function_(input_at(landing_), answers_.back());
      const uint64_t slot = plan_.server_computes() ? keys + own_clients().first_client : key;
      sources_.emplace_back(outbox.address + slot * endpoint_.spec().inbox->stride, outbox);
    }
    if (!plan_.server_computes()) calibrate(input_at(landing_), own_output_);
  }

  void reset() override { std::fill(inbox_.slot(0), inbox_.slot(own_output_slot + 1), poison); }

  void run() override {
    PollGuard& guard = worker_.guard();
    const Clock& clock = Clock::get();
    const uint64_t most = worker_.limit().operations.value_or(UINT64_MAX);
    const uint64_t checked_bytes = !verifies() ? 0 : is_check_run() ? plan_.output_bytes : sizeof(uint64_t);
    const Ticks first = clock.now();
    const Ticks deadline = deadline_of(worker_.limit(), first);
    Ticks end = first;
    for (done_ = 0; done_ < most && (end < deadline || done_ == 0); ++done_) {
      asked_ = (asked_ + 1) % keys;
      guard.postpone();
      const Ticks start = clock.now();
      RecvSlot& slot = obtain_result(guard);
      end = clock.now();
      worker_.latencies().record(nearest_nanosecond(end - start, clock.ns_per_tick));
      check_result(checked_bytes);
      slot.give_back();
      senders_.drain(guard);
      guard.busy();
    }
    worker_.report_phase({.operations = done_, .ticks = end - first}, done_);
  }

  void check() override {
    if (!verifies()) return;
    if (done_ > 0) check_result(plan_.output_bytes);
    worker_.report().count_checked(plan_.shipped_bytes(),
                                   is_check_run() ? done_ : std::min<uint64_t>(done_, 1));
  }

 private:
  RecvSlot& obtain_result(PollGuard& guard) {
    const Region& outbox = *endpoint_.outbox();
    const uint64_t key = htole64(asked_);
    std::memcpy(outbox.slot(0), &key, sizeof key);
    post(0, guard, {{IBV_WR_SEND, &outbox, {outbox.slot(0), sizeof key}}});
    std::span<const ibv_wc> completions;
    while ((completions = receivers_.poll()).empty()) {
      if (senders_.poll() == 0) guard.idle();
    }
    RecvSlot& slot = AddressedRecvQueues::slot_of(completions.front());
    const uint64_t size = plan_.shipped_bytes();
    if (plan_.client_reads()) {
      post(0, guard, {{IBV_WR_RDMA_READ, &inbox_, {landing_, size}, sources_[asked_]}});
      senders_.drain(guard);
    }
    result_ = plan_.client_reads() || plan_.server_writes() ? landing_ : slot.end - size;
    if (plan_.server_computes()) return slot;
    function_({result_, size}, own_output_);
    result_ = own_output_.data();
    return slot;
  }

  void check_result(size_t bytes) const {
    const std::byte* wrong = std::mismatch(result_, result_ + bytes, answers_[asked_].begin()).first;
    if (wrong != result_ + bytes)
      fail_check(fmt::format("byte {} of the function's result is wrong", wrong - result_));
  }

  const Region& inbox_;
  std::byte* landing_;
  std::span<std::byte> own_output_;
  std::vector<Route> sources_;                   // by key
  std::vector<std::vector<std::byte>> answers_;  // by key
  const std::byte* result_ = nullptr;
  uint64_t asked_ = 0;
  uint64_t done_ = 0;
};

EndpointSpec endpoint(const Workload& workload, const ThreadId& thread) {
  const Params& params = workload.params;
  const Shape shape(params);
  const Plan plan(params);
  expect_of_plan(workload.transport->connected && shape.workers == 1 && shape.groups.size() == shape.clients);
  const Direction request{workload.transport, Op::send, sizeof(uint64_t), params[param::inlined]};
  const Direction reply{workload.transport, Op::send, plan.reply_bytes(), params[reply_inlined]};
  const uint64_t larger = std::max(plan.input_bytes, plan.output_bytes);
  const bool is_server = thread.role == Role::target;
  EndpointSpec spec = queues_of(workload, shape, is_server, thread.index, is_server ? reply : request,
                                is_server ? request : reply);
  QpSpec& qp = spec.paired;
  qp.mixed = true;
  if (is_server) {
    if (plan.server_writes()) qp.operations.insert(Op::write);
    qp.remote_access = plan.client_reads() ? IBV_ACCESS_REMOTE_READ : 0;
    spec.options.cq.qp_numbers = shape.srq;
    spec.outbox = payload_region(params, keys + shape.clients, larger, qp.remote_access);
    spec.inbox = payload_region(params, spec.recv_completions(), request.bytes);
    return spec;
  }
  if (plan.client_reads()) qp.operations.insert(Op::read);
  qp.recv_depth = recvs_per_client;
  // On iWARP the answer to a READ arrives as a tagged write.
  qp.remote_access =
      plan.server_writes() || (plan.client_reads() && thread.on_iwarp) ? IBV_ACCESS_REMOTE_WRITE : 0;
  spec.outbox = payload_region(params, 1, request.bytes);
  spec.inbox = payload_region(params, own_output_slot + 1, larger, qp.remote_access);
  return spec;
}

void resolve(Resolver& resolver) {
  Params& params = resolver.params;
  require(resolver.moves_data(), "this benchmark acts on the data that arrives, and this device moves none");
  // A client computes as it goes, and would hold up the other clients of its thread.
  const int64_t ranks = resolver.client_hosts.ranks;
  const int64_t clients = params.set_default(axis::clients, ranks);
  params.set(axis::client_threads, divided_up(clients, std::min(clients, ranks)));
  require(params[axis::client_threads] <= axis::client_threads.max,
          "each client takes a thread, and a rank has at most {}; lower --clients", axis::client_threads.max);
  resolve_clients(resolver, true);

  const Plan plan(params);
  const Transport& transport = transport_of(params);
  const auto shipped = static_cast<int64_t>(plan.shipped_bytes());
  params.set(axis::op, to_text(Op::send));
  params.set(axis::size, int64_t{sizeof(uint64_t)});
  resolver.resolve_ordering();
  resolver.require_transport(transport);
  resolver.resolve_mtu();
  resolver.resolve_connection(plan.client_reads());
  check_message(resolver, plan.server_computes() ? "--output-size" : "--input-size", shipped, transport);
  require(plan.compute_time <= std::chrono::seconds(1),
          "the function would take over a second; lower --compute, or raise the speed");
  params.set(param::inlined, resolver.resolve_inline(transport, params[axis::size]));
  params.set(reply_inlined,
             resolver.resolve_inline(transport, shipped, {.sends_data = !plan.client_reads()}));
  for (const AnyAxis* single :
       AxisList{&axis::postlist, &axis::signal_every, &axis::rx_postlist, &axis::poll_batch})
    params.set(*single, 1);
  params.set(axis::depth, 4);
  params.set(axis::rx_depth, recvs_per_client * (params[axis::srq] ? clients : 1));
  resolver.require_within("twice --clients", params[axis::rx_depth], resolver.recv_depth_limit());
  finish_resolving(resolver);
}

const RegisteredKernel kernel({
    .name = "function-shipping",
    .axes = usual_axes() + AxisList{&strategy, &input_size, &output_size, &compute, &client_speed,
                                    &server_speed, &axis::inline_limit, &axis::read_depth, &axis::srq},
    .resolve = resolve,
    .endpoint = endpoint,
    .make =
        [](Worker& worker) {
          return worker.is_source() ? make_kernel<Client>(worker) : make_kernel<Server>(worker);
        },
    .latency = Latency::round_trip,
    .threads = threads,
    .operation_bytes = [](const Workload& workload) { return Plan(workload.params).shipped_bytes(); },
    .plan_check = check_on_arrival,
});

const RegisterBenchmark benchmark({
    .name = "function-shipping",
    .question = "Should a function run where its data is, or where its result is needed?",
    .axes = {{"input_size", "64,4K,64K,1M"},
             {"output_size", "64,4K,64K,1M"},
             {"compute_ns", "0,100us"},
             {"strategy", "send-output,write-output,read-output,send-input,read-input"}},
    .kernel = kernel,
    .traffic = Traffic::to_server,
    .refused = {"op", "transport", "size"},
});

}  // namespace
}  // namespace rdmabench::function_shipping
