#pragma once

#include <optional>
#include <vector>

#include "common/quota.hpp"
#include "harness/verbs/addressing.hpp"
#include "harness/verbs/thread_context.hpp"

namespace rdmabench {

struct QpShape {
  Transport transport = Transport::rc;
  uint32_t count = 1;
  uint32_t send_depth = 0;
  uint32_t receive_depth = 0;
  uint32_t sges = 1;
  uint32_t inline_bytes = 0;
  unsigned access = 0;
  std::optional<Op> wr_api;  // what is posted through ibv_wr_*
  ibv_cq* send_cq = nullptr;
  ibv_cq* receive_cq = nullptr;
  ibv_srq* srq = nullptr;

  // A high estimate of one QP's queues in the provider, with their completions and the loops' bookkeeping.
  uint64_t queue_bytes() const {
    return 8 * kibibyte + send_depth * (uint64_t{512} + uint64_t{32} * sges + inline_bytes) +
           (srq == nullptr ? receive_depth * uint64_t{256} : 0);
  }
};

// What one end publishes so that the other can connect.
struct QpInfo {
  std::vector<uint32_t> numbers;  // empty with rdma_cm
  uint32_t psn = 0;
  uint16_t service = 0;  // where rdma_cm listens
  uint64_t ticket = 0;   // what a caller must show there
};

enum class Connecting { by_hand, calling, listening };

inline Connecting way_to_connect(const Workload& workload, bool calls) {
  return !workload.rdma_cm ? Connecting::by_hand : calls ? Connecting::calling : Connecting::listening;
}

// Like QPs, each of which is connected to its counterpart in one other group.
class QpGroup {
 public:
  // The token is the same at both ends, and new for each pair of groups.
  QpGroup(const ThreadContext& domain, const QpShape& shape, Connecting way, uint64_t token);
  QpGroup(const QpGroup&) = delete;
  QpGroup& operator=(const QpGroup&) = delete;
  ~QpGroup();

  const QpInfo& offer() const { return offer_; }

  // Takes every QP to RTS. With rdma_cm both ends must be in this call at once.
  void connect(const PortChoice& peer_port, const QpInfo& peer);
  // The same for UD QPs made by hand, which need no counterpart.
  void start_datagrams();

  ibv_qp* qp(size_t index) const { return qps_[index].get(); }
  uint32_t peer_qp(size_t index) const { return peer_qps_.at(index); }
  const ibv_ah_attr& peer_address() const { return path_.address; }

  // What rdma_cm chose, where it can be asked.
  std::optional<int64_t> negotiated_mtu() const { return negotiated_mtu_; }

 private:
  ibv_qp* create_qp(rdma_cm_id* id);
  void move_to(ibv_qp_state state, ibv_qp* qp) const;
  void connect_through_cm(const PortChoice& peer_port, const QpInfo& peer);
  void check_negotiated();

  const ThreadContext& domain_;
  QpShape shape_;
  Quota qp_quota_{Resource::qps, shape_.count};
  Quota queue_quota_{Resource::memory, shape_.count* shape_.queue_bytes()};
  Connecting way_;
  QpInfo offer_;
  Path path_;
  std::vector<uint32_t> peer_qps_;
  std::optional<int64_t> negotiated_mtu_;
  std::optional<CmConnector> connector_;
  std::vector<QpHandle> qps_;
};

}  // namespace rdmabench
