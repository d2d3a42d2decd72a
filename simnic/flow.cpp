#include "simnic/flow.hpp"

#include "simnic/queue_pair.hpp"

namespace simnic {
namespace {

std::mutex directions_mutex;

// Names the ends by the widest thing that tells them apart: process and port, else context, else PD.
uint64_t ends_between(const QpRecord& from, const QpRecord& to) {
  const auto pair = [](uint64_t kind, uint64_t first, uint64_t second) {
    constexpr uint64_t mask = (1 << 30) - 1;
    return kind << 60 | (first & mask) << 30 | (second & mask);
  };
  const auto place = [](const QpRecord& qp) { return (qp.number >> qp_index_bits) * max_ports + qp.port; };
  if (place(from) != place(to)) return pair(1, place(from), place(to));
  if (from.context != to.context) return pair(2, from.context, to.context);
  return from.domain != to.domain ? pair(3, from.domain, to.domain) : pair(4, from.number, to.number);
}

DirectionRecord* find_direction(Tables& tables, uint64_t ends) {
  const std::span used(tables.directions.data(), tables.directions_used.load());
  const auto found = std::ranges::find_if(used, [&](const auto& record) { return record.ends == ends; });
  return found == used.end() ? nullptr : &*found;
}

}  // namespace

void RegionCount::add(uint64_t address, uint64_t length, unsigned access) {
  const std::lock_guard lock(mutex_);
  ++registered_;
  // Regions that outnumber a buffer's parts begin again at its start.
  run_ = (address == run_end_ || address == run_start_) && access == run_access_ ? run_ + 1 : 1;
  if (run_ == 1) run_start_ = address;
  run_end_ = address + length;
  run_access_ = access;
  longest_run_ = std::max(in_one_buffer(), run_);
}

void RegionCount::remove() {
  const std::lock_guard lock(mutex_);
  run_start_ = run_end_ = 0;
  longest_run_ = std::min(in_one_buffer(), --registered_);
}

void Direction::announce(const QueuePair& qp) {
  const std::lock_guard lock(directions_mutex);
  Tables& tables = nic().tables;
  ends_ = ends_between(qp.record, *qp.route.target);
  DirectionRecord* record = find_direction(tables, ends_);
  if (!record) record = find_direction(tables, 0);
  if (!record) record = &tables.directions[tables.directions_used++];
  record->ends = ends_;
  ++record->qps;
}

Direction::~Direction() {
  if (!is_announced()) return;
  const std::lock_guard lock(directions_mutex);
  DirectionRecord* record = find_direction(nic().tables, ends_);
  if (record && --record->qps == 0) record->ends = 0;
}

bool Direction::has_reverse(const QueuePair& qp) {
  return find_direction(*qp.route.tables, ends_between(*qp.route.target, qp.record));
}

}  // namespace simnic
