#include "common/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>

#include <poll.h>
#include <climits>
#include <map>
#include <thread>
#include "common/error.hpp"
#include "common/interrupt.hpp"
#include "common/units.hpp"

namespace rdmabench {
namespace {

namespace fs = std::filesystem;

std::string temporary_name(const std::string& path) {
  return fmt::format("{}.{}.tmp", path, getpid());
}

// Closing a pipe between the check and the write would end its reader.
std::map<std::string, Descriptor>& open_streams() {
  static std::map<std::string, Descriptor> streams;
  return streams;
}

// A plain open() of a pipe would wait for a reader for ever, and through any signal.
Descriptor open_stream(const std::string& path) {
  constexpr Duration longest_wait = std::chrono::seconds(10);
  for (const Deadline deadline = deadline_in(longest_wait);;
       std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    Descriptor stream(open(path.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC));
    if (stream || errno != ENXIO) return stream;
    check_interrupt();
    std::error_code ignored;
    if (!fs::is_fifo(path, ignored) || has_passed(deadline)) return errno = ENXIO, Descriptor();
  }
}

Descriptor take_stdout() {
  std::fflush(stdout);
  Descriptor stream(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
  if (stream) dup2(STDERR_FILENO, STDOUT_FILENO);
  return stream;
}

// With a remedy. `elsewhere` says how to choose another place.
std::string explain_write_error(int error, const std::string& elsewhere) {
  if (error == EMFILE || error == ENFILE) return error_text(error) + "; raise the limit with 'ulimit -n'";
  if (error == EFBIG) return error_text(error) + "; raise the limit with 'ulimit -f'";
  if (error == ENXIO || error == EPIPE) return "nothing reads it; start its reader first, or " + elsewhere;
  return error_text(error) + (error == ENOSPC || error == EDQUOT ? "; free some space, or " : "; ") +
         elsewhere;
}

UsageError unwritable(const std::string& path, int error, std::string_view flag) {
  return UsageError(fmt::format(
      "cannot write '{}': {}", path,
      explain_write_error(
          error, fmt::format("give {} a file in a folder that exists and that you can write to", flag))));
}

}  // namespace

bool is_stream(const std::string& path) {
  std::error_code ignored;
  return path == "-" || fs::is_other(path, ignored);
}

std::string name_of_output(const std::string& path) {
  return path == "-" ? "standard output" : path;
}

std::string resolve_links(const std::string& path) {
  if (is_stream(path)) return path;
  // Link by link, because the file at the end need not exist yet.
  constexpr int most_links = 40;
  fs::path target = path;
  for (int links = 0; links < most_links; ++links) {
    std::error_code error;
    const fs::path next = fs::read_symlink(target, error);
    if (error) return target;
    target = target.parent_path() / next;
  }
  return path;
}

void check_writable(const std::string& path, std::string_view flag) {
  const auto refuse = [&](const std::string& cause) {
    return UsageError(
        fmt::format("cannot write '{}': {}; give {} a file in a folder that exists and that you can write to",
                    path, cause, flag));
  };
  std::error_code ignored;
  if (path.empty()) throw refuse("the name is empty");
  if (fs::is_directory(path, ignored)) throw refuse("it is a folder");
  if (is_stream(path)) {
    if (path == "-" && open_streams().contains(path))
      throw UsageError(fmt::format("{}: another output is '-' already; name a file", flag));
    Descriptor stream = path == "-" ? take_stdout() : open_stream(path);
    if (!stream) throw unwritable(path, errno, flag);
    open_streams()[path] = std::move(stream);
    return;
  }
  const std::string probe = temporary_name(resolve_links(path));
  const Descriptor file(open(probe.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  if (!file) throw unwritable(path, errno, flag);
  const int error = ::write(file.get(), "{", 1) == 1 ? 0 : errno;
  unlink(probe.c_str());
  if (error != 0) throw unwritable(path, error, flag);
}

void make_folder_for(const std::string& path, std::string_view flag) {
  std::error_code error;
  fs::create_directories(fs::path(path).parent_path(), error);
  if (error) throw unwritable(path, error.value(), flag);
  check_writable(path, flag);
}

std::optional<std::string> keep_backup(const std::string& path) {
  std::error_code error;
  if (!fs::is_regular_file(path, error)) return std::nullopt;
  for (int number = 1;; ++number) {
    std::string backup = fmt::format("{}.{}", path, number);
    if (fs::exists(fs::symlink_status(backup, error))) continue;
    fs::rename(path, backup, error);
    if (!error) return backup;
    throw UsageError(
        fmt::format("cannot keep '{}' as '{}': {}; choose another name", path, backup, error.message()));
  }
}

OutputFile::OutputFile(const std::string& path, std::string name)
    : name_(std::move(name)), is_stream_(is_stream(path)) {
  if (auto held = open_streams().extract(path)) {
    descriptor_ = std::move(held.mapped());
  } else if (is_stream_) {
    descriptor_ = path == "-" ? take_stdout() : open_stream(path);
  } else {
    descriptor_ = Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  }
  if (!descriptor_) fail();
}

// A pager may take as long as it likes, but after a signal only a reader that keeps reading gets the rest.
void OutputFile::await_reader() const {
  constexpr int patience_ms = 1000;
  for (bool was_interrupted = interrupted(); !wait_for(descriptor_.get(), POLLOUT, patience_ms);
       was_interrupted = interrupted()) {
    if (was_interrupted) throw RunEnded(fmt::format("interrupted while nothing read '{}'", name_));
  }
}

void OutputFile::write(std::string_view text) {
  while (!text.empty()) {
    if (is_stream_) await_reader();
    // That much never blocks once there is room.
    const size_t bytes = is_stream_ ? std::min<size_t>(text.size(), PIPE_BUF) : text.size();
    const ssize_t written = ::write(descriptor_.get(), text.data(), bytes);
    if (written < 0 && errno != EINTR && errno != EAGAIN) fail();
    if (written > 0) text.remove_prefix(written);
  }
}

void OutputFile::sync() {
  if (fsync(descriptor_.get()) != 0 && errno != EINVAL) fail();
}

void OutputFile::fail() const {
  throw RunEnded(fmt::format("cannot write '{}': {}", name_, explain_write_error(errno, "write elsewhere")));
}

void replace_file(const std::string& path, const std::function<void(OutputFile&)>& write,
                  const BackupNotice& notice) {
  if (is_stream(path)) {
    OutputFile stream(path);
    write(stream);
    return;
  }
  const std::string temporary = temporary_name(path);
  try {
    OutputFile file(temporary, path);
    write(file);
    file.sync();
    if (notice) make_way_for(path, notice);
    if (std::rename(temporary.c_str(), path.c_str()) != 0) {
      throw RunEnded(fmt::format("cannot replace '{}': {}", path, error_text(errno)));
    }
  } catch (...) {
    unlink(temporary.c_str());
    throw;
  }
}

std::string make_way_for(const std::string& path, const std::function<void(const std::string&)>& notice) {
  std::string resolved = resolve_links(path);
  if (const auto backup = keep_backup(resolved)) notice("the file that was there is kept as " + *backup);
  return resolved;
}

void write_keeping_backup(const std::string& path, std::string_view text,
                          const std::function<void(const std::string&)>& notice) {
  replace_file(resolve_links(path), [&](OutputFile& file) { file.write(text); }, notice);
}

}  // namespace rdmabench
