#pragma once

#include <deque>
#include <optional>
#include <set>
#include <vector>

#include "analysis/fleet/outliers.hpp"
#include "analysis/fleet/pairing.hpp"

namespace rdmabench::fleet {

constexpr size_t all_partners = SIZE_MAX;

struct ScanOptions {
  size_t partners = 3;
  double margin = 0.05;
  uint64_t seed = 0;
  std::optional<std::vector<Pair>> pairs;  // in place of those that the scan would choose
  std::set<size_t> only;                   // these are tested, against the others
};

struct Round {
  std::vector<Pair> pairs;
  bool follows_up = false;
};

// A complaint about a node, or about the path of a reading.
struct Charge {
  size_t subject = 0;
  Complaint complaint;
};

struct Judgement {
  Outliers outliers;
  std::vector<Charge> confirmed;
  std::vector<Charge> unconfirmed;  // for want of time or of a good partner
  std::vector<Charge> bad_paths;    // between nodes that are not to blame, both times that they were measured
  // Groups in which no pair worked while others did. They may reach no other host by design, or have lost
  // their switch, so no member is blamed.
  std::vector<Group> set_aside;
};

// Decides which pairs to measure next, and what the readings mean. It measures nothing itself.
class Scan {
 public:
  Scan(Nodes nodes, std::vector<Quantity> quantities, ScanOptions options);

  const Nodes& nodes() const { return nodes_; }
  const std::vector<Quantity>& quantities() const { return quantities_; }
  const ScanOptions& options() const { return options_; }
  const Readings& readings() const { return readings_; }
  size_t rounds_ahead() const { return rounds_.size(); }

  // Nothing once the scan is over. Record each round's readings before asking for the next.
  std::optional<Round> next_round();
  void record(Reading reading) { readings_.add(std::move(reading)); }
  // It takes no more part, and is not judged.
  void drop(size_t node) { dropped_.insert(node); }

  Judgement judge() const;

 private:
  std::vector<Pair> first_pairs();
  std::vector<Pair> pairs_around_the_doubted(const Group& group);
  std::vector<Pair> follow_up();
  void follow_up_in(const Group& group, const Outliers& outliers, std::vector<Pair>& pairs);
  void recheck_paths(const Judgement& judgement, std::vector<Pair>& pairs) const;
  std::vector<Group> dead_groups(const Outliers& outliers) const;
  bool is_accused(const Outliers& outliers, size_t node) const;
  bool is_witness(const Outliers& outliers, size_t node) const;
  std::optional<bool> holds(const Outliers& outliers, const Charge& charge) const;
  void plan(const std::vector<Pair>& pairs);

  Nodes nodes_;
  std::vector<Quantity> quantities_;
  ScanOptions options_;
  std::mt19937_64 random_;
  std::vector<Group> groups_;
  Readings readings_;
  std::set<size_t> dropped_;
  std::deque<std::vector<Pair>> rounds_;
  int follow_ups_ = 0;
};

}  // namespace rdmabench::fleet
