#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/criteria.hpp"
#include "common/result.hpp"
#include "tools/node/layout.hpp"
#include "tools/suspects/readings.hpp"

namespace rdmabench::node {

// The paths that run at once: one, or several of which each reads and writes one store.
using Trial = std::vector<Path>;

struct Reading {
  Status status = Status::ok;
  std::string cause;
  std::vector<double> rates;  // by path, in bits a second
  // The factor by which the rates might have been higher with CPUs to spare. It may be infinite.
  double headroom = 1;
};

using Readings = std::map<Trial, std::vector<Reading>>;

struct Criteria {
  double margin = 0.1;
  std::vector<AbsoluteLimit> limits;
  fleet::Quantity quantity{.fills_link = true};
  bool matrix = false;
};

enum class Grade {
  good,
  alike,     // has no floor that applies, and is as fast as paths like it
  slow,      // against paths like it, or together against itself alone
  impaired,  // misses its floor, as all paths like it do
  failing,
  damaging,
  flaky,      // has failed, and has worked
  unsure,     // looks slow, but too seldom, or the CPUs may be why
  unbounded,  // has nothing to be held against
  skipped,
  cross,  // was measured only to tell parts apart
};

// What the readings of one path of a trial amount to.
struct Standing {
  Grade grade = Grade::good;
  double rate = 0;              // in the trial's best reading, since a disturbance only slows
  std::optional<double> best;   // of paths like it; together, what it should keep of its rate alone
  std::optional<double> limit;  // below which it is slow
  std::string cause;            // of a failure or a skip, or why it is unbounded
  bool wants_reading = false;

  bool is_sound() const { return grade == Grade::good || grade == Grade::alike; }
  bool is_bad() const { return grade == Grade::slow || grade == Grade::failing || grade == Grade::damaging; }
};

// The most that a hop was seen to carry, and when.
struct Load {
  double rate = 0;
  const Trial* trial = nullptr;
};

// Says of each path that was measured whether it is as fast as it should be. It refers to its arguments.
class Grading {
 public:
  Grading(const Layout& layout, const Criteria& criteria, const Readings& readings);

  const Layout& layout() const { return layout_; }
  const Criteria& criteria() const { return criteria_; }
  const Readings& readings() const { return readings_; }
  const std::map<Trial, std::vector<Standing>>& standings() const { return standings_; }
  // Null if it has not been measured alone.
  const Standing* standing_of(const Path& path) const;

  // For one path alone, or with `together` also for several at once.
  Load most_through(Use use, bool together) const;
  // The most that any other hop of its kind and capacity carried, in both ways.
  Load most_through_others(size_t hop) const;
  // The sums over the paths of a trial that have the hop.
  double load_on(const Trial& trial, size_t hop) const;
  double expected_on(const Trial& trial, size_t hop) const;
  Trial paths_with(const Trial& trial, size_t hop) const;

  // What a PCIe link is designed to carry after its headers; nothing if that is unknown or has proved wrong.
  std::optional<double> capacity_of(size_t hop) const;
  // The least of those on a path, and the lower of that and its port's line rate.
  std::optional<double> pcie_ceiling_of(const Path& path) const;
  std::optional<double> ceiling_of(const Path& path) const;
  // The strictest --limit on a port.
  std::optional<double> given_floor(size_t port) const;
  std::optional<double> floor_of(const Path& path) const;
  // The share of a rate that still counts as the same. Paths through a socket differ more by design.
  double tolerance_of(const Path& path) const;

 private:
  void note_loads(const Trial& trial, const std::vector<Reading>& readings);
  bool is_judged(const Path& path) const;
  std::vector<double> rates_like(const Path& path) const;
  std::string why_no_floor_binds(const Path& path, std::optional<double> floor) const;
  void grade_alone(const Path& path, const std::vector<Reading>& readings, Standing& standing) const;
  void grade_together(const Trial& trial, const std::vector<Reading>& readings,
                      std::vector<Standing>& standings) const;

  const Layout& layout_;
  const Criteria& criteria_;
  const Readings& readings_;
  std::map<Trial, std::vector<Standing>> standings_;
  std::array<std::map<Use, Load>, 2> loads_;  // alone, and in any trial
};

// The value that the best quarter reach, which holds when most are slow.
double best_quarter(std::vector<double> values);

}  // namespace rdmabench::node
