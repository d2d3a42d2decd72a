#include "tests/cards/events.hpp"

#include <fcntl.h>
#include <rdma/ib_user_verbs.h>
#include <unistd.h>

#include <array>
#include <vector>

#include "tests/cards/command.hpp"

namespace cards {

EventFile::EventFile(size_t event_size) : event_size_(event_size) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) refuse(errno, "no descriptor is left for an event file");
  program_end_ = ends[0];
  write_end_ = ends[1];
  fcntl(write_end_, F_SETFL, O_NONBLOCK);
  // A duplicate would share O_NONBLOCK with the program's end.
  read_end_ = open(fmt::format("/proc/self/fd/{}", program_end_).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (read_end_ >= 0) return;
  const int error = errno;
  for (const int end : ends) close(end);
  refuse(error, "an event file cannot be opened through /proc");
}

EventFile::~EventFile() {
  close(read_end_);
  close(write_end_);
}

bool EventFile::post(uint64_t cookie, uint32_t type) const {
  const ib_uverbs_async_event_desc event{.element = cookie, .event_type = type};
  return write(write_end_, &event, event_size_) > 0;
}

uint32_t EventFile::withdraw(uint64_t cookie) const {
  std::vector<ib_uverbs_async_event_desc> unread;
  for (ib_uverbs_async_event_desc event{}; read(read_end_, &event, event_size_) > 0;) unread.push_back(event);
  const size_t withdrawn = std::erase_if(unread, [&](const auto& event) { return event.element == cookie; });
  for (const auto& event : unread) post(event.element, event.event_type);
  return withdrawn;
}

}  // namespace cards
