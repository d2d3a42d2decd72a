#include "tools/characterize/study.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "tools/characterize/time_limit.hpp"

namespace rdmabench::characterize {
namespace {

// In order of importance.
constexpr std::array main_experiments = {
    latency_experiment,    bandwidth_experiment, message_rate_experiment, read_sizes_experiment,
    send_sizes_experiment, mtu_experiment,       qp_cache_experiment};
constexpr std::array other_experiments = {inlining_experiment,     latency_steps_experiment,
                                          numa_experiment,         atomics_experiment,
                                          region_cache_experiment, working_set_experiment};

}  // namespace

Study::Study(Measurer& measurer, Result header, Deadline start, Duration budget)
    : measurer_(measurer),
      header_(std::move(header)),
      start_(start),
      budget_(budget),
      deadline_(start + budget - time_to_finish(budget)),
      scheduler_(measurer, budget, deadline_) {
  for (const auto make : main_experiments) tasks_.push_back({make(scheduler_)});
  for (const auto make : other_experiments) tasks_.push_back({make(scheduler_)});
}

// A turn is a share of the time left, so that one slow experiment cannot starve those after it. What a turn
// left undone is taken up in later passes, whose turns are longer.
void Study::run(const Progress& progress) {
  const std::span main_tasks = std::span(tasks_).first(main_experiments.size());
  first_pass(main_tasks, progress);
  further_pass(main_tasks, 1.0 / 2, progress);
  first_pass(std::span(tasks_).subspan(main_experiments.size()), progress);
  further_pass(tasks_, 1.0 / 3, progress);
  progress("repeating what varies");
  for (size_t repetitions = steady; repetitions <= decisive; ++repetitions) {
    scheduler_.begin_turn(1.0 / 4);
    scheduler_.steady_all(repetitions);
    revisit(1.0 / 20);
  }
  // New repetitions can move a knee, and a new knee can move the next.
  constexpr int most_passes = 3;
  for (int pass = 0; pass < most_passes && further_pass(tasks_, 1, progress); ++pass) continue;
  constexpr int most_visits = 100;
  for (int visit = 0; visit < most_visits && scheduler_.disturbed_share() > busy_share; ++visit) revisit(1);
}

void Study::revisit(double share) {
  scheduler_.begin_turn(share);
  for (Task& task : tasks_) task.experiment->revisit();
}

void Study::first_pass(std::span<Task> tasks, const Progress& progress) {
  for (const auto& [stage, words] :
       {std::pair{&Experiment::survey, ""}, {&Experiment::refine, ", more closely"}}) {
    for (Task& task : tasks) {
      progress(task.experiment->subject() + words);
      scheduler_.begin_turn(1.0 / 4);
      std::invoke(stage, *task.experiment);
      revisit(1.0 / 100);
    }
  }
}

// Whether it measured anything.
bool Study::further_pass(std::span<Task> tasks, double share, const Progress& progress) {
  progress("what is still open");
  const size_t attempts_before = scheduler_.attempts();
  // Refining is cheap and decisive, so all of it goes ahead of the costly top of a survey.
  for (Task& task : tasks) {
    scheduler_.begin_turn(share / 2);
    task.experiment->refine();
  }
  for (Task& task : tasks) {
    task.finished = false;
    scheduler_.begin_turn(share);
    task.experiment->survey();
    task.experiment->refine();
    task.finished = !scheduler_.turn_was_cut_short();
  }
  return scheduler_.attempts() > attempts_before;
}

Study::Outcome Study::conclude(const std::optional<std::string>& stopped) const {
  Outcome outcome{header_};
  outcome.result.points = scheduler_.points();
  outcome.result.complete = !stopped;
  outcome.result.stopped = stopped;
  if (scheduler_.disturbed_share() > busy_share) {
    outcome.result.warnings.emplace_back(
        "the repetitions of many points differ widely, so the rates and the settings are in doubt; stop "
        "other "
        "work on both hosts, or name idle cores with --cpus");
  }
  TimeUse time_use{budget_, measurer_.now() - start_};
  for (const Task& task : tasks_) {
    task.experiment->conclude(outcome.conclusions);
    if (!task.finished) time_use.unfinished.push_back(task.experiment->subject());
  }
  outcome.wanted_more_time = !time_use.unfinished.empty();
  outcome.summary = summarize_findings(scheduler_.ends(), outcome.result, outcome.conclusions, time_use);
  outcome.result.sections["findings"] = findings_json(outcome.conclusions.findings);
  outcome.result.sections["summary"] = summary_json(outcome.summary);
  return outcome;
}

}  // namespace rdmabench::characterize
