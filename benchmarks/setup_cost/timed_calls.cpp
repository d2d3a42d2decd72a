#include "benchmarks/setup_cost/timed_calls.hpp"

#include <fmt/format.h>

#include <future>

#include "common/error.hpp"
#include "harness/verbs/qp_group.hpp"
#include "harness/verbs/region.hpp"

namespace rdmabench {
namespace {

// The pages are present already, so this is the pinning and the NIC's tables, without page faults.
class Registering : public TimedCall {
 public:
  explicit Registering(const ThreadContext& domain)
      : domain_(domain),
        buffer_(domain.workload().size, domain.options().memory_node, domain.workload().huge_pages) {}

  void make() override {
    region_ = register_memory(domain_.for_memory(), buffer_.data(), domain_.workload().size,
                              IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE);
  }
  void release() override { region_.reset(); }
  uint64_t page_bytes() const override { return buffer_.page_bytes(); }

 private:
  const ThreadContext& domain_;
  Buffer buffer_;
  RegionHandle region_;
};

class CreatingCq : public TimedCall {
 public:
  explicit CreatingCq(const ThreadContext& domain) : domain_(domain) {}

  void make() override { cq_ = domain_.create_cq(domain_.workload().depth); }
  void release() override { cq_.reset(); }

 private:
  const ThreadContext& domain_;
  CqHandle cq_;
};

// For the port itself.
class CreatingAddress : public TimedCall {
 public:
  explicit CreatingAddress(const ThreadContext& domain)
      : domain_(domain),
        own_(address_of_peer(domain.port().choice(), domain.port().choice(), domain.workload())) {}

  void make() override { address_ = domain_.create_address(own_, domain_.port().choice()); }
  void release() override { address_.reset(); }

 private:
  const ThreadContext& domain_;
  ibv_ah_attr own_;
  AddressHandle address_;
};

class MakingQps : public TimedCall {
 public:
  explicit MakingQps(const ThreadContext& domain)
      : domain_(domain),
        cq_(domain.create_cq(int64_t{4} * domain.workload().depth)),
        shape_{.transport = domain.workload().transport,
               .send_depth = domain.workload().depth,
               .receive_depth = domain.workload().depth,
               .send_cq = cq_.get(),
               .receive_cq = cq_.get()} {}

 protected:
  const ThreadContext& domain_;
  CqHandle cq_;
  QpShape shape_;
};

class CreatingQp : public MakingQps {
 public:
  using MakingQps::MakingQps;

  void make() override {
    ibv_qp_init_attr wanted{.send_cq = cq_.get(),
                            .recv_cq = cq_.get(),
                            .cap = {shape_.send_depth, shape_.receive_depth, 1, 1, 0},
                            .qp_type = qp_type_of(shape_.transport)};
    qp_.reset(ibv_create_qp(domain_.for_queues(), &wanted));
    if (!qp_)
      throw Unsupported(
          fmt::format("no QP with a depth of {} ({}); lower --depth", shape_.send_depth, error_text(errno)));
  }
  void release() override { qp_.reset(); }

 private:
  QpHandle qp_;
};

// From nothing to two QPs of this port that are connected to each other, since rdma_cm creates them on its
// way.
class ConnectingQps : public MakingQps {
 public:
  ConnectingQps(const ThreadContext& domain, uint64_t token) : MakingQps(domain), token_(token) {}

  // A server's listener is there before its clients call.
  void prepare() override {
    ++token_;
    if (!domain_.workload().rdma_cm) return;
    far_.emplace(domain_, shape_, Connecting::listening, token_);
    accepted_ = std::async(std::launch::async, [this] { far_->connect(domain_.port().choice(), {}); });
  }

  void make() override {
    const PortChoice& port = domain_.port().choice();
    if (!far_) far_.emplace(domain_, shape_, Connecting::by_hand, token_);
    near_.emplace(domain_, shape_, way_to_connect(domain_.workload(), true), token_);
    near_->connect(port, far_->offer());
    if (accepted_.valid()) {
      accepted_.get();
    } else {
      far_->connect(port, near_->offer());
    }
  }

  void release() override {
    near_.reset();
    far_.reset();
  }

 private:
  uint64_t token_;
  std::optional<QpGroup> far_;
  std::optional<QpGroup> near_;
  std::future<void> accepted_;  // last, so that its thread ends before the QPs do
};

}  // namespace

std::unique_ptr<TimedCall> make_timed_call(const ThreadContext& domain, uint64_t token) {
  switch (domain.workload().call) {
    case SetUpCall::register_memory:
      return std::make_unique<Registering>(domain);
    case SetUpCall::create_qp:
      return std::make_unique<CreatingQp>(domain);
    case SetUpCall::create_cq:
      return std::make_unique<CreatingCq>(domain);
    case SetUpCall::create_ah:
      return std::make_unique<CreatingAddress>(domain);
    case SetUpCall::connect:
    case SetUpCall::connect_cm:
      break;
  }
  return std::make_unique<ConnectingQps>(domain, token);
}

}  // namespace rdmabench
