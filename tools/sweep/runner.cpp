#include "tools/sweep/runner.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "benchmarks/stream/stream_listener.hpp"
#include "common/error.hpp"
#include "common/interrupt.hpp"
#include "common/result_file.hpp"
#include "common/text.hpp"
#include "harness/run/point_runner.hpp"
#include "tools/console/console.hpp"
#include "tools/console/heading.hpp"
#include "tools/sweep/dry_run.hpp"
#include "tools/sweep/extra_rounds.hpp"
#include "tools/sweep/record.hpp"
#include "tools/sweep/resume.hpp"
#include "tools/sweep/schedule.hpp"

namespace rdmabench {
namespace {

class Runner {
 public:
  explicit Runner(const RunRequest& request)
      : request_(request), point_runner_(request.coordinator), seed_(request.seed.value_or(random_seed())) {}

  std::vector<std::string> list() {
    point_runner_.list_only();
    make_plan();
    point_runner_.dismiss(std::nullopt);
    std::vector<std::string> names;
    for_each_turn(std::vector(plan_.points.size(), 1), request_.overrides.shuffle.value_or(false), seed_,
                  [&](const Turn& turn) { names.push_back(plan_.points[turn.position].point.name); });
    return names;
  }

  std::vector<PointResult> rehearse(bool as_json, std::FILE* plan, std::FILE* messages) {
    get_ready();
    point_runner_.dismiss(std::nullopt);
    std::fputs(describe_ranks(header_.hosts, /*with_limits=*/true).c_str(), messages);
    for (const std::string& warning : header_.warnings)
      fmt::print(messages, "warning: {}\n", printable(warning));
    fmt::print(plan, "{}", as_json ? plan_as_json(planned_) : describe_plan(header_, planned_, plan_));
    return std::move(planned_);
  }

  Result run(std::FILE* table, std::FILE* messages) {
    if (!request_.output.empty()) check_writable(request_.output, "--output");
    get_ready();
    const bool in_order = !plan_.shuffled && !request_.resume && !plan_.adds_repetitions;
    reporter_ = make_console_reporter(table, messages, in_order ? Rows::as_points_end : Rows::at_the_end);
    Result result = header_.complete ? already_complete() : measure(in_order);
    reporter_->end_run(result);
    return result;
  }

 private:
  void notice(const std::string& text) const { request_.coordinator.meet.notice(text); }

  void make_plan() {
    plan_ =
        plan_sweep(request_.suite, request_.overrides, [&](const Benchmark& benchmark, const Sweeps& sweeps) {
          return point_runner_.plan(benchmark, sweeps);
        });
  }

  // Does all that can refuse the run.
  void get_ready() {
    std::optional<Result> earlier;
    if (request_.resume) earlier = read_interrupted(request_.output);
    // Else a failure to meet would be reported as a mistake in whichever entry first asks about the devices.
    if (!request_.suite.entries.front().place.empty()) point_runner_.coordinator();
    make_plan();
    for (const std::string& caution : plan_.cautions) notice("caution: " + printable(caution));
    if (earlier) keep_earlier_defaults(plan_, *earlier);
    planned_.reserve(plan_.points.size());
    for (size_t position = 0; position < plan_.points.size(); ++position)
      planned_.push_back(prepare(position).result);
    // The hosts now have the GPUs that the points use.
    make_header();
    if (earlier) go_on_from(*earlier);
  }

  PreparedPoint prepare(size_t position) {
    check_interrupt();
    const PlannedPoint& planned = plan_.points[position];
    return point_runner_.prepare(planned.point, *planned.settings);
  }

  void make_header() {
    header_ = point_runner_.describe_set_up();
    header_.label = request_.label;
    header_.started_at = request_.started_at;
    header_.seed = seed_;
    header_.sections[suite_section] = record_suite(request_.suite, request_.command, plan_.shuffled);
    header_.sections[plan_section] = record_plan(plan_);
    header_.warnings.insert(header_.warnings.end(), plan_.warnings.begin(), plan_.warnings.end());
    for (const SuiteEntry& entry : request_.suite.entries) {
      if (entry.benchmark->traffic != Traffic::to_self || request_.coordinator.peers.empty()) continue;
      add_once(header_.warnings,
               fmt::format("{} runs within this host, so --peer is not used", entry.benchmark->name));
    }
  }

