#pragma once

#include <deque>
#include <optional>
#include <set>
#include <vector>

#include "tools/suspects/damage.hpp"
#include "tools/suspects/outliers.hpp"
#include "tools/suspects/pairing.hpp"

namespace rdmabench::fleet {

struct Round {
  std::vector<Pair> pairs;
  bool follows_up = false;
};

// A complaint that has been raised against a node, or against the path of a reading. `subject` is its index.
struct Suspicion {
  size_t subject = 0;
  Complaint complaint;
};

struct Judgement {
  Outliers outliers;
  Damage damage;
  std::vector<Suspicion> confirmed;
  std::vector<Suspicion> unconfirmed;  // for want of time or of good partners, or since those disagree
  // Nodes with a little more latency than the best, which more switches on their paths would explain.
  std::vector<Suspicion> distant;
  std::vector<Suspicion> bad_paths;  // between nodes that are not to blame, each time that they were measured
  // Groups in which no pair worked while others did. They may reach no other host by design, or have lost
  // their switch, so no member is blamed.
  std::vector<Group> set_aside;
};

// Whether more switches on the way could explain that figure.
bool may_be_distance(const Quantity& quantity, const Norm& norm, double value);

// A path or a small rail is bad only once it has been so this often, since a host can disturb a measurement.
constexpr size_t readings_to_be_sure = 3;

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

  // Whether the scan is to judge it.
  bool is_in_scope(size_t node) const;

  // It refers to the scan.
  Judgement judge() const;

 private:
  std::vector<Pair> first_pairs();
  std::vector<Pair> pairs_around_the_doubted(const Group& group);
  std::vector<Pair> follow_up();
  void follow_up_in(const Group& group, const Judgement& judgement, std::vector<Pair>& pairs);
  void introduce_neighbours(const Judgement& judgement, std::vector<Pair>& pairs) const;
  void recheck(const Judgement& judgement, std::vector<Pair>& pairs) const;
  std::vector<Group> doubtful_paths(const Judgement& judgement) const;
  std::vector<Group> dead_groups(const Outliers& outliers) const;
  bool can_be_reference(const Judgement& judgement, size_t node) const;
  bool holds(const Outliers& outliers, const Suspicion& suspicion) const;
  bool might_be_distant(const Outliers& outliers, const Suspicion& suspicion) const;
  bool is_distant(const Outliers& outliers, const Suspicion& suspicion) const;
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
