#include "harness/run/tally.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "common/error.hpp"
#include "common/text.hpp"

namespace rdmabench {
namespace {

void add_to(std::optional<uint64_t>& sum, std::optional<uint64_t> more) {
  if (more) sum = sum.value_or(0) + *more;
}

// The sum over the threads of one flow, or of one group's flows.
class Sum {
 public:
  Sum(const Workload& workload, bool is_load) : workload_(workload), is_load_(is_load) {}

  void add(const WorkerReport& worker, const std::string& machine) {
    reports_.push_back(&worker);
    add_to(tally_.verified_bytes, worker.verified_bytes);
    if (worker.verified_bytes) add_to(tally_.checked_messages, worker.checked_messages);
    descheduled_ = std::max(descheduled_, worker.descheduled);
    if (!workload_.reliable() && workload_.kernel->sends_messages) add_losses(worker);
    if (!worker.is_source) {
      longest_reception_ = std::max(longest_reception_, worker.lasted);
      return;
    }
    completed_ += worker.operations;
    latencies_.merge(worker.latencies);
    for (const auto& [prefix, times] : worker.other_times) other_times_[prefix].merge(times);
    if (worker.sent == 0) return;
    auto& [first, last] = spans_.try_emplace(machine, worker.began, worker.began).first->second;
    first = std::min(first, worker.began);
    last = std::max(last, worker.began + worker.lasted);
  }

  Reports reports() const { return reports_; }
  const Histogram& latencies() const { return latencies_; }

  // The barrier that starts several hosts is good to some tens of microseconds.
  bool is_too_short_to_overlap() const { return spans_.size() > 1 && tally_.seconds < 0.01; }

  Tally finish(size_t ports) {
    const KernelType& kernel = *workload_.kernel;
    // Clocks of different machines are never compared: their phases start at one barrier, and the longest
    // counts.
    double sending = 0;
    for (const auto& [machine, span] : spans_)
      sending = std::max(sending, to_seconds(span.second - span.first));
    if (kernel.sending_seconds && sending > 0) sending = kernel.sending_seconds(reports_, sending);
    // A receiver that is the slower end works off its queue after the senders have stopped.
    tally_.seconds = std::max(sending, to_seconds(longest_reception_));
    // A receiver's thread also runs a little before and after the phase.
    if (descheduled_) tally_.descheduled_seconds = std::min(to_seconds(*descheduled_), tally_.seconds);
    tally_.operations = workload_.measures_latency() ? completed_ : tally_.received.value_or(completed_);
    // A load's target counts all that arrives, and its source only the part beside the measured flows.
    if (is_load_ && tally_.received && tally_.sent > 0)
      tally_.operations =
          std::llround(static_cast<double>(completed_) * static_cast<double>(*tally_.received) /
                       static_cast<double>(*tally_.sent));
    if (tally_.operations == 0 || sending <= 0) fail_nothing_arrived(tally_.sent.value_or(completed_));
    tally_.metrics = histogram_metrics(latencies_);
    constexpr uint64_t fewest_for_p99 = 100;
    if (latencies_.count >= fewest_for_p99 && !latencies_.quantile(0.99))
      tally_.sample_p99_ns = latencies_.sample_quantile(0.99);
    for (const auto& [prefix, times] : other_times_) tally_.metrics.merge(histogram_metrics(times, prefix));
    if (kernel.measures_rate) add_rates(sending);
    if (workload_.params.is(param::reports_footprint, true)) add_footprints();
    if (kernel.add_metrics) kernel.add_metrics(workload_, reports_, ports, tally_);
    return tally_;
  }

 private:
  void add_losses(const WorkerReport& worker) {
    add_to(tally_.received, worker.received);
    add_to(tally_.arrival_samples, worker.arrival_samples);
    add_to(tally_.lost_slots, worker.lost_slots);
    if (!worker.is_source) return;
    add_to(tally_.sent, worker.sent);
    if (workload_.measures_latency()) add_to(tally_.unanswered, worker.unanswered);
  }

  void add_footprints() {
    for (const WorkerReport* report : reports_) {
      for (const char* name : {"qp_count", "queue_memory_bytes"}) {
        if (report->amounts.contains(name))
          tally_.metrics[name] = tally_.metrics[name].value_or(0) + report->amounts.at(name);
      }
    }
  }

