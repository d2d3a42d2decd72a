#pragma once

#include <memory>
#include <random>
#include <vector>

#include "abi/mlx5dv.hpp"
#include "simnic/completion_queue.hpp"
#include "simnic/receive_queue.hpp"
#include "simnic/send_queue.hpp"

namespace simnic {

constexpr uint8_t endless_rnr_retries = 7;
constexpr uint32_t privileged_qkey_bit = 1U << 31;

// The QP that was last sent to.
struct Route {
  uint32_t number = 0;
  QpRecord* target = nullptr;
  Tables* tables = nullptr;
  std::shared_ptr<Tables> keeps_peer_mapped;
  bool verified = false;  // the two ends of a connection agree

  // False if there never was such a QP, or its process has gone.
  bool aim(uint32_t qp_number) { return (qp_number == number && target) || look_up(qp_number); }
  bool look_up(uint32_t qp_number);
  // Whose RECVs, CQ and PD the request meets: the target's, or on XRC those of the SRQ that it names.
  [[nodiscard]] QpRecord& receiver(const Request& request) const {
    return target->transport == Transport::xrc ? tables->qps[request.remote_srq % max_qps] : *target;
  }
};

// The requests between ibv_wr_start and ibv_wr_complete.
struct Batch {
  struct Entry {
    BuiltRequest wr;
    std::array<ibv_sge, max_sges> sges;
    std::vector<std::byte> inline_data;
  };

  Entry& newest() { return entries.at(count - 1); }

  std::mutex mutex;
  uint64_t operations = 0;  // the send_ops_flags given at creation
  std::vector<Entry> entries;
  size_t count = 0;
  int error = 0;
};

struct alignas(64) QueuePair : ibv_qp_ex {
  QueuePair(const ibv_qp_init_attr_ex& wanted, Transport transport, QpRole role, uint32_t index,
            std::unique_ptr<PrebuiltRecvQueue> own_queue);
  QueuePair(const QueuePair&) = delete;
  QueuePair& operator=(const QueuePair&) = delete;
  ~QueuePair();

  static QueuePair& of(ibv_qp* qp) { return *static_cast<QueuePair*>(reinterpret_cast<ibv_qp_ex*>(qp)); }
  [[nodiscard]] uint8_t port() const { return record.port; }
  bool happens(double share) { return share > 0 && std::bernoulli_distribution(share)(random); }
  // Keeps senders out. If one is frozen in mid-delivery, the QP is cut off from all senders for good, and the
  // lock is empty.
  [[nodiscard]] SharedMutex::Lock lock_record();
  void enter_error_state();
  // Drops its requests and completions, once senders can no longer reach it.
  void discard_work();

  CompletionQueue& send_cq;
  CompletionQueue& receive_cq;
  QpRecord& record;
  const unsigned forced_send_flags;
  const std::unique_ptr<PrebuiltRecvQueue> own_receive_queue;
  PrebuiltRecvQueue* const receive_queue;  // its own, or its SRQ's
  ibv_qp_attr attributes{};
  Route route;
  std::ranlux48_base random;
  const double slowness;  // multiplies the time that its payloads take
  PrebuiltSendQueue send_queue;
  std::unique_ptr<Batch> batch;
  std::shared_ptr<mlx5_abi::Builders> dc_builders;
  uint64_t null_received = 0;
  const NullShortcuts null_origins = null_shortcuts(qp_base.qp_num, forced_send_flags != 0);
};

// These two give nullptr, with errno, on failure.
ibv_qp* create_queue_pair(const ibv_qp_init_attr_ex& wanted, Transport transport, QpRole role = QpRole::both);
ibv_qp* create_xrc_qp(ibv_qp_init_attr_ex wanted);
ibv_qp_init_attr_ex extend(const ibv_qp_init_attr& wanted, ibv_pd* pd);

void install_wr_api(QueuePair& pair, uint64_t operations);
void install_null_wr_api(QueuePair& pair);

// The send_ops_flags bit of each operation is that of its opcode.
constexpr uint64_t operation_flag(ibv_wr_opcode opcode) {
  return uint64_t{1} << opcode;
}

}  // namespace simnic
