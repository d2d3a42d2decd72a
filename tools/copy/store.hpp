#pragma once

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "tools/copy/partial_file.hpp"

namespace rdmabench {

// The agent's side of one copy's files. Streams put chunks in; one more thread syncs and names the files that
// are whole, so that a small file does not hold up its stream. Errors throw Failure, or StepAborted once
// `stop` is set.
class Store {
 public:
  // Without a root it checks what comes and discards it.
  Store(const Root* root, bool checksums, const std::atomic<bool>& stop);
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  // Unless it was finished, removes what is partial and the empty folders that it made.
  ~Store();

  // See Root::place().
  bool place(const Placing& placing);

  void put(const ChunkLabel& label, std::span<const std::byte> chunk, StreamTimes& times);
  void end_input();

  // Returns after end_input(), when all is on disk and the folders have their modes and times.
  void commit_all();

  const CopyCounts& counts() const { return counts_; }
  // Whether a thread is in a call to the file system, which may rightly take long.
  bool is_at_disk() const { return at_disk_ > 0; }
  uint64_t disk_calls() const { return disk_calls_; }

 private:
  struct Arriving;
  class AtDisk;

  std::shared_ptr<Arriving> find(const ChunkLabel& label);
  Descriptor parent_of(PathView path);
  void note_made(PathView folder);
  void open(Arriving& file, const ChunkLabel& label);
  void put_file(const ChunkLabel& label, std::span<const std::byte> chunk, StreamTimes& times);
  void put_other(const ChunkLabel& label, std::span<const std::byte> chunk);
  void queue(std::unique_ptr<PartialFile> file);
  std::vector<std::unique_ptr<PartialFile>> next_batch();
  void settle_folders();

  const Root* root_;
  bool checksums_;
  const std::atomic<bool>& stop_;
  std::atomic<int> at_disk_{0};
  std::atomic<uint64_t> disk_calls_{0};
  bool is_finished_ = false;

  std::mutex mutex_;  // for all below
  std::condition_variable changed_;
  std::map<uint64_t, std::shared_ptr<Arriving>> arriving_;
  std::vector<std::unique_ptr<PartialFile>> whole_;
  bool input_ended_ = false;
  std::map<PathNames, std::optional<FileAttributes>>
      folders_;  // whose entries have changed, or that were sent
  std::set<PathNames> made_;
  std::set<PathNames> swept_;
  CopyCounts counts_;
};

}  // namespace rdmabench
