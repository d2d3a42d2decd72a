#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tools/search/explorer.hpp"
#include "tools/search/find.hpp"

namespace rdmabench::search {

// Measures the peaks, explores, and follows up each load that has a symptom. Its course follows from the
// seed and the readings, so it is resumed by starting afresh on a ledger that recalls them.
class Search {
 public:
  // Told what has happened, or is about to.
  using Progress = std::function<void(const std::string&)>;

  Search(Ledger& ledger, Explorer& explorer) : ledger_(ledger), explorer_(explorer) {}

  // Until the budget or the space is used up. Throws RunEnded, and keeps what it has.
  void run(const Progress& progress = [](const std::string&) {});

  // With a failure that was being reduced when the search ended, but no such rate, which may yet be ordinary.
  std::vector<Find> finds() const;
  // The loads with a symptom that no find and no ordinary cost accounts for.
  std::vector<Load> open_suspects() const;
  bool has_tried_triggers() const { return has_tried_triggers_; }

 private:
  std::optional<Symptom> unexplained(const Trial& trial) const;
  void try_out(const Load& load);
  void follow_up(const Progress& progress);
  void reduce(Find find, const Progress& progress);
  void note_intermittent(Symptom symptom, const Load& load);
  void keep(Find find, const Progress& progress);
  void watch_the_peaks();
  bool review(const Progress& progress);
  std::vector<Box> boxes() const;

  Ledger& ledger_;
  Explorer& explorer_;
  std::vector<Find> finds_;
  std::optional<Find> current_;
  std::optional<Find> reviewed_;  // as it was, while it is being reduced again
  std::set<Load> retried_;
  std::array<double, 5> peaks_{};  // when they last rose
  bool has_tried_triggers_ = false;
};

}  // namespace rdmabench::search
