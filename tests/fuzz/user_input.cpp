#include <algorithm>

#include "common/error.hpp"
#include "common/host_list.hpp"
#include "common/json.hpp"
#include "common/range.hpp"
#include "common/text.hpp"
#include "harness/control/address.hpp"
#include "harness/plan/resolver.hpp"
#include "harness/plan/suite.hpp"
#include "tests/ample_port.hpp"
#include "tests/fuzz/targets.hpp"
#include "tools/import/import.hpp"

namespace rdmabench {
namespace {

// Whatever is planned and not skipped must be a workload that an agent takes.
void plan_and_fit(const Benchmark& benchmark, const std::map<std::string, std::string>& sweeps) {
  std::vector<Capabilities> ports(2, ample_port());
  const Surroundings here{{0, 1}, {0}, [] { return 256; }, sweeps, 16, [&] { return ports; }};
  const Point point = make_plan(benchmark, here).back();
  is_accepted<Unsupported>([&] { Workload(resolve(point, {}, ports, {.ranks = 1, .cpus = 8})); });
}

}  // namespace

// A benchmark's name, and then a line of "AXIS VALUES" for each axis.
bool fuzz_axes(const std::string& bytes) {
  is_accepted<UsageError>([&] { expand_cpu_list(bytes); });
  const auto lines = split(std::string_view(trim(bytes)), '\n');
  if (!all_benchmarks().contains(lines.front())) return false;
  const Benchmark& benchmark = find_benchmark(lines.front());
  return is_accepted<UsageError>([&] {
    std::map<std::string, std::string> sweeps;
    for (const KeyAxis& key : benchmark.axes) {
      if (!key.sweep.empty()) sweeps[key.name] = split(split(key.sweep, ',').front(), '.').front();
    }
    size_t points = 1;
    for (size_t line = 1; line < lines.size(); ++line) {
      const size_t space = std::min(lines[line].find(' '), lines[line].size());
      const AnyAxis* axis = find_axis(lines[line].substr(0, space));
      if (axis == nullptr) throw UsageError("no such axis");
      sweeps[axis->name] = lines[line].substr(space);
      points = std::min(points * parse_sweep(*axis, sweeps[axis->name]).size(), most_points);
    }
    // Larger plans only take longer.
    if (points <= 64) plan_and_fit(benchmark, sweeps);
  });
}

bool fuzz_suites(const std::string& bytes) {
  return is_accepted<UsageError>(
      [&] { insist(!parse_suite(bytes, "fuzz.json").entries.empty(), "an empty suite"); });
}

bool fuzz_host_lists(const std::string& bytes) {
  std::vector<std::string> hosts;
  if (!is_accepted<UsageError>([&] { hosts = expand_host_list(bytes); })) return false;
  is_accepted<UsageError>([&] { parse_address(hosts.front(), 1); });
  std::vector<std::string> again = expand_host_list(compress_host_list(hosts));
  std::ranges::sort(hosts);
  std::ranges::sort(again);
  insist(again == hosts, "a compressed list has other hosts");
  return true;
}

bool fuzz_perftest_logs(const std::string& bytes) {
  Result result;
  const perftest::Hints hints = bytes.size() % 2 == 0
                                    ? perftest::Hints{}
                                    : perftest::Hints{.cpu_mhz = 2000, .op = "write", .transport = "rc"};
  is_accepted<UsageError>([&] { result = perftest::import_logs({{"fuzz.log", bytes}}, hints); });
  for (const PointResult& point : result.points)
    insist(Json::accept(dump(Json(point))), "a point is not JSON");
  return !result.points.empty();
}

}  // namespace rdmabench
