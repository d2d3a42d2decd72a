#include <fmt/format.h>

#include <algorithm>

#include "common/text.hpp"
#include "tools/characterize/cache_search.hpp"
#include "tools/characterize/experiment.hpp"

namespace rdmabench::characterize {
namespace {

// No trip over PCIe is quicker, and a host's own misses seldom add as much.
constexpr double least_miss_ns = 200;

constexpr int64_t page = 4 * kibibyte;

Duration time_of(int64_t requests, double round_trip_ns) {
  return Duration(static_cast<int64_t>(static_cast<double>(requests) * round_trip_ns));
}

// The search is laid out when it starts, by when the round trip is known.
class CacheExperiment : public Experiment {
 public:
  explicit CacheExperiment(Scheduler& scheduler) : scheduler_(scheduler) {}

  void survey() final {
    if (!search_ && !obstacle()) search_ = lay_out();
    if (search_) search_->survey();
  }

  void refine() final {
    if (search_) search_->refine();
  }

 protected:
  Scheduler& scheduler() const { return scheduler_; }
  double round_trip_ns() const { return scheduler_.round_trip_ns().value_or(least_miss_ns); }

  Finding search_for(Finding finding, const CacheSearch::Describe& describe) const {
    if (search_)
      search_->conclude(finding, describe);
    else
      finding.not_found(obstacle().value_or(out_of_time));
    return finding;
  }

 private:
  virtual std::optional<std::string> obstacle() const { return std::nullopt; }
  virtual CacheSearch lay_out() const = 0;

  Scheduler& scheduler_;
  std::optional<CacheSearch> search_;
};

class QpCacheExperiment : public CacheExperiment {
 public:
  using CacheExperiment::CacheExperiment;

  std::string subject() const override { return "QP cache"; }

  void conclude(Conclusions& conclusions) const override {
    Finding finding =
        search_for({"qp_cache_entries", "QP cache"}, [](int64_t qps) { return counted(qps, "QP"); });
    if (finding.value) {
      conclusions.settings.push_back(fmt::format("Keep at most {:.0f} QPs busy at a time.", *finding.value));
      if (scheduler().ends().loopback && scheduler().ends().device.kind == "hardware")
        finding.text += " In loopback both QPs of a pair are on this NIC, so it may hold twice as many.";
    }
    conclusions.findings.push_back(std::move(finding));
  }

 private:
  // A QP's first use always misses, so a repetition must come round to it again. It is counted in operations,
  // as time alone would not get there on a busy host.
  Timing more_than_a_lap(int64_t qps) const {
    constexpr Duration longest_warmup = std::chrono::milliseconds(200);
    const int64_t iterations =
        std::max(qps + qps / 8 + 32, scheduler().timing().window / time_of(2, round_trip_ns()));
    const Duration window = time_of(iterations, round_trip_ns());
    return {std::min(window, longest_warmup), window, iterations};
  }

