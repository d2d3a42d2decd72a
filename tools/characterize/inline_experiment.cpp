#include <fmt/format.h>

#include <algorithm>

#include "common/text.hpp"
#include "tools/characterize/experiment.hpp"
#include "tools/curves/levels.hpp"

namespace rdmabench::characterize {
namespace {

// One measure of the same sizes, inlined and not.
class InlineComparison {
 public:
  InlineComparison(Scheduler& scheduler, const std::string& measure, Statistic statistic, Better better)
      : with_(scheduler, point_of(scheduler, measure).with("inline", "max"), "size"),
        without_(scheduler, point_of(scheduler, measure).with("inline", "off"), "size"),
        statistic_(statistic),
        better_(better) {}

  // In turns, so that a drift does not favour either.
  void measure(const std::vector<int64_t>& sizes, size_t repetitions) {
    for (size_t round = 1; round <= repetitions; ++round) {
      for (const int64_t size : sizes) {
        with_.measure({size}, round);
        without_.measure({size}, round);
      }
    }
  }

  void refine() {
    constexpr int most_moves = 6;
    for (int move = 0; move < most_moves; ++move) {
      const auto found = advantage();
      if (!found) return;
      if (const auto middle = found->end.middle(0.1)) {
        measure({*middle}, 5);
        with_.forget_if_unmeasured(*middle);
        without_.forget_if_unmeasured(*middle);
      } else {
        measure({found->end.low, found->end.high}, decisive);
      }
    }
  }

  std::optional<Advantage> advantage() const {
    constexpr double least_gain = 0.03;
    return find_advantage(with_.curve(statistic_), without_.curve(statistic_), better_, least_gain);
  }

  const Sweep& inlined() const { return with_; }
  std::optional<std::string> obstacle() const {
    return with_.obstacle() ? with_.obstacle() : without_.obstacle();
  }

  void cite_in(Finding& finding) const {
    finding.cite(with_.names());
    finding.cite(without_.names());
  }

 private:
  static Spec point_of(const Scheduler& scheduler, const std::string& measure) {
    return scheduler.on_verb("inline", scheduler.ends().inlining_op()).with("measure", measure);
  }

  Sweep with_;
  Sweep without_;
  Statistic statistic_;
  Better better_;
};

class InlineExperiment : public Experiment {
 public:
  explicit InlineExperiment(Scheduler& scheduler)
      : scheduler_(scheduler),
        limit_(std::min(scheduler.ends().own.listed_inline_limit(scheduler.ends().transport()),
                        scheduler.ends().peer.listed_inline_limit(scheduler.ends().transport()))),
        latency_(scheduler, "latency", Statistic::median_latency, Better::lower),
        rate_(scheduler, "rate", Statistic::ops_per_second, Better::higher) {}

  std::string subject() const override { return "inlining"; }

  void survey() override {
    if (limit_ == 0) return;
    rate_.measure({limit_}, glance);
    latency_.measure(sizes(), glance);
    rate_.measure(sizes(), glance);
  }

  void refine() override {
    if (limit_ == 0) return;
    for (InlineComparison* contest : {&latency_, &rate_}) {
      contest->measure(sizes(), steady);
      contest->refine();
    }
  }

  void conclude(Conclusions& conclusions) const override {
    conclusions.findings.push_back(conclude_limit());
    conclusions.findings.push_back(conclude_best(conclusions));
  }

 private:
  std::vector<int64_t> sizes() const {
    std::vector<int64_t> sizes = geometric_series(limit_ > 64 ? 8 : 2, limit_ * 4 / 5, 2);
    sizes.push_back(limit_);
    return sizes;
  }

  // The limits were found by creating QPs when the device was opened.
  Finding conclude_limit() const {
    Finding finding{"max_inline", "Largest inline payload", FindingUnit::bytes};
    const Ends& ends = scheduler_.ends();
    const Transport& usual = ends.own.usual_transport();
    const int64_t own = ends.own.listed_inline_limit(usual);
    if (ends.own.has(usual.name)) {
      finding.take_place(static_cast<double>(own), {own, own});
      finding.text = fmt::format("{} takes up to {} B inline{}.", usual.title(), own,
                                 usual.rdma_has_one_sge ? ", in SENDs only" : "");
    } else {
      finding.not_found(ends.own.name + " has no RC QPs");
    }
    std::vector<std::string> listed = {"rc", "uc", "ud"};
    for (const auto& [transport, limit] : ends.own.max_inline) add_once(listed, transport);
    for (const std::string& transport : listed) {
      const int64_t limit = ends.own.listed_inline_limit(find_transport(transport));
      const bool offered = ends.own.has(transport);
      finding.note(transport, offered ? Detail(limit) : Detail());
      if (offered && transport != usual.name)
        finding.text += fmt::format(" {}: {} B.", upper_case(transport), limit);
    }
    if (ends.have(usual.name) && limit_ < own)
      finding.text += fmt::format(" The other end takes only {} B, and the points keep to that.", limit_);
    if (const Trial* proof = rate_.inlined().at(limit_)) finding.cite({proof->result.name});
    return finding;
  }

  Finding conclude_best(Conclusions& conclusions) const {
    Finding finding{"best_inline", "Size up to which inlining pays", FindingUnit::bytes};
    if (limit_ == 0) {
      finding.not_found("one of the ends takes no inline data");
      return finding;
    }
    latency_.cite_in(finding);
    rate_.cite_in(finding);
    const auto by_latency = latency_.advantage();
    const auto by_rate = rate_.advantage();
    const auto obstacle = latency_.obstacle();
    if (obstacle == out_of_time || (!by_latency && obstacle && rate_.obstacle()) ||
        (!by_latency && rate_.obstacle() == out_of_time)) {
      finding.not_found(obstacle.value_or(out_of_time));
      return finding;
    }
    const auto& decisive_one = by_latency ? by_latency : by_rate;
    const Bracket end = decisive_one ? decisive_one->end : Bracket{0, sizes().front()};
    finding.take_place(static_cast<double>(end.low), end);
    const bool only_sends = scheduler_.ends().transport().rdma_has_one_sge;
    finding.text = fmt::format("Inlining {}{}, and {}.", only_sends ? "a SEND " : "",
                               describe(finding, "latency", "cuts latency", latency_),
                               describe(finding, "rate", "raises the rate", rate_));
    if (!decisive_one && !obstacle && !rate_.obstacle())
      finding.text = "Inlining makes no clear gain in latency or rate.";
    conclusions.settings.push_back(decisive_one
                                       ? fmt::format("Inline payloads up to {0} B (-I {0}).", end.low)
                                       : "Inlining can be left off (-I off).");
    return finding;
  }

  static std::string describe(Finding& finding, const std::string& measure, const char* effect,
                              const InlineComparison& contest) {
    const auto found = contest.advantage();
    finding.note(measure + "_up_to", found ? Detail(found->end.low) : Detail());
    finding.note(measure + "_gain", found ? Detail(found->gain) : Detail());
    if (found) return fmt::format("{} by {:.0f}% up to {} B", effect, 100 * found->gain, found->end.low);
    return contest.obstacle() ? fmt::format("was not measured for {}", measure)
                              : fmt::format("makes no clear gain in {}", measure);
  }

  Scheduler& scheduler_;
  int64_t limit_;
  InlineComparison latency_;
  InlineComparison rate_;
};

}  // namespace

std::unique_ptr<Experiment> inlining_experiment(Scheduler& scheduler) {
  return std::make_unique<InlineExperiment>(scheduler);
}

}  // namespace rdmabench::characterize
