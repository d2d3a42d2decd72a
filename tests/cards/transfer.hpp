// One try at one request. The faults of CARD_FAULT that spoil a request are injected here.
#pragma once

#include "tests/cards/card.hpp"

namespace cards {

bool has_fault(Fault::Kind kind);
// True once CARD_FAULT lets no further request begin.
bool is_stalled(const Card& card);
Attempt begin_attempt(Card& card, const Request& request);
// True for a fault that the card finds before it sends anything.
bool is_local_error(ibv_wc_status status);
// Adds a CQE if the request is signalled or has failed, and says whether it did.
bool report(Qp& qp, const Request& request, ibv_wc_status status, uint32_t length = 0, Bytes data = {});

class Transfer {
 public:
  Transfer(Card& card, Qp& qp, const Request& request, Attempt& attempt)
      : card_(card), qp_(qp), request_(request), attempt_(attempt), header_(request.header) {}

  // Nothing if the request must be tried again, or if only a WRITE's tail has gone.
  std::optional<ibv_wc_status> run();

  uint32_t length() const { return header_.length; }
  Bytes data_for_completion() const { return data_for_completion_; }

 private:
  ibv_wc_status fail_locally(ibv_wc_status status, const std::string& why) const;
  ibv_wc_status find_local_memory();
  uint32_t largest_length() const;
  void address();
  Bytes gather();
  Bytes next_payload();
  Answer transmit();
  std::optional<ibv_wc_status> retry(const Answer& answer);
  void place_fetched();

  Card& card_;
  Qp& qp_;
  const Request& request_;
  Attempt& attempt_;
  Header header_;
  Pieces local_;
  Buffer gathered_;
  Buffer fetched_;
  Bytes data_for_completion_;
};

}  // namespace cards
