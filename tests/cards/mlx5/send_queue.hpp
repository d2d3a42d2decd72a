// A QP's ring of send WQEs, and the rules for announcing them.
#pragma once

#include "tests/cards/mlx5/connectx.hpp"
#include "tests/cards/mlx5/wqe.hpp"
#include "tests/cards/objects.hpp"

namespace cards::mlx5 {

class Uars;

class SendQueue final : public SendRing {
 public:
  struct Layout {
    const std::byte* ring;
    const uint32_t* record;
    uint32_t blocks;
    uint32_t uar_page;
    uint32_t room_in_completion;
  };

  // How its doorbells were rung, which Uars keeps up to date.
  struct Usage {
    uint64_t doorbells = 0;
    uint64_t blueflames = 0;
    std::optional<uint32_t> register_in_page;
    bool has_shared_register = false;
  };

  SendQueue(const Qp& qp, const Layout& layout, const Port& port, Uars& uars)
      : qp_(qp), layout_(layout), port_(port), uars_(uars) {}
  SendQueue(const SendQueue&) = delete;
  SendQueue& operator=(const SendQueue&) = delete;
  ~SendQueue() override;

  const Request* front() override;
  void retire(bool with_completion) override;
  void assume_doorbell() override;
  void reset() override;
  std::string describe() const override;

  // Checks a doorbell against the record and the ring, and says how many requests it announces.
  uint32_t ring_doorbell(const WqeHead& doorbell);
  // Copies whole blocks from that index on, around the end of the ring.
  void copy_blocks(uint16_t index, std::span<std::byte> to) const;

  uint32_t qp_number() const { return qp_.handle; }
  uint32_t uar_page() const { return layout_.uar_page; }

  Usage usage;

 private:
  Bytes block_at(uint16_t index) const;
  std::string flaw_of(const WqeHead& head) const;

  const Qp& qp_;
  Layout layout_;
  const Port& port_;
  Uars& uars_;
  // These count blocks. The program can know only of those that a CQE has reported to be free.
  uint16_t announced_ = 0;
  uint16_t retired_ = 0;
  uint16_t reported_ = 0;

  Request request_;
  uint32_t request_size_ = 0;
  uint32_t request_blocks_ = 0;
  std::array<std::byte, largest_send_wqe> wqe_{};

  uint64_t wqes_ = 0;
  uint64_t wqe_bytes_ = 0;
  uint64_t inlined_ = 0;
  uint64_t fenced_ = 0;
  uint64_t cqes_ = 0;
};

}  // namespace cards::mlx5
