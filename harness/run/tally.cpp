#include "harness/run/tally.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "benchmarks/stream/ring_tally.hpp"
#include "common/error.hpp"
#include "common/text.hpp"

namespace rdmabench {
namespace {

void add_to(std::optional<uint64_t>& sum, std::optional<uint64_t> more) {
  if (more) sum = sum.value_or(0) + *more;
}

// The sum over some threads: one flow's, or all.
class Sum {
 public:
  explicit Sum(const Workload& workload) : workload_(workload) {}

  void add(const WorkerReport& worker, const std::string& machine) {
    add_to(tally_.verified_bytes, worker.verified_bytes);
    if (worker.verified_bytes) add_to(tally_.checked_messages, worker.checked_messages);
    descheduled_ = std::max(descheduled_, worker.descheduled);
    if (!workload_.reliable() && workload_.loop != Loop::set_up) add_losses(worker);
    drawn_.merge(worker.drawn);
    issued_.merge(worker.issued);
    if (!worker.is_source) {
      longest_reception_ = std::max(longest_reception_, worker.lasted);
      return;
    }
    completed_ += worker.operations;
    offered_ += worker.offered;
    offered_in_ = std::max(offered_in_, worker.offered_in);
    quickest_ = std::min(quickest_, worker.quickest);
    latencies_.merge(worker.latencies);
    for (const auto& [prefix, times] : worker.other_times) other_times_[prefix].merge(times);
    if (worker.sent == 0) return;
    auto& [first, last] = spans_.try_emplace(machine, worker.began, worker.began).first->second;
    first = std::min(first, worker.began);
    last = std::max(last, worker.began + worker.lasted);
  }

  const Histogram& latencies() const { return latencies_; }

  // The barrier that starts several hosts is good to some tens of microseconds.
  bool is_too_short_to_overlap() const { return spans_.size() > 1 && tally_.seconds < 0.01; }

  // Each number that a counter went through must have reached one client, or be known to have been lost.
  void check_numbers() const {
    if (!workload_.verify || (drawn_.count == issued_.count && drawn_.fingerprint == issued_.fingerprint))
      return;
    throw Failure(fmt::format(
        "payload check failed: {} numbers were handed out while the counters went through {}, so {}; suspect "
        "the NIC, its firmware or the memory",
        drawn_.count, issued_.count,
        drawn_.count > issued_.count   ? "some were given twice"
        : drawn_.count < issued_.count ? "some are missing"
                                       : "some are wrong, or were given twice in place of others"));
  }

  Tally finish(size_t ports) {
    // Clocks of different machines are never compared: their windows start at one barrier, and the longest
    // counts.
    double sending = 0;
    for (const auto& [machine, span] : spans_)
      sending = std::max(sending, to_seconds(span.second - span.first));
    if (workload_.loop == Loop::open && sending > 0) sending = open_loop_seconds(sending);
    // A receiver that is the slower end works off its queue after the senders have stopped.
    tally_.seconds = std::max(sending, to_seconds(longest_reception_));
    // A receiver's watch also runs a little before and after the window.
    if (descheduled_) tally_.descheduled_seconds = std::min(to_seconds(*descheduled_), tally_.seconds);
    tally_.operations = measures_latency(workload_.loop) ? completed_ : tally_.received.value_or(completed_);
    const bool nothing_landed =
        !has_server(workload_.loop) && workload_.size > 0 && tally_.verified_bytes == 0;
    if (tally_.operations == 0 || sending <= 0 || nothing_landed) {
      throw Failure(fmt::format(
          "none of the {} messages arrived; check that the two addresses can ping each other at the "
          "full MTU, and that both ends are in one partition",
          tally_.sent.value_or(completed_)));
    }
    tally_.metrics = histogram_metrics(latencies_);
    constexpr uint64_t fewest_for_p99 = 100;
    if (latencies_.count >= fewest_for_p99 && !latencies_.quantile(0.99))
      tally_.sample_p99_ns = latencies_.sample_quantile(0.99);
    for (const auto& [prefix, times] : other_times_) tally_.metrics.merge(histogram_metrics(times, prefix));
    if (measures_rate(workload_.loop)) add_rates(sending, ports);
    return tally_;
  }

