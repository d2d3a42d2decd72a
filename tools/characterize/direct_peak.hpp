#pragma once

#include <optional>
#include <vector>

#include "tools/characterize/findings.hpp"
#include "tools/characterize/sweep.hpp"

namespace rdmabench::characterize {

// The message rate with --post-api direct. That path has never met a card, so it must first pass a short
// trial, and failing there is no failure of the run.
class DirectPeak {
 public:
  // `small` is the point of the portable peak, less its settings.
  DirectPeak(Scheduler& scheduler, const Spec& small);

  // At the depth, QPs and threads with which the library reached its peak.
  void measure(const Trial& portable, const std::vector<int64_t>& postlists, int64_t depth);
  Finding conclude(const Trial* portable, Conclusions& conclusions) const;

 private:
  bool passes_trial();
  const Trial* peak() const;

  Scheduler& scheduler_;
  Spec direct_;
  std::optional<std::string> obstacle_;
  std::optional<Sweep> postlists_;
  Trial* plain_doorbells_ = nullptr;
};

}  // namespace rdmabench::characterize
