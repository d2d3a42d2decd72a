#pragma once

#include <optional>
#include <string>

#include "tools/cli/cluster_flags.hpp"
#include "tools/cli/device_flags.hpp"
#include "tools/cli/token_flags.hpp"
#include "tools/sweep/runner.hpp"

namespace rdmabench {

// The flags that Google Benchmark's users expect.
struct GoogleFlags {
  bool list_tests = false;
  std::string format = "console";
  std::string out;
  std::string out_format = "json";
};

struct RunFlags {
  std::string name;                      // of the benchmark, the suite or its file
  RunRequest request;                    // without the suite, unless --like gave it
  std::optional<std::string> inherited;  // a notice of the flags that it gave
  bool dry_run = false;
  bool plan_as_json = false;
  DeviceFlags own;
  TokenFlags token;
  GoogleFlags google;
  ClusterFlags cluster;
  bool ranks_given = false;

  bool scans() const { return name == "fleet"; }
  bool checks_node() const { return name == "node"; }
};

// Nothing if help was shown. Throws UsageError.
std::optional<RunFlags> parse_run_flags(const Arguments& arguments);

}  // namespace rdmabench