 private:
  // Even an idle device completes a request a round trip after it was due, which is no part of the rate. What
  // is left spans the gaps between the completions, and there is one fewer of those.
  double open_loop_seconds(double until_last_completion) const {
    const auto count = static_cast<double>(completed_);
    const double busy = completed_ > 1 ? (until_last_completion - to_seconds(quickest_)) * count / (count - 1)
                                       : until_last_completion;
    return std::max(busy, to_seconds(offered_in_));
  }

  void add_losses(const WorkerReport& worker) {
    const bool answers = measures_latency(workload_.loop);
    add_to(tally_.received, worker.received);
    add_to(tally_.arrival_samples, worker.arrival_samples);
    if (worker.is_source) {
      add_to(tally_.sent, worker.sent);
      if (answers) add_to(tally_.unanswered, worker.unanswered);
    } else if (!answers && is_write(workload_.op) && (workload_.verify || workload_.samples_arrivals)) {
      add_to(tally_.lost_slots, worker.lost_slots);
    }
  }

  void add_rates(double sending, size_t ports) {
    Metrics& metrics = tally_.metrics;
    const auto operations = static_cast<double>(tally_.operations);
    const double rate = operations / tally_.seconds;
    metrics["ops_per_second"] = rate;
    metrics["bits_per_second"] = rate * 8 * static_cast<double>(workload_.bytes_per_operation());
    if (!workload_.reliable() && !measures_latency(workload_.loop)) {
      metrics["sent_ops_per_second"] = static_cast<double>(completed_) / sending;
      metrics["sent_bits_per_second"] =
          *metrics["sent_ops_per_second"] * 8 * static_cast<double>(workload_.size);
    }
    if (is_fan(workload_.loop)) {
      metrics["ops_per_second_per_thread"] = rate / static_cast<double>(workload_.threads * ports);
    } else if (workload_.loop == Loop::open) {
      metrics["offered_ops_per_second"] = static_cast<double>(offered_) / to_seconds(offered_in_);
      metrics["unfinished_operations"] = static_cast<double>(offered_ - completed_);
    } else if (workload_.loop == Loop::atomics && workload_.op == Op::compare_swap) {
      metrics["swap_success_ratio"] = static_cast<double>(drawn_.count) / operations;
    }
  }

