#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/text.hpp"
#include "harness/verbs/capabilities.hpp"
#include "tools/characterize/ceilings.hpp"
#include "tools/characterize/experiment.hpp"
#include "tools/curves/levels.hpp"

namespace rdmabench::characterize {
namespace {

constexpr Statistic bits = Statistic::bits_per_second;

class BandwidthExperiment : public Experiment {
 public:
  explicit BandwidthExperiment(Scheduler& scheduler)
      : scheduler_(scheduler),
        sizes_(scheduler, scheduler.on_main_verb("bandwidth").with("qps", 1), "size") {}

  std::string subject() const override { return "bandwidth"; }

  void survey() override {
    climb_sizes(sizes_, scheduler_.ends().longest_message(scheduler_.ends().main_op()));
  }

  void refine() override {
    if (sizes_.best(bits) == nullptr) return;
    if (!large_) choose_large_message();
    climb_qps(*qps_);
    threads_->climb(geometric_series(1, scheduler_.ends().cpus, 2), bits, has_stopped_gaining);
    for (Sweep* sweep : {&sizes_, &*qps_, &*threads_}) confirm_best(*sweep);
    sizes_.narrow(
        [&] {
          const auto half = half_way();
          return half ? std::optional(half->where) : std::nullopt;
        },
        0.2);
    compare_verbs_and_directions();
  }

  // The best size so far may only have been the luckiest.
  void revisit() override {
    const Trial* best = peak();
    if (best == nullptr) return;
    scheduler_.repeat_once_more(best);
    scheduler_.repeat_once_more(sizes_.at(4 * best->param("size")));
  }

  void conclude(Conclusions& conclusions) const override {
    conclusions.findings.push_back(conclude_peak(conclusions));
    conclusions.findings.push_back(conclude_half());
    conclusions.findings.push_back(conclude_both_ways());
    conclusions.findings.push_back(conclude_ordering(conclusions));
  }

 private:
  static bool has_stopped_gaining(const Curve& curve) { return has_levelled(curve, 1, near_the_best); }

  // Two QPs may well share one link of a bond, so there a step without gain proves nothing.
  void climb_qps(Sweep& sweep) const {
    const int64_t members = std::max(scheduler_.ends().own.bond_members, scheduler_.ends().peer.bond_members);
    sweep.climb(geometric_series(1, std::max<int64_t>(8, qps_to_fill_link(0, members, Op::write)), 2), bits,
                [&](const Curve& curve) { return members == 1 && has_stopped_gaining(curve); });
  }

  // More QPs must gain more than noise would to be named.
  static const Trial* fewest_qps_for_the_best(const Sweep& sweep) {
    const auto best = find_plateau(sweep.curve(bits), 0.01);
    return best ? sweep.at(best->start.high) : nullptr;
  }

  // The least size that does about as well as any costs the least time and memory.
  void choose_large_message() {
    const int64_t size = find_plateau(sizes_.curve(bits), 0.02)->start.high;
    large_ = scheduler_.on_main_verb("bandwidth").with("size", size).with("qps", 1);
    qps_.emplace(scheduler_, *large_, "qps");
    threads_.emplace(scheduler_, *large_, "threads");
  }

  static void confirm_best(Sweep& sweep) {
    sweep.narrow(
        [&]() -> std::optional<Bracket> {
          const auto best = find_plateau(sweep.curve(bits), 0);
          if (!best) return std::nullopt;
          return Bracket{best->start.high, best->start.high};
        },
        0);
  }

  void compare_verbs_and_directions() {
    one_way_ = &scheduler_.enter(*large_);
    both_ways_ = &scheduler_.enter(large_->with("bidirectional", "on"));
    scheduler_.measure({one_way_, both_ways_}, 5);
    if (scheduler_.ends().transport().reliable) {
      const int64_t send_size =
          std::min(one_way_->param("size"), scheduler_.ends().longest_message(Op::send));
      if (!reads_) reads_.emplace(scheduler_, large_->with("op", "read"), "qps");
      if (!sends_) sends_.emplace(scheduler_, large_->with("op", "send").with("size", send_size), "qps");
      for (Sweep* sweep : {&*reads_, &*sends_}) {
        climb_qps(*sweep);
        scheduler_.repeat(fewest_qps_for_the_best(*sweep), steady);
      }
    }
    // With as many QPs as the peak takes, or one link of a bond would hide the difference.
    const Trial* enough = fewest_qps_for_the_best(*qps_);
    const Spec full = large_->with("qps", enough != nullptr ? enough->param("qps") : 1);
    relaxed_ = &scheduler_.enter(full.with("relaxed_ordering", "on"));
    strict_ = &scheduler_.enter(full.with("relaxed_ordering", "off"));
    scheduler_.measure({relaxed_, strict_}, 5);
  }

