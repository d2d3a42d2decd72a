#include "tools/characterize/time_limit.hpp"

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>

#include "common/error.hpp"
#include "common/interrupt.hpp"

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

}  // namespace

std::optional<std::string> measure_until(Deadline deadline, PointRunner& point_runner,
                                         const std::function<void()>& work) {
  std::optional<Alarm> alarm(std::in_place, deadline);
  try {
    work();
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

Duration time_to_finish(Duration budget) {
  using namespace std::chrono_literals;
  return std::min<Duration>(300ms + budget / 50, 3s);
}

}  // namespace rdmabench::characterize
