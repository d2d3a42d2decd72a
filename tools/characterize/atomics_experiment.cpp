#include <fmt/format.h>

#include "tools/characterize/experiment.hpp"
#include "tools/curves/levels.hpp"

namespace rdmabench::characterize {
namespace {

// More and more clients at the other end add to one word at this end.
class AtomicsExperiment : public Experiment {
 public:
  explicit AtomicsExperiment(Scheduler& scheduler)
      : scheduler_(scheduler), clients_(scheduler, on_words(1), "clients") {}

  std::string subject() const override { return "atomics"; }

  // On a long path it takes many clients to keep one word busy.
  void survey() override {
    clients_.climb(geometric_series(1, 1024, 4), rate, [](const Curve& curve) {
      return curve.back().x >= 16 && has_levelled(curve, 1, near_the_best);
    });
  }

  void refine() override {
    // One disturbed reading can make the curve look level too soon.
    for (const auto& spot : clients_.curve(rate)) scheduler_.repeat(clients_.at(spot.x), steady);
    survey();
    const Curve curve = clients_.curve(rate);
    if (curve.size() < 2) return;
    const int64_t clients = std::max<int64_t>(find_plateau(curve, near_the_best)->start.high, 4);
    Trial* contended = &scheduler_.enter(on_words(1).with("clients", clients));
    Trial* apart = &scheduler_.enter(on_words(clients).with("clients", clients));
    if (scheduler_.measure({contended, apart}, 5) || contended_ == nullptr)
      std::tie(contended_, apart_) = std::pair(contended, apart);
  }

  void conclude(Conclusions& conclusions) const override {
    Finding finding{"contended_atomic_ops_per_second", "Atomics on one word", FindingUnit::ops_per_second};
    finding.cite(clients_.names());
    if (contended_ != nullptr && contended_->has_samples())
      describe(finding);
    else if (const Transport& usual = scheduler_.ends().own.usual_transport();
             !usual.operations.contains(Op::fetch_add))
      finding.not_found(usual.title() + " has no atomics");
    else
      finding.not_found(clients_.obstacle().value_or(why_unmeasured(contended_)));
    conclusions.findings.push_back(std::move(finding));
  }

 private:
  static constexpr Statistic rate = Statistic::ops_per_second;

  static Spec on_words(int64_t words) { return Spec{"atomics", {{"op", "fetch-add"}}}.with("words", words); }

  void describe(Finding& finding) const {
    finding.take_value(*contended_, rate);
    finding.note("clients", contended_->param("clients"));
    finding.note("uncontended_ops_per_second",
                 apart_->has_samples() ? Detail(apart_->value(rate)) : Detail());
    finding.text = fmt::format("{} clients reach {} of fetch-adds on one word", contended_->param("clients"),
                               format_ops(*finding.value));
    if (apart_->has_samples()) {
      finding.cite({apart_->result.name});
      finding.text += fmt::format(", and {} on a word each", format_ops(apart_->value(rate)));
    }
    finding.text += '.';
  }

  Scheduler& scheduler_;
  Sweep clients_;
  Trial* contended_ = nullptr;
  Trial* apart_ = nullptr;
};

}  // namespace

std::unique_ptr<Experiment> atomics_experiment(Scheduler& scheduler) {
  return std::make_unique<AtomicsExperiment>(scheduler);
}

}  // namespace rdmabench::characterize
