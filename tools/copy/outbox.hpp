#pragma once

#include <memory>
#include <mutex>

#include "tools/copy/sources.hpp"

namespace rdmabench {

// The client's side of one copy's files. It hands out their chunks in order, to whichever stream has a
// buffer.
class Outbox {
 public:
  struct Options {
    std::string destination;
    bool keeps_names = true;  // see Root::place()
    uint64_t chunk_bytes = 0;
    bool checksums = true;
    Trouble trouble;
    std::function<void(const std::string& path, const Digest&)> on_read;  // may be empty
  };

  // It brings the entries' identities up to date as it opens them.
  Outbox(Sources& sources, Options options, const std::atomic<bool>& stop);

  struct Chunk {
    ChunkLabel label;
    uint64_t bytes = 0;
  };

  // Reads the next chunk into the buffer; nothing after the last. From several threads at once. Throws
  // StepAborted.
  std::optional<Chunk> next(std::byte* buffer, StreamTimes& times);

  // When all streams have ended.
  const CopyCounts& counts() const { return counts_; }
  const std::vector<bool>& copied() const { return copied_; }

 private:
  struct Leaving;

  std::shared_ptr<Leaving> open(size_t index);
  std::string path_at_agent(const SourceEntry& entry) const;
  Seal seal(Leaving& file, std::span<const std::byte> last_chunk);

  Sources& sources_;
  Options options_;
  const std::atomic<bool>& stop_;

  std::mutex mutex_;  // for all below, and for the calls to `options_`
  size_t next_entry_ = 0;
  std::shared_ptr<Leaving> current_;
  uint64_t next_offset_ = 0;
  CopyCounts counts_;
  std::vector<bool> copied_;
};

}  // namespace rdmabench
