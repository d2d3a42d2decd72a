#include "harness/verbs/loopback_qps.hpp"

namespace rdmabench {

LoopbackQps::LoopbackQps(const ThreadContext& context, const QpSpec& spec, const QpAttachment& attachment,
                         uint64_t seed)
    : context_(context), spec_(spec), attachment_(attachment), seed_(seed) {
  if (!context_.connection().rdma_cm) return;
  create(far_, Connecting::listening);
  accepted_ = std::async(std::launch::async, [this] { far_->connect(context_.port().choice(), {}); });
}

void LoopbackQps::connect() {
  const PortChoice& port = context_.port().choice();
  if (!far_) create(far_, Connecting::by_hand);
  create(near_, way_to_connect(context_, true));
  near_->connect(port, far_->info());
  if (accepted_.valid()) {
    accepted_.get();
  } else {
    far_->connect(port, near_->info());
  }
}

void LoopbackQps::create(std::optional<QpGroup>& end, Connecting way) {
  end.emplace(context_, spec_, attachment_, 1, way, seed_);
}

}  // namespace rdmabench
