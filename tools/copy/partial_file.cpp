#include "tools/copy/partial_file.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <array>

#include "harness/control/greeting.hpp"

namespace rdmabench {
namespace {

constexpr std::string_view hidden_prefix = ".rdmabench-partial-";
// The disk is started on each such stretch as it fills, so that it works while the network does.
constexpr uint64_t write_behind = 8 * mebibyte;

std::string new_hidden_name() {
  return std::string(hidden_prefix) + unique_id();
}

// Nothing is left under the hidden name, whatever happens.
void move_into_place(const Descriptor& folder, const std::string& hidden, PathView path) {
  if (renameat(folder.get(), hidden.c_str(), folder.get(), path.back().c_str()) == 0) return;
  const int error = errno;
  unlinkat(folder.get(), hidden.c_str(), 0);
  errno = error;
  fail_at_agent("replace", path);
}

}  // namespace

PartialFile::PartialFile(Descriptor folder, PathNames path, uint64_t size, Naming naming)
    : path_(std::move(path)) {
  struct stat old{};
  const bool exists = fstatat(folder.get(), path_.back().c_str(), &old, AT_SYMLINK_NOFOLLOW) == 0;
  if (exists) errno = EISDIR;
  if (exists ? S_ISDIR(old.st_mode) : errno != ENOENT) fail_at_agent("create", path_);

  // An unnamed file is given its name through /proc.
  static const bool can_link = access("/proc/self/fd", X_OK) == 0;
  if (naming == Naming::none_if_possible && can_link)
    file_ = Descriptor(openat(folder.get(), ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600));
  if (!file_) {
    const std::string name = new_hidden_name();
    file_ = Descriptor(openat(folder.get(), name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600));
    if (!file_) fail_at_agent("create", path_);
    flock(file_.get(), LOCK_EX | LOCK_NB);
    hidden_name_ = name;
    folder_ = std::move(folder);
  }
  // A disk that is too small is found out before the bytes travel.
  if (size < write_behind || fallocate(file_.get(), 0, 0, static_cast<off_t>(size)) == 0) return;
  const int error = errno;
  if (error != ENOSPC && error != EDQUOT && error != EFBIG) return;
  if (is_hidden()) unlinkat(folder_.get(), hidden_name_.c_str(), 0);
  errno = error;
  fail_at_agent("write", path_);
}

PartialFile::~PartialFile() {
  if (is_hidden()) unlinkat(folder_.get(), hidden_name_.c_str(), 0);
}

void PartialFile::write(uint64_t offset, std::span<const std::byte> bytes) {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t written =
        pwrite(file_.get(), &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
    if (written < 0 && errno != EINTR) fail_at_agent("write", path_);
    done += std::max<ssize_t>(written, 0);
  }
  // One stretch behind, since other streams may still be filling the last.
  const uint64_t from = offset / write_behind;
  const uint64_t to = (offset + bytes.size()) / write_behind;
  if (from == to || from == 0) return;
  sync_file_range(file_.get(), static_cast<off_t>((from - 1) * write_behind),
                  static_cast<off_t>((to - from) * write_behind), SYNC_FILE_RANGE_WRITE);
}

void PartialFile::complete(const FileAttributes& attributes) {
  set_attributes(file_, path_, attributes);
  sync_file_range(file_.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
}

void PartialFile::sync() {
  if (fsync(file_.get()) != 0) fail_at_agent("write", path_);
}

void PartialFile::publish(const Descriptor& folder) {
  if (is_hidden()) return move_into_place(folder_, std::exchange(hidden_name_, ""), path_);
  const std::string self = fmt::format("/proc/self/fd/{}", file_.get());
  const auto link_as = [&](const std::string& name) {
    return linkat(AT_FDCWD, self.c_str(), folder.get(), name.c_str(), AT_SYMLINK_FOLLOW) == 0;
  };
  if (link_as(path_.back())) return;
  if (errno != EEXIST) fail_at_agent("create", path_);
  const std::string hidden = new_hidden_name();
  if (!link_as(hidden)) fail_at_agent("replace", path_);
  move_into_place(folder, hidden, path_);
}

void publish_link(const Descriptor& folder, PathView path, const std::string& target,
                  const FileAttributes& attributes) {
  const std::string hidden = new_hidden_name();
  if (symlinkat(target.c_str(), folder.get(), hidden.c_str()) != 0) fail_at_agent("make the link", path);
  const std::array times = {attributes.accessed, attributes.modified};
  utimensat(folder.get(), hidden.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
  move_into_place(folder, hidden, path);
}

void set_attributes(const Descriptor& file, PathView path, const FileAttributes& attributes) {
  const std::array times = {attributes.accessed, attributes.modified};
  if (fchmod(file.get(), attributes.mode & (ACCESSPERMS | S_ISVTX)) != 0)
    fail_at_agent("set the mode of", path);
  if (futimens(file.get(), times.data()) != 0) fail_at_agent("set the times of", path);
}

// A live agent holds a lock on each of its own, from just after it is made.
void sweep_abandoned(const Descriptor& folder) {
  constexpr time_t time_to_lock = 5;
  DIR* listing = fdopendir(openat(folder.get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (listing == nullptr) return;
  while (const dirent* entry = readdir(listing)) {
    if (!std::string_view(entry->d_name).starts_with(hidden_prefix)) continue;
    const Descriptor file(
        openat(folder.get(), entry->d_name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    struct stat status{};
    if (file && fstat(file.get(), &status) == 0 && status.st_mtime + time_to_lock < std::time(nullptr) &&
        flock(file.get(), LOCK_EX | LOCK_NB) == 0)
      unlinkat(folder.get(), entry->d_name, 0);
  }
  closedir(listing);
}

}  // namespace rdmabench
