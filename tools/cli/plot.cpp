#include "tools/cli/commands.hpp"
#include "tools/cli/python.hpp"

namespace rdmabench {

int plot_command(const Arguments& arguments) {
  run_python("rdmabench_plots", arguments);
}

}  // namespace rdmabench
