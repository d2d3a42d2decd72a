#include <fmt/format.h>

#include <algorithm>

#include "common/statistics.hpp"
#include "tools/characterize/experiment.hpp"

namespace rdmabench::characterize {
namespace {

// This end's thread and buffers together on each node in turn.
class NumaExperiment : public Experiment {
 public:
  explicit NumaExperiment(Scheduler& scheduler) : scheduler_(scheduler) {}

  std::string subject() const override { return "NUMA placement"; }

  void survey() override { measure(glance); }
  void refine() override { measure(5); }

  void conclude(Conclusions& conclusions) const override {
    Finding finding{"numa_penalty", "NUMA penalty", FindingUnit::ratio};
    const auto unmeasured = std::ranges::find_if_not(latencies_, &Trial::has_samples);
    if (scheduler_.ends().numa_nodes.size() < 2)
      finding.not_found("this process has the CPUs and memory of only one NUMA node");
    else if (latencies_.empty() || unmeasured != latencies_.end())
      finding.not_found(why_unmeasured(latencies_.empty() ? nullptr : *unmeasured));
    else
      describe(finding, conclusions);
    conclusions.findings.push_back(std::move(finding));
  }

 private:
  void measure(size_t repetitions) {
    const Ends& ends = scheduler_.ends();
    if (ends.numa_nodes.size() < 2) return;
    const int64_t large = std::min<int64_t>(16 * kibibyte, ends.longest_message(ends.main_op()));
    for (size_t index = latencies_.size(); index < ends.numa_nodes.size(); ++index) {
      const auto on_node = [&](const Spec& spec) {
        return &scheduler_.enter(
            spec.with("cpu_node", ends.numa_nodes[index]).with("memory_node", ends.numa_nodes[index]));
      };
      // Not inlined, so that the NIC must reach the memory.
      latencies_.push_back(
          on_node(scheduler_.on_quietest_verb("latency").with("size", 64).with("inline", "off")));
      rates_.push_back(on_node(scheduler_.on_main_verb("bandwidth").with("size", large)));
    }
    scheduler_.measure(latencies_, repetitions);
    scheduler_.measure(rates_, repetitions);
  }

  void describe(Finding& finding, Conclusions& conclusions) const {
    const auto latency = [](const Trial* trial) { return trial->value(Statistic::median_latency); };
    const auto [fastest, slowest] = std::ranges::minmax_element(latencies_, {}, latency);
    const auto near = static_cast<size_t>(fastest - latencies_.begin());
    const auto far = static_cast<size_t>(slowest - latencies_.begin());
    const std::vector<int>& nodes = scheduler_.ends().numa_nodes;
    finding.take_ratio(**slowest, **fastest, Statistic::median_latency);
    finding.note("best_node", int64_t{nodes[near]});
    finding.note("worst_node", int64_t{nodes[far]});
    finding.text = fmt::format("From node {} latency is {:.2f} times that from node {}", nodes[far],
                               *finding.value, nodes[near]);
    if (rates_[near]->has_samples() && rates_[far]->has_samples()) {
      const double ratio =
          rates_[far]->value(Statistic::bits_per_second) / rates_[near]->value(Statistic::bits_per_second);
      finding.note("bandwidth_ratio", ratio);
      finding.cite({rates_[far]->result.name, rates_[near]->result.name});
      finding.text += fmt::format(", and bandwidth {:.2f} times", ratio);
    }
    // One disturbed repetition on the near node must not hide it.
    const bool clear =
        *finding.value > 1.02 && latency(*slowest) > median((*fastest)->samples(Statistic::median_latency));
    finding.text += clear ? "." : ": no clear penalty in latency.";
    if (clear) {
      conclusions.settings.push_back(fmt::format(
          "Keep threads and buffers on NUMA node {0} (--cpu-node {0} --memory-node {0}).", nodes[near]));
    }
  }

  Scheduler& scheduler_;
  std::vector<Trial*> latencies_;  // both by node
  std::vector<Trial*> rates_;
};

}  // namespace

std::unique_ptr<Experiment> numa_experiment(Scheduler& scheduler) {
  return std::make_unique<NumaExperiment>(scheduler);
}

}  // namespace rdmabench::characterize
