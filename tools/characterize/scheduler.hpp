#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tools/characterize/measurer.hpp"
#include "tools/characterize/trial.hpp"

namespace rdmabench::characterize {

// Runs the experiments' points within the time budget. It keeps every point that was tried, and starts no
// repetition that is not expected to end in time.
class Scheduler {
 public:
  Scheduler(Measurer& measurer, Duration budget, Deadline deadline);

  const Ends& ends() const { return ends_; }
  Duration budget() const { return budget_; }

  // A point of the benchmark with that operation, on the ends' transport.
  Spec on_verb(const std::string& benchmark, Op op) const;
  // On the verb that represents the device: a WRITE on RC where there is one.
  Spec on_main_verb(const std::string& benchmark) const { return on_verb(benchmark, ends_.main_op()); }
  std::string main_verb() const { return ends_.verb(ends_.main_op()); }
  // A point on a READ where there is one, since a READ needs no thread at the far end, which would add noise.
  Spec on_quietest_verb(const std::string& benchmark) const;

  // Finds or adds the point, without measuring it. The reference lasts as long as the scheduler.
  Trial& enter(const Spec& spec, const std::optional<Timing>& timing = std::nullopt);

  // Brings the points to this many repetitions, taking them in turns so that a disturbance cannot spoil all
  // the repetitions of one. Returns whether all have samples. Throws RunEnded.
  bool measure(const std::vector<Trial*>& trials, size_t repetitions);

  // These repeat one point. They do nothing if it is null or has no samples.
  void repeat(const Trial* trial, size_t repetitions);
  void repeat_once_more(const Trial* trial);

  // The share of the points with several repetitions whose median one is far from their best.
  double disturbed_share() const;

  // Repeats the points that have samples: all up to `steady` times, and beyond that those that vary.
  void steady_all(size_t repetitions);

  // Lengthens the timed phases to hold many round trips, because no data moves during a phase's last one.
  void fit_phases_to(double round_trip_ns);
  const Timing& timing() const { return timing_; }
  std::optional<double> round_trip_ns() const { return round_trip_ns_; }

  // Starts an experiment's turn, which may spend only this share of the time that is left.
  void begin_turn(double share);
  bool turn_was_cut_short() const { return cut_short_; }

  size_t attempts() const { return attempts_; }

  // The points that have samples, were skipped or failed, sorted by benchmark and then by their axes.
  std::vector<PointResult> points() const;

 private:
  void attempt(Trial& trial);
  void give_up_if_nothing_works(const std::string& cause) const;

  Measurer& measurer_;
  Ends ends_;
  Duration budget_;
  Deadline deadline_;
  Deadline turn_end_;
  Timing timing_;
  std::optional<double> round_trip_ns_;
  std::deque<Trial> trials_;
  std::map<std::string, Trial*> by_name_;
  std::vector<const Trial*> attempted_;
  size_t attempts_ = 0;
  bool cut_short_ = false;
};

// How often a point is repeated: for a first look, for a reported value, and where a finding hangs on it.
constexpr size_t glance = 2;
constexpr size_t steady = 3;
constexpr size_t decisive = 7;

// Above this share of disturbed points, the host counts as busy.
constexpr double busy_share = 0.2;

}  // namespace rdmabench::characterize
