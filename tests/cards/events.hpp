// A completion channel, or a context's file of asynchronous events. It is a pipe.
#pragma once

#include <cstddef>
#include <cstdint>

namespace cards {

class EventFile {
 public:
  // An event of either kind begins with its object's cookie. Throws a Refusal if descriptors have run out.
  explicit EventFile(size_t event_size);
  EventFile(const EventFile&) = delete;
  EventFile& operator=(const EventFile&) = delete;
  ~EventFile();

  // The program reads from this, and closes it.
  int program_end() const { return program_end_; }

  // False if the program has left so many unread that there is no room.
  bool post(uint64_t cookie, uint32_t type = 0) const;
  // Takes back an object's unread events, and says how many. libibverbs waits for the others to be
  // acknowledged.
  uint32_t withdraw(uint64_t cookie) const;

 private:
  size_t event_size_;
  int program_end_ = -1;
  int read_end_ = -1;
  int write_end_ = -1;
};

}  // namespace cards