  void go_on_from(Result& earlier) {
    if (request_.seed && *request_.seed != earlier.seed) {
      throw UsageError(
          fmt::format("cannot resume with --seed {}, because the run had the seed {}; leave it out",
                      *request_.seed, earlier.seed));
    }
    earlier_points_ = take_up(earlier, header_, plan_, planned_);
    for (const auto& [position, begun] : earlier_points_) {
      planned_[position] = begun.point;
      for (const Repetition& repetition : begun.point.repetitions)
        launch_ = std::max(launch_, repetition.launch.value_or(1) + 1);
    }
    seed_ = earlier.seed;
    header_ = std::move(earlier);
    header_.stopped.reset();
    if (header_.complete) return;
    if (request_.label) header_.label = request_.label;
    auto resumptions = recorded_resumptions(header_);
    resumptions.push_back(request_.started_at);
    header_.sections[suite_section] =
        record_suite(request_.suite, request_.command, plan_.shuffled, resumptions);
  }

  Result already_complete() {
    point_runner_.dismiss(std::nullopt);
    notice("the run is complete, so there is nothing to resume");
    reporter_->begin_run(header_, planned_);
    header_.points = std::move(planned_);
    return std::move(header_);
  }

  void open_file() {
    const auto pulse = [this] { point_runner_.coordinator().note_progress(); };
    if (request_.resume) {
      file_.emplace(request_.output, header_, std::move(earlier_points_), pulse);
      return;
    }
    file_.emplace(path_for_result(request_), header_, pulse);
    for (const std::string& backup : file_->backups()) notice("the file that was there is kept as " + backup);
  }

  Result measure(bool in_order) {
    open_file();
    if (!in_order) {
      notice(fmt::format("{} {}: {}{}{}; the tables follow at the end",
                         request_.resume ? "resuming" : "running", request_.suite.name,
                         describe_forecast(forecast_run(header_, planned_)),
                         describe_extra_time(plan_.extra_time),
                         plan_.shuffled ? fmt::format(", shuffled with seed {}", seed_) : ""));
    }
    reporter_->begin_run(header_, planned_);
    listener_.emplace([this](const std::string& line) { reporter_->show_interval(line); });
    budget_.emplace(plan_.extra_time, forecast_run(header_, planned_).repetitions);
    std::optional<std::string> stopped;
    try {
      record_skipped();
      std::vector<int> repetitions;
      repetitions.reserve(plan_.points.size());
      for (const PlannedPoint& planned : plan_.points) repetitions.push_back(planned.settings->repetitions);
      for_each_turn(repetitions, plan_.shuffled, seed_, [&](const Turn& turn) { take(turn); });
      if (plan_.adds_repetitions) add_repetitions();
      // A stream that a signal cuts short still gives its figures.
      check_interrupt();
    } catch (const RunEnded& end) {
      stopped = end.what();
    }
    point_runner_.dismiss(stopped);
    return file_->finish(stopped);
  }

  void record_skipped() {
    const std::vector<PointResult> planned = std::move(planned_);
    for (size_t position = 0; position < planned.size(); ++position) {
      if (planned[position].status != Status::skipped || file_->points().contains(position)) continue;
      file_->begin_point(position, planned[position]);
      file_->end_point(position, Status::skipped, planned[position].reason);
    }
  }

  // What a stream had delivered when it broke off. False if there is nothing.
  bool keep_series(size_t position) {
    const auto series = listener_->sum_of_series();
    file_->add_intervals(position, series);
    return !series.empty();
  }

  // The points stay open until then.
  void add_repetitions() {
    const auto can_be_judged = [&](const PointResult& point) {
      point_runner_.coordinator().note_progress();
      return request_.can_be_judged(header_, point);
    };
    ExtraRounds{plan_,
                file_->points(),
                *budget_,
                can_be_judged,
                [&](const Turn& turn) { take(turn); },
                [&](const std::string& text) { notice(text); }}
        .run(seed_);
    for (const auto& [position, begun] : file_->points()) {
      if (!begun.has_ended) reporter_->end_point(file_->end_point(position, Status::ok));
    }
  }

  // So a point's repetitions differ by all that opening the devices and choosing the cores can change.
  void launch_for(int64_t round) {
    if (std::exchange(round_, round).value_or(round) == round || !plan_.shuffled) return;
    const Result before = point_runner_.describe_set_up();
    point_runner_.relaunch();
    ++launch_;
    if (const auto changes = set_up_differences(before, point_runner_.describe_set_up()); !changes.empty())
      throw RunEnded("the set-up changed during the run: " + changes.front());
  }

