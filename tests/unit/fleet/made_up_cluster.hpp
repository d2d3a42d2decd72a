#pragma once

#include <climits>
#include <functional>
#include <set>
#include <string>

#include "tools/fleet/fleet.hpp"

namespace rdmabench::fleet {

constexpr double healthy_rate = 95e9;
constexpr double healthy_latency = 2000;

// A fleet whose faults are known. Nodes are numbered host by host, and the Nth NICs of the hosts are a rail
// that reaches no other.
struct MadeUpFleet {
  int hosts = 8;
  int nics = 1;
  double noise = 0.02;              // of each measurement
  double disturbed = 0;             // the share of them that are 10 to 40% worse
  int hosts_per_switch = INT_MAX;   // a path between switches has 20% more latency
  std::map<size_t, double> speeds;  // 1 for the rest
  std::map<size_t, double> rates;   // the same, for the bandwidth alone
  std::map<size_t, double> delays;  // and how many times the usual latency a node has
  std::map<size_t, double> damage;  // the share of its messages
  std::set<std::pair<size_t, size_t>> slow_paths;
  std::set<std::pair<size_t, size_t>> dead_paths;
  std::set<size_t> broken;
  std::string failure = "retries exceeded";  // of those
  std::function<void(int host, PortSurvey&)> alter = [](int, PortSurvey&) {};
  std::map<int, int> dying_after;  // hosts, and the windows that they last

  Survey survey(int host) const;
  Nodes nodes() const;
  size_t number_of(int host, const std::string& nic) const;
  bool connects(size_t one, size_t other) const;
  bool damages(size_t from, int64_t messages, std::mt19937_64& random) const;
  double rate_between(size_t from, size_t to, std::mt19937_64& random) const;
  double latency_between(size_t from, size_t to, std::mt19937_64& random) const;
  // One in a hundred, drawn at random, at 80%.
  void plant_slow_nodes(std::mt19937_64& random);
};

// Feeds the scan one reading for each pair, with no messages or files. Returns its rounds.
int feed(Scan& scan, const MadeUpFleet& fleet, uint64_t seed);
Scan scan_of(const MadeUpFleet& fleet, ScanOptions options = {});
std::set<size_t> guilty_in(const Judgement& judgement);

// The same, from the choice of ports and the trial of the rails to the verdict.
FleetFindings judge_made_up(const MadeUpFleet& fleet, ScanOptions options = {});

// Ways to call and address the NICs, for MadeUpFleet::alter.
enum class NicNames { same, swapped, unlike };
enum class Addresses { none, one_subnet, subnet_per_rail, subnet_per_switch, routed };
std::function<void(int, PortSurvey&)> wired(int nics, NicNames names, Addresses addresses);

struct ControlTraffic {
  size_t messages = 0;
  size_t bytes = 0;
};

// The leader's real code, from its session to its file, with a rank for each host. Those ranks are played by
// the session's backend, which counts what passes but heartbeats.
FleetOutcome scan_made_up(const MadeUpFleet& fleet, const std::string& output, FleetOptions options = {},
                          uint64_t seed = 1, ControlTraffic* traffic = nullptr);

}  // namespace rdmabench::fleet
