#include <fmt/format.h>

#include "tools/characterize/experiment.hpp"
#include "tools/curves/levels.hpp"

namespace rdmabench::characterize {
namespace {

// Sweeps the bandwidth of one QP over sizes for a further verb, as the bandwidth experiment does for the main
// one.
class VerbSizesExperiment : public Experiment {
 public:
  VerbSizesExperiment(Scheduler& scheduler, Op op)
      : scheduler_(scheduler),
        op_(op),
        name_(upper_case(to_text(op))),
        sizes_(scheduler, scheduler.on_verb("bandwidth", op).with("qps", 1), "size") {}

  std::string subject() const override { return name_ + " bandwidth"; }

  void survey() override {
    if (is_offered()) climb_sizes(sizes_, scheduler_.ends().longest_message(op_));
  }

  void refine() override {
    if (sizes_.best(rate) == nullptr) return;
    scheduler_.repeat(sizes_.best(rate), steady);
    sizes_.narrow([&] { return std::optional(half_way().where); }, 0.5);
  }

  void conclude(Conclusions& conclusions) const override {
    Finding& finding = conclusions.findings.emplace_back(
        Finding{to_text(op_) + "_half_bandwidth_size",
                fmt::format("Size at which {}s reach half of their best", name_), FindingUnit::bytes});
    if (!is_offered()) {
      return finding.not_found(
          fmt::format("the two ends have no READs on {}", scheduler_.ends().transport().title()));
    }
    finding.cite(sizes_.names());
    // Half of a sweep's best is no answer while larger messages may do better.
    const Trial* best = sizes_.best(rate);
    if (const auto obstacle = sizes_.obstacle(); best == nullptr || obstacle == out_of_time)
      return finding.not_found(obstacle.value_or(out_of_time));
    const Crossing half = half_way();
    finding.take_place(half.x, half.where);
    finding.note("bits_per_second", best->value(rate));
    finding.note("size", best->param("size"));
    finding.text =
        fmt::format("On one QP, {}s reach {} at {}, and half of that at {} {}.", name_,
                    format_bits(best->value(rate)), format_size(best->param("size")),
                    half.where.low == half.where.high ? "or below" : "about", format_roughly(half.x));
  }

 private:
  static constexpr Statistic rate = Statistic::bits_per_second;

  Crossing half_way() const {
    return find_crossing(sizes_.curve(rate), sizes_.best(rate)->value(rate) / 2).value();
  }

  bool is_offered() const { return op_ != Op::read || scheduler_.ends().can_read(); }

  Scheduler& scheduler_;
  Op op_;
  std::string name_;
  Sweep sizes_;
};

}  // namespace

std::unique_ptr<Experiment> read_sizes_experiment(Scheduler& scheduler) {
  return std::make_unique<VerbSizesExperiment>(scheduler, Op::read);
}

std::unique_ptr<Experiment> send_sizes_experiment(Scheduler& scheduler) {
  return std::make_unique<VerbSizesExperiment>(scheduler, Op::send);
}

}  // namespace rdmabench::characterize
