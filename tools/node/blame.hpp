#pragma once

#include <vector>

#include "tools/node/grading.hpp"

namespace rdmabench::node {

// A path of a trial that is slow, fails or damages data.
struct Complaint {
  const Trial* trial = nullptr;
  Path path;
  const Standing* standing = nullptr;
  std::vector<size_t> candidates;  // its hops that have not done clearly better on another path
  std::vector<Load> alibis;        // of its other hops

  bool is_together() const { return trial->size() > 1; }
};

// A hop, and what it explains.
struct Blame {
  size_t hop = 0;
  std::vector<Complaint> complaints;
  std::vector<size_t> rivals;   // hops of other parts that would explain the same
  bool is_trained_low = false;  // so far that its paths cannot reach their ceilings
  bool is_redirected = false;   // paths below a switch are exactly as slow as those through the socket
};

struct Accusation {
  std::vector<Blame> blames;
  // Shared hops that hold their ports back, but whose rate by design neither sysfs nor a sibling tells.
  std::vector<Blame> bottlenecks;
  std::vector<Complaint> unexplained;
};

// The fewest hops that explain the bad paths.
Accusation accuse(const Grading& grading);

// What every check measures: each path alone, and then all ports at once, in host memory and each in one GPU.
std::vector<Trial> planned_alone(const Layout& layout, const Criteria& criteria);
std::vector<Trial> planned_together(const Layout& layout, const std::function<bool(const Path&)>& works);

// What to measure next: the paths alone, again where they look bad, then cross paths, then the ports at once,
// and then those that share a part. Empty once the check is over.
std::vector<Trial> next_round(const Grading& grading);

// Whether the trial is among those that every check has.
bool is_planned(const Grading& grading, const Trial& trial);

}  // namespace rdmabench::node
