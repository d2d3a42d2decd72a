#pragma once

#include <memory>
#include <string>

#include "tools/characterize/findings.hpp"
#include "tools/characterize/scheduler.hpp"
#include "tools/characterize/sweep.hpp"

namespace rdmabench::characterize {

// One question about the device. Time can run out anywhere, so survey() and refine() may be called again and
// go on where they stopped, and conclude() says what it can from whatever there is.
class Experiment {
 public:
  virtual ~Experiment() = default;

  virtual std::string subject() const = 0;  // for the progress lines
  virtual void survey() = 0;
  virtual void refine() = 0;
  // Repeats a headline point once, so that its repetitions are spread over the run and some escape a busy
  // spell.
  virtual void revisit() {}
  virtual void conclude(Conclusions& conclusions) const = 0;
};

// The payload at which the cost of a request is all there is. It also suits atomics.
constexpr int64_t small_payload = 8;

// A setting is as good as the best when it is within this share of it.
constexpr double near_the_best = 0.05;

std::unique_ptr<Experiment> latency_experiment(Scheduler& scheduler);
std::unique_ptr<Experiment> bandwidth_experiment(Scheduler& scheduler);
std::unique_ptr<Experiment> message_rate_experiment(Scheduler& scheduler);
std::unique_ptr<Experiment> qp_cache_experiment(Scheduler& scheduler);
std::unique_ptr<Experiment> inlining_experiment(Scheduler& scheduler);
std::unique_ptr<Experiment> latency_steps_experiment(Scheduler& scheduler);
std::unique_ptr<Experiment> atomics_experiment(Scheduler& scheduler);
std::unique_ptr<Experiment> numa_experiment(Scheduler& scheduler);
std::unique_ptr<Experiment> region_cache_experiment(Scheduler& scheduler);
std::unique_ptr<Experiment> working_set_experiment(Scheduler& scheduler);

}  // namespace rdmabench::characterize
