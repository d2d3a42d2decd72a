#include "tools/copy/label.hpp"

#include <endian.h>

#include <array>
#include <cstring>

#include "common/error.hpp"

namespace rdmabench {
namespace {

using LabelWords = std::array<uint64_t, 12>;
static_assert(sizeof(LabelWords) + longest_path <= label_room);

enum SealState : uint64_t { unsealed, sealed, spoiled };

}  // namespace

size_t write_label(const ChunkLabel& label, std::byte* place) {
  const auto word = [](auto value) { return htole64(static_cast<uint64_t>(value)); };
  const auto& [mode, accessed, modified] = label.attributes;
  const Digest digest = label.seal.value_or(Seal{}).digest;
  const SealState state = !label.seal ? unsealed : label.seal->spoiled ? spoiled : sealed;
  const LabelWords words = {word(label.kind),
                            word(label.entry),
                            word(label.size),
                            word(label.offset),
                            word(mode),
                            word(accessed.tv_sec),
                            word(accessed.tv_nsec),
                            word(modified.tv_sec),
                            word(modified.tv_nsec),
                            word(state),
                            word(digest.high),
                            word(digest.low)};
  std::memcpy(place, &words, sizeof words);
  std::memcpy(place + sizeof words, label.path.data(), label.path.size());
  return sizeof words + label.path.size();
}

ChunkLabel read_label(std::span<const std::byte> bytes) {
  constexpr const char* malformed = "a chunk's label cannot be read; run the same version at both ends";
  LabelWords words;
  if (bytes.size() < sizeof words) throw Failure(malformed);
  std::memcpy(&words, bytes.data(), sizeof words);
  for (uint64_t& word : words) word = le64toh(word);
  const auto& [kind, entry, size, offset, mode, accessed, accessed_ns, modified, modified_ns, state, high,
               low] = words;
  if (kind > static_cast<uint64_t>(EntryKind::link) || size > INT64_MAX || offset > size || state > spoiled)
    throw Failure(malformed);
  const auto time = [](uint64_t seconds, uint64_t nanoseconds) {
    return timespec{static_cast<time_t>(seconds), static_cast<long>(nanoseconds % 1'000'000'000)};
  };
  return {static_cast<EntryKind>(kind),
          entry,
          size,
          offset,
          {static_cast<uint32_t>(mode), time(accessed, accessed_ns), time(modified, modified_ns)},
          state == unsealed ? std::nullopt : std::optional(Seal{{high, low}, state == spoiled}),
          {reinterpret_cast<const char*>(bytes.data()) + sizeof words, bytes.size() - sizeof words}};
}

void CopyCounts::add(const ChunkLabel& last, const Digest& of_file) {
  ++(last.kind == EntryKind::file ? files : last.kind == EntryKind::folder ? folders : links);
  if (last.kind != EntryKind::file) return;
  bytes += last.size;
  digest.add(of_file);
}

}  // namespace rdmabench
