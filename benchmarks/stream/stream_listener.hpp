#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "common/result.hpp"

namespace rdmabench {

// While it exists, it hears from the streams that start in this process, one at a time. Unlike a report, that
// also works for a stream that fails.
class StreamListener {
 public:
  // It is given the lines of --interval.
  explicit StreamListener(std::function<void(const std::string&)> show);
  StreamListener(const StreamListener&) = delete;
  StreamListener& operator=(const StreamListener&) = delete;
  ~StreamListener();

  static void tell(const std::string& line);
  static void leave_series(size_t flow, const std::vector<Interval>& intervals);

  void forget_series();
  // Every stream starts at the leader, so no flow is missing there.
  std::vector<Interval> sum_of_series() const;

 private:
  std::function<void(const std::string&)> show_;
  std::map<size_t, std::vector<Interval>> series_;  // by flow
};

}  // namespace rdmabench
