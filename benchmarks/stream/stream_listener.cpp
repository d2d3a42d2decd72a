#include "benchmarks/stream/stream_listener.hpp"

#include <mutex>
#include <utility>

#include "benchmarks/stream/series.hpp"

namespace rdmabench {
namespace {

std::mutex listener_mutex;
StreamListener* the_listener = nullptr;

}  // namespace

StreamListener::StreamListener(std::function<void(const std::string&)> show) : show_(std::move(show)) {
  const std::lock_guard lock(listener_mutex);
  the_listener = this;
}

StreamListener::~StreamListener() {
  const std::lock_guard lock(listener_mutex);
  the_listener = nullptr;
}

void StreamListener::tell(const std::string& line) {
  const std::lock_guard lock(listener_mutex);
  if (the_listener != nullptr) the_listener->show_(line);
}

void StreamListener::leave_series(size_t flow, const std::vector<Interval>& intervals) {
  const std::lock_guard lock(listener_mutex);
  if (the_listener != nullptr) the_listener->series_[flow] = intervals;
}

void StreamListener::forget_series() {
  const std::lock_guard lock(listener_mutex);
  series_.clear();
}

std::vector<Interval> StreamListener::sum_of_series() const {
  const std::lock_guard lock(listener_mutex);
  if (series_.empty()) return {};
  std::vector<std::vector<Interval>> flows;
  flows.reserve(series_.size());
  for (const auto& [flow, intervals] : series_) flows.push_back(intervals);
  return sum_of_flows(flows);
}

}  // namespace rdmabench
