#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <sstream>

#include "common/error.hpp"
#include "common/files.hpp"
#include "common/interrupt.hpp"
#include "tools/cli/cluster.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/run_flags.hpp"
#include "tools/compare/judged_metrics.hpp"
#include "tools/export/google_benchmark.hpp"
#include "tools/suspects/by_node.hpp"

namespace rdmabench {
namespace {

void name_the_launch(RunRequest& request) {
  const LaunchName launch = name_launch(request.suite.name);
  request.coordinator.meet.launch_id = launch.id;
  request.started_at = launch.started_at;
  if (request.output.empty()) request.default_output = "results/" + launch.file_name;
}

void check_google_output(const RunFlags& flags) {
  const std::string& path = flags.google.out;
  if (flags.google.format != "console" && (path == "-" || flags.request.output == "-"))
    throw UsageError("--benchmark_format and the file '-' both need standard output; name a file");
  if (path.empty()) return;
  check_writable(path, "--benchmark_out");
  const auto where = [](const std::string& name) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(name));
  };
  if (!flags.request.output.empty() && !is_stream(path) && where(path) == where(flags.request.output)) {
    throw UsageError("--benchmark_out and --output hold different formats; give them different files");
  }
}

void write_google_outputs(const Result& result, const GoogleFlags& google) {
  if (!google.out.empty()) {
    std::ostringstream text;
    write_google_benchmark(result, google.out_format, text);
    write_keeping_backup(google.out, text.str(), print_notice);
  }
  if (google.format != "console") write_google_benchmark(result, google.format, std::cout);
}

int status_of_plan(const std::vector<PointResult>& points) {
  if (std::ranges::any_of(points, [](const PointResult& point) { return point.status != Status::skipped; }))
    return exit_ok;
  print_notice("no point can run here. The first was skipped because " + points.front().reason.value_or(""));
  return exit_usage;
}

int exit_status_of(const Result& result) {
  if (result.stopped || std::ranges::count(result.points, Status::failed, &PointResult::status) > 0)
    return exit_failed;
  return status_of_plan(result.points);
}

// Of the first point.
NamedValues axes_of_the_path(const RunRequest& request) {
  const SuiteEntry& entry = request.suite.entries.front();
  Sweeps sweeps = request.overrides.sweeps;
  sweeps.insert(entry.sweeps.begin(), entry.sweeps.end());
  NamedValues axes;
  for (const std::string name : {"sl", "tclass", "pkey", "pkey_index"}) {
    if (const Value* value = entry.repeated ? entry.repeated->values.find(name) : nullptr)
      axes.items.emplace_back(name, *value);
    if (!sweeps.contains(name)) continue;
    const SweepItem first = parse_sweep(*find_axis(name), sweeps.at(name)).front();
    if (first.same_as.empty()) axes.items.emplace_back(name, first.value);
  }
  return axes;
}

void say_where_it_is(const Result& result, const RunRequest& request) {
  print_notice("the result is in " +
               name_of_output(request.output.empty() ? request.default_output : request.output));
  if (result.complete || is_stream(request.output) || fleet::is_scan(result) || fleet::is_node_check(result))
    return;
  print_notice(fmt::format("to measure the rest, give the same command with {}--resume",
                           request.output.empty() ? "-o " + request.default_output + ' ' : ""));
}

int conclude(const fleet::FleetOutcome& outcome, const RunFlags& flags) {
  const auto& [result, verdict] = outcome;
  say_where_it_is(result, flags.request);
  write_google_outputs(result, flags.google);
  if (verdict == fleet::Verdict::bad || result.stopped) return exit_failed;
  if (status_of_plan(result.points) != exit_ok) return exit_usage;
  return verdict == fleet::Verdict::good ? exit_ok : exit_inconclusive;
}

std::FILE* stream_for_tables(const RunFlags& flags) {
  return flags.google.format == "console" ? stdout : nullptr;
}

int run_scan(const RunFlags& flags) {
  if (flags.dry_run) {
    fleet::rehearse_scan(flags.request, flags.cluster.scan, stdout);
    return exit_ok;
  }
  check_google_output(flags);
  return conclude(fleet::scan_fleet(flags.request, flags.cluster.scan, stream_for_tables(flags)), flags);
}

int run_node_check(const RunFlags& flags) {
  if (flags.dry_run || flags.google.list_tests) {
    node::rehearse_check(flags.request, flags.cluster.node, !flags.dry_run, stdout);
    return exit_ok;
  }
  check_google_output(flags);
  return conclude(node::check_node(flags.request, flags.cluster.node, stream_for_tables(flags)), flags);
}

}  // namespace

int run_command(const Arguments& arguments) {
  auto flags = parse_run_flags(arguments);
  if (!flags) return exit_ok;
  const bool has_rounds = flags->scans() || flags->checks_node();
  if (flags->plan_as_json && (!flags->dry_run || has_rounds)) {
    throw UsageError(has_rounds ? "'fleet' and 'node' print their plans only as text; leave out --json"
                                : "--json prints the plan of a --dry-run; a run's own JSON goes to --output");
  }
  if (has_rounds && flags->request.overrides.settings.also_alone.value_or(false))
    throw UsageError(fmt::format("'{}' has no background flows; leave out --also-alone", flags->name));
  flags->own.apply();
  RunRequest& request = flags->request;
  if (request.suite.entries.empty()) request.suite = load_suite(flags->name);
  request.coordinator.path_axes = axes_of_the_path(request);
  if (flags->inherited) print_notice(*flags->inherited);
  request.coordinator.meet.notice = print_notice;
  name_the_launch(request);
  catch_interrupts();
  // Under a launcher too, each process checks its own host.
  if (flags->checks_node()) return run_node_check(*flags);
  Cluster cluster(*flags);
  if (cluster.is_led_by_another()) return cluster.follow_the_leader();
  if (flags->google.list_tests) {
    for (const std::string& name : list_points(request)) std::puts(name.c_str());
    return exit_ok;
  }
  if (flags->scans()) return run_scan(*flags);
  if (flags->dry_run) return status_of_plan(rehearse_sweep(request, flags->plan_as_json, stdout, stderr));
  check_google_output(*flags);
  request.can_be_judged = gate::can_be_judged;
  const Result result = run_sweep(request, stream_for_tables(*flags), stderr);
  say_where_it_is(result, request);
  write_google_outputs(result, flags->google);
  return exit_status_of(result);
}

}  // namespace rdmabench
