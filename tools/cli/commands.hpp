#pragma once

#include "tools/cli/flags.hpp"

namespace rdmabench {

enum ExitStatus { exit_ok = 0, exit_failed = 1, exit_usage = 2, exit_inconclusive = 3 };

// Each takes the arguments after its name, and may throw UsageError or RunEnded.
int run_command(const Arguments& arguments);
int serve_command(const Arguments& arguments);
int copy_command(const Arguments& arguments);
int doctor_command(const Arguments& arguments);
int list_command(const Arguments& arguments);
int characterize_command(const Arguments& arguments);
int search_command(const Arguments& arguments);
int compare_command(const Arguments& arguments);
int perftest_command(const Arguments& arguments);
int import_command(const Arguments& arguments);
int export_command(const Arguments& arguments);
int plot_command(const Arguments& arguments);
int report_command(const Arguments& arguments);
int calibrate_command(const Arguments& arguments);
int with_sim_command(const Arguments& arguments);
int recover_command(const Arguments& arguments);

// The whole program, given main()'s arguments.
int run_program(int count, char** words);

// A line on stderr.
void print_notice(const std::string& text);

}  // namespace rdmabench
