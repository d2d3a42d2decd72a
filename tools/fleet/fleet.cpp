#include "tools/fleet/fleet.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "common/error.hpp"
#include "common/host_list.hpp"
#include "common/text.hpp"
#include "harness/run/point_runner.hpp"
#include "tools/fleet/findings.hpp"
#include "tools/fleet/rail_load.hpp"
#include "tools/fleet/round_meter.hpp"
#include "tools/suspects/rails.hpp"
#include "tools/sweep/record.hpp"

namespace rdmabench::fleet {
namespace {

// Where the device has shortened the messages, 16 of them would measure the round trip and not the link.
void deepen_short_messages(std::vector<Point>& points) {
  constexpr int64_t deep_enough = 128;
  for (Point& point : points) {
    Params values(point.values);
    if (!values.is("measure", "rate") || values[axis::size] >= 64 * kibibyte) continue;
    values.set(axis::depth, deep_enough);
    point.values = values.values();
  }
}

class Scanner {
 public:
  Scanner(const RunRequest& request, const FleetOptions& options)
      : request_(request), options_(options), point_runner_(coordinator_options()) {
    if (request.resume)
      throw UsageError("a scan cannot be resumed, since its pairs are judged together; leave out --resume");
    plan_ =
        plan_sweep(request.suite, request.overrides, [&](const Benchmark& benchmark, const Sweeps& sweeps) {
          std::vector<Point> points = point_runner_.plan(benchmark, sweeps);
          if (!sweeps.contains(axis::size) && !sweeps.contains(axis::depth)) deepen_short_messages(points);
          return points;
        });
    quantities_ = quantities_of(plan_);
    header_ = point_runner_.describe_set_up();
    header_.label = request.label;
    header_.started_at = request.started_at;
    header_.seed = request.seed.value_or(random_seed());
    header_.sections[suite_section] = record_suite(request.suite, request.command, false);
    take_stock();
    nodes_ = wired_nodes(header_.hosts, circumstances_.ports);
    if (nodes_.size() < 2) refuse_without_pairs();
    check_limits(nodes_, quantities_, options.limits);
    const auto loads_all_rails = [](const PlannedPoint& planned) {
      return planned.point.requested()[axis::all_rails];
    };
    if (std::ranges::any_of(plan_.points, loads_all_rails)) require_one_rank_a_host(nodes_);
    RoundMeter(point_runner_.coordinator(), nodes_, plan_, header_.seed).open_gpus();
    header_.hosts = point_runner_.describe_set_up().hosts;
  }

  // It sends nothing, so it goes by the guessed rails.
  void rehearse(std::FILE* stream) {
    plan_rounds({});
    point_runner_.dismiss(std::nullopt);
    const Settings& settings = *plan_.points.front().settings;
    const size_t rounds = scan_->rounds_ahead();
    for (size_t number = 1; number <= rounds; ++number) {
      const Round round = scan_->next_round().value();
      for (const Pair& pair : round.pairs) {
        fmt::print(stream, "round {}: {} {}\n", number, printable(scan_->nodes()[pair.first].name),
                   printable(scan_->nodes()[pair.second].name));
      }
    }
    const auto phases = static_cast<int64_t>(2 * rounds * plan_.points.size() * settings.repetitions);
    fmt::print(stream, "{} nodes in {} rounds of {} phases{}; outliers take more rounds\n",
               scan_->nodes().size(), rounds, phases / rounds,
               settings.iterations
                   ? ""
                   : ", at least " +
                         format_duration(
                             phases * (settings.duration + settings.warmup.value_or(settings.duration / 5))));
  }

  FleetOutcome run(std::FILE* summary) {
    plan_rounds(find_rails());
    header_.sections.merge(sections_of(find_out(*scan_, circumstances_)));
    ResultFile file(path_for_result(request_), header_,
                    [this] { point_runner_.coordinator().note_progress(); });
    for (const std::string& backup : file.backups()) notice("the file that was there is kept as " + backup);
    std::optional<std::string> stopped;
    try {
      measure_rounds(file);
      circumstances_.is_over = true;
    } catch (const RunEnded& end) {
      stopped = end.what();
      notice("the scan ended early: " + *stopped);
    }
    point_runner_.dismiss(stopped);
    const FleetFindings findings = find_out(*scan_, circumstances_);
    file.set_sections(sections_of(findings));
    FleetOutcome outcome{file.finish(stopped), findings.verdict};
    for (const std::string& warning : warnings_to_print(outcome.result)) notice(warning);
    if (summary != nullptr) std::fputs(summary_of(findings, outcome.result).c_str(), summary);
    return outcome;
  }

 private:
  void notice(const std::string& text) const { request_.coordinator.meet.notice(text); }

  CoordinatorOptions coordinator_options() {
    CoordinatorOptions coordinator = request_.coordinator;
    coordinator.meet.outlives_ranks = true;
    coordinator.paths.reset();
    coordinator.chooser = [this](const std::vector<Candidates>& ranks,
                                 const std::vector<RankInfo>& rank_infos) {
      circumstances_.ports = plan_ports(ranks, rank_infos, request_.coordinator, options_.lead_only);
      return std::move(circumstances_.ports.ports);
    };
    return coordinator;
  }

