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
        one_qp_(scheduler.on_main_verb("bandwidth").with("qps", 1)),
        sizes_(scheduler, one_qp_, "size"),
        places_(geometric_series(256, scheduler.ends().lowest(&Capabilities::mtu), 2)) {}

  std::string subject() const override { return "MTU"; }

  void survey() override {
    if (why_fixed() || (!mtus_ && !choose_size())) return;
    mtus_->climb(places_, Statistic::bits_per_second);
  }

  void refine() override {
    if (mtus_ && !mtus_->obstacle()) mtus_->measure(places_, steady);
  }

  void conclude(Conclusions& conclusions) const override {
    Finding& finding = conclusions.findings.emplace_back(
        Finding{"mtu_gain", "Gain from the largest MTU", FindingUnit::ratio});
    if (const auto reason = why_fixed()) return finding.not_found(*reason);
    if (!mtus_) return finding.not_found(sizes_.obstacle().value_or(out_of_time));
    finding.cite(mtus_->names());
    if (const auto obstacle = mtus_->obstacle(); obstacle || mtus_->at(places_.back()) == nullptr)
      return finding.not_found(obstacle.value_or(out_of_time));
    finding.take_ratio(*mtus_->at(places_.back()), *mtus_->at(places_.front()), Statistic::bits_per_second);
    finding.note("size", size_);
    std::vector<std::string> rates;
    for (const int64_t mtu : places_) {
      const double rate = mtus_->at(mtu)->value(Statistic::bits_per_second);
      finding.note(fmt::format("mtu_{}_bits_per_second", mtu), rate);
      rates.push_back(fmt::format("{} at {}", format_bits(rate), mtu));
    }
    finding.text = fmt::format("By MTU, {} {}s on one QP carry {}.", format_size(size_),
                               scheduler_.main_verb(), fmt::join(rates, ", "));
  }

 private:
  // The bandwidth experiment has measured these sizes already. On a slow path they end below 64 KiB.
  bool choose_size() {
    const Ends& ends = scheduler_.ends();
    climb_sizes(sizes_, std::min<int64_t>(64 * kibibyte, ends.longest_message(ends.main_op())));
    if (sizes_.obstacle()) return false;
    size_ = sizes_.curve(Statistic::bits_per_second).back().x;
    mtus_.emplace(scheduler_, one_qp_.with("size", size_), "mtu");
    return true;
  }

  std::optional<std::string> why_fixed() const {
    const Ends& ends = scheduler_.ends();
    if (ends.own.protocol == "iwarp") return "on iWARP a QP cannot choose its MTU";
    if (ends.transport().single_packet || ends.own.protocol == "efa")
      return fmt::format("on {} a QP cannot choose its MTU", ends.transport().title());
    if (places_.size() < 2) return "the path has only the smallest MTU";
    return std::nullopt;
  }

  Scheduler& scheduler_;
  Spec one_qp_;
  Sweep sizes_;
  std::vector<int64_t> places_;
  int64_t size_ = 0;
  std::optional<Sweep> mtus_;
};

}  // namespace

std::unique_ptr<Experiment> mtu_experiment(Scheduler& scheduler) {
  return std::make_unique<MtuExperiment>(scheduler);
}

}  // namespace rdmabench::characterize
