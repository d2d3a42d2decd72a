// How a fleet scan grows, with made-up measurements: fleet-scale HOSTS NICS_PER_HOST SCANS RESULT.json

#include <fmt/format.h>
#include <sys/resource.h>

#include <filesystem>

#include "common/json.hpp"
#include "tests/unit/fleet/made_up_cluster.hpp"

namespace rdmabench::fleet {
namespace {

void score_scans(const MadeUpFleet& healthy, int scans) {
  std::mt19937_64 random(1);
  size_t planted = 0;
  size_t found = 0;
  int with_false_suspects = 0;
  for (int trial = 0; trial < scans; ++trial) {
    MadeUpFleet fleet = healthy;
    fleet.plant_slow_nodes(random);
    Scan scan = scan_of(fleet, {.seed = random()});
    feed(scan, fleet, random());
    std::set<size_t> guilty = guilty_in(scan.judge());
    planted += fleet.speeds.size();
    found += std::erase_if(guilty, [&](size_t node) { return fleet.speeds.contains(node); });
    with_false_suspects += guilty.empty() ? 0 : 1;
  }
  fmt::print("{} scans: {} of {} slow nodes found; {} scans had a false suspect\n", scans, found, planted,
             with_false_suspects);
}

void time_the_leader(MadeUpFleet fleet, const std::string& output) {
  std::mt19937_64 random(2);
  fleet.plant_slow_nodes(random);
  ControlTraffic traffic;
  const auto start = std::chrono::steady_clock::now();
  const Result result = scan_made_up(fleet, output, {}, 1, &traffic).result;
  const Duration took = std::chrono::steady_clock::now() - start;
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  fmt::print(
      "{} nodes, {} slow: {} suspects, {} rounds, {} messages of {:.1f} MB, {} ({:.1f} s of CPU), {} MiB of "
      "memory, a file of {:.1f} MB\n",
      fleet.hosts * fleet.nics, fleet.speeds.size(), Json::parse(result.sections.at("suspects")).size(),
      Json::parse(result.sections.at("fleet"))["rounds"].get<int>(), traffic.messages,
      static_cast<double>(traffic.bytes) / 1e6, format_duration(took),
      static_cast<double>(std::clock()) / CLOCKS_PER_SEC, usage.ru_maxrss / 1024,
      static_cast<double>(std::filesystem::file_size(output)) / 1e6);
}

}  // namespace
}  // namespace rdmabench::fleet

int main(int count, char** words) try {
  if (count != 5) throw std::invalid_argument("usage: fleet-scale HOSTS NICS_PER_HOST SCANS RESULT.json");
  const rdmabench::fleet::MadeUpFleet fleet{.hosts = std::stoi(words[1]), .nics = std::stoi(words[2])};
  rdmabench::fleet::time_the_leader(fleet, words[4]);
  rdmabench::fleet::score_scans(fleet, std::stoi(words[3]));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
