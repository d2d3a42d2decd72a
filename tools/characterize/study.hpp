#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tools/characterize/probe.hpp"
#include "tools/characterize/summary.hpp"

namespace rdmabench::characterize {

// Shares a budget out among the probes, what matters most first.
class Study {
 public:
  // Told what is about to be measured.
  using Progress = std::function<void(const std::string& subject)>;

  // The budget runs from `start`. `header` is the result without points.
  Study(Bench& bench, Result header, Deadline start, Duration budget);

  // When measuring must have ended for the rest to fit the budget.
  Deadline deadline() const { return deadline_; }

  // Until nothing is left to learn or no time to learn it. Throws RunEnded, and keeps what it has.
  void run(const Progress& progress);

  struct Outcome {
    Result result;
    Conclusions conclusions;
    Summary summary;
    bool wanted_more_time = false;
  };

  // From whatever has been measured. With a cause, the result is marked incomplete.
  Outcome conclude(const std::optional<std::string>& stopped) const;

 private:
  struct ThreadAssignment {
    std::unique_ptr<Probe> probe;
    bool finished = false;
  };

  void first_pass(std::span<ThreadAssignment> seats, const Progress& progress);
  void revisit(double share);
  bool further_pass(std::span<ThreadAssignment> seats, double share, const Progress& progress);

  Bench& bench_;
  Result header_;
  Deadline start_;
  Duration budget_;
  Deadline deadline_;
  Lab lab_;
  std::vector<ThreadAssignment> seats_;
};

}  // namespace rdmabench::characterize
