#include "tools/search/launch.hpp"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <cmath>

#include "common/clock.hpp"
#include "common/error.hpp"
#include "common/files.hpp"
#include "common/json.hpp"
#include "common/result_reader.hpp"
#include "tools/characterize/ceilings.hpp"
#include "tools/characterize/device_measurer.hpp"
#include "tools/characterize/time_limit.hpp"
#include "tools/search/device_measurer.hpp"
#include "tools/search/findings.hpp"
#include "tools/sweep/record.hpp"
#include "tools/sweep/resume.hpp"
#include "tools/sweep/runner.hpp"

namespace rdmabench::search {
namespace {

using namespace std::chrono_literals;

Duration from_seconds(double seconds) {
  constexpr double a_year = 3.2e7;
  return std::chrono::duration_cast<Duration>(
      std::chrono::duration<double>(std::clamp(seconds, 0.0, a_year)));
}

// What a search that is resumed had been given, and had spent.
struct Earlier {
  Result result;
  Duration budget{};
  int64_t points = 0;
  Duration spent{};

  explicit Earlier(const std::string& path) : result(read_interrupted(path)) {
    // A journal has the sections only as they stood when it began.
    try {
      result.sections = read_result(path).sections;
    } catch (const UsageError&) {
      if (result.sections.empty()) throw;
    }
    try {
      const Json record = parse_json(result.sections.at("search"));
      budget = std::max<Duration>(from_seconds(record.at("budget_seconds")), 1s);
      points = std::max<int64_t>(record.at("most_points").get<int64_t>(), 1);
      spent = from_seconds(record.at("seconds"));
    } catch (const std::exception&) {
      throw UsageError(fmt::format(
          "cannot resume, because '{}' is not from 'search'; leave out --resume, or name another file",
          path));
    }
  }
};

Budget budget_of(const Request& request, const std::optional<Earlier>& earlier, Deadline start) {
  const Duration time = request.budget.value_or(earlier ? earlier->budget : 10min);
  const int64_t usual =
      std::max<int64_t>({300, std::llround(2.5 * to_seconds(time)), earlier ? earlier->points : 0});
  const int64_t points =
      request.points.value_or(earlier && time <= earlier->budget ? earlier->points : usual);
  // A search that was stopped at its very end still has its failures to try again.
  const Duration left = std::max(time - (earlier ? earlier->spent : 0s), time / 10);
  return {time, start + left - characterize::time_to_finish(left), static_cast<size_t>(points)};
}

std::optional<std::string> suite_path_beside(std::string output) {
  if (is_stream(output)) return std::nullopt;
  if (output.ends_with(".json")) output.resize(output.rfind('.'));
  return output + ".suite.json";
}

Result header_of(const Request& request, PointRunner& point_runner, const std::optional<Earlier>& earlier) {
  Result header = point_runner.describe_set_up();
  header.label = request.label;
  header.started_at = request.started_at;
  header.seed = request.seed.value_or(random_seed());
  if (!earlier) return header;
  const Result& before = earlier->result;
  if (request.seed && *request.seed != before.seed) {
    throw UsageError(
        fmt::format("cannot resume with --seed {}, because the search had the seed {}; leave it out",
                    *request.seed, before.seed));
  }
  refuse_changes("set-up", set_up_differences(before, header));
  header.launch_id = before.launch_id;
  header.started_at = before.started_at;
  header.seed = before.seed;
  if (!request.label) header.label = before.label;
  return header;
}

// Threads that take turns do so five times as fast on one CPU, and the driven clock's figures are the same.
Settings settings_of(const Request& request) {
  Settings settings = request.settings;
  if (Clock::get().driver != nullptr && request.coordinator.peers.empty() && settings.cpus.empty() &&
      settings.peer_cpus.empty())
    settings.cpus = settings.peer_cpus = {sched_getcpu()};
  return settings;
}

// The suite of an earlier search must not pass for this one's.
void write_suite(const Sections& sections, const std::string& output, const BackupNotice& notice) {
  const Json record = parse_json(sections.at("search"));
  const auto path = suite_path_beside(output);
  if (!path) return;
  if (record.contains("suite")) return write_keeping_backup(*path, dump(record["suite"], 2) + '\n', notice);
  if (const auto backup = keep_backup(*path)) notice("the suite that was there is kept as " + *backup);
}

}  // namespace

Result search_device(const Request& request) {
  const Deadline start = std::chrono::steady_clock::now();
  const auto& notice = request.coordinator.meet.notice;
  std::optional<Earlier> earlier;
  if (request.resume) earlier.emplace(request.output);
  const Budget budget = budget_of(request, earlier, start);
  if (earlier && earlier->result.complete && budget.time <= earlier->budget &&
      std::cmp_less_equal(budget.points, earlier->points)) {
    notice("the search is complete, so there is nothing to resume; a larger --budget would take it further");
    return std::move(earlier->result);
  }

  PointRunner point_runner(request.coordinator);
  const auto ends = characterize::describe_ends_of(point_runner.coordinator().ranks(), request.settings);
  Result header = header_of(request, point_runner, earlier);
  PointForm form = form_for(ends, request.settings.rdma_cm, budget);
  if (const Transport& usual = ends.transport(); !usual.ordered) {
    const std::string warning = fmt::format(
        "only UD is searched, since 'mix' matches completions by their order and {} keeps none; "
        "'rdmabench characterize' measures {}",
        usual.title(), usual.title());
    notice("warning: " + warning);
    add_once(header.warnings, warning);
  }
  // Each process has a simulated NIC of its own.
  form.space.is_one_port =
      ends.loopback && (request.coordinator.peers.empty() || ends.device.kind != "simulated");
  const auto [slower, faster] = std::minmax(ends.own.link_bits_per_second, ends.peer.link_bits_per_second);
  form.space.has_narrow_end =
      slower < faster || characterize::pcie_ceiling(ends).value_or(HUGE_VAL) < static_cast<double>(faster);
  DeviceMeasurer measurer(point_runner, settings_of(request), form, ends, header.seed);
  Ledger ledger(measurer, form.space, budget, characterize::pcie_ceiling(ends));
  BegunPoints begun;
  for (PointResult& point :
       earlier ? std::exchange(earlier->result.points, {}) : std::vector<PointResult>()) {
    ledger.recall(measurer.take_up(point));
    const bool has_ended = point.status != Status::ok;
    begun.emplace(begun.size(), BegunPoint{std::move(point), has_ended});
  }

  CoveringExplorer explorer(header.seed);
  Search search(ledger, explorer);
  const auto seconds = [&] { return to_seconds(measurer.now() - start + (earlier ? earlier->spent : 0s)); };
  const auto sections = [&, seed = header.seed](bool has_ended = false) {
    return sections_of(search, ledger,
                       {form, [&](const Load& load) { return measurer.name_of_point(load); },
                        request.end_flags, seed, seconds(), suite_path_beside(request.output), has_ended});
  };
  for (const auto& [name, text] : sections()) header.sections[name] = text;
  const auto pulse = [&] { point_runner.coordinator().note_progress(); };
  ResultFile file = earlier ? ResultFile(request.output, header, std::move(begun), pulse)
                            : ResultFile(request.output, header, pulse);
  for (const std::string& backup : file.backups()) notice("the file that was there is kept as " + backup);
  measurer.write_to(file, [&, due = start]() mutable {
    if (!has_passed(due)) return;
    file.set_sections(sections());
    due = deadline_in(1s + budget.time / 100);
  });

  notice(fmt::format("caution: {}", caution));
  const auto stopped = characterize::measure_until(budget.deadline, point_runner, [&] {
    search.run([&](const std::string& news) {
      notice(fmt::format("{:3.0f} s of {:.0f}: {}", seconds(), to_seconds(budget.time), news));
    });
  });
  ledger.end_replay();
  const Sections last = sections(!stopped);
  file.set_sections(last);
  Result result = file.finish(stopped);
  write_suite(last, request.output, notice);
  return result;
}

}  // namespace rdmabench::search
