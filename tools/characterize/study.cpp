#include "tools/characterize/study.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace rdmabench::characterize {
namespace {

// In order of importance.
constexpr std::array main_probes = {probe_latency, probe_bandwidth, probe_message_rate, probe_qp_cache};
constexpr std::array other_probes = {probe_inlining, probe_latency_steps, probe_numa,
                                     probe_atomics,  probe_region_cache,  probe_working_set};

// For letting the other end go, and writing the result.
Duration time_to_finish(Duration budget) {
  using namespace std::chrono_literals;
  return std::min<Duration>(300ms + budget / 50, 3s);
}

}  // namespace

Study::Study(Bench& bench, Result header, Deadline start, Duration budget)
    : bench_(bench),
      header_(std::move(header)),
      start_(start),
      budget_(budget),
      deadline_(start + budget - time_to_finish(budget)),
      lab_(bench, budget, deadline_) {
  for (const auto make : main_probes) seats_.push_back({make(lab_)});
  for (const auto make : other_probes) seats_.push_back({make(lab_)});
}

// A turn is a share of the time left, so that one slow probe cannot starve those after it. What a turn left
// undone is taken up in later passes, whose turns are longer.
void Study::run(const Progress& progress) {
  const std::span main_seats = std::span(seats_).first(main_probes.size());
  first_pass(main_seats, progress);
  further_pass(main_seats, 1.0 / 2, progress);
  first_pass(std::span(seats_).subspan(main_probes.size()), progress);
  further_pass(seats_, 1.0 / 3, progress);
  progress("repeating what varies");
  for (size_t repetitions = steady; repetitions <= decisive; ++repetitions) {
    lab_.begin_turn(1.0 / 4);
    lab_.steady_all(repetitions);
    revisit(1.0 / 20);
  }
  // New repetitions can move a bend, and a new bend can move the next.
  constexpr int most_passes = 3;
  for (int pass = 0; pass < most_passes && further_pass(seats_, 1, progress); ++pass) continue;
  constexpr int most_visits = 100;
  for (int visit = 0; visit < most_visits && lab_.disturbed_share() > busy_share; ++visit) revisit(1);
}

void Study::revisit(double share) {
  lab_.begin_turn(share);
  for (ThreadAssignment& seat : seats_) seat.probe->revisit();
}

void Study::first_pass(std::span<ThreadAssignment> seats, const Progress& progress) {
  for (const auto& [stage, words] : {std::pair{&Probe::survey, ""}, {&Probe::refine, ", more closely"}}) {
    for (ThreadAssignment& seat : seats) {
      progress(seat.probe->subject() + words);
      lab_.begin_turn(1.0 / 4);
      std::invoke(stage, *seat.probe);
      revisit(1.0 / 100);
    }
  }
}

// Whether it measured anything.
bool Study::further_pass(std::span<ThreadAssignment> seats, double share, const Progress& progress) {
  progress("what is still open");
  const size_t attempts_before = lab_.attempts();
  // Refining is cheap and decisive, so all of it goes ahead of the costly top of a survey.
  for (ThreadAssignment& seat : seats) {
    lab_.begin_turn(share / 2);
    seat.probe->refine();
  }
  for (ThreadAssignment& seat : seats) {
    seat.finished = false;
    lab_.begin_turn(share);
    seat.probe->survey();
    seat.probe->refine();
    seat.finished = !lab_.turn_was_cut_short();
  }
  return lab_.attempts() > attempts_before;
}

Study::Outcome Study::conclude(const std::optional<std::string>& stopped) const {
  Outcome outcome{header_};
  outcome.result.points = lab_.points();
  outcome.result.complete = !stopped;
  outcome.result.stopped = stopped;
  if (const double share = lab_.disturbed_share(); share > busy_share) {
    outcome.result.warnings.push_back(
        fmt::format("the repetitions of {:.0f}% of the points differ by over a tenth, so the rates and the "
                    "settings are in doubt; stop other work on both hosts, or name idle cores with --cpus",
                    100 * share));
  }
  Account account{budget_, bench_.now() - start_};
  for (const ThreadAssignment& seat : seats_) {
    seat.probe->conclude(outcome.conclusions);
    if (!seat.finished) account.unfinished.push_back(seat.probe->subject());
  }
  outcome.wanted_more_time = !account.unfinished.empty();
  outcome.summary = summarize_findings(lab_.ends(), outcome.result, outcome.conclusions, account);
  outcome.result.sections["findings"] = findings_json(outcome.conclusions.findings);
  outcome.result.sections["summary"] = summary_json(outcome.summary);
  return outcome;
}

}  // namespace rdmabench::characterize
