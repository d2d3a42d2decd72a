#include "simnic/anomaly_watch.hpp"

#include "simnic/queue_pair.hpp"

namespace simnic {
namespace {

// A QP works in order, so the rare class of a mix slows down only if the requests around it do too.
constexpr uint64_t recent_requests = 1024;
constexpr uint64_t mixed_ratio = 16;
constexpr uint64_t largest_credit_bytes = 16;

bool describes_request(const Anomaly& anomaly, const Request& request) {
  return (anomaly.opcodes >> request.opcode & 1) != 0 && anomaly.size.contain(request.length) &&
         anomaly.sges.contain(request.posted_sges);
}

}  // namespace

Effects AnomalyWatch::examine(Fifo<Request>& pending, size_t first) {
  const Request& head = pending[first];
  if (head.fault != IBV_WC_SUCCESS || !qp_.route.aim(head.remote_qp)) return {};
  // A credit keeps the pace of the flow that it serves, whose rate would otherwise miss its share.
  if (is_credit(head)) return {.stretch = std::max(1.0, qp_.route.target->stretch.load())};
  if (!direction_.is_announced()) direction_.announce(qp_);

  const std::vector<Anomaly>& anomalies = nic().profile.anomalies;
  Flow& flow = Domain::of(qp_.qp_base.pd).flow();
  for (size_t index = first; index < pending.size(); ++index) {
    if (pending[index].fault == IBV_WC_SUCCESS) note(pending[index], flow);
  }
  const size_t postlist = pending.size() - first;
  Effects effects;
  for (size_t index = 0; index < anomalies.size(); ++index) {
    const Anomaly& anomaly = anomalies[index];
    if (flow.matches_until[index] <= flow.requests || !describes_doorbell(anomaly, flow, postlist)) continue;
    effects.stretch = std::max(effects.stretch, 1 / anomaly.rate_share);
    effects.corrupt = std::max(effects.corrupt, anomaly.corrupt);
    effects.fails |= anomaly.fails;
    effects.pauses |= anomaly.pauses;
  }
  qp_.record.stretch.store(effects.stretch, std::memory_order_relaxed);
  return effects;
}

// A receiver tells of its reposted RECVs with a small WRITE, which is not judged. A DCI or an XRC QP has no
// RECVs, so all its WRITEs are judged.
bool AnomalyWatch::is_credit(const Request& request) const {
  return request.opcode == IBV_WR_RDMA_WRITE && request.length <= largest_credit_bytes &&
         nic().tables.at<ReceiveRing>(qp_.record.receives).posted > 0;
}

void AnomalyWatch::note(const Request& request, Flow& flow) {
  const uint64_t until = ++flow.requests + recent_requests;
  if (request.number % (recent_requests / 2) == 0) older_ = std::exchange(newer_, {});
  const uint64_t length = std::max<uint64_t>(request.length, 1);
  newer_ = {std::min(newer_.shortest, length), std::max(newer_.longest, length)};
  if (std::max(older_.longest, newer_.longest) >= mixed_ratio * std::min(older_.shortest, newer_.shortest))
    flow.mixed_until.store(until, std::memory_order_relaxed);
  const std::vector<Anomaly>& anomalies = nic().profile.anomalies;
  for (size_t index = 0; index < anomalies.size(); ++index) {
    if (describes_request(anomalies[index], request))
      flow.matches_until[index].store(until, std::memory_order_relaxed);
  }
}

bool AnomalyWatch::describes_doorbell(const Anomaly& anomaly, const Flow& flow, size_t postlist) const {
  const Transport type = qp_.record.transport;
  const uint32_t mtu = has_qkey(type) ? nic().profile.mtu : 128U << qp_.attributes.path_mtu;
  const bool is_mixed = flow.mixed_until > flow.requests;
  return anomaly.transport.value_or(type) == type && anomaly.mixed_sizes.value_or(is_mixed) == is_mixed &&
         anomaly.postlist.contain(postlist) && anomaly.depth.contain(qp_.attributes.cap.max_send_wr) &&
         anomaly.mtu.contain(mtu) && anomaly.qps.contain(flow.qps) &&
         anomaly.regions.contain(flow.regions.in_one_buffer()) &&
         (!anomaly.bidirectional || *anomaly.bidirectional == Direction::has_reverse(qp_));
}

void CpuStretch::spin() const {
  // A thread that lost its CPU meanwhile has not worked all that time.
  constexpr Time longest_work = from_ns(1e6);
  const Time now = host_time();
  const auto worked = static_cast<double>(std::min(now - since_, longest_work));
  const Time end = now + static_cast<Time>(worked * (stretch_ - 1));
  while (host_time() < end) {
  }
}

}  // namespace simnic
