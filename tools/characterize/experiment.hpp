#pragma once

#include <memory>
#include <string>

#include "tools/characterize/findings.hpp"
#include "tools/characterize/scheduler.hpp"
#include "tools/characterize/sweep.hpp"

namespace rdmabench::characterize {

// Measures one property of the device. Time can run out anywhere, so survey() and refine() may be called
// again and go on where they stopped, and conclude() reports what it can from whatever was measured.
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

// A payload so small that only the fixed cost of a request counts. It is also the size of an atomic.
constexpr int64_t small_payload = 8;

// A setting is as good as the best when it is within this share of it.
constexpr double near_the_best = 0.05;

std::unique_ptr<Experiment> latency_experiment(Scheduler& scheduler);
std::unique_ptr<Experiment> bandwidth_experiment(Scheduler& scheduler);
std::unique_ptr<Experiment> message_rate_experiment(Scheduler& scheduler);
std::unique_ptr<Experiment> qp_cache_experiment(Scheduler& scheduler);
std::unique_ptr<Experiment> read_sizes_experiment(Scheduler& scheduler);
std::unique_ptr<Experiment> send_sizes_experiment(Scheduler& scheduler);
std::unique_ptr<Experiment> mtu_experiment(Scheduler& scheduler);
std::unique_ptr<Experiment> inlining_experiment(Scheduler& scheduler);
std::unique_ptr<Experiment> latency_steps_experiment(Scheduler& scheduler);
std::unique_ptr<Experiment> atomics_experiment(Scheduler& scheduler);
std::unique_ptr<Experiment> numa_experiment(Scheduler& scheduler);
std::unique_ptr<Experiment> region_cache_experiment(Scheduler& scheduler);
std::unique_ptr<Experiment> working_set_experiment(Scheduler& scheduler);

}  // namespace rdmabench::characterize
