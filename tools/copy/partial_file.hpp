#pragma once

#include <span>
#include <string>

#include "tools/copy/label.hpp"
#include "tools/copy/root.hpp"

namespace rdmabench {

// A file that is being received. It has no name, so it is gone even if the agent is killed. Where the file
// system cannot do that, it has a hidden one that the destructor removes. Errors throw Failure.
class PartialFile {
 public:
  enum class Naming { none_if_possible, hidden };

  PartialFile(Descriptor folder, PathNames path, uint64_t size, Naming naming = Naming::none_if_possible);
  PartialFile(const PartialFile&) = delete;
  PartialFile& operator=(const PartialFile&) = delete;
  ~PartialFile();

  const PathNames& path() const { return path_; }
  bool is_hidden() const { return !hidden_name_.empty(); }

  // From several threads at once.
  void write(uint64_t offset, std::span<const std::byte> bytes);

  // In this order. The first starts the disk on what is left, and the second waits for it.
  void complete(const FileAttributes& attributes);
  void sync();
  // Takes the place of any file that has the name, in one step.
  void publish(const Descriptor& folder);

 private:
  PathNames path_;
  Descriptor folder_;  // kept only with a hidden name
  std::string hidden_name_;
  Descriptor file_;
};

// Makes or replaces a symbolic link, in one step.
void publish_link(const Descriptor& folder, PathView path, const std::string& target,
                  const FileAttributes& attributes);

// Without the set-user-ID and set-group-ID bits: they would be the agent's user's.
void set_attributes(const Descriptor& file, PathView path, const FileAttributes& attributes);

// Removes the hidden files that killed agents left in the folder.
void sweep_abandoned(const Descriptor& folder);

}  // namespace rdmabench