  // With any retries, which are paid for out of the extra time.
  Measurement repeat(const PreparedPoint& prepared, const Turn& turn, bool is_first) {
    Deadline began = std::chrono::steady_clock::now();
    const auto retries = [&](bool was_disturbed) {
      const Deadline now = std::chrono::steady_clock::now();
      if (!budget_->grant_retry(was_disturbed, now - began)) return false;
      began = now;
      return true;
    };
    Measurement measurement = point_runner_.repeat(prepared, turn.seed, is_first, retries);
    const Duration took = std::chrono::steady_clock::now() - began;
    if (is_planned(turn)) {
      budget_->count_planned(took);
    } else {
      budget_->spend(took);
    }
    measurement.repetition.launch = launch_;
    for (SetAside& attempt : measurement.set_aside) attempt.repetition.launch = launch_;
    return measurement;
  }

  bool is_planned(const Turn& turn) const {
    return turn.repetition < plan_.points[turn.position].settings->repetitions;
  }

  void take(const Turn& turn) {
    const auto begun = file_->points().find(turn.position);
    const bool is_new = begun == file_->points().end();
    if (!is_new && (begun->second.has_ended || std::ssize(begun->second.point.repetitions) > turn.repetition))
      return;
    launch_for(turn.round);
    PreparedPoint prepared = prepare(turn.position);
    // The planned repetitions have had all of a soak's time.
    if (!is_planned(turn))
      std::erase_if(prepared.order.groups.front().params.items,
                    [](const auto& item) { return item.first == "soak_ns"; });
    const bool was_checked = !is_new && begun->second.point.total(&Tally::checked_messages);
    if (is_new) file_->begin_point(turn.position, prepared.result);
    const auto end_as = [&](Status status, std::optional<std::string> reason) {
      reporter_->end_point(file_->end_point(turn.position, status, std::move(reason)));
    };
    Measurement measurement;
    listener_->forget_series();
    try {
      measurement = repeat(prepared, turn, !was_checked);
    } catch (const Unsupported& reason) {
      return end_as(Status::skipped, reason.what());
    } catch (const Failure& failure) {
      keep_series(turn.position);
      return end_as(Status::failed, failure.what());
    } catch (const RunEnded& end) {
      // A point with neither an outcome nor a repetition is not kept.
      if (keep_series(turn.position) && turn.repetition == 0) end_as(Status::failed, end.what());
      throw;
    }
    file_->add(turn.position, measurement);
    if (is_planned(turn)) reporter_->end_repetition();
    if (!plan_.adds_repetitions && turn.repetition + 1 == plan_.points[turn.position].settings->repetitions)
      end_as(Status::ok, std::nullopt);
  }

  const RunRequest& request_;
  PointRunner point_runner_;
  uint64_t seed_;
  SweepPlan plan_;
  Result header_;
  std::vector<PointResult> planned_;  // as prepared, or as an earlier launch left them
  BegunPoints earlier_points_;
  std::optional<ResultFile> file_;
  std::unique_ptr<Reporter> reporter_;
  std::optional<StreamListener> listener_;
  std::optional<TimeBudget> budget_;
  std::optional<int64_t> round_;  // of the last turn
  int64_t launch_ = 1;
};

}  // namespace

uint64_t random_seed() {
  std::random_device random;
  return (uint64_t{random()} << 32 | random()) & largest_seed;
}

LaunchName name_launch(std::string name) {
  const std::tm now = fmt::gmtime(std::time(nullptr));
  std::random_device random;
  const std::string id = fmt::format("{:08x}{:04x}", random(), random() & 0xffff);
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-'; }, '_');
  return {id, fmt::format("{:%Y-%m-%dT%H:%M:%S}Z", now),
          fmt::format("{:.64}-{:%Y%m%d-%H%M%S}-{:.6}.json", name, now, id)};
}

std::string path_for_result(const RunRequest& request) {
  if (!request.output.empty()) return request.output;
  make_folder_for(request.default_output, "--output");
  return request.default_output;
}

std::vector<std::string> list_points(const RunRequest& request) {
  return Runner(request).list();
}

std::vector<PointResult> rehearse_sweep(const RunRequest& request, bool as_json, std::FILE* plan,
                                        std::FILE* messages) {
  return Runner(request).rehearse(as_json, plan, messages);
}

Result run_sweep(const RunRequest& request, std::FILE* table, std::FILE* messages) {
  return Runner(request).run(table, messages);
}

}  // namespace rdmabench
