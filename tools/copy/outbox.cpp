#include "tools/copy/outbox.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <cstring>
#include <filesystem>
#include <thread>

#include "common/descriptor.hpp"
#include "common/error.hpp"

namespace rdmabench {
namespace {

constexpr int ended_early = -1;

// 0, an errno or ended_early.
int read_fully(const Descriptor& file, std::span<std::byte> place, uint64_t offset) {
  for (size_t done = 0; done < place.size();) {
    const ssize_t got =
        pread(file.get(), &place[done], place.size() - done, static_cast<off_t>(offset + done));
    if (got == 0) return ended_early;
    if (got < 0 && errno != EINTR) return errno;
    done += std::max<ssize_t>(got, 0);
  }
  return 0;
}

// File times move in ticks, so a write within the tick of the last one would leave no trace.
void let_tick_pass(const timespec& changed) {
  constexpr Duration tick = std::chrono::milliseconds(10);
  const Duration age = std::chrono::system_clock::now().time_since_epoch() -
                       std::chrono::seconds(changed.tv_sec) - Duration(changed.tv_nsec);
  if (std::chrono::abs(age) < tick) std::this_thread::sleep_for(tick);
}

}  // namespace

struct Outbox::Leaving {
  Leaving(ChunkLabel first, bool checksums) : label(std::move(first)), progress(label.size, checksums) {}

  ChunkLabel label;
  FileProgress progress;
  Descriptor file;
  std::string link_target;
  std::atomic<int> error{0};
};

Outbox::Outbox(Sources& sources, Options options, const std::atomic<bool>& stop)
    : sources_(sources), options_(std::move(options)), stop_(stop), copied_(sources.entries.size()) {}

std::string Outbox::path_at_agent(const SourceEntry& entry) const {
  std::string path = options_.destination;
  for (const std::string& more : {options_.keeps_names ? sources_.names[entry.source] : "", entry.inside}) {
    if (!more.empty()) path += (path.empty() ? "" : "/") + more;
  }
  return path;
}

// Null if there is nothing to send.
std::shared_ptr<Outbox::Leaving> Outbox::open(size_t index) {
  SourceEntry& entry = sources_.entries[index];
  const auto give_up = [&](const std::string& cause) {
    options_.trouble(fmt::format("cannot read '{}': {}", entry.path, cause));
    return nullptr;
  };
  // The folder that receives the contents of "tree/." keeps its own mode and times.
  if (options_.keeps_names && entry.inside.empty() && sources_.names[entry.source].empty()) {
    copied_[index] = true;
    return nullptr;
  }
  Descriptor file;
  std::string target;
  if (entry.kind == EntryKind::link) {
    std::error_code error;
    target = std::filesystem::read_symlink(entry.path, error);
    if (error) return give_up(error.message());
  } else if (entry.kind == EntryKind::file && !entry.path.empty()) {
    // Something else may have taken its place since the scan, and opening a pipe would block.
    const int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | (entry.inside.empty() ? 0 : O_NOFOLLOW);
    file = Descriptor(::open(entry.path.c_str(), flags));
    struct stat status{};
    if (!file || fstat(file.get(), &status) != 0) return give_up(error_text(errno));
    if (!S_ISREG(status.st_mode)) return give_up("it is no longer a file");
    entry.identity = FileIdentity(status);
    let_tick_pass(status.st_ctim);
    posix_fadvise(file.get(), 0, 0, POSIX_FADV_SEQUENTIAL);
  }
  ChunkLabel label{.kind = entry.kind,
                   .entry = index,
                   .size = entry.kind == EntryKind::link ? target.size() : entry.identity.size,
                   .attributes = entry.identity.attributes,
                   .path = path_at_agent(entry)};
  if (label.path.size() > longest_path) return give_up("its path at the agent would be too long");
  auto leaving =
      std::make_shared<Leaving>(std::move(label), options_.checksums && entry.kind == EntryKind::file);
  leaving->file = std::move(file);
  leaving->link_target = std::move(target);
  return leaving;
}

std::optional<Outbox::Chunk> Outbox::next(std::byte* buffer, StreamTimes& times) {
  std::shared_ptr<Leaving> file;
  Chunk chunk;
  {
    const Stopwatch reading(times.disk);
    std::unique_lock lock(mutex_);
    for (; !current_; next_offset_ = 0) {
      if (next_entry_ == sources_.entries.size()) return std::nullopt;
      current_ = open(next_entry_++);
    }
    file = current_;
    chunk = {file->label, std::min(options_.chunk_bytes, file->label.size - next_offset_)};
    chunk.label.offset = std::exchange(next_offset_, next_offset_ + chunk.bytes);
    if (next_offset_ == file->label.size) current_.reset();
    lock.unlock();

    std::memcpy(buffer, file->link_target.data(), file->link_target.size());
    // After an error the rest is sent unread, for the agent to count off and discard.
    if (file->file && file->error == 0) {
      if (const int error = read_fully(file->file, {buffer, chunk.bytes}, chunk.label.offset))
        file->error = error;
    }
  }
  if (file->progress.add(chunk.label.offset, {buffer, chunk.bytes}, stop_, times))
    chunk.label.seal = seal(*file, {buffer, chunk.bytes});
  return chunk;
}

Seal Outbox::seal(Leaving& file, std::span<const std::byte> last_chunk) {
  const SourceEntry& entry = sources_.entries[file.label.entry];
  const bool is_file = entry.kind == EntryKind::file;
  const Digest digest = is_file ? file.progress.digest() : Digest{.low = short_checksum(last_chunk)};
  struct stat now{};
  std::byte beyond{};
  const bool has_changed = file.file && (fstat(file.file.get(), &now) != 0 || !entry.identity.matches(now) ||
                                         read_fully(file.file, {&beyond, 1}, file.label.size) == 0);
  const std::lock_guard lock(mutex_);
  if (file.error > 0) {
    options_.trouble(fmt::format("cannot read '{}': {}", entry.path, error_text(file.error)));
  } else if (has_changed || file.error == ended_early) {
    options_.trouble(
        fmt::format("'{}' changed while it was read, so it is not copied; try again", entry.path));
  } else {
    copied_[file.label.entry] = true;
    counts_.add(file.label, digest);
    if (is_file && options_.on_read) options_.on_read(entry.path, digest);
    return {digest};
  }
  return {digest, true};
}

}  // namespace rdmabench
