#include "tools/cli/python.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "common/error.hpp"
#include "tools/cli/process.hpp"

namespace rdmabench {
namespace {

// In a conda environment, its interpreter. Else the distribution's is the one that sees its matplotlib
// package.
std::string interpreter() {
  const char* chosen = std::getenv("RDMABENCH_PYTHON");
  if (chosen != nullptr && *chosen != 0) return chosen;
  const auto beside = module_folder().parent_path().parent_path() / "bin/python3";
  if (std::filesystem::exists(beside.parent_path().parent_path() / "conda-meta") &&
      std::filesystem::exists(beside))
    return beside;
  return access("/usr/bin/python3", X_OK) == 0 ? "/usr/bin/python3" : "python3";
}

}  // namespace

void run_python(const std::string& module, const Arguments& arguments) {
  // The build links the package's folder beside the program.
  const auto folder = module_folder() / "python";
  if (!std::filesystem::exists(folder / "rdmabench_plots")) {
    throw UsageError(fmt::format(
        "the plotting code is not in {}; install rdmabench again, or build it where its source is now",
        folder.string()));
  }
  prepend_to_variable("PYTHONPATH", folder);
  // Keeps a stray matplotlib.py in the current folder from being imported.
  setenv("PYTHONSAFEPATH", "1", 1);
  Arguments words = {interpreter(), "-m", module};
  words.insert(words.end(), arguments.begin(), arguments.end());
  const int error = replace_process(words.front(), words);
  throw UsageError(
      fmt::format("cannot run {}: {}; install python3-matplotlib, or name an interpreter in RDMABENCH_PYTHON",
                  words.front(), error_text(error)));
}

}  // namespace rdmabench
