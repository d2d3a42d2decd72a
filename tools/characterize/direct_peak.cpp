#include "tools/characterize/direct_peak.hpp"

#include <fmt/format.h>

#include "tools/characterize/ceilings.hpp"

namespace rdmabench::characterize {

DirectPeak::DirectPeak(Scheduler& scheduler, const Spec& small)
    : scheduler_(scheduler), direct_(small.with("post_api", "direct")) {
  for (const Capabilities* port : {&scheduler.ends().peer, &scheduler.ends().own}) {
    if (!port->is_mlx5)
      obstacle_ = fmt::format("only an mlx5 device can be driven so, and {} is none", port->name);
  }
}

// Single requests and lists ring different doorbells. A point's first repetition has its payload checked.
bool DirectPeak::passes_trial() {
  using namespace std::chrono_literals;
  for (const int64_t postlist : {1, 4}) {
    Trial& trial =
        scheduler_.enter(direct_.with("postlist", postlist).with("depth", 12), Timing{1ms, 1ms, 1000});
    trial.is_reported = false;
    if (scheduler_.measure({&trial}, 1)) continue;
    if (trial.result.status == Status::failed) {
      trial.result.status = Status::skipped;
      trial.result.reason = "the trial of --post-api direct failed: " + *trial.result.reason;
    }
    obstacle_ = trial.result.reason;
    return false;
  }
  return true;
}

void DirectPeak::measure(const Trial& portable, const std::vector<int64_t>& postlists, int64_t depth) {
  if (obstacle_ || !passes_trial()) return;
  if (!postlists_) {
    Spec tuned = direct_.with("depth", depth)
                     .with("qps", portable.param("qps"))
                     .with("threads", portable.param("threads"));
    // With more completions than the portable peak has, the gain would read low.
    if (portable.param("signal_every") > postlists.back())
      tuned = tuned.with("signal_every", portable.param("signal_every"));
    postlists_.emplace(scheduler_, tuned, "postlist");
    plain_doorbells_ = &scheduler_.enter(tuned.with("postlist", 1).with("doorbell", "plain"));
  }
  postlists_->climb(postlists, Statistic::ops_per_second);
  scheduler_.measure({plain_doorbells_}, glance);
  for (const Trial* confirmed = nullptr; peak() != confirmed;) {
    confirmed = peak();
    scheduler_.repeat(confirmed, decisive);
  }
}

const Trial* DirectPeak::peak() const {
  constexpr Statistic rate = Statistic::ops_per_second;
  const Trial* best = postlists_ ? postlists_->best(rate) : nullptr;
  return best != nullptr && plain_doorbells_->has_samples() &&
                 plain_doorbells_->value(rate) > best->value(rate)
             ? plain_doorbells_
             : best;
}

Finding DirectPeak::conclude(const Trial* portable, Conclusions& conclusions) const {
  Finding finding{"direct_peak_ops_per_second", "Peak message rate without the library",
                  FindingUnit::ops_per_second};
  const Trial* best = peak();
  if (best == nullptr || portable == nullptr) {
    finding.not_found(
        obstacle_.value_or(postlists_ ? postlists_->obstacle().value_or(out_of_time) : out_of_time));
    return finding;
  }
  finding.take_value(*best, Statistic::ops_per_second);
  const double gain = *finding.value / portable->value(Statistic::ops_per_second);
  const std::string doorbell = to_text(*best->result.params.find("doorbell"));
  for (const char* name : {"postlist", "signal_every", "depth", "qps", "threads"})
    finding.note(name, best->param(name));
  finding.note("doorbell", doorbell);
  finding.note("gain", gain);
  finding.text =
      fmt::format("With --post-api direct they reach {}, {:.2f} times as much, with postlist {} and {}.",
                  format_ops(*finding.value), gain, best->param("postlist"),
                  doorbell == "plain" ? "plain doorbells" : "BlueFlame");
  const Bottleneck limit = judge_bottleneck(scheduler_.ends(), *best, std::nullopt);
  finding.note("limit", limit.name);
  conclusions.limits.push_back(fmt::format("Message rate without the library: {}.", limit.words));
  return finding;
}

}  // namespace rdmabench::characterize