  const Workload& workload_;
  Tally tally_;
  uint64_t completed_ = 0;
  uint64_t offered_ = 0;
  Duration offered_in_{};
  Duration quickest_ = Duration::max();
  Duration longest_reception_{};
  std::optional<Duration> descheduled_;
  MultisetHash drawn_;
  MultisetHash issued_;
  Histogram latencies_;
  std::map<std::string, Histogram> other_times_;
  std::map<std::string, std::pair<Duration, Duration>> spans_;
};

void add_background_rates(Repetition& repetition, const Order& order) {
  for (size_t flow = 0; flow < order.flows.size(); ++flow) {
    if (!order.flows[flow].background || order.flows[flow].probe) continue;
    for (const std::string name : {"ops_per_second", "bits_per_second"}) {
      auto& sum = repetition.total.metrics["background_" + name];
      sum = sum.value_or(0) + *repetition.flows[flow].metrics.at(name);
    }
  }
}

// Of each rank's slowest thread.
std::vector<std::optional<double>> host_probes(const std::vector<RankReport>& reports) {
  std::vector<std::optional<double>> probes;
  for (size_t rank = 0; rank < reports.size(); ++rank) {
    for (const WorkerReport& worker : reports[rank].workers) {
      if (!worker.host_probe) continue;
      probes.resize(reports.size());
      probes[rank] = std::max(probes[rank].value_or(0), static_cast<double>(worker.host_probe->count()));
    }
  }
  return probes;
}

constexpr std::string_view descheduled_words = "kept from running";

// Without the time, which is in the result, so that every repetition gives the same words.
void warn_of_descheduling(Measurement& measurement, const Order& order,
                          const std::vector<RankReport>& reports, const std::vector<RankInfo>& ranks) {
  for (size_t rank = 0; rank < reports.size(); ++rank) {
    for (const WorkerReport& worker : reports[rank].workers) {
      const FlowOrder& flow = order.flows[worker.flow];
      // Threads that were planned to share CPUs have a warning of their own.
      if (flow.end(worker.is_source ? Role::source : Role::target).crowded || !worker.descheduled ||
          !was_held_up(*worker.descheduled, measurement.repetition.flows[worker.flow].seconds))
        continue;
      add_once(
          measurement.warnings,
          fmt::format("a thread on {} was {} for over 5% of a repetition, so the figures "
                      "are partly the scheduler's (descheduled_seconds has the times); stop the other work "
                      "on its CPU, or give this process more CPUs or a higher CPU quota",
                      ranks[rank].host.hostname, descheduled_words));
    }
  }
}

}  // namespace

bool tells_of_descheduling(const std::string& warning) {
  return warning.find(descheduled_words) != std::string::npos;
}

bool was_held_up(Duration descheduled, double window_seconds) {
  const double lost = std::min(to_seconds(descheduled), window_seconds);
  return lost > 1e-3 && lost > 0.05 * window_seconds;
}

std::vector<uint64_t> tally_check(const Workload& workload, size_t flows,
                                  const std::vector<RankReport>& reports) {
  Sum total(workload);
  std::vector<uint64_t> checked(flows);
  for (const RankReport& rank : reports) {
    for (const WorkerReport& worker : rank.workers) {
      if (worker.flow >= flows) throw Failure("a rank reported on a flow that there is not");
      total.add(worker, "");
      checked[worker.flow] += worker.checked_messages;
    }
  }
  total.check_numbers();
  return checked;
}

void add_slowdown(Metrics& metrics, const Metrics& alone) {
  const auto ratio = [](std::optional<double> above, std::optional<double> below) {
    return above && below > 0 ? std::optional(*above / *below) : std::nullopt;
  };
  if (!alone.contains("latency_p50_ns")) {
    metrics["alone_ops_per_second"] = alone.at("ops_per_second");
    metrics["slowdown_ratio"] = ratio(alone.at("ops_per_second"), metrics.at("ops_per_second"));
    return;
  }
  for (const auto& [name, slowdown] :
       {std::pair{"latency_p50_ns", "slowdown_ratio"}, std::pair{"latency_p99_ns", "tail_slowdown_ratio"}}) {
    metrics[std::string("alone_") + name] = alone.at(name);
    metrics[slowdown] = ratio(metrics.at(name), alone.at(name));
  }
}

Measurement tally_reports(const Workload& workload, const Order& order,
                          const std::vector<RankReport>& reports, const std::vector<RankInfo>& ranks) {
  Measurement measurement;
  std::optional<Workload> background;
  if (!order.background_params.items.empty()) background.emplace(Params(order.background_params));
  std::optional<Workload> probe;
  if (!order.probe_params.items.empty()) probe.emplace(Params(order.probe_params));
  Sum total(workload);
  std::vector<Sum> flows;
  flows.reserve(order.flows.size());
  for (const FlowOrder& flow : order.flows)
    flows.emplace_back(flow.probe ? probe.value() : flow.background ? background.value() : workload);
  for (size_t rank = 0; rank < reports.size(); ++rank) {
    for (const WorkerReport& worker : reports[rank].workers) {
      if (worker.flow >= flows.size())
        throw Failure(fmt::format("rank {} reported on a flow that there is not", rank));
      if (!order.flows[worker.flow].background) total.add(worker, ranks[rank].machine);
      flows[worker.flow].add(worker, ranks[rank].machine);
      if (worker.placement) measurement.placement.push_back(*worker.placement);
      for (const auto& item : worker.params.items) {
        if (measurement.params.find(item.first) == nullptr) measurement.params.items.push_back(item);
      }
      for (const std::string& warning : worker.warnings) add_once(measurement.warnings, warning);
    }
    for (PortCounters counters : reports[rank].counters) {
      counters.end.host = ranks[rank].host.hostname;
      measurement.counters.push_back(std::move(counters));
    }
  }
  total.check_numbers();
  for (Sum& flow : flows) {
    measurement.repetition.flows.push_back(flow.finish(1));
    if (measures_latency(workload.loop)) measurement.latencies.push_back(flow.latencies());
  }
  measurement.repetition.total = total.finish(ranks.front().ports.size());
  measurement.repetition.host_probe_ns = host_probes(reports);
  add_background_rates(measurement.repetition, order);
  warn_of_descheduling(measurement, order, reports, ranks);
  if (has_ring(workload.loop)) {
    add_ring_figures(measurement, workload, reports);
    return measurement;
  }
  if (total.is_too_short_to_overlap()) {
    measurement.warnings.emplace_back(
        "the window is under 10 ms, so the hosts' flows may not have overlapped and their total may read "
        "high; use --duration");
  }
  return measurement;
}

}  // namespace rdmabench
