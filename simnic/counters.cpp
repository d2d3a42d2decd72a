#include "simnic/counters.hpp"

namespace simnic {

void PortCounters::add(uint8_t port, Counter counter) {
  const std::lock_guard lock(mutex_);
  ++settled_[port][counter];
}

CounterValues PortCounters::sum(uint8_t port) {
  const std::lock_guard lock(mutex_);
  CounterValues values = settled_[port];
  for (const QueueCounters* queue : queues_) {
    if (queue->port == port) queue->add_to(values);
  }
  return values;
}

QueueCounters::QueueCounters(PortCounters& totals) : totals_(totals) {
  const std::lock_guard lock(totals_.mutex_);
  totals_.queues_.insert(this);
}

QueueCounters::~QueueCounters() {
  const std::lock_guard lock(totals_.mutex_);
  add_to(totals_.settled_[port]);
  totals_.queues_.erase(this);
}

void QueueCounters::add_to(CounterValues& sum) const {
  for (size_t counter = 0; counter < sum.size(); ++counter) sum[counter] += values_[counter];
}

}  // namespace simnic
