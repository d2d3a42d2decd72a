#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tools/characterize/experiment.hpp"

namespace rdmabench::characterize {
namespace {

// Sweeps the path MTU, with messages that are many packets long at each.
class MtuExperiment : public Experiment {
 public:
  explicit MtuExperiment(Scheduler& scheduler)
      : scheduler_(scheduler),
        size_(std::min<int64_t>(64 * kibibyte, scheduler.ends().longest_message(scheduler.ends().main_op()))),
        places_(geometric_series(256, scheduler.ends().lowest(&Capabilities::mtu), 2)),
        mtus_(scheduler, scheduler.on_main_verb("bandwidth").with("size", size_).with("qps", 1), "mtu") {}

  std::string subject() const override { return "MTU"; }

  void survey() override {
    if (!why_fixed()) mtus_.climb(places_, Statistic::bits_per_second);
  }

  void refine() override {
    if (!mtus_.obstacle()) mtus_.measure(places_, steady);
  }

  void conclude(Conclusions& conclusions) const override {
    Finding& finding = conclusions.findings.emplace_back(
        Finding{"mtu_gain", "Gain from the largest MTU", FindingUnit::ratio});
    if (const auto reason = why_fixed()) return finding.not_found(*reason);
    finding.cite(mtus_.names());
    if (const auto obstacle = mtus_.obstacle(); obstacle || mtus_.at(places_.back()) == nullptr)
      return finding.not_found(obstacle.value_or(out_of_time));
    finding.take_ratio(*mtus_.at(places_.back()), *mtus_.at(places_.front()), Statistic::bits_per_second);
    finding.note("size", size_);
    std::vector<std::string> rates;
    for (const int64_t mtu : places_) {
      const double rate = mtus_.at(mtu)->value(Statistic::bits_per_second);
      finding.note(fmt::format("mtu_{}_bits_per_second", mtu), rate);
      rates.push_back(fmt::format("{} at {}", format_bits(rate), mtu));
    }
    finding.text = fmt::format("By MTU, {} {}s on one QP carry {}.", format_size(size_),
                               scheduler_.main_verb(), fmt::join(rates, ", "));
  }

 private:
  std::optional<std::string> why_fixed() const {
    const Ends& ends = scheduler_.ends();
    if (ends.own.protocol == "iwarp") return "on iWARP a QP cannot choose its MTU";
    if (ends.transport().single_packet || ends.own.protocol == "efa")
      return fmt::format("on {} a QP cannot choose its MTU", ends.transport().title());
    if (places_.size() < 2) return "the path has only the smallest MTU";
    return std::nullopt;
  }

  Scheduler& scheduler_;
  int64_t size_;
  std::vector<int64_t> places_;
  Sweep mtus_;
};

}  // namespace

std::unique_ptr<Experiment> mtu_experiment(Scheduler& scheduler) {
  return std::make_unique<MtuExperiment>(scheduler);
}

}  // namespace rdmabench::characterize
