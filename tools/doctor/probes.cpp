#include "tools/doctor/probes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "common/text.hpp"
#include "common/units.hpp"

namespace rdmabench::doctor {
namespace {

constexpr int64_t small_size = 8;
constexpr int64_t least_mtu = 256;

// RC comes first, since it reports a dead path without waiting for the timeout.
std::vector<Shot> small_shots() {
  std::vector<Shot> shots;
  const auto add = [&](const char* transport, std::initializer_list<const char*> ops) {
    for (const char* op : ops) shots.push_back({transport, op, small_size});
  };
  add("rc", {"send", "read", "write", "send-imm", "write-imm", "fetch-add", "compare-swap"});
  add("uc", {"send", "write", "send-imm", "write-imm"});
  add("ud", {"send", "send-imm"});
  return shots;
}

// Four packets make a first, a middle and a last one. A datagram is one.
int64_t full_size(const std::string& transport, int64_t mtu) {
  return transport == "ud" ? mtu : 4 * mtu;
}

std::vector<Shot> full_size_shots(std::span<const Shot> small, int64_t mtu) {
  std::vector<Shot> shots;
  for (const Shot& shot : small) {
    if (shot.passage == Passage::passed && shot.op != "fetch-add" && shot.op != "compare-swap")
      shots.push_back({shot.transport, shot.op, full_size(shot.transport, mtu)});
  }
  return shots;
}

int64_t count_of(std::span<const Shot> shots, Passage passage) {
  return std::ranges::count(shots, passage, &Shot::passage);
}

bool is_dead(std::span<const Shot> small) {
  return count_of(small, Passage::failed) >= 2 && count_of(small, Passage::passed) == 0;
}

// A path may be narrow in one direction only, and then still passes a READ.
bool is_narrow(std::span<const Shot> full) {
  return count_of(full, Passage::failed) >= std::clamp<int64_t>(std::ssize(full), 1, 2);
}

// Appends the round to the report before it begins, so that a lost peer leaves what was learnt.
std::span<const Shot> fire_round(const std::vector<Shot>& shots, const Fire& fire,
                                 bool (*is_settled)(std::span<const Shot>), PathReport& report) {
  report.shots.insert(report.shots.end(), shots.begin(), shots.end());
  const auto round = std::span(report.shots).last(shots.size());
  for (Shot& shot : round) {
    if (is_settled(round)) break;
    fire(shot);
  }
  return round;
}

const Shot& first_casualty(std::span<const Shot> shots) {
  const auto failed = std::ranges::find(shots, Passage::failed, &Shot::passage);
  return failed == shots.end() ? shots.front() : *failed;
}

Diagnostic dead_path(const PathUnderTest& path, const Shot& shot) {
  const bool was_sent = shot.passage == Passage::failed;
  const std::string fix =
      !was_sent           ? "do as that message says"
      : path.ping.empty() ? "check with 'ibping' that the ports are on one fabric and in one partition"
                          : fmt::format(
                                "try '{}'; let RDMA through any firewall (UDP port 4791 for RoCE); or choose "
                                "other addresses with --gid-index and --peer-gid-index",
                                path.ping);
  return {
      .check = "rdma-path",
      .severity = Severity::error,
      .seen = fmt::format("{}no RDMA message gets through {}. The first attempt: {}",
                          path.is_remote ? "the control connection works, but " : "", path.ends, shot.reason),
      .matters = "no benchmark can run on this path",
      .fix = fix};
}

std::optional<int64_t> largest_mtu_that_works(const PathUnderTest& path, const Shot& failed,
                                              const Fire& fire) {
  for (int64_t mtu = path.mtu / 2; path.can_lower_mtu && mtu >= least_mtu; mtu /= 2) {
    Shot shot{failed.transport, failed.op, full_size(failed.transport, mtu), mtu};
    fire(shot);
    if (shot.passage == Passage::passed) return mtu;
  }
  return std::nullopt;
}

Diagnostic narrow_path(const PathUnderTest& path, const Shot& failed, const Fire& fire) {
  const auto works = largest_mtu_that_works(path, failed, fire);
  return {
      .check = "path-mtu",
      .severity = Severity::error,
      .seen = fmt::format("small messages get through {}, and full-size ones do not. The first attempt: {}",
                          path.ends, failed.reason),
      .matters = "something on the way drops large packets, so every point with large messages will fail",
      .fix = fmt::format("give the switches and both interfaces one MTU{}{}",
                         path.ping.empty() ? "" : fmt::format(", until '{}' works", path.ping),
                         works ? fmt::format("; meanwhile use '--mtu {}', which gets through", *works) : "")};
}

void note_each_failure(std::span<const Shot> shots, Diagnostics& diagnostics) {
  for (const Shot& shot : shots) {
    if (shot.passage != Passage::failed) continue;
    diagnostics.push_back(
        {.check = "verb",
         .severity = Severity::error,
         .seen = fmt::format("{} of {} on {} fails where other verbs work: {}", upper_case(shot.op),
                             format_size(shot.size), upper_case(shot.transport), shot.reason),
         .matters = "its points will fail",
         .fix = fmt::format("repeat it with 'rdmabench run latency -c {} --op {} -s {}' and the same ends, "
                            "and see dmesg at both",
                            shot.transport, shot.op, shot.size)});
  }
}

}  // namespace

void probe_path(const PathUnderTest& path, const Fire& fire, PathReport& report) {
  const auto small = fire_round(small_shots(), fire, is_dead, report);
  if (count_of(small, Passage::passed) == 0)
    return report.diagnostics.push_back(dead_path(path, first_casualty(small)));
  note_each_failure(small, report.diagnostics);
  const auto full = fire_round(full_size_shots(small, path.mtu), fire, is_narrow, report);
  if (is_narrow(full)) return report.diagnostics.push_back(narrow_path(path, first_casualty(full), fire));
  note_each_failure(full, report.diagnostics);
}

}  // namespace rdmabench::doctor
