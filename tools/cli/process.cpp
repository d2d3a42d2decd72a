#include "tools/cli/process.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "common/error.hpp"
#include "common/interrupt.hpp"
#include "common/sysfs.hpp"
#include "common/text.hpp"

namespace rdmabench {

using namespace std::chrono_literals;

std::filesystem::path own_executable() {
  return std::filesystem::read_symlink("/proc/self/exe");
}

std::filesystem::path module_folder() {
  // In a user's own program this code is in the library.
  Dl_info where{};
  dladdr(reinterpret_cast<void*>(&module_folder), &where);
  const std::filesystem::path file = where.dli_fname == nullptr ? "" : where.dli_fname;
  const bool is_library = file.filename().string().starts_with("librdmabench.so");
  const auto folder = (is_library ? std::filesystem::weakly_canonical(file) : own_executable()).parent_path();
  const auto installed = folder.parent_path() / "lib/rdmabench";
  const bool is_build = std::filesystem::exists(folder / "librdmabench-simnic.so");
  return is_build || !std::filesystem::exists(installed) ? folder : installed;
}

Arguments& started_with() {
  static Arguments words;
  return words;
}

int replace_process(const std::string& program, const Arguments& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  std::signal(SIGPIPE, SIG_DFL);
  execvp(program.c_str(), pointers.data());
  return errno;
}

void prepend_to_variable(const char* name, const std::string& entry) {
  const char* old = std::getenv(name);
  setenv(name, (old == nullptr || *old == 0 ? entry : entry + ":" + old).c_str(), 1);
}

bool is_on_path(const std::string& program) {
  const char* path = std::getenv("PATH");
  return path != nullptr && std::ranges::any_of(split(path, ':'), [&](const std::string& folder) {
           return access((folder + "/" + program).c_str(), X_OK) == 0;
         });
}

Child::Child(const Arguments& words, std::string log) : id_(fork()), log_(std::move(log)) {
  if (id_ < 0) throw RunEnded("cannot start " + words.front() + ": " + error_text(errno));
  if (id_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  const int file = open(log_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  if (dup2(file, STDOUT_FILENO) >= 0 && dup2(file, STDERR_FILENO) >= 0) replace_process(words.front(), words);
  _exit(127);
}

Child::~Child() {
  if (has_ended()) return;
  kill(id_, SIGTERM);
  for (const Deadline deadline = deadline_in(3s); !has_ended(); std::this_thread::sleep_for(10ms)) {
    if (has_passed(deadline)) kill(id_, SIGKILL);
  }
}

bool Child::has_ended() {
  int status = 0;
  if (!status_ && waitpid(id_, &status, WNOHANG) != 0)
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  return status_.has_value();
}

std::optional<int> Child::wait(Duration longest) {
  for (const Deadline deadline = deadline_in(longest); !has_ended() && !has_passed(deadline);
       std::this_thread::sleep_for(20ms)) {
    check_interrupt();
  }
  check_interrupt();
  return status_;
}

std::string Child::output() const {
  return read_text(log_).value_or("");
}

}  // namespace rdmabench
