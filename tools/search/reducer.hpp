#pragma once

#include <vector>

#include "tools/search/probe.hpp"

namespace rdmabench::search {

// Turns a load with a symptom into the conditions that matter, and confirms them.
class Reducer {
 public:
  enum class Outcome { confirmed, known, fixed_cost, not_repeatable };

  // `find` has the symptom and the witness. It holds all that is known so far, should the budget end first.
  Reducer(Ledger& ledger, Find& find, std::vector<Find> others)
      : ledger_(ledger), space_(ledger.space()), find_(find), probe_(ledger, find, std::move(others)) {}

  Outcome run();
  const std::vector<Load>& examined() const { return probe_.examined(); }

 private:
  void unmix();
  void simplify(Dim dim);
  bool drop_stale_edges();
  void check_peaks();
  bool confirm();

  Ledger& ledger_;
  const Space& space_;
  Find& find_;
  Probe probe_;
};

}  // namespace rdmabench::search