  // More QPs or threads must gain more than noise would to be named.
  const Trial* peak() const {
    const Trial* peak = sizes_.best(bits);
    if (peak == nullptr || !large_) return peak;
    for (const Trial* rival : {qps_->best(bits), threads_->best(bits)}) {
      if (rival != nullptr && rival->value(bits) > 1.01 * peak->value(bits)) peak = rival;
    }
    return peak;
  }

  std::optional<Crossing> half_way() const {
    const Trial* best = peak();
    return best == nullptr ? std::nullopt : find_crossing(sizes_.curve(bits), best->value(bits) / 2);
  }

  Finding conclude_peak(Conclusions& conclusions) const {
    Finding finding{"peak_bits_per_second", "Peak bandwidth", FindingUnit::bits_per_second};
    const Trial* best = peak();
    if (best == nullptr) {
      finding.not_found(sizes_.obstacle().value_or(out_of_time));
      return finding;
    }
    finding.take_value(*best, bits);
    for (const char* name : {"op", "transport"}) finding.note(name, to_text(*best->result.params.find(name)));
    for (const char* name : {"size", "qps", "threads"}) finding.note(name, best->param(name));
    finding.text = fmt::format("{}s reach {} at {}, on {} and {}", scheduler_.main_verb(),
                               format_bits(*finding.value), format_size(best->param("size")),
                               counted(best->param("qps"), "QP"), counted(best->param("threads"), "thread"));
    add_shares(finding);
    add_verb(finding, Op::read, reads_);
    add_verb(finding, Op::send, sends_);
    add_limit(finding, *best, conclusions);
    if (const auto enough = find_plateau(sizes_.curve(bits), near_the_best); !sizes_.obstacle()) {
      const int64_t size = enough->start.high;
      const bool is_longest = size == scheduler_.ends().longest_message(scheduler_.ends().main_op());
      conclusions.settings.push_back(fmt::format("For bandwidth, send messages of {}{}.", format_size(size),
                                                 is_longest ? ", the longest there are" : " or more"));
    }
    return finding;
  }

  void add_shares(Finding& finding) const {
    std::vector<std::string> shares;
    const auto add = [&](const std::string& name, const char* words, std::optional<double> ceiling) {
      const bool known = ceiling > 0;
      finding.note(name + "_bits_per_second", known ? Detail(*ceiling) : Detail());
      finding.note(name + "_share", known ? Detail(*finding.value / *ceiling) : Detail());
      if (known)
        shares.push_back(
            fmt::format("{:.0f}% of {} {}", 100 * *finding.value / *ceiling, words, format_bits(*ceiling)));
    };
    add("link", "the link's", link_ceiling(scheduler_.ends()));
    add("pcie", "PCIe's", pcie_ceiling(scheduler_.ends()));
    finding.text += shares.empty() ? "." : fmt::format(": {}.", fmt::join(shares, " and "));
  }

  void add_verb(Finding& finding, Op op, const std::optional<Sweep>& qps) const {
    const std::string name = to_text(op);
    const Trial* trial = qps ? fewest_qps_for_the_best(*qps) : nullptr;
    const bool measured = trial != nullptr;
    finding.note(name + "_bits_per_second", measured ? Detail(trial->value(bits)) : Detail());
    if (!measured) return;
    finding.cite({trial->result.name});
    finding.note(name + "_qps", trial->param("qps"));
    if (op == scheduler_.ends().main_op()) return;
    const int64_t size = trial->param("size");
    finding.text += fmt::format(
        " {}s{} reach {} on {}.", upper_case(name),
        size < one_way_->param("size") ? " of at most " + format_size(size) : " of " + format_size(size),
        format_bits(trial->value(bits)), counted(trial->param("qps"), "QP"));
  }

