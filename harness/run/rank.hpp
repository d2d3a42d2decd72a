#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "harness/run/messages.hpp"
#include "harness/run/rank_gpus.hpp"
#include "harness/run/rank_options.hpp"

namespace rdmabench {

// What every rank does, the leader included.
class Rank {
 public:
  Rank(Rendezvous& rendezvous, RankOptions options)
      : rendezvous_(rendezvous), options_(std::move(options)), gpus_(options_.gpu_registrations) {}

  // Its part in the first two steps. A failure in them is for the leader alone to hear.
  void introduce();
  void open_ports();
  // Both of those steps and any trial of the ports, at any rank but 0.
  void join();
  // The second step and any trial, which are repeated for each launch.
  void take_assignment();

  const Port& first_port() const { return *ports_.at(0); }

  // Does this rank's part of the next order, then `afterwards`, and ends the step.
  struct Outcome {
    bool was_last = false;
    bool reassigns = false;
    std::vector<Abort> aborts;
  };
  Outcome take_part(const std::function<void()>& afterwards);
  // Until one is the last of the run, of a launch or of a trial.
  Outcome take_orders();

 private:
  void in_a_step_with_the_leader(const std::function<void()>& work);
  void offer_gpus(const std::vector<GpuRequest>& requests);

  Rendezvous& rendezvous_;
  RankOptions options_;
  std::string hostname_;
  Assignment assignment_;
  std::vector<std::unique_ptr<Port>> ports_;
  std::optional<CpuClaims> cpus_;
  RankGpus gpus_;
};

// The whole of a run at any rank but 0. Throws RunEnded if it ends early.
void follow(Rendezvous& rendezvous, RankOptions options);

}  // namespace rdmabench
