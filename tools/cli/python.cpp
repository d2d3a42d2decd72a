#include "tools/cli/python.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "common/error.hpp"
#include "common/text.hpp"
#include "tools/cli/process.hpp"

namespace rdmabench {
namespace {

using namespace std::chrono_literals;

// Python puts the current folder on its path, where a stray matplotlib.py would be imported. PYTHONSAFEPATH
// prevents that only from 3.11 on.
constexpr const char* preamble = "import sys; sys.path[:] = filter(None, sys.path); import runpy; ";

// The python3 on PATH, which is an active venv's or module's, then that of the conda environment which holds
// this program, then the distribution's.
std::vector<std::filesystem::path> interpreters() {
  std::vector<std::filesystem::path> found;
  const auto add = [&](const std::filesystem::path& folder) {
    const auto program = folder / "python3";
    if (!folder.is_absolute() || access(program.c_str(), X_OK) != 0) return false;
    if (std::ranges::find(found, program) == found.end()) found.push_back(program);
    return true;
  };
  const char* path = std::getenv("PATH");
  for (const std::string& folder : split(path == nullptr ? "" : path, ':')) {
    if (add(folder)) break;
  }
  const auto prefix = module_folder().parent_path().parent_path();
  if (std::filesystem::exists(prefix / "conda-meta")) add(prefix / "bin");
  add("/usr/bin");
  return found;
}

// The package's requirements.py knows which versions will do.
bool qualifies(const std::string& interpreter, const std::filesystem::path& package,
               const std::string& module) {
  const std::string code = fmt::format(
      "{}needs = runpy.run_path(sys.argv[1]); needs['check_python'](); "
      "needs['check_libraries'](*sys.argv[2:])",
      preamble);
  Arguments words = {interpreter, "-c", code, package / "requirements.py", module};
  if (module.ends_with(".report")) words.emplace_back("jinja2");
  return Child(words, "/dev/null").wait(60s) == 0;
}

// An interpreter that is named, or is the last one left, is not tried first: it says itself what it lacks.
std::string choose_interpreter(const std::filesystem::path& package, const std::string& module) {
  const char* named = std::getenv("RDMABENCH_PYTHON");
  if (named != nullptr && *named != 0) return named;
  const auto candidates = interpreters();
  for (const auto& candidate : candidates) {
    if (candidate == candidates.back() || qualifies(candidate, package, module)) return candidate;
  }
  return "python3";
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
  // What `python3 -m` does.
  const std::string code = fmt::format(
      "{}sys.argv[0] = '-m'; runpy.run_module('{}', run_name='__main__', alter_sys=True)", preamble, module);
  Arguments words = {choose_interpreter(folder / "rdmabench_plots", module), "-c", code};
  words.insert(words.end(), arguments.begin(), arguments.end());
  const int error = replace_process(words.front(), words);
  throw UsageError(
      fmt::format("cannot run {}: {}; install python3-matplotlib, or name an interpreter in RDMABENCH_PYTHON",
                  words.front(), error_text(error)));
}

}  // namespace rdmabench
