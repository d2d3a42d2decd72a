#pragma once

#include <ctime>
#include <optional>
#include <span>
#include <string>

#include "tools/copy/checksum.hpp"

namespace rdmabench {

enum class EntryKind : uint8_t { file, folder, link };

struct FileAttributes {
  uint32_t mode = 0;
  timespec accessed{};
  timespec modified{};
};

// What the client knows of a file once it has read all of it.
struct Seal {
  Digest digest;
  bool spoiled = false;  // it could not be read whole and unchanged, so it must not appear
};

// Travels behind each chunk and describes it in full, since any stream may be the first to bring a file.
// A link's one chunk is its target, and a folder's is empty.
struct ChunkLabel {
  EntryKind kind = EntryKind::file;
  uint64_t entry = 0;
  uint64_t size = 0;
  uint64_t offset = 0;
  FileAttributes attributes;
  std::optional<Seal> seal;  // on one chunk of each file
  std::string path;          // under the root; any bytes
};

constexpr size_t longest_path = 7680;
constexpr size_t label_room = 8192;

// Returns its length, which is at most label_room.
size_t write_label(const ChunkLabel& label, std::byte* place);
// Throws Failure.
ChunkLabel read_label(std::span<const std::byte> bytes);

// What has been copied.
struct CopyCounts {
  uint64_t files = 0;
  uint64_t folders = 0;
  uint64_t links = 0;
  uint64_t bytes = 0;
  Digest digest;  // the sum over the files

  bool operator==(const CopyCounts&) const = default;
  void add(const ChunkLabel& last, const Digest& of_file);
};

}  // namespace rdmabench
