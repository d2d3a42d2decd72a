#pragma once

#include <sys/stat.h>

#include <functional>
#include <string>
#include <vector>

#include "tools/copy/label.hpp"

namespace rdmabench {

// Enough of a file's status to tell later whether it is still the same.
struct FileIdentity {
  FileIdentity() = default;
  explicit FileIdentity(const struct stat& status);

  bool matches(const struct stat& now) const;

  uint64_t device = 0;
  uint64_t inode = 0;
  uint64_t size = 0;
  bool has_other_names = false;
  timespec changed{};
  FileAttributes attributes;
};

struct SourceEntry {
  EntryKind kind = EntryKind::file;
  std::string path;  // here; empty for bytes from memory
  size_t source = 0;
  std::string inside;  // below its source; empty for the source itself
  FileIdentity identity;
  bool is_empty_folder = false;
};

// Told of what could not be copied or removed. The rest goes on.
using Trouble = std::function<void(const std::string&)>;

struct Sources {
  std::vector<std::string>
      names;  // at the destination; empty for one like "tree/.", which gives its contents
  std::vector<SourceEntry> entries;  // a folder comes before what is in it

  uint64_t bytes() const;
};

// A source that is a symbolic link is followed, and a link within a tree is an entry. Throws UsageError for a
// source that is missing, and for two that would land on each other.
Sources scan_sources(const std::vector<std::string>& paths, bool to_be_deleted, const Trouble& trouble);
Sources memory_source(uint64_t bytes);

// Removes the entries that were copied and are still as they were then. Returns how many.
uint64_t delete_sources(const Sources& sources, const std::vector<bool>& copied, const Trouble& trouble);

}  // namespace rdmabench
