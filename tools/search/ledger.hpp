#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tools/search/peaks.hpp"

namespace rdmabench::search {

// The gravest first.
enum class Symptom { damage, stall, failure, pauses, retransmissions, slow, tail };

std::string name_of(Symptom symptom);

constexpr bool ends_the_point(Symptom symptom) {
  return symptom <= Symptom::failure;
}

// A rate below this share of the expected one is slow.
constexpr double slow_share = 0.75;

// What accounts for a low rate, so that it is no anomaly.
enum class Excuse { cpu, pcie, fixed_cost };

std::string name_of(Excuse excuse);

struct Trial {
  Load load;
  std::string stage;  // of the search, in which it was first measured
  int64_t requests = 0;
  std::vector<Reading> readings;
  std::set<Symptom> settled;  // those that need no further look
  bool has_fixed_cost = false;
};

struct Verdict {
  std::optional<double> share;  // of the expected rate, in the best repetition
  double seconds = 0;           // for each request, in that one
  std::set<Symptom> symptoms;
  std::optional<Excuse> excuse;  // the CPU or PCIe, in which case the rate says nothing of the NIC
  bool can_show_tail = false;

  bool has(Symptom symptom) const { return symptoms.contains(symptom); }
  bool is_healthy() const { return share && symptoms.empty() && !excuse; }
};

struct Budget {
  Duration time{};  // of all launches together, from which a point's length follows
  Deadline deadline;
  size_t points = 0;

  // What one point may take.
  double slice_seconds() const;
};

struct OutOfBudget {};

// Measures loads within the budget, keeps every reading, and judges them by the peaks as they now stand.
class Ledger {
 public:
  Ledger(Measurer& measurer, Space space, Budget budget, std::optional<double> pcie_bits_per_second);

  const Space& space() const { return space_; }
  const Peaks& peaks() const { return peaks_; }
  const Budget& budget() const { return budget_; }
  // In the order in which they were first measured.
  const std::deque<Trial>& trials() const { return trials_; }
  const Trial* find(const Load& load) const;
  Trial& trial(const Load& load) { return *by_load_.at(load); }

  // A point that an earlier launch measured. Its readings are handed out as they are asked for, so that the
  // search takes the same course again.
  void recall(Trial trial);
  // Takes in those that have not been asked for.
  void end_replay();
  // Keeps points short on a slow link. Call it once the peaks are known.
  void fit_space_to_peaks();
  void set_stage(std::string stage) { stage_ = std::move(stage); }
  // Whether so little is left that a new suspect could not be followed up.
  bool is_nearly_spent() const;

  // Measures the load unless that was done, and again while it looks ill on too little evidence. These two
  // throw OutOfBudget.
  Verdict examine(const Load& load);
  // One more repetition of an examined load, judged by itself.
  Verdict repeat(const Load& load);

  // A symptom that ends the point counts if any repetition had it, and any other if all did.
  Verdict verdict(const Load& load) const;

 private:
  std::optional<Reading> recalled_reading(const Load& load, size_t index) const;
  void add(const Trial& trial);
  void note(const Load& load, const Reading& reading);
  Reading measure(const Load& load, int64_t requests);
  int64_t requests_for(const Load& load) const;
  Verdict judge_all(const Load& load) const;
  Verdict judge(const Load& load, const Reading& reading) const;
  bool fills_pcie(const Load& load, const Reading& reading) const;

  Measurer& measurer_;
  Space space_;
  Budget budget_;
  std::optional<double> pcie_bits_per_second_;
  Peaks peaks_;
  std::deque<Trial> trials_;
  std::map<Load, Trial*> by_load_;
  std::map<Load, Trial> earlier_;
  std::vector<Load> earlier_order_;
  Duration longest_{};  // of a repetition, with its set-up
  std::string stage_;
  mutable std::map<Load, Verdict> verdicts_;  // by the present peaks
};

}  // namespace rdmabench::search
