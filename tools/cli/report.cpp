#include <cstdlib>

#include "tools/cli/commands.hpp"
#include "tools/cli/process.hpp"
#include "tools/cli/python.hpp"

namespace rdmabench {

int report_command(const Arguments& arguments) {
  // The report takes its verdict from this very program, which need not be on PATH.
  setenv("RDMABENCH_PROGRAM", own_executable().c_str(), 1);
  run_python("rdmabench_plots.report", arguments);
}

}  // namespace rdmabench
