#include "tools/copy/sources.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "common/error.hpp"
#include "common/interrupt.hpp"

namespace rdmabench {
namespace {

namespace fs = std::filesystem;

bool is_same_time(const timespec& one, const timespec& other) {
  return one.tv_sec == other.tv_sec && one.tv_nsec == other.tv_nsec;
}

std::string without_last_slashes(std::string path) {
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

std::string name_at_destination(const std::string& path) {
  const std::string name = fs::path(path).filename();
  return name == "." || name == ".." ? "" : name;
}

class Scanner {
 public:
  Scanner(Sources& sources, const Trouble& trouble) : entries_(sources.entries), trouble_(trouble) {}

  // NOLINTNEXTLINE(misc-no-recursion): PATH_MAX bounds the depth
  void add(const std::string& path, size_t source, const std::string& inside, const struct stat& status) {
    check_interrupt();
    const mode_t type = status.st_mode & S_IFMT;
    if (type != S_IFREG && type != S_IFDIR && type != S_IFLNK)
      return trouble_(fmt::format("'{}' is not a file, a folder or a link, so it is left out", path));
    const EntryKind kind = type == S_IFREG   ? EntryKind::file
                           : type == S_IFDIR ? EntryKind::folder
                                             : EntryKind::link;
    std::vector<std::string> names;
    std::error_code error;
    if (kind == EntryKind::folder) {
      for (fs::directory_iterator next(path, error); !error && next != fs::directory_iterator();
           next.increment(error))
        names.push_back(next->path().filename());
    }
    if (error) return trouble_(fmt::format("cannot read the folder '{}': {}", path, error.message()));
    entries_.push_back(
        {kind, path, source, inside, FileIdentity(status), kind == EntryKind::folder && names.empty()});
    std::ranges::sort(names);
    for (const std::string& name : names) {
      const std::string child = fs::path(path) / name;
      struct stat of_child{};
      if (lstat(child.c_str(), &of_child) == 0)
        add(child, source, fs::path(inside) / name, of_child);
      else
        trouble_(fmt::format("cannot read '{}': {}", child, error_text(errno)));
    }
  }

 private:
  std::vector<SourceEntry>& entries_;
  const Trouble& trouble_;
};

// Else the later would replace the earlier, and both would count as copied.
void refuse_clashes(const Sources& sources) {
  std::set<std::string> taken;
  for (const SourceEntry& entry : sources.entries) {
    const std::string& own = sources.names[entry.source];
    const bool is_outermost = own.empty()
                                  ? !entry.inside.empty() && entry.inside.find('/') == std::string::npos
                                  : entry.inside.empty();
    if (!is_outermost || taken.insert(own + entry.inside).second) continue;
    throw UsageError(
        fmt::format("two sources would both be '{}' at the destination; copy them to different folders",
                    own + entry.inside));
  }
}

}  // namespace

FileIdentity::FileIdentity(const struct stat& status)
    : device(status.st_dev),
      inode(status.st_ino),
      size(S_ISDIR(status.st_mode) ? 0 : status.st_size),
      has_other_names(!S_ISDIR(status.st_mode) && status.st_nlink > 1),
      changed(status.st_ctim),
      attributes{status.st_mode & ALLPERMS, status.st_atim, status.st_mtim} {}

bool FileIdentity::matches(const struct stat& now) const {
  const FileIdentity other(now);
  return device == other.device && inode == other.inode && size == other.size &&
         is_same_time(attributes.modified, other.attributes.modified) && is_same_time(changed, other.changed);
}

uint64_t Sources::bytes() const {
  uint64_t total = 0;
  for (const SourceEntry& entry : entries) total += entry.identity.size;
  return total;
}

Sources scan_sources(const std::vector<std::string>& paths, bool to_be_deleted, const Trouble& trouble) {
  Sources sources;
  for (const std::string& given : paths) {
    const std::string path = without_last_slashes(given);
    struct stat status{};
    if (to_be_deleted && lstat(path.c_str(), &status) == 0 && S_ISLNK(status.st_mode))
      throw UsageError(fmt::format("--delete-source: '{}' is a symbolic link; name what it points to", path));
    if (stat(given.c_str(), &status) != 0) {
      const int error = errno;
      throw UsageError(fmt::format("cannot read '{}': {}; check the name", given, error_text(error)));
    }
    sources.names.push_back(name_at_destination(path));
    Scanner(sources, trouble).add(path, sources.names.size() - 1, "", status);
  }
  refuse_clashes(sources);
  return sources;
}

Sources memory_source(uint64_t bytes) {
  SourceEntry entry;
  entry.identity.size = bytes;
  const timespec now{std::time(nullptr), 0};
  entry.identity.attributes = {0644, now, now};
  return {{"memory"}, {entry}};
}

uint64_t delete_sources(const Sources& sources, const std::vector<bool>& copied, const Trouble& trouble) {
  // Removing one name of a file changes its status, so all that have several are looked at first.
  const auto is_unchanged = [](const SourceEntry& entry) {
    struct stat now{};
    return lstat(entry.path.c_str(), &now) == 0 && entry.identity.matches(now);
  };
  std::vector<bool> was_unchanged;
  was_unchanged.reserve(sources.entries.size());
  for (const SourceEntry& entry : sources.entries)
    was_unchanged.push_back(entry.identity.has_other_names && is_unchanged(entry));

  uint64_t removed = 0;
  bool kept_some = std::ranges::count(copied, false) > 0;
  for (size_t index = sources.entries.size(); index-- > 0;) {
    SourceEntry entry = sources.entries[index];
    if (!copied[index] || (entry.inside.empty() && sources.names[entry.source].empty())) continue;
    const bool is_folder = entry.kind == EntryKind::folder;
    if (struct stat now{}; was_unchanged[index] && lstat(entry.path.c_str(), &now) == 0)
      entry.identity.changed = now.st_ctim;
    if ((!is_folder || entry.is_empty_folder) && !is_unchanged(entry)) {
      trouble(fmt::format("'{}' has changed since it was read, so it is not removed", entry.path));
    } else if ((is_folder ? rmdir(entry.path.c_str()) : unlink(entry.path.c_str())) == 0) {
      ++removed;
      continue;
    } else if (const int error = errno; error != ENOTEMPTY || !kept_some) {
      trouble(fmt::format("cannot remove '{}': {}", entry.path, error_text(error)));
    }
    kept_some = true;
  }
  return removed;
}

}  // namespace rdmabench
