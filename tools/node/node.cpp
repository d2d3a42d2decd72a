#include "tools/node/node.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/error.hpp"
#include "common/text.hpp"
#include "harness/memory/gpu.hpp"
#include "harness/plan/bulk_verb.hpp"
#include "harness/run/flow_groups.hpp"
#include "tools/fleet/round_meter.hpp"
#include "tools/node/blame.hpp"
#include "tools/node/evidence.hpp"
#include "tools/node/gpu_census.hpp"
#include "tools/node/trial_meter.hpp"
#include "tools/suspects/bounds.hpp"
#include "tools/sweep/record.hpp"

namespace rdmabench::node {
namespace {

// A path that looks slow is measured again, so a good one needs few.
constexpr int usual_repetitions = 3;

class Checker {
 public:
  Checker(const RunRequest& request, const NodeOptions& options)
      : request_(request),
        criteria_(options.criteria),
        circumstances_{.expected_nics = options.expected_nics, .expected_gpus = options.expected_gpus},
        point_runner_(coordinator_options()) {
    if (request.resume)
      throw UsageError("a check cannot be resumed, since its paths are judged together; leave out --resume");
    Overrides overrides = request.overrides;
    const auto memory = overrides.sweeps.extract(axis::memory.name);
    make_the_plan(std::move(overrides));
    header_ = point_runner_.describe_set_up();
    header_.label = request.label;
    header_.started_at = request.started_at;
    header_.seed = request.seed.value_or(random_seed());
    header_.sections[suite_section] = record_suite(request.suite, request.command, false);
    HostInfo& host = header_.hosts.front();
    circumstances_.host = host.hostname;
    check_limits();
    host.gpus =
        gpus_to_test(memory ? std::optional(memory.mapped()) : std::nullopt, host.devices, circumstances_);
    if (memory && host.gpus.size() < options.expected_gpus && memory.mapped() == "host")
      throw UsageError("--memory host looks for no GPU; leave out --expect-gpus");
    layout_.emplace(equipment_of(host));
    meter_.emplace(point_runner_, *layout_, plan_.points.front(), header_.seed);
  }

  // The paths are taken to work, so that the plan goes on to the ports at once.
  void rehearse(bool as_names, std::FILE* stream) {
    point_runner_.dismiss(std::nullopt);
    std::vector<Trial> trials = planned_alone(*layout_, criteria_);
    std::ranges::move(planned_together(*layout_, [](const Path&) { return true; }),
                      std::back_inserter(trials));
    for (const Trial& trial : trials)
      fmt::print(stream, "{}\n",
                 printable(as_names ? meter_->describe(trial, true).name : name_of_trial(*layout_, trial)));
    if (as_names) return;
    const Settings& settings = *plan_.points.front().settings;
    const Duration each =
        settings.repetitions * (settings.duration + settings.warmup.value_or(settings.duration / 5));
    fmt::print(stream, "{}{}; paths that look bad are measured again\n", counted(trials.size(), "point"),
               settings.iterations ? "" : ", at least " + format_duration(std::ssize(trials) * each));
    for (const std::string& note : circumstances_.notes) notice(note);
  }

  fleet::FleetOutcome run(std::FILE* summary) {
    open_own_gpus();
    header_.sections.merge(sections_of(find_out(grade(), circumstances_)));
    ResultFile file(path_for_result(request_), header_);
    for (const std::string& backup : file.backups()) notice("the file that was there is kept as " + backup);
    std::optional<std::string> stopped;
    try {
      while (measure_round(file)) {
        file.set_sections(sections_of(find_out(grade(), circumstances_)));
        file.save();
      }
      circumstances_.is_over = true;
    } catch (const RunEnded& end) {
      stopped = end.what();
      notice("the check ended early: " + *stopped);
    }
    point_runner_.dismiss(stopped);
    const NodeFindings findings = find_out(grade(), circumstances_);
    file.set_sections(sections_of(findings));
    fleet::FleetOutcome outcome{file.finish(stopped), findings.verdict};
    for (const std::string& warning : fleet::warnings_to_print(outcome.result)) notice(warning);
    if (summary != nullptr) std::fputs(summary_of(findings, outcome.result).c_str(), summary);
    return outcome;
  }

 private:
  void notice(const std::string& text) const { request_.coordinator.meet.notice(text); }

  Grading grade() const { return {*layout_, criteria_, readings_}; }

  CoordinatorOptions coordinator_options() {
    CoordinatorOptions coordinator = request_.coordinator;
    coordinator.local_ranks = 1;
    coordinator.paths.reset();
    coordinator.chooser = [this](const std::vector<Candidates>& ranks,
                                 const std::vector<RankInfo>& rank_infos) {
      const Survey& survey = ranks.front().survey;
      const PortRequest& own = request_.coordinator.own;
      // A port that was named must not be left out silently.
      for (const std::string& device : own.devices) check_offer(survey, {.devices = {device}});
      for (const int port : own.ports) check_offer(survey, {.ports = {port}});
      fleet::PortPlan plan = fleet::plan_ports(ranks, rank_infos, request_.coordinator, false, true);
      circumstances_.dead = std::move(plan.dead);
      return std::move(plan.ports);
    };
    return coordinator;
  }