  void take_stock() {
    circumstances_.hosts = header_.hosts;
    circumstances_.expected_nics = options_.expected_nics;
    // Agents are often driven from a login node, which is no part of the fleet.
    auto& without_ports = circumstances_.ports.without_ports;
    if (!request_.coordinator.peers.empty() && without_ports.contains(0)) {
      if (!request_.coordinator.own.devices.empty()) throw UsageError(without_ports[0]);
      notice("this host has no port to measure, so it only leads the scan");
      without_ports.erase(0);
      std::erase_if(circumstances_.ports.dead, [](const DeadPort& port) { return port.rank == 0; });
    }
    note_dropouts();
  }

  void note_dropouts() {
    for (const auto& [rank, cause] : point_runner_.coordinator().dropouts()) {
      if (circumstances_.dropouts.emplace(rank, cause).second)
        notice(fmt::format("going on without rank {}: {}", rank, cause));
    }
  }

  // Returns the pairs that failed on the way, though they are on one rail.
  std::vector<Pair> find_rails() {
    RoundMeter meter(point_runner_.coordinator(), nodes_, plan_, header_.seed);
    bool has_begun = false;
    RailTrial trial = try_rails(nodes_, [&](const std::vector<Pair>& pairs) {
      if (!std::exchange(has_begun, true)) notice("testing which ports reach each other");
      return meter.reach(pairs, request_.coordinator);
    });
    circumstances_.split_rails = std::move(trial.split);
    return std::move(trial.failed_within_rails);
  }

  void plan_rounds(std::vector<Pair> more_pairs) {
    ScanOptions options = scan_options_for(nodes_);
    options.more_pairs = std::move(more_pairs);
    scan_.emplace(nodes_, quantities_, std::move(options));
    if (scan_->rounds_ahead() == 0) refuse_without_pairs();
    record({});
  }

  ScanOptions scan_options_for(const Nodes& nodes) const {
    ScanOptions scan{.partners = options_.partners,
                     .margin = options_.margin,
                     .seed = header_.seed,
                     .limits = options_.limits};
    // Those are suspects as it is.
    std::set<std::string> absent;
    for (const HostInfo& host : header_.hosts) {
      const auto takes_part = [&](const Node& node) { return node.host == host.hostname; };
      if (!host.devices.empty() || (host.rank == 0 && options_.lead_only)) continue;
      absent.insert(std::to_string(host.rank));
      if (std::ranges::none_of(nodes, takes_part))
        absent.insert(short_host_name(host.hostname.substr(0, host.hostname.rfind(':'))));
    }
    std::vector<std::string> only = options_.only;
    std::erase_if(only, [&](const std::string& name) { return absent.contains(name); });
    if (!only.empty()) scan.only = select_nodes(nodes, only);
    if (!options_.pairs.empty()) scan.pairs = pairs_named(nodes, options_.pairs, absent);
    return scan;
  }

  [[noreturn]] void refuse_without_pairs() const {
    const auto& dropouts = circumstances_.dropouts;
    const auto& causes = dropouts.empty() ? circumstances_.ports.without_ports : dropouts;
    throw UsageError(
        "there are no two nodes that can talk to each other" +
        (causes.empty() ? "; start more ranks with mpirun, srun or --hosts" : ": " + causes.begin()->second));
  }

  void measure_rounds(ResultFile& file) {
    RoundMeter meter(point_runner_.coordinator(), scan_->nodes(), plan_, header_.seed);
    Deadline next_save{};
    while (const auto round = scan_->next_round()) {
      const int number = circumstances_.rounds + 1;
      notice(fmt::format("round {} of {}: {} pair{}{}", number, number + scan_->rounds_ahead(),
                         round->pairs.size(), round->pairs.size() == 1 ? "" : "s",
                         round->follows_up ? ", to confirm what looked bad" : ""));
      record(meter.measure(*round, number, file));
      circumstances_.rounds = number;
      // With a full matrix, writing everything after every round would take most of the time. The journal has
      // each round in any case.
      if (!has_passed(next_save)) continue;
      const auto start = std::chrono::steady_clock::now();
      file.set_sections(sections_of(find_out(*scan_, circumstances_)));
      file.save();
      const Duration cost = std::chrono::steady_clock::now() - start;
      if (cost > std::chrono::milliseconds(100)) next_save = deadline_in(10 * cost);
    }
  }

  void record(std::vector<Reading> readings) {
    note_dropouts();
    const auto is_gone = [&](size_t node) {
      return circumstances_.dropouts.contains(scan_->nodes()[node].rank);
    };
    for (Reading& reading : readings) {
      // That says nothing about the other.
      if (reading.failure && (is_gone(reading.pair.first) || is_gone(reading.pair.second))) continue;
      if (reading.failure || std::ranges::any_of(reading.values, &std::optional<double>::has_value))
        scan_->record(std::move(reading));
    }
    for (size_t node = 0; node < scan_->nodes().size(); ++node) {
      if (is_gone(node)) scan_->drop(node);
    }
  }

  const RunRequest& request_;
  const FleetOptions& options_;
  Circumstances circumstances_;
  PointRunner point_runner_;
  SweepPlan plan_;
  Result header_;
  Nodes nodes_;
  std::vector<Quantity> quantities_;
  std::optional<Scan> scan_;
};

}  // namespace

FleetOutcome scan_fleet(const RunRequest& request, const FleetOptions& options, std::FILE* summary) {
  if (!request.output.empty()) check_writable(request.output, "--output");
  return Scanner(request, options).run(summary);
}

void rehearse_scan(const RunRequest& request, const FleetOptions& options, std::FILE* plan) {
  Scanner(request, options).rehearse(plan);
}

}  // namespace rdmabench::fleet
