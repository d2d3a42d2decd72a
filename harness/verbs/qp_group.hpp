#pragma once

#include <optional>
#include <set>
#include <vector>

#include "common/quota.hpp"
#include "harness/transport/transport.hpp"
#include "harness/verbs/thread_context.hpp"

namespace rdmabench {

// The capacities of one QP, and what is posted on it.
struct QpSpec {
  const Transport* transport = nullptr;
  uint32_t send_depth = 0;
  uint32_t recv_depth = 0;
  uint32_t sges = 1;  // 0 for empty messages
  uint32_t inline_bytes = 0;
  std::set<Op> operations;
  // Its requests differ in opcode, length or inlining. If not, the ibv_wr_* path is compiled for their one
  // shape.
  bool mixed = false;
  unsigned remote_access = 0;
  uint32_t streams = 1;
  bool is_responder = false;  // of the transport's Responder kind
};

// The verbs objects to which a QP is attached.
struct QpAttachment {
  ibv_cq* send_cq = nullptr;
  ibv_cq* recv_cq = nullptr;
  ibv_srq* srq = nullptr;
  ibv_xrcd* domain = nullptr;
  PostApi post_api = PostApi::post_send;  // for the others, the QP is made for its own operations alone
};

// With an id, rdma_cm makes the QP. Throws Unsupported.
QpHandle create_qp(const ThreadContext& context, const QpSpec& spec, const QpAttachment& attachment,
                   rdma_cm_id* id = nullptr);

// What one end publishes so that the other can connect.
struct QpInfo {
  std::vector<uint32_t> numbers;  // empty with rdma_cm
  uint32_t psn = 0;
  uint16_t service = 0;  // the port at which this end listens
  uint64_t ticket = 0;   // what a caller must show there
};

enum class Connecting { by_hand, calling, listening };

inline Connecting way_to_connect(const ThreadContext& context, bool calls) {
  return !context.connection().rdma_cm ? Connecting::by_hand
         : calls                       ? Connecting::calling
                                       : Connecting::listening;
}

// QPs of one spec. On a connected transport, each is connected to its counterpart in one other group.
class QpGroup {
 public:
  // The seed picks the first PSN.
  QpGroup(const ThreadContext& context, QpSpec spec, const QpAttachment& attachment, uint32_t count,
          Connecting way, uint64_t seed);
  QpGroup(const QpGroup&) = delete;
  QpGroup& operator=(const QpGroup&) = delete;
  ~QpGroup();

  const QpInfo& info() const { return info_; }

  // Takes every QP to its last state. With rdma_cm both ends must be in this call at once.
  void connect(const PortChoice& peer_port, const QpInfo& peer);

  ibv_qp* qp(size_t index) const { return qps_[index].get(); }
  const std::vector<uint32_t>& peer_qps() const { return peer_qps_; }
  const ibv_ah_attr& peer_address() const { return path_.address; }

  // The MTU that rdma_cm chose, where it can be asked.
  std::optional<int64_t> negotiated_mtu() const { return negotiated_mtu_; }

 private:
  // A high estimate of one QP's queues in the provider, with their completions and the loops' bookkeeping.
  uint64_t queue_bytes() const;
  ibv_qp* add_qp(rdma_cm_id* id);
  void move_to(ibv_qp_state state, ibv_qp* qp) const;
  void connect_through_cm(const PortChoice& peer_port, const QpInfo& peer);
  void check_negotiated();

  const ThreadContext& context_;
  QpSpec spec_;
  QpAttachment attachment_;
  Quota qp_quota_;
  Quota queue_quota_;
  Connecting way_;
  QpInfo info_;
  Path path_;
  std::vector<uint32_t> peer_qps_;
  std::optional<int64_t> negotiated_mtu_;
  std::optional<CmConnector> connector_;
  std::vector<QpHandle> qps_;
};

}  // namespace rdmabench
