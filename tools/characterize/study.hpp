#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tools/characterize/experiment.hpp"
#include "tools/characterize/summary.hpp"

namespace rdmabench::characterize {

// Shares a budget out among the experiments, what matters most first.
class Study {
 public:
  // Told what is about to be measured.
  using Progress = std::function<void(const std::string& subject)>;

  // The budget runs from `start`. `header` is the result without points.
  Study(Measurer& measurer, Result header, Deadline start, Duration budget);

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
  struct Task {
    std::unique_ptr<Experiment> experiment;
    bool finished = false;
  };

  void first_pass(std::span<Task> tasks, const Progress& progress);
  void revisit(double share);
  bool further_pass(std::span<Task> tasks, double share, const Progress& progress);

  Measurer& measurer_;
  Result header_;
  Deadline start_;
  Duration budget_;
  Deadline deadline_;
  Scheduler scheduler_;
  std::vector<Task> tasks_;
};

}  // namespace rdmabench::characterize
