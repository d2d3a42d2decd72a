#include <fmt/format.h>

#include <bit>

#include "common/text.hpp"
#include "tools/characterize/ceilings.hpp"
#include "tools/characterize/direct_peak.hpp"
#include "tools/characterize/experiment.hpp"
#include "tools/curves/levels.hpp"

namespace rdmabench::characterize {
namespace {

constexpr Statistic ops = Statistic::ops_per_second;

// Tunes one setting after another, each with those before it at the least value that does as well as any.
class MessageRateExperiment : public Experiment {
 public:
  explicit MessageRateExperiment(Scheduler& scheduler)
      : scheduler_(scheduler),
        deepest_(static_cast<int64_t>(std::bit_floor<uint64_t>(
            std::clamp<int64_t>(scheduler.ends().lowest(&Capabilities::max_depth), 1, 8192)))),
        room_(scheduler, small("postlist").with("postlist", std::min<int64_t>(16, deepest_)), "depth"),
        direct_(scheduler, small("postlist")) {}

  std::string subject() const override { return "message rate"; }

  void survey() override {
    if (!postlists_ && !find_roomy_depth()) return;
    if (!postlists_->climb(postlists(), ops)) return;
    if (!signals_ && !choose_postlist()) return;
    threads_->climb(geometric_series(1, scheduler_.ends().cpus, 2), ops, has_stopped_gaining);
  }

  void refine() override {
    if (!signals_) return;
    if (signals_->names().empty()) {
      // The last chance to correct a first look that was disturbed.
      postlists_->measure(postlists(), steady);
      confirm_plateau(*postlists_);
      earlier_threads_.push_back(*threads_);
      choose_postlist();
      threads_->climb(geometric_series(1, scheduler_.ends().cpus, 2), ops, has_stopped_gaining);
    }
    qps_->climb({1, 2, 4, 8}, ops, has_stopped_gaining);
    const Ends& ends = scheduler_.ends();
    const bool must_signal_all =
        ends.own.signals_every_request(ends.transport()) || ends.peer.signals_every_request(ends.transport());
    signals_->climb(geometric_series(1, must_signal_all ? 1 : std::clamp<int64_t>(roomy_ / 2, 1, 128), 2),
                    ops);
    depths_->climb(geometric_series(postlist_, roomy_, 2), ops);
    for (Sweep* sweep : {&*postlists_, &*signals_, &*depths_}) confirm_plateau(*sweep);
    combine_the_best();
    for (const Trial* confirmed = nullptr; peak() != confirmed;) {
      confirmed = peak();
      scheduler_.repeat(confirmed, decisive);
    }
    if (const Trial* portable = peak()) direct_.measure(*portable, postlists(), roomy_);
  }

  void revisit() override { scheduler_.repeat_once_more(peak()); }

  void conclude(Conclusions& conclusions) const override {
    conclusions.findings.push_back(conclude_peak(conclusions));
    conclusions.findings.push_back(direct_.conclude(peak(), conclusions));
    const auto add = [&](Finding finding, const std::optional<Sweep>& sweep, const char* words) {
      if (const Transport& transport = scheduler_.ends().transport();
          &sweep == &signals_ && !transport.ordered)
        finding.not_found(fmt::format("on {} every request must be signalled", transport.title()));
      else
        conclude_setting(finding, sweep, words);
      conclusions.findings.push_back(finding);
      return static_cast<uint64_t>(finding.value.value_or(0));
    };
    const uint64_t postlist =
        add({"best_postlist", "Least postlist within 5% of the best"}, postlists_, "a postlist");
    const uint64_t signal = add({"best_signal_every", "Least signal interval within 5% of the best"},
                                signals_, "a signal interval");
    const uint64_t depth = add({"best_depth", "Least depth within 5% of the best"}, depths_, "a depth");
    if (postlist > 0 && signal > 0 && depth > 0) {
      // The depth was found with a signal at least every half of it.
      conclusions.settings.push_back(fmt::format(
          "For small messages, use postlist {0}, a signal every {1} and depth {2} (-l {0} -Q {1} -t {2}).",
          postlist, signal, std::max({depth, postlist, 2 * signal})));
    } else if (postlist > 0 && depth > 0 && !scheduler_.ends().transport().ordered) {
      conclusions.settings.push_back(
          fmt::format("For small messages, use postlist {0} and depth {1} (-l {0} -t {1}).", postlist,
                      std::max(depth, postlist)));
    } else if (postlist > 0) {
      conclusions.settings.push_back(fmt::format("For small messages, use postlist {0} (-l {0}).", postlist));
    }
  }

 private:
  static bool has_stopped_gaining(const Curve& curve) { return has_levelled(curve, 1, near_the_best); }

  static std::optional<Bracket> start_of_plateau(const Sweep& sweep) {
    const auto plateau = find_plateau(sweep.curve(ops), near_the_best);
    return plateau ? std::optional(plateau->start) : std::nullopt;
  }

  // Only doublings are tried, so this repeats the bracket's ends and adds no point.
  static void confirm_plateau(Sweep& sweep) {
    sweep.narrow([&] { return start_of_plateau(sweep); }, 1);
  }

  std::vector<int64_t> postlists() const { return geometric_series(1, std::min<int64_t>(64, roomy_), 2); }

  Spec small(const std::string& benchmark) const {
    return scheduler_.on_main_verb(benchmark).with("size", small_payload);
  }

  // On a long path the depth is the limit, and would hide what the other settings do.
  bool find_roomy_depth() {
    std::vector<int64_t> depths = geometric_series(std::min<int64_t>(128, deepest_), deepest_, 4);
    if (depths.back() < deepest_) depths.push_back(deepest_);
    room_.climb(depths, ops, has_stopped_gaining);
    const auto enough = start_of_plateau(room_);
    if (!enough) return false;
    roomy_ = std::min(2 * enough->high, deepest_);
    postlists_.emplace(scheduler_, small("postlist").with("depth", roomy_), "postlist");
    return true;
  }

