#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tools/compare/caveats.hpp"
#include "tools/compare/comparison.hpp"
#include "tools/compare/host_speed.hpp"
#include "tools/compare/launch_noise.hpp"
#include "tools/compare/outliers.hpp"

namespace rdmabench::gate {

// Judges the changes of the points that worked on both sides. They are judged together, because each one's
// verdict rests on the noise and the outliers that all of them show.
class ChangeJudge {
 public:
  ChangeJudge(const Rules& rules, const Options& options, Comparison& comparison, Caveats& caveats)
      : rules_(rules), options_(options), comparison_(comparison), caveats_(caveats) {}

  void add_point(const std::string& name, const Occurrences& before, const Occurrences& after);
  // Adds the rows. Call it once.
  void decide_all();

 private:
  struct Sides {
    Replicates before;
    Replicates after;
  };

  struct Test {
    std::string point;
    Occurrences before;
    Occurrences after;
    JudgedMetric judged;
    Sides sides;
    std::optional<HostChange> host;
    Margin margin;
    LogEstimate ratio;
    Spread launch_noise;

    // Tests of one family have noise of one kind, and those of one group of about one size.
    std::string family() const;
    std::string group() const;
  };

  struct OutliersOfFamily {
    Outliers before;
    Outliers after;
    size_t collapses_before = 0;
  };

  std::optional<Sides> gather(const Occurrences& before, const Occurrences& after, const JudgedMetric& judged,
                              bool drops_outliers) const;
  void give_up_on(const std::string& name, const JudgedMetric& judged, bool for_want_of_samples);
  void estimate_ratios();
  void learn_noise();
  void count_outliers();
  bool has_excess_outliers(const Test& test) const;
  Row row_of(const Test& test) const;
  void spare_the_nic(const Test& test, Row& row) const;
  void decide_row(Test test);

  const Rules& rules_;
  const Options& options_;
  Comparison& comparison_;
  Caveats& caveats_;
  std::vector<Test> tests_;
  std::map<std::string, std::optional<double>> typical_variances_;  // between files, by group
  std::map<std::string, OutliersOfFamily> outliers_;
  Occurrences all_before_;
  Occurrences all_after_;
};

}  // namespace rdmabench::gate
