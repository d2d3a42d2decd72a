#include "common/descriptor.hpp"

#include <fcntl.h>
#include <poll.h>

#include <algorithm>
#include <array>

namespace rdmabench {

void set_nonblocking(int descriptor) {
  fcntl(descriptor, F_SETFL, fcntl(descriptor, F_GETFL) | O_NONBLOCK);
}

bool wait_for(int descriptor, short events, int milliseconds) {
  pollfd request{.fd = descriptor, .events = events};
  return poll(&request, 1, milliseconds) > 0;
}

bool wait_for_either(int descriptor, short events, int other, Deadline until) {
  const int64_t left = std::max<Duration>(until - std::chrono::steady_clock::now(), Duration::zero()).count();
  const timespec longest{left / 1'000'000'000, left % 1'000'000'000};
  std::array<pollfd, 2> requests = {{{.fd = descriptor, .events = events}, {.fd = other, .events = POLLIN}}};
  return ppoll(requests.data(), requests.size(), &longest, nullptr) > 0 && requests[0].revents != 0;
}

}  // namespace rdmabench