  bool choose_postlist() {
    const auto enough = start_of_plateau(*postlists_);
    if (!enough) return false;
    postlist_ = enough->high;
    const Spec batched = small("postlist").with("postlist", postlist_);
    tuned_ = batched.with("depth", roomy_);
    depths_.emplace(scheduler_, batched, "depth");
    signals_.emplace(scheduler_, small("unsignaled").with("postlist", postlist_).with("depth", roomy_),
                     "signal_every");
    qps_.emplace(scheduler_, tuned_, "qps");
    threads_.emplace(scheduler_, tuned_, "threads");
    return true;
  }

  // Each sweep ran with the other settings up to 5% under their best, so none of its points need be the peak.
  void combine_the_best() {
    const Trial* batched = postlists_->best(ops);
    const Trial* qps = qps_->best(ops);
    const Trial* threads = threads_->best(ops);
    if (combined_ == nullptr && batched != nullptr && qps != nullptr && threads != nullptr) {
      Spec spec = tuned_.with("postlist", batched->param("postlist"))
                      .with("qps", qps->param("qps"))
                      .with("threads", threads->param("threads"));
      if (const Trial* rare = signals_->best(ops);
          rare != nullptr && rare->param("signal_every") > batched->param("signal_every"))
        spec = spec.with("signal_every", rare->param("signal_every"));
      combined_ = &scheduler_.enter(spec);
    }
    if (combined_ != nullptr) scheduler_.measure({combined_}, steady);
  }

  const Trial* peak() const {
    const Trial* peak = room_.best(ops);
    const auto consider = [&](const Trial* rival) {
      if (rival != nullptr && rival->has_samples() &&
          (peak == nullptr || rival->value(ops) > peak->value(ops)))
        peak = rival;
    };
    for (const auto* sweep : {&postlists_, &signals_, &depths_, &qps_, &threads_}) {
      if (*sweep) consider((*sweep)->best(ops));
    }
    for (const Sweep& sweep : earlier_threads_) consider(sweep.best(ops));
    consider(combined_);
    return peak;
  }

  Finding conclude_peak(Conclusions& conclusions) const {
    Finding finding{"peak_ops_per_second", "Peak message rate", FindingUnit::ops_per_second};
    const Trial* best = peak();
    if (best == nullptr) {
      finding.not_found(room_.obstacle().value_or(out_of_time));
      return finding;
    }
    finding.take_value(*best, ops);
    for (const char* name : {"op", "transport"}) finding.note(name, to_text(*best->result.params.find(name)));
    for (const char* name : {"size", "postlist", "signal_every", "depth", "qps", "threads"})
      finding.note(name, best->param(name));
    finding.text =
        fmt::format("{} B {}s reach {} with postlist {}, a signal every {}, depth {}, {} and {} a thread.",
                    small_payload, scheduler_.main_verb(), format_ops(*finding.value),
                    best->param("postlist"), best->param("signal_every"), best->param("depth"),
                    counted(best->param("threads"), "thread"), counted(best->param("qps"), "QP"));
    const Bottleneck limit =
        judge_bottleneck(scheduler_.ends(), *best, threads_ ? last_thread_gain(*threads_) : std::nullopt);
    finding.note("limit", limit.name);
    conclusions.limits.push_back(fmt::format("Message rate: {}.", limit.words));
    return finding;
  }

  // The least of half a sweep would be wrong, so one that was cut short gives none.
  void conclude_setting(Finding& finding, const std::optional<Sweep>& sweep, const char* words) const {
    if (!sweep) {
      const Sweep& before = postlists_ ? *postlists_ : room_;
      return finding.not_found(before.obstacle().value_or(out_of_time));
    }
    finding.cite(sweep->names());
    const Curve curve = sweep->curve(ops);
    const auto obstacle = sweep->obstacle();
    if (curve.empty() || obstacle == out_of_time) return finding.not_found(obstacle.value_or(out_of_time));
    const Plateau plateau = *find_plateau(curve, near_the_best);
    finding.take_place(static_cast<double>(plateau.start.high), plateau.start);
    const double best = sweep->best(ops)->value(ops);
    const double gain = best / sweep->at(curve.front().x)->value(ops);
    finding.note("best_ops_per_second", best);
    finding.note("gain", gain);
    finding.note("largest_tried", curve.back().x);
    finding.text =
        as_sentence(curve.size() == 1
                        ? fmt::format("{} of {} is the only one that could be tried", words, curve.front().x)
                        : fmt::format("{} of {} is enough; the best gives {:.2f} times the rate of {}", words,
                                      plateau.start.high, gain, curve.front().x));
  }

  Scheduler& scheduler_;
  int64_t deepest_;
  Sweep room_;
  DirectPeak direct_;
  int64_t roomy_ = 0;  // a depth that is no limit, once there is a sweep of postlists
  std::optional<Sweep> postlists_;
  int64_t postlist_ = 0;  // with the rest, once that sweep has given one
  Spec tuned_;
  std::optional<Sweep> signals_;
  std::optional<Sweep> depths_;
  std::optional<Sweep> qps_;
  std::optional<Sweep> threads_;
  std::vector<Sweep> earlier_threads_;  // from before the postlist was chosen again
  Trial* combined_ = nullptr;
};

}  // namespace

std::unique_ptr<Experiment> message_rate_experiment(Scheduler& scheduler) {
  return std::make_unique<MessageRateExperiment>(scheduler);
}

}  // namespace rdmabench::characterize
