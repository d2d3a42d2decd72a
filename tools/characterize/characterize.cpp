#include "tools/characterize/characterize.hpp"

#include <fmt/format.h>

#include <utility>

#include "common/files.hpp"
#include "common/result_file.hpp"
#include "tools/characterize/device_measurer.hpp"
#include "tools/characterize/time_limit.hpp"

namespace rdmabench::characterize {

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
  const auto progress = [&](const std::string& subject) {
    if (has_passed(study.deadline()) || std::exchange(latest, subject) == subject) return;
    notice(fmt::format("{:3.0f} s of {:.0f}: {}", to_seconds(measurer.now() - start),
                       to_seconds(request.budget), subject));
    if (!is_stream(path)) save(study.conclude("it is still running, or was killed").result);
  };
  const auto stopped = measure_until(study.deadline(), point_runner, [&] { study.run(progress); });
  Study::Outcome outcome = study.conclude(stopped);
  save(outcome.result);
  return outcome;
}

}  // namespace rdmabench::characterize