  void add_limit(Finding& finding, const Trial& best, Conclusions& conclusions) const {
    const Bottleneck limit =
        judge_bottleneck(scheduler_.ends(), best, threads_ ? last_thread_gain(*threads_) : std::nullopt);
    finding.note("limit", limit.name);
    conclusions.limits.push_back(fmt::format("Bandwidth: {}.", limit.words));
    for (const std::string& slot : describe_narrow_slots(scheduler_.ends()))
      conclusions.limits.push_back(slot);
    if (const auto obstacle = sizes_.obstacle(); obstacle && limit.name != "link" && limit.name != "pcie")
      finding.text += " Not every size was measured, so the peak may be higher.";
  }

  Finding conclude_half() const {
    Finding finding{"half_bandwidth_size", "Size that reaches half of the peak", FindingUnit::bytes};
    finding.cite(sizes_.names());
    const auto half = half_way();
    if (peak() == nullptr) {
      finding.not_found(sizes_.obstacle().value_or(out_of_time));
    } else if (!half) {
      finding.not_found("one thread on one QP reaches half of the peak at no size");
    } else {
      finding.take_place(half->x, half->where);
      finding.text =
          fmt::format("One QP, posting one request at a time, reaches half of the peak at {} {}.",
                      half->where.low == half->where.high ? "or below" : "about", format_roughly(half->x));
    }
    return finding;
  }

  // False, with the reason in the finding, unless both have samples.
  bool take_ratio(Finding& finding, const Trial* of, const Trial* to) const {
    for (const Trial* trial : {of, to}) {
      if (trial != nullptr && trial->has_samples()) continue;
      finding.not_found(sizes_.best(bits) != nullptr ? why_unmeasured(trial)
                                                     : sizes_.obstacle().value_or(out_of_time));
      return false;
    }
    finding.take_ratio(*of, *to, bits);
    return true;
  }

  Finding conclude_both_ways() const {
    Finding finding{"bidirectional_scaling", "Both directions at once", FindingUnit::ratio};
    if (!take_ratio(finding, both_ways_, one_way_)) return finding;
    finding.note("bits_per_second", both_ways_->value(bits));
    finding.text = fmt::format("Both directions together carry {}, {:.2f} times what one does{}.",
                               format_bits(both_ways_->value(bits)), *finding.value,
                               scheduler_.ends().loopback ? "; in loopback they share one port" : "");
    return finding;
  }

  Finding conclude_ordering(Conclusions& conclusions) const {
    Finding finding{"relaxed_ordering_gain", "PCIe relaxed ordering", FindingUnit::ratio};
    if (!take_ratio(finding, relaxed_, strict_)) return finding;
    finding.note("relaxed_bits_per_second", relaxed_->value(bits));
    finding.note("strict_bits_per_second", strict_->value(bits));
    finding.text = fmt::format("{}s carry {} with relaxed ordering and {} without.", scheduler_.main_verb(),
                               format_bits(relaxed_->value(bits)), format_bits(strict_->value(bits)));
    if (*finding.value > 1 + near_the_best)
      conclusions.settings.emplace_back(
          "Register memory that nothing polls with IBV_ACCESS_RELAXED_ORDERING.");
    return finding;
  }

  Scheduler& scheduler_;
  Sweep sizes_;
  std::optional<Spec> large_;  // and, from when it is chosen, the two sweeps at that size
  std::optional<Sweep> qps_;
  std::optional<Sweep> threads_;
  Trial* one_way_ = nullptr;
  Trial* both_ways_ = nullptr;
  std::optional<Sweep> reads_;  // by QPs
  std::optional<Sweep> sends_;
  Trial* relaxed_ = nullptr;
  Trial* strict_ = nullptr;
};

}  // namespace

std::unique_ptr<Experiment> bandwidth_experiment(Scheduler& scheduler) {
  return std::make_unique<BandwidthExperiment>(scheduler);
}

}  // namespace rdmabench::characterize
