#include "tools/search/device_measurer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "common/clock.hpp"
#include "common/counter_kinds.hpp"
#include "common/error.hpp"
#include "common/interrupt.hpp"
#include "common/pattern.hpp"
#include "harness/run/overhead.hpp"

namespace rdmabench::search {
namespace {

Reading reading_of_failure(const std::string& cause) {
  const bool stalled = cause.find("nothing completed or arrived") != std::string::npos ||
                       cause.find("progress for") != std::string::npos;
  return {tells_of_damage(cause) ? Reading::Outcome::damage
          : stalled              ? Reading::Outcome::stall
                                 : Reading::Outcome::failure,
          cause};
}

double sum_of_counters(const std::vector<PortCounters>& ports,
                       const std::function<bool(const std::string&)>& counts) {
  double sum = 0;
  for (const PortCounters& port : ports) {
    for (const CounterChanges* changes : {&port.port_counters, &port.hw_counters}) {
      for (const auto& [name, rise] : *changes)
        sum += counts(name) ? static_cast<double>(rise.value_or(0)) : 0;
    }
  }
  return sum;
}

std::optional<double> metric_in(const Metrics& metrics, const char* name) {
  const auto found = metrics.find(name);
  return found == metrics.end() ? std::nullopt : found->second;
}

// In bytes a second, of buffers that are too large for a core's own cache.
double copying_rate() {
  constexpr size_t bytes = 4 * mebibyte;
  std::vector<char> memory(2 * bytes, 1);
  Duration least = Duration::max();
  for (int attempt = 0; attempt < 5; ++attempt) {
    const Deadline start = std::chrono::steady_clock::now();
    std::memcpy(memory.data(), memory.data() + bytes, bytes);
    asm volatile("" : : "r"(memory.data()) : "memory");
    least = std::min(least, std::chrono::steady_clock::now() - start);
  }
  return bytes / to_seconds(least);
}

int64_t power_of_two_within(int64_t most, int64_t limit) {
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::clamp<int64_t>(limit, 1, most))));
}

}  // namespace

PointForm form_for(const characterize::Ends& ends, bool rdma_cm, const Budget& budget) {
  const auto lowest = [&](int64_t Capabilities::* limit) { return ends.lowest(limit); };
  Space space;
  // rdma_cm connects no UC QPs.
  std::erase_if(space.transports, [&](int64_t transport) {
    return !ends.have(word_for(Dim::transport, transport)) || (rdma_cm && transport == uc);
  });
  if (space.transports.empty())
    throw UsageError(
        "the two ends share none of RC, UC and UD, so there is nothing to search; try other ports");
  space.can_read = ends.have("rc") && ends.can_read();
  space.mtu_is_fixed = rdma_cm || ends.own.protocol == "iwarp";
  space.mtu = lowest(&Capabilities::mtu);
  space.most_size = power_of_two_within(space.most_size, lowest(&Capabilities::max_message));
  space.most_depth = power_of_two_within(space.most_depth, lowest(&Capabilities::max_depth) / 2);
  space.most_postlist = power_of_two_within(space.most_postlist, space.most_depth / 2);
  space.most_sges = std::min(space.most_sges, lowest(&Capabilities::max_sges));
  space.most_slots = std::min(space.most_slots, lowest(&Capabilities::max_cq_entries) / 4);
  // A QP is made through the kernel and the firmware, for the point and again for its check run.
  const double qp_seconds = ends.device.kind == "simulated" ? 20e-6 : 2e-3;
  space.qp_cost = qp_seconds / budget.slice_seconds();
  // On the driven clock the threads take turns at every event, and a short point is as exact as a long one.
  const bool is_driven = Clock::get().driver != nullptr;
  space.request_cost = (is_driven ? 4e-6 : 1e-6) / budget.slice_seconds();
  if (is_driven) space.effort = std::min(space.effort, 0.04 / budget.slice_seconds());
  space.shared_request_cost = (is_driven ? 100e-6 : 1e-6) / budget.slice_seconds();
  const auto affordable = std::max<int64_t>(std::llround(to_seconds(budget.time) / 60 / qp_seconds), 64);
  space.most_qps =
      power_of_two_within(space.most_qps, std::min(affordable, lowest(&Capabilities::max_qps) / 5));
  space.most_regions = power_of_two_within(space.most_regions,
                                           std::min(4 * affordable, lowest(&Capabilities::max_regions) / 5));
  return {space, ends.own.must_signal_all || ends.peer.must_signal_all, lowest(&Capabilities::max_depth)};
}

DeviceMeasurer::DeviceMeasurer(PointRunner& point_runner, Settings settings, PointForm form,
                               const characterize::Ends& ends, uint64_t seed)
    : point_runner_(point_runner),
      settings_(std::move(settings)),
      form_(std::move(form)),
      is_software_(ends.device.kind == "software" || ends.peer_device.kind == "software"),
      most_copied_(ends.device.kind == "simulated" && Clock::get().driver == nullptr ? copying_rate() / 3
                                                                                     : HUGE_VAL),
      seed_(seed) {}

