#include "benchmarks/stream/link.hpp"

#include <endian.h>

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

}  // namespace rdmabench
