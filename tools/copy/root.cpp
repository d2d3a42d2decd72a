#include "tools/copy/root.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

#include "common/error.hpp"

namespace rdmabench {
namespace {

constexpr int walking = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;

const char* remedy_at_agent(int error) {
  switch (error) {
    case ENOSPC:
    case EDQUOT:
      return "; the disk or the quota is full, so make room there";
    case EACCES:
    case EPERM:
    case EROFS:
      return "; the agent's user must be allowed to write there";
    case EISDIR:
    case ENOTDIR:
      return "; a file cannot replace a folder, nor a folder a file, so choose another name";
    case EFBIG:
      return "; it is above what the file system, or the agent's 'ulimit -f', allows";
    default:
      return "";
  }
}

// The S_IFMT bits, or 0 if there is nothing.
mode_t type_in(const Descriptor& folder, const std::string& name) {
  struct stat status{};
  return fstatat(folder.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 ? status.st_mode & S_IFMT : 0;
}

[[noreturn]] void refuse_link(PathView path) {
  throw Failure(fmt::format(
      "'{}' is a symbolic link at the agent, which follows none; name a real folder under its root",
      path_text(path)));
}

}  // namespace

PathNames names_along(const std::string& path) {
  PathNames names;
  for (size_t start = 0; start <= path.size();) {
    const size_t end = std::min(path.find('/', start), path.size());
    std::string name = path.substr(start, end - start);
    if (path.starts_with('/') || name == ".." || name.find('\0') != std::string::npos) {
      throw Unsupported(
          fmt::format("'{}' could lead outside the agent's root; give a path relative to that, without '..'",
                      printable(path)));
    }
    if (!name.empty() && name != ".") names.push_back(std::move(name));
    start = end + 1;
  }
  return names;
}

std::string path_text(PathView names) {
  return names.empty() ? "." : fmt::format("{}", fmt::join(names, "/"));
}

void fail_at_agent(const char* verb, PathView path) {
  const int error = errno;
  throw Failure(fmt::format("cannot {} '{}' at the agent: {}{}", verb, path_text(path), error_text(error),
                            remedy_at_agent(error)));
}

Root::Root(const std::string& path) : folder_(open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)) {
  if (folder_) return;
  const int error = errno;
  throw UsageError(
      fmt::format("--root: cannot use '{}': {}; name a folder that exists", path, error_text(error)));
}

Descriptor Root::make_folder(PathView path, mode_t mode, const Made& made) const {
  return walk(path, mode, &made);
}

Descriptor Root::walk(PathView path, mode_t mode, const Made* made) const {
  Descriptor folder(openat(folder_.get(), ".", walking));
  if (!folder) fail_at_agent("open", {});
  for (size_t depth = 1; depth <= path.size(); ++depth) {
    const std::string& name = path[depth - 1];
    Descriptor next(openat(folder.get(), name.c_str(), walking));
    if (!next && errno == ENOENT) {
      if (made == nullptr) return {};
      if (mkdirat(folder.get(), name.c_str(), mode) == 0)
        (*made)(path.first(depth));
      else if (errno != EEXIST)
        fail_at_agent("make the folder", path.first(depth));
      next = Descriptor(openat(folder.get(), name.c_str(), walking));
    }
    if (!next && errno == ENOTDIR && type_in(folder, name) == S_IFLNK) refuse_link(path.first(depth));
    if (!next) fail_at_agent("enter the folder", path.first(depth));
    folder = std::move(next);
  }
  return folder;
}

bool Root::place(const Placing& placing, const Made& made) const {
  const PathNames path = names_along(placing.destination);
  if (path.empty()) return true;
  const PathView above = PathView(path).first(path.size() - 1);
  const Descriptor parent = find_folder(above);
  const mode_t type = parent ? type_in(parent, path.back()) : 0;
  if (type == S_IFDIR) return true;
  if (type == S_IFLNK) refuse_link(path);

  const bool has_slash = placing.destination.ends_with('/') || placing.destination.ends_with("/.");
  const bool goes_inside = placing.sources > 1 || (has_slash && (placing.parents || !placing.is_folder));
  if (type != 0 && (goes_inside || placing.is_folder))
    throw Unsupported(fmt::format("'{}' is not a folder at the agent; choose another name", path_text(path)));
  const PathView needed = goes_inside ? PathView(path) : above;
  if (!placing.parents && (goes_inside || !parent))
    throw Unsupported(
        fmt::format("the agent has no folder '{}'; add --parents to make it", path_text(needed)));
  make_folder(needed, 0777, made);
  return goes_inside;
}

}  // namespace rdmabench
