#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/search/ledger.hpp"

namespace rdmabench::search {

// One condition, with two loads that differ in nothing else: the first shows the anomaly, the second does
// not.
struct Edge {
  Dim dim = Dim::op;
  Load inside;
  Load outside;

  bool is_upper() const { return is_numeric(dim) && outside[dim] > inside[dim]; }
  // A mix meets an upper bound on the size with its smaller one.
  int64_t value_at(const Load& load) const {
    return dim == Dim::size && is_upper() ? load.small_size() : load[dim];
  }
  // As in a profile of the simulated NIC, such as "min_qps".
  std::string condition() const {
    return (!is_numeric(dim) ? "" : is_upper() ? "max_" : "min_") + name_of(dim);
  }
};

struct Find {
  enum class State {
    open,          // it is being reduced, or the budget ended first
    confirmed,     // it came back each time, in turns with a neighbour that never had it
    intermittent,  // a failure that did not come back each time, and so has no conditions
  };

  Symptom symptom = Symptom::slow;  // the one by which it was reduced
  Load witness;                     // the simplest load that shows it
  State state = State::open;
  std::vector<Edge> edges;
  std::optional<Load> neighbour;  // of the witness, just outside
  std::vector<Load> reach;        // far from the witness, and showing that the other dimensions do not matter
  std::vector<Load> others;       // where an intermittent one was seen too
  std::vector<Dim> untested;      // whose ends could not be judged
  size_t points_then = 0;         // that had been measured when it was confirmed
  int reviews = 0;
  bool is_fixed_cost = false;  // for each request, so that its share varies with the size
  bool is_in_doubt = false;

  // `upper` matters only for a number.
  bool has_edge(Dim dim, bool upper) const;
  Box box() const;
  // The same, but reaching as far as the thresholds may lie.
  Box widest_box() const;
  // Whether a threshold is not known to within a factor of two, or a dimension not at both ends.
  bool is_loose() const;
  // The witness's share of the expected rate, leaving out any misses that its neighbour has too.
  std::optional<double> share(const Ledger& ledger) const;
};

}  // namespace rdmabench::search
