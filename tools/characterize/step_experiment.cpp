#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "tools/characterize/experiment.hpp"
#include "tools/curves/knees.hpp"

namespace rdmabench::characterize {
namespace {

// Sizes at which one byte more costs a further trip over PCIe, block of a request, or packet.
class StepExperiment : public Experiment {
 public:
  explicit StepExperiment(Scheduler& scheduler)
      : scheduler_(scheduler),
        sizes_(scheduler, scheduler.on_verb("latency", scheduler.ends().inlining_op()), "size") {}

  std::string subject() const override { return "latency against size"; }

  void survey() override {
    const Ends& ends = scheduler_.ends();
    const int64_t mtu = ends.lowest(&Capabilities::mtu);
    const int64_t largest =
        std::min(std::max(2 * mtu, 4 * kibibyte), ends.longest_message(ends.inlining_op()));
    sizes_.climb(geometric_series(4, largest, 2), median_latency);
  }

  void refine() override {
    // The two likeliest places are tried first, which saves halving the way to them.
    if (const Trial* smallest = sizes_.at(4)) {
      for (const int64_t edge :
           {smallest->param("inline", 0), scheduler_.ends().lowest(&Capabilities::mtu)}) {
        const auto holds_it = [&](const Knee& step) {
          return step.where.low <= edge && edge < step.where.high;
        };
        if (std::ranges::any_of(steps(), holds_it)) sizes_.measure({edge, edge + 1}, steady);
      }
    }
    constexpr int most_steps = 4;
    for (int step = 0; step < most_steps; ++step) sizes_.narrow([&] { return first_in_doubt(); }, 0);
  }

  void conclude(Conclusions& conclusions) const override {
    Finding finding{"latency_step_size", "Steps in latency against size", FindingUnit::bytes};
    finding.cite(sizes_.names());
    std::vector<Knee> sure = steps();
    std::erase_if(sure, [&](const Knee& step) { return !is_sure(step); });
    const Curve curve = sizes_.curve(median_latency);
    if (!sure.empty())
      describe(finding, sure);
    else if (const auto obstacle = sizes_.obstacle())
      finding.not_found(*obstacle);
    else if (first_in_doubt())
      finding.not_found("the run ended before a possible step was confirmed; give it a larger --budget");
    else
      finding.not_found(
          fmt::format("latency has no step of 5% or more up to {}", format_size(curve.back().x)));
    conclusions.findings.push_back(std::move(finding));
  }

 private:
  static constexpr Statistic median_latency = Statistic::median_latency;

  std::vector<Knee> steps() const {
    return find_steps(sizes_.curve(median_latency), {.amount = 40, .share = 0.05});
  }

  bool is_sure(const Knee& step) const {
    return !step.where.middle(0) && sizes_.at(step.where.low)->repetitions() >= decisive &&
           sizes_.at(step.where.high)->repetitions() >= decisive;
  }

  std::optional<Bracket> first_in_doubt() const {
    for (const Knee& step : steps()) {
      if (!is_sure(step)) return step.where;
    }
    return std::nullopt;
  }

  void describe(Finding& finding, const std::vector<Knee>& sure) const {
    finding.take_place(static_cast<double>(sure.front().where.low), sure.front().where);
    std::vector<int64_t> sizes;
    std::vector<int64_t> rises;
    std::vector<std::string> words;
    for (const Knee& step : sure) {
      sizes.push_back(step.where.low);
      rises.push_back(std::llround(step.rise));
      const bool inlining_ends = sizes_.at(step.where.low)->param("inline", 0) == step.where.low;
      words.push_back(fmt::format("{} after {}{}", format_time(step.rise), format_size(step.where.low),
                                  inlining_ends ? " (where the default inlining ends)" : ""));
    }
    finding.note("sizes", sizes);
    finding.note("rises_ns", rises);
    finding.text =
        fmt::format("{} latency jumps by {}.", scheduler_.ends().verb(scheduler_.ends().inlining_op()),
                    fmt::join(words, ", by "));
  }

  Scheduler& scheduler_;
  Sweep sizes_;
};

}  // namespace

std::unique_ptr<Experiment> latency_steps_experiment(Scheduler& scheduler) {
  return std::make_unique<StepExperiment>(scheduler);
}

}  // namespace rdmabench::characterize
