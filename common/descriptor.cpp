#include "common/descriptor.hpp"

#include <fcntl.h>
#include <poll.h>

namespace rdmabench {

void set_nonblocking(int descriptor) {
  fcntl(descriptor, F_SETFL, fcntl(descriptor, F_GETFL) | O_NONBLOCK);
}

bool wait_for(int descriptor, short events, int milliseconds) {
  pollfd request{.fd = descriptor, .events = events};
  return poll(&request, 1, milliseconds) > 0;
}

}  // namespace rdmabench
