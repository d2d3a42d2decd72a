#include "common/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "common/error.hpp"

namespace rdmabench {
namespace {

namespace fs = std::filesystem;

std::string temporary_name(const std::string& path) {
  return fmt::format("{}.{}.tmp", path, getpid());
}

}  // namespace

bool is_stream(const std::string& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored);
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
    if (access(path.c_str(), W_OK) != 0) throw refuse(error_text(errno));
    return;
  }
  const std::string probe = temporary_name(resolve_links(path));
  const Descriptor file(open(probe.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  if (!file) throw refuse(error_text(errno));
  const int error = ::write(file.get(), "{", 1) == 1 ? 0 : errno;
  unlink(probe.c_str());
  if (error != 0) throw refuse(error_text(error));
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
    : name_(std::move(name)),
      descriptor_(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) {
  if (!descriptor_) fail();
}

void OutputFile::write(std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = ::write(descriptor_.get(), text.data(), text.size());
    if (written < 0 && errno != EINTR) fail();
    if (written > 0) text.remove_prefix(written);
  }
}

void OutputFile::sync() {
  if (fsync(descriptor_.get()) != 0 && errno != EINVAL) fail();
}

void OutputFile::fail() const {
  throw RunEnded(
      fmt::format("cannot write '{}': {}; free some space, or write elsewhere", name_, error_text(errno)));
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
