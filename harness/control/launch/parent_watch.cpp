#include "harness/control/launch/parent_watch.hpp"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

namespace rdmabench {

ParentWatch::ParentWatch(int descriptor, Deadline deadline, Duration grace)
    : deadline_(deadline), watcher_([this, descriptor, grace](const std::stop_token& stop) {
        pollfd request{.fd = descriptor, .events = POLLIN};
        std::array<char, 256> ignored{};
        for (Deadline cut = Deadline::max(); !has_passed(std::min(cut, deadline_.load()));) {
          if (stop.stop_requested()) return;
          if (poll(&request, 1, 100) <= 0) continue;
          const ssize_t bytes = read(request.fd, ignored.data(), ignored.size());
          if (bytes > 0 || (bytes < 0 && (errno == EAGAIN || errno == EINTR))) continue;
          request.fd = -1;
          cut = deadline_in(grace);
        }
        kill(getpid(), SIGTERM);
      }) {}

}  // namespace rdmabench
