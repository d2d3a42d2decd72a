// A QP's ring of send WQEs. It is the card's own memory, and a doorbell carries the count of WQEs posted.
#pragma once

#include <deque>

#include "tests/cards/card.hpp"
#include "tests/cards/efa/descriptors.hpp"

namespace cards::efa {

class SendQueue final : public SendRing {
 public:
  SendQueue(const Card& card, const Qp& qp, std::span<const SendWqe> ring, const uint32_t* doorbell)
      : card_(card), qp_(qp), ring_(ring), doorbell_(doorbell) {}

  const Request* front() override;
  void retire(bool with_completion) override;
  void assume_doorbell() override;
  void reset() override;
  std::string describe() const override;

  // Says how many requests it announces.
  uint32_t ring_doorbell(uint16_t posted);

 private:
  struct Fetched {
    SendWqe wqe;
    bool is_stale;  // its phase is that of the lap before
  };

  void fetch_up_to(uint16_t posted);
  std::string flaw_of(const Fetched& fetched) const;
  void read_data(const SendWqe& wqe);

  const Card& card_;
  const Qp& qp_;
  std::span<const SendWqe> ring_;
  const uint32_t* doorbell_;  // readable only under CARD_TIME
  uint16_t announced_ = 0;
  // A WQE is copied at its doorbell, since the provider reuses its place after any one completion.
  std::deque<Fetched> fetched_;
  Request request_;

  uint64_t wqes_ = 0;
  uint64_t inlined_ = 0;
  uint64_t doorbells_ = 0;
};

}  // namespace cards::efa
