#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>

#include "common/units.hpp"
#include "tools/cli/flags.hpp"

namespace rdmabench {

// Other programs are started from a list of words, never through a shell.

std::filesystem::path own_executable();

// Of the simulated NIC, the MPI module and the Python package: in the build, or in an installation.
std::filesystem::path module_folder();

// This program's own arguments, its name first. main() sets them.
Arguments& started_with();

// Returns only if the program cannot be run, with the errno.
int replace_process(const std::string& program, const Arguments& words);

void prepend_to_variable(const char* name, const std::string& entry);

bool is_on_path(const std::string& program);

// A child whose stdout and stderr go to a file. It is stopped if it outlives this object, or this process.
class Child {
 public:
  Child(const Arguments& words, std::string log);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  // Its exit status, or 128 plus a signal's number; nothing if it is still running then. Throws RunEnded on
  // Ctrl-C.
  std::optional<int> wait(Duration longest);
  std::string output() const;

 private:
  bool has_ended();

  pid_t id_;
  std::string log_;
  std::optional<int> status_;
};

}  // namespace rdmabench
