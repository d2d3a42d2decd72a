#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tools/suspects/bounds.hpp"

namespace rdmabench::fleet {

// With fewer nodes of a model, their spread cannot be told from an outlier.
constexpr size_t fewest_to_judge = 8;
// These are enough once their bandwidth has met a bound, which proves that some are good.
constexpr size_t fewest_with_a_bound = 4;
// With two hosts, a bad one slows every pair alike.
constexpr size_t fewest_hosts = 3;

constexpr size_t all_partners = SIZE_MAX;

struct ScanOptions {
  size_t partners = 3;
  double margin = 0.05;
  uint64_t seed = 0;
  std::optional<std::vector<Pair>> pairs;  // in place of those that the scan would choose
  std::set<size_t> only;  // these are tested against the others, and have no say in what is usual
  std::vector<AbsoluteLimit> limits;
  std::vector<Pair> more_pairs;  // beside those that it chooses
};

// What some nodes are held against, in one quantity.
struct Norm {
  size_t nodes = 0;
  double median = 0;  // of all the nodes
  double best = 0;    // the median pair of the good ones
  double noise = 0;   // how far chance takes such a pair, in logarithms
  double edge = 0;    // beyond this a pair is worse than those
  // The same, where there is enough evidence to call a node or a path slow.
  std::optional<double> limit;
  std::optional<Bound> bound;
  bool meets_bound = false;
  bool has_peers = false;  // enough, on enough hosts, to call a node good that is like them
  double slow_share = 0;   // of the nodes
};

// A rail on which no pair is as good as the best of its model.
struct SlowRail {
  Group members;
  size_t quantity = 0;
  Norm norm;  // its own, by which a node that is slower still is found
};

// A quantity in which a node is beyond its limit; without one, its pairs mostly failed.
using Complaint = std::optional<size_t>;

// Holds each node, and each rail, against the best of its model. It refers to what it is given.
class Outliers {
 public:
  Outliers(const Nodes& nodes, const std::vector<Group>& groups, const std::vector<Quantity>& quantities,
           const Readings& readings, const ScanOptions& options);

  struct Model {
    Group members;
    std::vector<Norm> norms;  // by quantity
  };
  const std::map<std::string, Model>& models() const { return models_; }
  const std::vector<SlowRail>& slow_rails() const { return slow_rails_; }
  const Norm& model_norm(size_t node, size_t quantity) const { return model_of_[node]->norms[quantity]; }
  // Its model's, or its slow rail's.
  const Norm& norm(size_t node, size_t quantity) const;
  // The median over its good partners, or with none the best of all.
  std::optional<double> figure(size_t node, size_t quantity) const {
    return standings_[node][quantity].figure;
  }

  std::vector<Complaint> complaints(size_t node) const;
  bool works(size_t node) const { return works_[node]; }
  bool is_good(size_t node, Complaint in) const;
  bool is_good(size_t node) const { return works_[node] && complaints(node).empty(); }

  // Whether one reading bears a complaint about that node out; nothing if it does not tell.
  std::optional<bool> bears_out(const Reading& reading, size_t node, Complaint complaint) const;
  // What is wrong with the path itself, at the standard of the slower model.
  std::vector<Complaint> complaints_about_path(const Reading& reading) const;

 private:
  struct Standing {
    std::vector<std::pair<double, size_t>> readings;  // with its own model if it met any; the best first
    std::optional<double> figure;
    bool is_good = false;
    std::optional<size_t> slow_rail;
  };

  void gather(size_t node);
  bool mostly_fails(size_t node) const;
  void judge_model(const Nodes& nodes, Model& model, const std::vector<Group>& rails);
  void find_slow_rails(const std::vector<Group>& rails, size_t quantity, const Norm& of_model);
  Norm fit(const std::vector<Group>& rails, size_t quantity, const std::optional<Bound>& bound);
  std::optional<double> top_of(const std::vector<Group>& rails, size_t quantity) const;
  std::vector<double> good_pairs(const Group& members, size_t quantity) const;
  void sort_out(const Group& members, size_t quantity, Norm& norm);

  const std::vector<Quantity>& quantities_;
  const Readings& readings_;
  const ScanOptions& options_;
  std::vector<std::vector<Standing>> standings_;  // by node, then quantity
  std::vector<bool> works_;
  std::vector<bool> fails_;
  std::map<std::string, Model> models_;
  std::vector<const Model*> model_of_;
  std::vector<SlowRail> slow_rails_;
};

}  // namespace rdmabench::fleet
