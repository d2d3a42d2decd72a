#pragma once

#include <unistd.h>

#include <utility>

#include "common/units.hpp"

namespace rdmabench {

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

void set_nonblocking(int descriptor);

// Waits for any of the poll(2) events. A signal ends the wait early.
bool wait_for(int descriptor, short events, int milliseconds);
// The same until a deadline, but it also returns when the other descriptor, unless that is -1, is readable.
bool wait_for_either(int descriptor, short events, int other, Deadline until);

}  // namespace rdmabench
