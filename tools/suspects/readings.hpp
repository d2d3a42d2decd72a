#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/error.hpp"
#include "tools/suspects/node.hpp"

namespace rdmabench::fleet {

// Something that is measured between each pair.
struct Quantity {
  std::string name;  // of its points, without their rounds
  std::string metric;
  bool higher_is_better = true;
  bool fills_link = false;  // its messages are large enough, and enough are under way
  bool is_brief = false;    // too few are sent to rely on that

  bool is_worse(double value, double than) const { return higher_is_better ? value < than : value > than; }
};

// What a pair showed.
struct Reading {
  Pair pair;
  std::vector<std::optional<double>> values;  // by quantity, of the worse direction
  std::optional<std::string> failure;

  bool is_damaged() const { return failure && tells_of_damage(*failure); }
  // Data that arrived damaged had a path.
  bool is_broken() const { return failure && !is_damaged(); }
};

// All that has been measured so far.
struct Readings {
  std::vector<Reading> all;
  std::vector<std::vector<size_t>> of_node;

  void add(Reading reading) {
    for (const size_t node : {reading.pair.first, reading.pair.second})
      of_node.at(node).push_back(all.size());
    all.push_back(std::move(reading));
  }
};

}  // namespace rdmabench::fleet
