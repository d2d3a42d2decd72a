#include "benchmarks/stream/link.hpp"

#include <endian.h>
#include <poll.h>

#include <algorithm>

#include "common/error.hpp"
#include "common/pattern.hpp"

namespace rdmabench {
namespace {

uint64_t check_word_of(const Note& note) {
  uint64_t check = 0;
  for (const uint64_t word : note) check = mix_bits(check + word);
  return check;
}

}  // namespace

std::optional<Note> Link::take() {
  if (arrived_.empty()) return std::nullopt;
  const Note note = arrived_.front();
  arrived_.pop_front();
  return note;
}

Link::Sealed Link::seal(const Note& note) {
  Sealed sealed{};
  for (size_t index = 0; index < note.size(); ++index) sealed[index] = htole64(note[index]);
  sealed.back() = htole64(check_word_of(note));
  return sealed;
}

void Link::deliver(const Sealed& sealed) {
  Note note{};
  for (size_t index = 0; index < note.size(); ++index) note[index] = le64toh(sealed[index]);
  if (le64toh(sealed.back()) != check_word_of(note))
    throw Failure(
        "payload check failed: a notice arrived damaged; suspect the NIC, its firmware or the memory");
  arrived_.push_back(note);
}

bool Link::wait_on(int own, short events, int other, Deadline until) {
  const int64_t left = std::max<Duration>(until - std::chrono::steady_clock::now(), Duration::zero()).count();
  const timespec longest{left / 1'000'000'000, left % 1'000'000'000};
  std::array<pollfd, 2> requests = {{{.fd = own, .events = events}, {.fd = other, .events = POLLIN}}};
  return ppoll(requests.data(), requests.size(), &longest, nullptr) > 0 && requests[0].revents != 0;
}

}  // namespace rdmabench
