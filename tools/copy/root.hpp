#pragma once

#include <sys/types.h>

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "common/descriptor.hpp"

namespace rdmabench {

using PathNames = std::vector<std::string>;
using PathView = std::span<const std::string>;

// The names along a path under the root, without "." and empty ones. Throws Unsupported for a path that is
// absolute or has "..".
PathNames names_along(const std::string& path);
std::string path_text(PathView names);

// Throws Failure: "cannot VERB 'PATH' at the agent", with errno's text and a remedy.
[[noreturn]] void fail_at_agent(const char* verb, PathView path);

// What the client says of its sources, for placing them.
struct Placing {
  std::string destination;
  uint64_t sources = 1;
  bool is_folder = false;  // the one source
  bool parents = false;
};

// The folder that an agent writes under. A path is walked one name at a time and no symbolic link is ever
// followed, so nothing that a client sends or has sent leads out of it.
class Root {
 public:
  // Throws UsageError.
  explicit Root(const std::string& path);

  using Made = std::function<void(PathView)>;

  // A descriptor for the *at() calls. Folders that are missing are made with the mode, and `made` is told.
  // Throws Failure.
  Descriptor make_folder(PathView path, mode_t mode, const Made& made) const;
  // Empty if it is missing.
  Descriptor find_folder(PathView path) const { return walk(path, 0, nullptr); }

  // As scp decides: true if the sources go into the destination under their own names, false if the one
  // source becomes it. Throws Unsupported or Failure.
  bool place(const Placing& placing, const Made& made) const;

 private:
  Descriptor walk(PathView path, mode_t mode, const Made* made) const;

  Descriptor folder_;
};

}  // namespace rdmabench
