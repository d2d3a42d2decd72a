#include "tools/characterize/device_measurer.hpp"

#include <algorithm>

#include "common/error.hpp"
#include "common/pattern.hpp"

namespace rdmabench::characterize {
namespace {

int64_t usable_cpus(const RankInfo& rank_info, const std::vector<int>& listed) {
  const auto near_nic = rank_info.topology.cpus_on(rank_info.ports.front().info.numa_node);
  return static_cast<int64_t>(!listed.empty()     ? listed.size()
                              : !near_nic.empty() ? near_nic.size()
                                                  : rank_info.topology.cpus.size());
}

}  // namespace

Ends describe_ends_of(const std::vector<RankInfo>& ranks, const Settings& settings) {
  const RankInfo& near = ranks.front();
  const RankInfo& far = ranks.back();
  if (near.ports.size() > 1)
    throw UsageError("this command takes one port at a time; name one with -d and -i, at the agent too");
  Ends ends{near.ports.front().info, far.ports.front().info, near.ports.front().capabilities,
            far.ports.front().capabilities};
  const bool one_machine = near.machine == far.machine;
  ends.loopback =
      one_machine && ends.device.name == ends.peer_device.name && ends.device.port == ends.peer_device.port;
  // The target of a WRITE or READ sleeps, and that of a SEND needs as many CPUs as its source.
  const int64_t own = usable_cpus(near, settings.cpus);
  const int64_t both = one_machine ? own / 2 : std::min(own, usable_cpus(far, settings.peer_cpus));
  ends.cpus = std::max<int64_t>(ends.main_op() == Op::send ? both : own, 1);
  for (const int node : near.topology.cpu_nodes()) {
    if (near.topology.has_memory_on(node)) ends.numa_nodes.push_back(node);
  }
  return ends;
}

DeviceMeasurer::DeviceMeasurer(PointRunner& point_runner, Settings settings, uint64_t seed)
    : point_runner_(point_runner),
      settings_(std::move(settings)),
      seed_(seed),
      ends_(describe_ends_of(point_runner.coordinator().ranks(), settings_)) {}

PointResult DeviceMeasurer::prepare(const Spec& spec, const Timing& timing) {
  const Point point = with_name_of(spec, point_runner_.plan(find_benchmark(spec.benchmark), spec.axes).at(0));
  if (!prepared_.contains(point.name)) {
    settings_.duration = timing.window;
    settings_.iterations = timing.iterations;
    settings_.warmup = timing.iterations ? std::nullopt : std::optional(timing.warmup);
    prepared_[point.name] = point_runner_.prepare(point, settings_);
  }
  return prepared_[point.name].result;
}

Measurement DeviceMeasurer::repeat(const std::string& name) {
  return point_runner_.repeat(prepared_.at(name), mix_bits(++seed_), checked_.insert(name).second);
}

}  // namespace rdmabench::characterize
