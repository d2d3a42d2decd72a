#pragma once

#include <functional>
#include <set>
#include <string>

#include "fleet/fleet.hpp"

namespace rdmabench::fleet {

constexpr double healthy_rate = 95e9;
constexpr double healthy_latency = 2000;

// A fleet whose faults are known. Nodes are numbered host by host.
struct MadeUpFleet {
  int hosts = 8;
  int nics = 1;
  double noise = 0.02;              // of each measurement
  std::map<size_t, double> speeds;  // 1 for the rest
  std::set<std::pair<size_t, size_t>> slow_paths;
  std::set<size_t> broken;
  std::string failure = "retries exceeded";  // of those
  std::function<void(int host, PortSurvey&)> alter = [](int, PortSurvey&) {};
  std::map<int, int> dying_after;  // hosts, and the windows that they last

  Survey survey(int host) const;
  Nodes nodes() const;
  double speed_between(size_t from, size_t to, std::mt19937_64& random) const;
  // One in a hundred, drawn at random, at 80%.
  void plant_slow_nodes(std::mt19937_64& random);
};

// Feeds the scan one reading for each pair, with no messages or files. Returns its rounds.
int feed(Scan& scan, const MadeUpFleet& fleet, uint64_t seed);
Scan scan_of(const MadeUpFleet& fleet, ScanOptions options = {});
std::set<size_t> guilty_in(const Judgement& judgement);

struct ControlTraffic {
  size_t messages = 0;
  size_t bytes = 0;
};

// The leader's real code, from its session to its file, with a rank for each host. Those ranks are played by
// the session's backend, which counts what passes but heartbeats.
FleetOutcome scan_made_up(const MadeUpFleet& fleet, const std::string& output, FleetOptions options = {},
                          uint64_t seed = 1, ControlTraffic* traffic = nullptr);

}  // namespace rdmabench::fleet
