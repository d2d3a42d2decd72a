#include "tools/characterize/characterize.hpp"

#include <fmt/format.h>

#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>
#include <utility>

#include "common/error.hpp"
#include "common/files.hpp"
#include "common/interrupt.hpp"
#include "common/result_file.hpp"
#include "tools/characterize/device_measurer.hpp"

namespace rdmabench::characterize {
namespace {

// A repetition can take far longer than was predicted, as when a peer stalls. This ends it as Ctrl-C would.
class Alarm {
 public:
  explicit Alarm(Deadline deadline)
      : thread_([this, deadline](const std::stop_token& stop) {
          std::mutex mutex;
          std::unique_lock lock(mutex);
          std::condition_variable_any().wait_until(lock, stop, deadline, [] { return false; });
          if (stop.stop_requested() || interrupted()) return;
          rang_ = true;
          std::raise(SIGTERM);
        }) {}

  bool rang() const { return rang_; }

 private:
  std::atomic<bool> rang_ = false;
  std::jthread thread_;
};

// Why the run ended early, if it did. Running out of time is its normal end.
std::optional<std::string> run_study(Study& study, PointRunner& point_runner,
                                     const Study::Progress& progress) {
  std::optional<Alarm> alarm(std::in_place, study.deadline());
  try {
    study.run(progress);
  } catch (const RunEnded& end) {
    const bool out_of_budget = alarm->rang();
    alarm.reset();
    point_runner.dismiss(out_of_budget ? "the budget ran out" : end.what());
    return out_of_budget ? std::nullopt : std::optional<std::string>(end.what());
  }
  alarm.reset();
  point_runner.dismiss(std::nullopt);
  return std::nullopt;
}

}  // namespace

Study::Outcome characterize_device(const Request& request) {
  const Deadline start = std::chrono::steady_clock::now();
  const auto& notice = request.coordinator.meet.notice;
  PointRunner point_runner(request.coordinator);
  DeviceMeasurer measurer(point_runner, request.settings, request.seed);
  Result header = point_runner.describe_set_up();
  header.label = request.label;
  header.started_at = request.started_at;
  header.seed = request.seed;
  Study study(measurer, std::move(header), start, request.budget);

  const std::string& path = request.output;
  BackupNotice on_first_write = notice;
  const auto save = [&](const Result& result) {
    write_result(path, result, std::exchange(on_first_write, {}));
  };
  std::string latest;
  const auto stopped = run_study(study, point_runner, [&](const std::string& subject) {
    if (has_passed(study.deadline()) || std::exchange(latest, subject) == subject) return;
    notice(fmt::format("{:3.0f} s of {:.0f}: {}", to_seconds(measurer.now() - start),
                       to_seconds(request.budget), subject));
    if (!is_stream(path)) save(study.conclude("it is still running, or was killed").result);
  });
  Study::Outcome outcome = study.conclude(stopped);
  save(outcome.result);
  return outcome;
}

}  // namespace rdmabench::characterize
