#include "tests/cards/objects.hpp"

namespace cards {

void Cq::add(const Completion& completion) {
  if (has_overrun) return;
  if (!ignores_overrun && ring->is_full()) {
    broken_rule("CQ {:#x} overran: by its consumer index, none of its entries is free", handle);
    has_overrun = true;
    raise(IBV_EVENT_CQ_ERR);
    return;
  }
  ring->push(completion);
  if (armed == Armed::for_any || (armed == Armed::for_solicited && completion.is_solicited())) notify();
}

void Cq::notify() {
  armed = Armed::no;
  if (channel && channel->post(cookie)) ++notifications;
}

}  // namespace cards