  void add_rates(double sending) {
    Metrics& metrics = tally_.metrics;
    const auto bytes = static_cast<double>(workload_.operation_bytes());
    const double rate = static_cast<double>(tally_.operations) / tally_.seconds;
    metrics["ops_per_second"] = rate;
    metrics["bits_per_second"] = rate * 8 * bytes;
    if (workload_.reliable() || workload_.measures_latency()) return;
    metrics["sent_ops_per_second"] = static_cast<double>(completed_) / sending;
    metrics["sent_bits_per_second"] = *metrics["sent_ops_per_second"] * 8 * bytes;
  }

  const Workload& workload_;
  bool is_load_;
  std::vector<const WorkerReport*> reports_;
  Tally tally_;
  uint64_t completed_ = 0;
  Duration longest_reception_{};
  std::optional<Duration> descheduled_;
  Histogram latencies_;
  std::map<std::string, Histogram> other_times_;
  std::map<std::string, std::pair<Duration, Duration>> spans_;  // of the sources, by machine
};

// The total has the figures of the least fair flow.
void add_qp_shares(Reports reports, Tally& flow, Tally& total) {
  std::vector<double> shares;
  for (const WorkerReport* report : reports)
    shares.insert(shares.end(), report->qp_operations.begin(), report->qp_operations.end());
  const double sum = std::reduce(shares.begin(), shares.end());
  if (sum == 0) return;
  for (double& share : shares) share /= sum;
  const double slowest = std::ranges::min(shares) * static_cast<double>(shares.size());
  for (const auto& [name, value] :
       {std::pair{"qp_fairness_ratio", fairness(shares)}, {"slowest_qp_ratio", slowest}}) {
    flow.metrics[name] = value;
    total.metrics[name] = std::min(value, total.metrics[name].value_or(value));
  }
  flow.qp_shares = std::move(shares);
}

// The total, the flows and the latencies of one group.
Measurement tally_group(const Order& order, size_t group, const std::vector<RankReport>& reports,
                        const std::vector<RankInfo>& ranks) {
  const Workload workload{Params(order.groups[group].params)};
  const size_t first_flow = std::ranges::find(order.flows, group, &FlowOrder::group) - order.flows.begin();
  Sum total(workload, order.groups[group].role == FlowRole::load);
  std::vector<Sum> flows(std::ranges::count(order.flows, group, &FlowOrder::group), total);
  for (size_t rank = 0; rank < reports.size(); ++rank) {
    for (const WorkerReport& worker : reports[rank].workers) {
      if (worker.flow >= order.flows.size())
        throw Failure(fmt::format("rank {} reported on a flow that there is not", rank));
      if (order.flows[worker.flow].group != group) continue;
      total.add(worker, ranks[rank].machine);
      flows[worker.flow - first_flow].add(worker, ranks[rank].machine);
    }
  }
  const KernelType& kernel = *workload.kernel;
  if (kernel.check_reports) kernel.check_reports(workload, total.reports());
  Measurement measurement;
  for (Sum& flow : flows) {
    measurement.repetition.flows.push_back(flow.finish(1));
    measurement.latencies.push_back(flow.latencies());
  }
  measurement.repetition.total = total.finish(ranks.front().ports.size());
  Repetition& repetition = measurement.repetition;
  for (size_t flow = 0; flow < flows.size(); ++flow)
    add_qp_shares(flows[flow].reports(), repetition.flows[flow], repetition.total);
  // A result stores a lone flow as the total.
  if (order.flows.size() == 1) repetition.total.qp_shares = repetition.flows.front().qp_shares;
  if (kernel.summarize) kernel.summarize(workload, total.reports(), measurement);
  if (total.is_too_short_to_overlap() && !kernel.is_one_series) {
    measurement.warnings.emplace_back(
        "the timed phase is under 10 ms, so the hosts' flows may not have overlapped and their total may be "
        "too high; measure for longer with --duration");
  }
  return measurement;
}

void add_other_group(Measurement& measurement, const Measurement& other, FlowRole role) {
  std::ranges::copy(other.latencies, std::back_inserter(measurement.latencies));
  for (const Tally& flow : other.repetition.flows) {
    measurement.repetition.flows.push_back(flow);
    if (role == FlowRole::probe || !flow.metrics.contains("ops_per_second")) continue;
    for (const std::string name : {"ops_per_second", "bits_per_second"}) {
      auto& sum = measurement.repetition.total.metrics["background_" + name];
      sum = sum.value_or(0) + *flow.metrics.at(name);
    }
  }
}

// The host probe of each rank's slowest thread.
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

// The warning leaves out the time, which is in the result, so that every repetition gives the same words.
void warn_of_descheduling(Measurement& measurement, const Order& order,
                          const std::vector<RankReport>& reports, const std::vector<RankInfo>& ranks) {
  for (size_t rank = 0; rank < reports.size(); ++rank) {
    for (const WorkerReport& worker : reports[rank].workers) {
      const FlowOrder& flow = order.flows[worker.flow];
      // Threads that were planned to share CPUs have a warning of their own.
      if (flow.end(worker.is_source ? Role::source : Role::target).crowded || !worker.descheduled ||
          !was_held_up(*worker.descheduled, measurement.repetition.flows[worker.flow].seconds))
        continue;
      add_once(measurement.warnings,
               fmt::format("a thread on {} was {} for over 5% of a repetition, which distorts the figures; "
                           "stop other work on that host, or give rdmabench more CPUs or a higher CPU quota",
                           ranks[rank].host.hostname, descheduled_words));
    }
  }
}

}  // namespace

void fail_nothing_arrived(uint64_t sent) {
  throw Failure(
      fmt::format("none of the {} messages arrived; check that the two addresses can ping each other at the "
                  "full MTU, and that both ends are in one partition",
                  sent));
}

uint64_t sum_of(Reports reports, const std::string& count) {
  uint64_t sum = 0;
  for (const WorkerReport* report : reports) sum += report->count(count);
  return sum;
}

bool tells_of_descheduling(const std::string& warning) {
  return warning.find(descheduled_words) != std::string::npos;
}

bool was_held_up(Duration descheduled, double phase_seconds) {
  const double lost = std::min(to_seconds(descheduled), phase_seconds);
  return lost > 1e-3 && lost > 0.05 * phase_seconds;
}

std::vector<uint64_t> tally_check(const Workload& workload, size_t flows,
                                  const std::vector<RankReport>& reports) {
  std::vector<const WorkerReport*> all;
  std::vector<uint64_t> checked(flows);
  for (const RankReport& rank : reports) {
    for (const WorkerReport& worker : rank.workers) {
      if (worker.flow >= flows) throw Failure("a rank reported on a flow that there is not");
      all.push_back(&worker);
      checked[worker.flow] += worker.checked_messages;
    }
  }
  if (workload.kernel->check_reports) workload.kernel->check_reports(workload, all);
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

Measurement tally_reports(const Order& order, const std::vector<RankReport>& reports,
                          const std::vector<RankInfo>& ranks) {
  Measurement measurement = tally_group(order, 0, reports, ranks);
  for (size_t group = 1; group < order.groups.size(); ++group)
    add_other_group(measurement, tally_group(order, group, reports, ranks), order.groups[group].role);
  if (!order.measured().measures_latency()) measurement.latencies.clear();
  for (size_t rank = 0; rank < reports.size(); ++rank) {
    for (const WorkerReport& worker : reports[rank].workers) {
      if (worker.placement) measurement.placement.push_back(*worker.placement);
      for (const auto& item : worker.params.items) {
        if (order.flows[worker.flow].group == 0 && measurement.params.find(item.first) == nullptr)
          measurement.params.items.push_back(item);
      }
      for (const std::string& warning : worker.warnings) add_once(measurement.warnings, warning);
    }
    for (PortCounters counters : reports[rank].counters) {
      counters.end.host = ranks[rank].host.hostname;
      measurement.counters.push_back(std::move(counters));
    }
  }
  measurement.repetition.host_probe_ns = host_probes(reports);
  warn_of_descheduling(measurement, order, reports, ranks);
  return measurement;
}

}  // namespace rdmabench