Point DeviceMeasurer::plan(const Load& load) {
  return point_runner_.plan(find_benchmark("mix"), form_.axes_of(load)).at(0);
}

void DeviceMeasurer::write_to(ResultFile& file, std::function<void()> before_each) {
  file_ = &file;
  before_each_ = std::move(before_each);
}

// The counters are the sum over so many repetitions.
Reading DeviceMeasurer::read(const PointResult& point, const Tally& total,
                             const std::vector<PortCounters>& counters, const Metrics& overhead,
                             size_t repetitions) const {
  const Params params(point.params);
  const auto rise = [&](const auto& counts) {
    return sum_of_counters(counters, counts) / static_cast<double>(repetitions);
  };
  const auto in_seconds = [](std::optional<double> ns) {
    return ns ? std::optional(*ns / 1e9) : std::nullopt;
  };
  const auto operations = static_cast<double>(total.operations);
  const bool ran_out_of_recvs =
      total.sent > total.operations && rise([&](const std::string& name) {
                                         return name != "dropped_messages" &&
                                                is_overrun(name, params[axis::transport]);
                                       }) > 0;
  const double busiest = std::max(metric_in(overhead, "sender_busy_share").value_or(0),
                                  metric_in(overhead, "receiver_busy_share").value_or(0));
  const auto p99 = metric_in(total.metrics, "latency_p99_ns");
  const double bytes_per_second = metric_in(total.metrics, "bits_per_second").value_or(0) / 8;
  return {.operations = operations,
          .bytes = bytes_per_second * total.seconds,
          .seconds = total.seconds,
          .descheduled_seconds = total.descheduled_seconds.value_or(0),
          .is_cpu_bound = is_software_ || ran_out_of_recvs || busiest >= cpu_bound_share ||
                          bytes_per_second >= most_copied_,
          .pause_frames = rise(counts_pause_frames),
          // A software device loses packets whenever its CPU falls behind.
          .retransmissions = is_software_ ? 0 : rise(counts_retransmissions),
          .median_seconds = in_seconds(metric_in(total.metrics, "latency_p50_ns")),
          .p99_seconds = in_seconds(p99 ? p99 : total.sample_p99_ns),
          .read_depth = std::max<int64_t>(params.given(axis::read_depth).value_or(1), 1)};
}

Trial DeviceMeasurer::take_up(const PointResult& point) {
  const auto load = form_.load_of(point);
  if (!load || plan(*load).name != point.name ||
      !points_.try_emplace(*load, points_.size(), point.name).second) {
    throw UsageError(fmt::format(
        "cannot resume, because this search would not measure {}; leave out --resume to start afresh",
        printable(point.name)));
  }
  Trial trial{.load = *load, .requests = Params(point.params).given(param::iterations).value_or(1)};
  for (const Repetition& repetition : point.repetitions)
    trial.readings.push_back(
        read(point, repetition.total, point.counters, point.overhead, point.repetitions.size()));
  if (point.status == Status::failed) trial.readings.push_back(reading_of_failure(point.reason.value_or("")));
  if (point.status == Status::skipped || trial.readings.empty())
    trial.readings.push_back({Reading::Outcome::skipped, point.reason.value_or("")});
  return trial;
}

Reading DeviceMeasurer::measure(const Load& load, int64_t requests) {
  check_interrupt();
  before_each_();
  settings_.iterations = requests;
  settings_.repetitions = 1;
  // The usual 400 would take longer than the point itself.
  const auto affordable = static_cast<int64_t>(16.0 * mebibyte / load.mean_size());
  settings_.check_messages = affordable < 400 ? std::optional(affordable) : std::nullopt;
  const PreparedPoint prepared = point_runner_.prepare(plan(load), settings_);
  const auto [place, is_new] = points_.try_emplace(load, points_.size(), prepared.result.name);
  const size_t position = place->second.position;
  if (is_new) file_->begin_point(position, prepared.result);
  // A point that has failed stays so in the file, and is run again only to see whether it fails again.
  const BegunPoint& begun = file_->points().at(position);
  const auto end_as = [&](Status status, Reading reading) {
    if (!begun.has_ended) file_->end_point(position, status, reading.cause);
    return reading;
  };
  if (prepared.result.status == Status::skipped)
    return end_as(Status::skipped, {Reading::Outcome::skipped, prepared.result.reason.value_or("")});
  try {
    const Measurement measurement =
        point_runner_.repeat(prepared, mix_bits(++seed_), begun.has_ended || begun.point.repetitions.empty());
    if (!begun.has_ended) file_->add(position, measurement);
    return read(prepared.result, measurement.repetition.total, measurement.counters, measurement.overhead, 1);
  } catch (const Unsupported& reason) {
    return end_as(Status::skipped, {Reading::Outcome::skipped, reason.what()});
  } catch (const Failure& failure) {
    return end_as(Status::failed, reading_of_failure(failure.what()));
  }
}

}  // namespace rdmabench::search
