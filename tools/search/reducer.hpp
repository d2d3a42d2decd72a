#pragma once

#include <set>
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
  struct Move {
    Dim dim;
    int64_t value;
  };

  Probe::Question question();
  bool has_edge(Dim dim, bool upper) const;
  void unmix();
  void simplify(Dim dim);
  bool drop_stale_edges();

  void bound_by_healthy_points();
  void bound_by(const Load& healthy);
  std::vector<Load> path_to(const Load& end) const;

  void challenge();
  std::vector<Move> moves_to_the_ends() const;
  std::optional<Load> after(const Load& load, Move& move, bool is_alone) const;

  void check_peaks();
  bool confirm();

  Ledger& ledger_;
  const Space& space_;
  Find& find_;
  Probe probe_;
  std::set<Load> followed_;  // the healthy points whose difference from the witness was sought
  bool fades_with_size_ = false;
};

// Whether a healthy point lies within a find's conditions, so that one must be missing.
bool contradicts(const Ledger& ledger, const Load& load, const Find& find);

}  // namespace rdmabench::search
