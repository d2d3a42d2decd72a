#include "tools/copy/copy_result.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "common/error.hpp"
#include "common/json.hpp"
#include "common/text.hpp"

namespace rdmabench {
namespace {

enum StageIndex { reading_stage, network_stage, checksum_stage, writing_stage };

// Shares out the time that buffers spent at one end by what its streams were doing. They wait for their turn
// at a file's checksum because of the checksum only as far as that is busy.
void share_out(TimeSplit& split, double buffer_seconds, const StreamTimes& times, StageIndex disk_stage,
               double sending) {
  const double summing = to_seconds(times.checksum);
  const double checksum = summing + to_seconds(times.turns) * std::min(summing / sending, 1.0);
  const double all = to_seconds(times.disk + times.verbs) + checksum;
  if (all <= 0) return;
  split[disk_stage].seconds += buffer_seconds * to_seconds(times.disk) / all;
  split[checksum_stage].seconds += buffer_seconds * checksum / all;
  split[network_stage].seconds += buffer_seconds * to_seconds(times.verbs) / all;
}

double copy_bits_per_second(const CopyOutcome& outcome) {
  return 8 * static_cast<double>(outcome.counts.bytes) / to_seconds(outcome.lasted);
}

FlowEnd end_at(const HostInfo& host) {
  return {host.rank, host.hostname, host.devices.front().name, host.devices.front().port};
}

Tally tally_of(const CopyOutcome& outcome, const CopyOrder& order) {
  Tally tally{
      .operations = outcome.chunks, .seconds = to_seconds(outcome.lasted), .bytes = outcome.counts.bytes};
  if (order.checksums) tally.verified_bytes = outcome.counts.bytes;
  tally.metrics = {{"bits_per_second", copy_bits_per_second(outcome)},
                   {"files_per_second", static_cast<double>(outcome.counts.files) / tally.seconds}};
  for (const CopyStage& stage : split_time(outcome, order.pool))
    tally.metrics[fmt::format("{}_seconds", stage.name)] = stage.seconds;
  return tally;
}

}  // namespace

TimeSplit split_time(const CopyOutcome& outcome, const PoolShape& pool) {
  TimeSplit split = {{{"reading"}, {"network"}, {"checksum"}, {"writing"}}};
  const double sending = to_seconds(outcome.sending);
  const double away = to_seconds(outcome.client.slots);
  const double at_agent = std::min(to_seconds(outcome.agent.slots), away);
  const double at_client = std::max(to_seconds(outcome.client.lasted) * pool.depth - away, 0.0);
  split[network_stage].seconds = away - at_agent;
  share_out(split, at_client, outcome.client, reading_stage, sending);
  share_out(split, at_agent, outcome.agent, writing_stage, sending);
  double all = 0;
  for (const CopyStage& stage : split) all += stage.seconds;
  for (CopyStage& stage : split) stage.seconds *= all > 0 ? sending / all : 0;
  split[writing_stage].seconds += to_seconds(outcome.lasted - outcome.sending);
  return split;
}

const char* limit_of(const TimeSplit& split) {
  return std::ranges::max(split, {}, &CopyStage::seconds).name;
}

std::string describe_copy(const CopyOutcome& outcome, const CopyOrder& order) {
  const CopyCounts& counts = outcome.counts;
  std::string text = counted(counts.files, "file");
  if (counts.folders > 0) text += ", " + counted(counts.folders, "folder");
  if (counts.links > 0) text += ", " + counted(counts.links, "link");
  const double rate = copy_bits_per_second(outcome);
  text += fmt::format(", {} in {}: {} ({}){}\n", counted(counts.bytes, "byte"),
                      format_duration(outcome.lasted), format_rate(rate, "b/s"), format_rate(rate / 8, "B/s"),
                      order.discards ? ", discarded by the agent" : "");
  const auto device = [](const HostInfo& host) {
    return printable(fmt::format("{} on {}", describe_device(host.devices.front()), host.hostname));
  };
  text += fmt::format("from {} to {}{}\n", device(outcome.hosts[0]), device(outcome.hosts[1]),
                      outcome.is_loopback ? ", in loopback" : "");
  text += order.checksums
              ? fmt::format("checksum: XXH3-128 {}{}, the same at both ends\n", counts.digest.text(),
                            counts.files == 1 ? "" : " (the sum over the files)")
              : "checksum: not done\n";
  const TimeSplit split = split_time(outcome, order.pool);
  std::vector<std::string> shares;
  for (const CopyStage& stage : split)
    shares.push_back(fmt::format("{} {:.0f}%", stage.name, 100 * stage.seconds / to_seconds(outcome.lasted)));
  return text + fmt::format("time: {}; the bottleneck is {}\n", fmt::join(shares, ", "), limit_of(split));
}

Result result_of_copy(const CopyOutcome& outcome, const CopyOrder& order, bool from_memory,
                      const std::vector<std::string>& troubles) {
  PointResult point{.name = "copy", .benchmark = "copy", .path = outcome.is_loopback ? "loopback" : "wire"};
  point.axes.items = {{"source", std::string(from_memory ? "memory" : "files")},
                      {"sink", std::string(order.discards ? "discard" : "files")},
                      {"checksum", order.checksums},
                      {"streams", int64_t{order.pool.streams}},
                      {"depth", int64_t{order.pool.depth}},
                      {"chunk", static_cast<int64_t>(order.pool.chunk)}};
  point.params = point.axes;
  for (const auto& [name, value] : point.axes.items)
    point.name += fmt::format("/{}:{}", name, to_text(value));
  point.flows = {{end_at(outcome.hosts[0]), end_at(outcome.hosts[1])}};

  Result result{
      .complete = true, .rendezvous = outcome.rendezvous, .warnings = troubles, .hosts = outcome.hosts};
  if (outcome.failure) {
    point.status = Status::failed;
    point.reason = outcome.failure;
  } else {
    const Tally tally = tally_of(outcome, order);
    point.add({.repetition = {tally, {tally}}});
    const CopyCounts& counts = outcome.counts;
    Json section = {{"files", counts.files},
                    {"folders", counts.folders},
                    {"links", counts.links},
                    {"bytes", counts.bytes},
                    {"limit", limit_of(split_time(outcome, order.pool))}};
    if (order.checksums) section["checksum"] = {{"algorithm", "XXH3-128"}, {"value", counts.digest.text()}};
    result.sections["copy"] = dump(section);
  }
  result.points = {std::move(point)};
  return result;
}

}  // namespace rdmabench
