#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analysis/curves/levels.hpp"
#include "characterize/ceilings.hpp"
#include "characterize/probe.hpp"

namespace rdmabench::characterize {
namespace {

constexpr Figure bits = Figure::bits_per_second;

class BandwidthProbe : public Probe {
 public:
  explicit BandwidthProbe(Lab& lab) : lab_(lab), sizes_(lab, lab.on_main_verb("bandwidth"), "size") {}

  std::string subject() const override { return "bandwidth"; }

  void survey() override {
    const Ends& ends = lab_.ends();
    const int64_t largest = ends.lowest(ends.have("rc") ? &Capabilities::max_message : &Capabilities::mtu);
    std::vector<int64_t> sizes = geometric_series(16, std::min(4 * mebibyte, largest - 1), 4);
    if (largest <= 4 * mebibyte) sizes.push_back(largest);
    sizes_.climb(sizes, bits, [&](const Curve& curve) {
      return (curve.back().x >= 64 * kibibyte && has_levelled(curve, 2, 0.02)) ||
             drains_for_long(*sizes_.at(curve.back().x));
    });
  }

  void refine() override {
    if (sizes_.best(bits) == nullptr) return;
    if (!large_) choose_large_message();
    qps_->climb({1, 2, 4, 8}, bits, has_stopped_gaining);
    threads_->climb(geometric_series(1, lab_.ends().cpus, 2), bits, has_stopped_gaining);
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
    lab_.repeat_once_more(best);
    lab_.repeat_once_more(sizes_.at(4 * best->param("size")));
  }

  void conclude(Conclusions& conclusions) const override {
    conclusions.findings.push_back(conclude_peak(conclusions));
    conclusions.findings.push_back(conclude_half());
    conclusions.findings.push_back(conclude_both_ways());
  }

 private:
  static bool has_stopped_gaining(const Curve& curve) { return has_levelled(curve, 1, near_the_best); }

  // A full queue is always waited for, so on a slow device larger messages would cost ever more time.
  static bool drains_for_long(const Trial& trial) {
    return std::ranges::all_of(trial.result.repetitions, [&](const Repetition& repetition) {
      return repetition.total.seconds > 3 * to_seconds(trial.timing.window);
    });
  }

  // The least size that does about as well as any costs the least time and memory.
  void choose_large_message() {
    const int64_t size = find_plateau(sizes_.curve(bits), 0.02)->start.high;
    large_ = lab_.on_main_verb("bandwidth").with("size", size);
    qps_.emplace(lab_, *large_, "qps");
    threads_.emplace(lab_, *large_, "threads");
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
    one_way_ = &lab_.enter(*large_);
    both_ways_ = &lab_.enter(large_->with("bidirectional", "on"));
    lab_.measure({one_way_, both_ways_}, 5);
    if (!lab_.ends().have("rc")) return;
    read_ = &lab_.enter(large_->with("op", "read"));
    send_ = &lab_.enter(large_->with("op", "send"));
    lab_.measure({read_, send_}, steady);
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
    finding.take_figure(*best, bits);
    for (const char* name : {"op", "transport"}) finding.note(name, to_text(*best->result.params.find(name)));
    for (const char* name : {"size", "qps", "threads"}) finding.note(name, best->param(name));
    finding.text = fmt::format("{}s reach {} at {}, on {} and {}", lab_.main_verb(),
                               format_bits(*finding.value), format_size(best->param("size")),
                               counted(best->param("qps"), "QP"), counted(best->param("threads"), "thread"));
    add_shares(finding);
    add_verb(finding, "read", "READs", read_);
    add_verb(finding, "send", "SENDs", send_);
    add_limit(finding, *best, conclusions);
    if (const auto enough = find_plateau(sizes_.curve(bits), near_the_best); !sizes_.obstacle()) {
      conclusions.settings.push_back(
          fmt::format("For bandwidth, send messages of {} or more.", format_size(enough->start.high)));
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
    add("link", "the link's", link_ceiling(lab_.ends()));
    add("pcie", "PCIe's", pcie_ceiling(lab_.ends()));
    finding.text += shares.empty() ? "." : fmt::format(": {}.", fmt::join(shares, " and "));
  }

  static void add_verb(Finding& finding, const std::string& name, const char* words, const Trial* trial) {
    const bool measured = trial != nullptr && trial->has_figures();
    finding.note(name + "_bits_per_second", measured ? Detail(trial->value(bits)) : Detail());
    if (!measured) return;
    finding.cite({trial->result.name});
    finding.text += fmt::format(" {} reach {}.", words, format_bits(trial->value(bits)));
  }

  void add_limit(Finding& finding, const Trial& best, Conclusions& conclusions) const {
    const Bottleneck limit =
        judge_bottleneck(lab_.ends(), best, threads_ ? last_thread_gain(*threads_) : std::nullopt);
    finding.note("limit", limit.name);
    conclusions.limits.push_back(fmt::format("Bandwidth: {}.", limit.words));
    for (const std::string& slot : describe_narrow_slots(lab_.ends())) conclusions.limits.push_back(slot);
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

  Finding conclude_both_ways() const {
    Finding finding{"bidirectional_scaling", "Both directions at once", FindingUnit::ratio};
    for (const Trial* trial : {both_ways_, one_way_}) {
      if (trial != nullptr && trial->has_figures()) continue;
      finding.not_found(sizes_.best(bits) != nullptr ? why_unmeasured(trial)
                                                     : sizes_.obstacle().value_or(out_of_time));
      return finding;
    }
    finding.take_ratio(*both_ways_, *one_way_, bits);
    finding.note("bits_per_second", both_ways_->value(bits));
    finding.text = fmt::format("Both directions together carry {}, {:.2f} times what one does{}.",
                               format_bits(both_ways_->value(bits)), *finding.value,
                               lab_.ends().loopback ? "; in loopback they share one port" : "");
    return finding;
  }

  Lab& lab_;
  Sweep sizes_;
  std::optional<Spec> large_;  // and, from when it is chosen, the two sweeps at that size
  std::optional<Sweep> qps_;
  std::optional<Sweep> threads_;
  Trial* one_way_ = nullptr;
  Trial* both_ways_ = nullptr;
  Trial* read_ = nullptr;
  Trial* send_ = nullptr;
};

}  // namespace

std::unique_ptr<Probe> probe_bandwidth(Lab& lab) {
  return std::make_unique<BandwidthProbe>(lab);
}

}  // namespace rdmabench::characterize
