#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/fleet/node.hpp"

namespace rdmabench::fleet {

// With fewer nodes of a model, their spread cannot be told from an outlier.
constexpr size_t fewest_to_judge = 8;

// Something that is measured between each pair.
struct Quantity {
  std::string name;  // of its points, without their rounds
  std::string metric;
  bool higher_is_better = true;
};

// What a pair showed.
struct Reading {
  Pair pair;
  std::vector<std::optional<double>> values;  // by quantity, of the worse direction
  std::optional<std::string> failure;
};

// All that has been measured so far.
struct Readings {
  std::vector<Reading> all;
  std::vector<std::vector<size_t>> of_node;

  void add(Reading reading);
};

// What is usual for a model of NIC, in one quantity.
struct Norm {
  size_t nodes = 0;
  double median = 0;
  // Beyond these a node, or a single path, is slow. None with too few nodes.
  std::optional<double> limit;
  std::optional<double> path_limit;
};

// A quantity in which a node is beyond its limit; without one, its pairs mostly failed.
using Complaint = std::optional<size_t>;

// Holds each node's median over its partners against its model's. It refers to what it is given.
class Outliers {
 public:
  // Nodes that are `in_doubt` beforehand have no say in what is usual.
  Outliers(const Nodes& nodes, const std::vector<Quantity>& quantities, const Readings& readings,
           double margin, const std::set<size_t>& in_doubt);

  const std::map<std::string, std::vector<Norm>>& norms() const { return norms_; }
  const Norm& norm(size_t node, size_t quantity) const { return norms_of_[node]->at(quantity); }
  std::optional<double> figure(size_t node, size_t quantity) const { return figures_[node][quantity]; }

  const std::vector<Complaint>& complaints(size_t node) const { return complaints_[node]; }
  bool works(size_t node) const { return works_[node]; }
  bool is_good(size_t node) const { return works_[node] && complaints_[node].empty(); }

  // Whether one reading bears a complaint about that node out.
  bool bears_out(const Reading& reading, size_t node, Complaint complaint) const;
  // What is wrong with the path itself, at the standard of the slower model.
  std::vector<Complaint> complaints_about_path(const Reading& reading) const;

 private:
  // The median over the partners that are not shunned; before that is known, the best partner's.
  void take_figures(size_t node, const Readings& readings, const std::optional<std::vector<bool>>& shunned);
  Norm find_norm(const std::vector<size_t>& members, size_t quantity, const Readings& readings, double margin,
                 const std::set<size_t>& in_doubt) const;
  bool is_beyond(std::optional<double> value, std::optional<double> limit, size_t quantity) const;

  const std::vector<Quantity>& quantities_;
  std::vector<std::vector<std::optional<double>>> figures_;
  std::vector<bool> works_;
  std::vector<std::vector<Complaint>> complaints_;
  std::map<std::string, std::vector<Norm>> norms_;
  std::vector<const std::vector<Norm>*> norms_of_;
};

}  // namespace rdmabench::fleet