  void make_the_plan(Overrides overrides) {
    if (!overrides.filter.empty())
      throw UsageError(
          "a check judges its paths together; leave out --benchmark_filter, and narrow it with -d, -i or "
          "--memory");
    if (!overrides.settings.repetitions) overrides.settings.repetitions = usual_repetitions;
    plan_ = plan_sweep(request_.suite, overrides, [&](const Benchmark& benchmark, const Sweeps& sweeps) {
      return point_runner_.plan(benchmark, sweeps);
    });
    if (plan_.points.size() > 1)
      throw UsageError("a check compares all paths with the same settings; give each axis one value");
    choose_op(plan_.points.front().point);
    criteria_.quantity = fleet::quantities_of(plan_).front();
  }

  // One for all ports, since they are held against each other.
  void choose_op(Point& point) {
    const auto ports = ports_in_use(point_runner_.coordinator().ranks(), Traffic::to_self);
    if (ports.empty()) return;
    const Op op = best_bulk_op(ports, ports.front().usual_transport());
    if (op == Op::write) return;
    point.name += "/op:" + to_text(op);
    for (NamedValues* values : {&point.values, &point.axes})
      values->items.emplace_back(axis::op.name, to_text(op));
  }

  void check_limits() const {
    for (const AbsoluteLimit& limit : criteria_.limits) {
      if (limit.metric != criteria_.quantity.metric)
        throw UsageError(
            fmt::format("--limit '{}': 'node' measures only the bandwidth", printable(limit.text)));
    }
    fleet::check_limits(fleet::nodes_of(header_.hosts), {criteria_.quantity}, criteria_.limits);
  }

  // Now, so that the result's heading says how each is registered.
  void open_own_gpus() {
    std::set<GpuRequest> requests;
    for (const Path& path : layout_->own_paths()) {
      if (const auto gpu = layout_->gpu_on(path)) requests.insert({path.port, layout_->stores()[*gpu].name});
    }
    if (requests.empty()) return;
    point_runner_.coordinator().open_gpus({{0, requests}});
    const RankInfo& rank_info = point_runner_.coordinator().ranks().front();
    header_.hosts.front().devices = rank_info.host.devices;
    // A card that could not use its data-direct function reaches the GPUs through its usual one.
    HostInfo as_used = header_.hosts.front();
    for (const auto& [request, offer] : rank_info.gpus) {
      if (offer.problem.empty() && offer.placement.registration != "data-direct")
        as_used.devices[request.port_index].data_direct_address.reset();
    }
    layout_.emplace(equipment_of(as_used));
    if (rank_info.host.gpus.empty() && request_.overrides.sweeps.contains(axis::memory))
      throw UsageError("--memory: no such GPU can be used: " +
                       printable(rank_info.gpus.begin()->second.problem));
  }

  Equipment equipment_of(const HostInfo& host) const {
    const PciTree& tree = PciTree::get();
    // A port that is down keeps its GPU, so that the others have the same ones as ever.
    std::vector<DeviceInfo> all_ports = host.devices;
    for (const fleet::DeadPort& dead : circumstances_.dead) all_ports.push_back(dead.device);
    Equipment equipment{
        host.devices, host.gpus, {}, Topology::get().memory_nodes, [&tree](const std::string& address) {
          return tree.find(address);
        }};
    for (size_t port = 0; port < host.devices.size() && !host.gpus.empty(); ++port)
      equipment.nearest_gpus.push_back(nearest_gpu(tree, host.gpus, host.devices[port], all_ports).number);
    return equipment;
  }

  // False once there is nothing left to measure.
  bool measure_round(ResultFile& file) {
    std::vector<std::pair<Trial, bool>> round;
    size_t new_trials = 0;
    const Grading grading = grade();
    for (const Trial& trial : next_round(grading)) {
      round.emplace_back(trial, is_planned(grading, trial));
      new_trials += round.back().second && !readings_.contains(trial) ? 1 : 0;
    }
    if (round.empty()) return false;
    notice(new_trials == 0                   ? "following up, with " + counted(round.size(), "point")
           : round.front().first.size() == 1 ? "measuring " + counted(round.size(), "path") + " alone"
                                             : "measuring all ports at once");
    for (const auto& [trial, planned] : round) {
      Reading reading = meter_->measure(trial, planned, file);
      readings_[trial].push_back(std::move(reading));
    }
    return true;
  }

  const RunRequest& request_;
  Criteria criteria_;
  Circumstances circumstances_;
  PointRunner point_runner_;
  SweepPlan plan_;
  Result header_;
  std::optional<Layout> layout_;
  std::optional<TrialMeter> meter_;
  Readings readings_;
};

}  // namespace

fleet::FleetOutcome check_node(const RunRequest& request, const NodeOptions& options, std::FILE* summary) {
  if (!request.output.empty()) check_writable(request.output, "--output");
  return Checker(request, options).run(summary);
}

void rehearse_check(const RunRequest& request, const NodeOptions& options, bool as_names, std::FILE* plan) {
  Checker(request, options).rehearse(as_names, plan);
}

}  // namespace rdmabench::node
