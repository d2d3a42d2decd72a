#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tools/characterize/findings.hpp"
#include "tools/characterize/sweep.hpp"
#include "tools/curves/knees.hpp"

namespace rdmabench::characterize {

// Finds where a cache in the NIC overflows, as requests go round more and more of something.
//
// The rate alone cannot tell: it also falls when the host's own caches overflow. With one request in flight
// the host's misses cost tens of nanoseconds, and the NIC's a trip over PCIe, so the knee is looked for
// there.
class CacheSearch {
 public:
  struct Readings {
    Statistic evidence;              // whether there is a knee, and where
    std::optional<Statistic> onset;  // more easily disturbed, but shows a soft knee's start sooner
    LeastRise least;
  };

  // Words a place, such as "64 QPs".
  using Describe = std::function<std::string(int64_t)>;

  CacheSearch(Sweep one_at_a_time, Sweep rates, std::vector<int64_t> places, Readings readings);

  void survey();
  void refine();

  // Gives the finding its value, or its reason.
  void conclude(Finding& finding, const Describe& describe) const;

 private:
  enum class Verdict { open, confirmed, refuted };

  std::optional<Knee> locate() const;
  bool mostly_waits_at(int64_t place) const;
  Bracket flanks_of(const Knee& knee) const;
  Verdict judge(const Knee& knee) const;
  void describe_knee(Finding& finding, const Knee& knee, const Describe& describe) const;
  void describe_no_knee(Finding& finding, const Describe& describe) const;

  Sweep one_at_a_time_;
  Sweep rates_;
  std::vector<int64_t> places_;
  Readings readings_;
};

}  // namespace rdmabench::characterize
