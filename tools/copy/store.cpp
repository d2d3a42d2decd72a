#include "tools/copy/store.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <ranges>

#include "common/error.hpp"
#include "harness/control/rendezvous.hpp"

namespace rdmabench {
namespace {

// Each holds a descriptor.
constexpr size_t most_whole_files = 128;
constexpr Duration stop_check_interval = std::chrono::milliseconds(20);

[[noreturn]] void fail_chunks() {
  throw Failure("the chunks do not make up whole files; run the same version at both ends");
}

PathView above(PathView path) {
  return path.first(path.size() - 1);
}

PathNames entry_path(const ChunkLabel& label) {
  PathNames path = names_along(label.path);
  if (path.empty()) fail_chunks();
  return path;
}

}  // namespace

struct Store::Arriving {
  Arriving(uint64_t bytes, bool checksums) : size(bytes), progress(bytes, checksums) {}

  uint64_t size;
  FileProgress progress;
  std::mutex mutex;  // for the two below
  std::unique_ptr<PartialFile> partial;
  std::optional<Seal> seal;
};

class Store::AtDisk {
 public:
  explicit AtDisk(Store& store) : count_(store.at_disk_) {
    ++count_;
    ++store.disk_calls_;
  }
  AtDisk(const AtDisk&) = delete;
  AtDisk& operator=(const AtDisk&) = delete;
  ~AtDisk() { --count_; }

 private:
  std::atomic<int>& count_;
};

Store::Store(const Root* root, bool checksums, const std::atomic<bool>& stop)
    : root_(root), checksums_(checksums), stop_(stop) {}

Store::~Store() {
  if (is_finished_) return;
  arriving_.clear();
  whole_.clear();
  for (const PathNames& folder : std::views::reverse(made_)) {
    try {
      unlinkat(root_->find_folder(above(folder)).get(), folder.back().c_str(), AT_REMOVEDIR);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): something else has taken its place
    }
  }
}

bool Store::place(const Placing& placing) {
  return root_ == nullptr || root_->place(placing, [this](PathView folder) { note_made(folder); });
}

void Store::note_made(PathView folder) {
  const std::lock_guard lock(mutex_);
  made_.emplace(folder.begin(), folder.end());
  folders_.try_emplace({folder.begin(), folder.end() - 1});
}

// A folder of the tree is private until it gets its own mode, at the end.
Descriptor Store::parent_of(PathView path) {
  Descriptor parent = root_->make_folder(above(path), 0700, [this](PathView folder) { note_made(folder); });
  const std::lock_guard lock(mutex_);
  folders_.try_emplace({path.begin(), path.end() - 1});
  return parent;
}

void Store::put(const ChunkLabel& label, std::span<const std::byte> chunk, StreamTimes& times) {
  if (chunk.size() > label.size - label.offset) fail_chunks();
  if (label.kind == EntryKind::file) return put_file(label, chunk, times);
  const Stopwatch writing(times.disk);
  put_other(label, chunk);
}

void Store::put_other(const ChunkLabel& label, std::span<const std::byte> chunk) {
  const PathNames path = entry_path(label);
  // Its digest is always there: a wrong target would be as bad as a wrong name.
  if (!label.seal || label.seal->digest.low != short_checksum(chunk))
    throw Failure(fmt::format("the link '{}' arrived damaged; suspect the NIC, its firmware or the memory",
                              label.path));
  if (root_ != nullptr) {
    const AtDisk busy(*this);
    if (label.kind == EntryKind::link)
      publish_link(parent_of(path), path, {reinterpret_cast<const char*>(chunk.data()), chunk.size()},
                   label.attributes);
    else
      root_->make_folder(path, 0700, [this](PathView folder) { note_made(folder); });
  }
  const std::lock_guard lock(mutex_);
  if (root_ != nullptr && label.kind == EntryKind::folder) folders_[path] = label.attributes;
  counts_.add(label, {});
}

std::shared_ptr<Store::Arriving> Store::find(const ChunkLabel& label) {
  const std::lock_guard lock(mutex_);
  auto& file = arriving_[label.entry];
  if (!file) file = std::make_shared<Arriving>(label.size, checksums_);
  if (file->size != label.size) fail_chunks();
  return file;
}

void Store::open(Arriving& file, const ChunkLabel& label) {
  const std::lock_guard lock(file.mutex);
  if (label.seal) file.seal = label.seal;
  if (root_ == nullptr || file.partial) return;
  const PathNames path = entry_path(label);
  file.partial = std::make_unique<PartialFile>(parent_of(path), path, label.size);
  if (!file.partial->is_hidden()) return;
  if (const std::lock_guard all(mutex_); !swept_.emplace(path.begin(), path.end() - 1).second) return;
  sweep_abandoned(parent_of(path));
}

void Store::put_file(const ChunkLabel& label, std::span<const std::byte> chunk, StreamTimes& times) {
  const auto file = find(label);
  {
    const Stopwatch writing(times.disk);
    const AtDisk busy(*this);
    open(*file, label);
    if (file->partial) file->partial->write(label.offset, chunk);
  }
  if (!file->progress.add(label.offset, chunk, stop_, times)) return;

  if (!file->seal) fail_chunks();
  const Digest digest = file->progress.digest();
  if (digest != file->seal->digest) {
    throw Failure(
        fmt::format("the checksum of '{}' is {} at the client and {} at the agent, so it was not kept; "
                    "suspect the NIC, its "
                    "firmware or the memory",
                    label.path, file->seal->digest.text(), digest.text()));
  }
  {
    const std::lock_guard lock(mutex_);
    arriving_.erase(label.entry);
    if (file->seal->spoiled) return;
    counts_.add(label, digest);
  }
  if (!file->partial) return;
  const Stopwatch writing(times.disk);
  const AtDisk busy(*this);
  file->partial->complete(label.attributes);
  queue(std::move(file->partial));
}

void Store::queue(std::unique_ptr<PartialFile> file) {
  std::unique_lock lock(mutex_);
  while (whole_.size() >= most_whole_files) {
    if (stop_) throw StepAborted();
    changed_.wait_for(lock, stop_check_interval);
  }
  whole_.push_back(std::move(file));
  changed_.notify_all();
}

void Store::end_input() {
  const std::lock_guard lock(mutex_);
  if (!arriving_.empty()) fail_chunks();
  input_ended_ = true;
  changed_.notify_all();
}

std::vector<std::unique_ptr<PartialFile>> Store::next_batch() {
  std::unique_lock lock(mutex_);
  while (whole_.empty() && !input_ended_) {
    if (stop_) throw StepAborted();
    changed_.wait_for(lock, stop_check_interval);
  }
  changed_.notify_all();
  return std::exchange(whole_, {});
}

void Store::commit_all() {
  for (auto batch = next_batch(); !batch.empty(); batch = next_batch()) {
    const AtDisk busy(*this);
    // All are synced before any is named, so that one commit of a journal can serve them all.
    for (const auto& file : batch) file->sync();
    for (const auto& file : batch) file->publish(parent_of(file->path()));
  }
  settle_folders();
  is_finished_ = true;
}

// The deepest first, since a folder's mode may shut us out of it.
void Store::settle_folders() {
  for (const auto& [path, attributes] : std::views::reverse(folders_)) {
    if (stop_) throw StepAborted();
    const AtDisk busy(*this);
    const Descriptor folder(openat(root_->find_folder(path).get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!folder) fail_at_agent("open the folder", path);
    if (attributes) set_attributes(folder, path, *attributes);
    if (fsync(folder.get()) != 0 && errno != EINVAL) fail_at_agent("write the folder", path);
  }
}

}  // namespace rdmabench
