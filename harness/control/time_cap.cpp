#include "harness/control/time_cap.hpp"

#include <fmt/format.h>

#include <condition_variable>
#include <mutex>

namespace rdmabench {

TimeCap::TimeCap(Rendezvous& rendezvous, Duration longest)
    : timer_([&rendezvous, longest](const std::stop_token& stop) {
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any().wait_for(lock, stop, longest, [] { return false; });
        if (stop.stop_requested()) return;
        rendezvous.end_run(
            fmt::format("the agent's --max-time of {} is up; measure the rest with --resume, or restart the "
                        "agent with a longer --max-time",
                        format_duration(longest)));
      }) {}

}  // namespace rdmabench