  CacheSearch lay_out() const override {
    const Ends& ends = scheduler().ends();
    // Other programs need QPs too.
    const int64_t most = ends.lowest(&Capabilities::max_qps) / (ends.loopback ? 2 : 1) * 3 / 4;
    const Spec latency = scheduler().on_quietest_verb("qp-scaling").with("measure", "latency");
    // On a long path a miss is narrower than a histogram's bucket, and only the minimum is exact.
    const bool fine = round_trip_ns() / 128 <= least_miss_ns / 3;
    return {Sweep(scheduler(), along(latency, "qps"), [this](int64_t qps) { return more_than_a_lap(qps); }),
            Sweep(scheduler(), scheduler().on_main_verb("qp-scaling").with("measure", "rate"), "qps"),
            geometric_series(1, std::clamp<int64_t>(most, 1, 16'384), 2),
            fine ? CacheSearch::Readings{Statistic::fast_latency, Statistic::usual_latency, {least_miss_ns}}
                 : CacheSearch::Readings{Statistic::least_latency, std::nullopt, {least_miss_ns}}};
  }
};

// READs that go round their buffers in a random order, each to a region or a page of its own.
class MemoryExperiment : public CacheExperiment {
 public:
  using CacheExperiment::CacheExperiment;

 protected:
  static Spec reads() { return {"mr-scaling", {{"huge_pages", "off"}, {"regions", "1"}}}; }

  // A place is `unit` for each buffer. The more there are, the longer it takes to have used each once.
  CacheSearch search_along(const Sweep::SpecAt& spec_at, int64_t unit, int64_t first, int64_t last) const {
    const int64_t affordable = scheduler().budget() / 100 / time_of(1, round_trip_ns());
    const auto after_a_lap = [this, unit](int64_t place) {
      return Timing{std::max(scheduler().timing().warmup, time_of(place / unit * 3 / 2, round_trip_ns())),
                    scheduler().timing().window};
    };
    const auto alone = [spec_at](int64_t place) { return spec_at(place).with("depth", 1); };
    return {Sweep(scheduler(), alone, after_a_lap),
            Sweep(scheduler(), spec_at),
            geometric_series(first * unit, std::max(std::min(last, affordable), 4 * first) * unit, 2),
            {Statistic::ns_per_operation, std::nullopt, {least_miss_ns, 0.03}}};
  }

 private:
  std::optional<std::string> obstacle() const override {
    if (scheduler().ends().can_read()) return std::nullopt;
    return fmt::format("this needs READs on {}, which one of the ends lacks",
                       scheduler().ends().own.usual_transport().title());
  }
};

class RegionCacheExperiment : public MemoryExperiment {
 public:
  using MemoryExperiment::MemoryExperiment;

  std::string subject() const override { return "region cache"; }

  void conclude(Conclusions& conclusions) const override {
    const Finding& finding = conclusions.findings.emplace_back(
        search_for({"region_cache_entries", "Region cache"},
                   [](int64_t regions) { return counted(regions, "region"); }));
    if (finding.value)
      conclusions.settings.push_back(
          fmt::format("Keep at most {:.0f} memory regions in use.", *finding.value));
  }

 private:
  CacheSearch lay_out() const override {
    // A cache line each, so that the pages stay few.
    const auto spec_at = [](int64_t regions) {
      return reads().with("regions", regions).with("working_set", 64 * regions);
    };
    return search_along(spec_at, 1, 4,
                        std::min<int64_t>(16'384, scheduler().ends().lowest(&Capabilities::max_regions) / 8));
  }
};

class WorkingSetExperiment : public MemoryExperiment {
 public:
  using MemoryExperiment::MemoryExperiment;

  std::string subject() const override { return "working set"; }

  void conclude(Conclusions& conclusions) const override {
    const auto describe = [](int64_t bytes) {
      return format_roughly(static_cast<double>(bytes)) + " of buffers";
    };
    const Finding& finding = conclusions.findings.emplace_back(
        search_for({"working_set_knee", "Working set", FindingUnit::bytes}, describe));
    if (finding.value) {
      conclusions.settings.push_back(
          fmt::format("Keep the buffers in use within {}, or try huge pages (--huge-pages).",
                      format_roughly(*finding.value)));
    }
  }

 private:
  CacheSearch lay_out() const override {
    return search_along(along(reads().with("align", page), "working_set"), page, 16, gibibyte / page);
  }
};

}  // namespace

std::unique_ptr<Experiment> qp_cache_experiment(Scheduler& scheduler) {
  return std::make_unique<QpCacheExperiment>(scheduler);
}

std::unique_ptr<Experiment> region_cache_experiment(Scheduler& scheduler) {
  return std::make_unique<RegionCacheExperiment>(scheduler);
}

std::unique_ptr<Experiment> working_set_experiment(Scheduler& scheduler) {
  return std::make_unique<WorkingSetExperiment>(scheduler);
}

}  // namespace rdmabench::characterize
