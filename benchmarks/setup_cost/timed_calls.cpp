#include "benchmarks/setup_cost/timed_calls.hpp"

#include "harness/verbs/loopback_qps.hpp"
#include "harness/verbs/registration.hpp"

namespace rdmabench::setup_cost {
namespace {

// A call that makes one object, which its handle releases.
template <typename Make>
class Creating final : public TimedCall {
 public:
  explicit Creating(Make create) : create_(std::move(create)) {}

  void make() override { handle_ = create_(); }
  void release() override { handle_.reset(); }

 private:
  Make create_;
  std::invoke_result_t<Make> handle_;
};

template <typename Make>
std::unique_ptr<TimedCall> creating(Make create) {
  return std::make_unique<Creating<Make>>(std::move(create));
}

// The spec of the QPs that are made, and their CQ.
struct Queues {
  explicit Queues(const Worker& worker)
      : depth(worker.workload().params[axis::depth]),
        cq(worker.context().create_cq(int64_t{4} * depth, {})),
        spec{.transport = worker.workload().transport,
             .send_depth = depth,
             .recv_depth = depth,
             .operations = {Op::send}},
        attachment{.send_cq = cq.get(),
                   .recv_cq = cq.get(),
                   .post_api = queue_options(worker.workload().params).post_api} {}

  uint32_t depth;
  CqHandle cq;
  QpSpec spec;
  QpAttachment attachment;
};

// From nothing to two QPs of this port that are connected to each other. Creating them is part of the time,
// since rdma_cm creates them on its way.
class ConnectingQps final : public TimedCall {
 public:
  explicit ConnectingQps(const Worker& worker)
      : context_(worker.context()), queues_(worker), seed_(worker.assignment().seed) {}

  // A server's listener is there before its clients call.
  void prepare() override { qps_.emplace(context_, queues_.spec, queues_.attachment, ++seed_); }
  void make() override { qps_->connect(); }
  void release() override { qps_.reset(); }

 private:
  const ThreadContext& context_;
  Queues queues_;
  uint64_t seed_;
  std::optional<LoopbackQps> qps_;
};

}  // namespace

std::unique_ptr<TimedCall> make_timed_call(Call step, const Worker& worker) {
  const ThreadContext& context = worker.context();
  const Params& params = worker.workload().params;
  const PortChoice& port = context.port().choice();
  switch (step) {
    case Call::register_memory:
      // The pages are present already, so this is the pinning and the NIC's tables, without page faults.
      return creating([&context, &region = *worker.endpoint().outbox(), size = params[axis::size],
                       access = worker.endpoint().spec().outbox->access] {
        return register_memory(context, region.memory(), region.address(0), size, access);
      });
    case Call::create_qp:
      return creating(
          [&context, queues = Queues(worker)] { return create_qp(context, queues.spec, queues.attachment); });
    case Call::create_cq:
      return creating([&context, depth = params[axis::depth], cq = queue_options(params).cq] {
        return context.create_cq(depth, cq);
      });
    case Call::create_ah:
      return creating([&context, &port, own = address_of_peer(port, port, context.connection())] {
        return context.create_address(own, port);
      });
    case Call::connect:
    case Call::connect_cm:
      break;
  }
  return std::make_unique<ConnectingQps>(worker);
}

}  // namespace rdmabench::setup_cost
