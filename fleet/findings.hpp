#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/fleet/scan.hpp"
#include "common/result.hpp"
#include "fleet/ports.hpp"

namespace rdmabench::fleet {

// What a scan found, in the form that it is printed and stored in. results/result.schema.json describes the
// members.

struct Testimony {
  std::string node;
  std::optional<double> value;
  std::optional<std::string> failure;
  bool confirming = false;
};

struct Evidence {
  std::string kind;  // slow, failing, lost or unusable
  std::string text;
  std::optional<std::string> quantity;
  std::optional<std::string> metric;
  std::optional<double> value;
  std::optional<double> fleet_median;
  std::optional<double> limit;
  std::vector<Testimony> partners;
};

struct Suspect {
  int rank = 0;
  std::string host;
  std::optional<std::string> device;
  std::optional<int> port;
  std::optional<std::string> node;
  std::string reason;
  std::vector<Evidence> evidence;
};

struct NodeStanding {
  std::string name;
  int rank = 0;
  std::string host;
  std::string device;
  int port = 1;
  std::string model;
  size_t partners = 0;
  std::vector<std::optional<double>> values;  // by quantity
};

struct ModelNorm {
  std::string model;
  std::string quantity;
  size_t nodes = 0;
  double median = 0;
  std::optional<double> limit;
  std::optional<double> line_rate_share;
};

struct BadPath {
  std::string first;
  std::string second;
  std::optional<std::string> quantity;
  std::optional<double> value;
  std::string text;
};

struct FleetFindings {
  std::vector<Suspect> suspects;
  int rounds = 0;
  double margin = 0;
  bool judged = false;
  std::vector<Quantity> quantities;
  std::vector<NodeStanding> nodes;
  std::vector<ModelNorm> norms;
  std::vector<BadPath> bad_paths;
  std::vector<Oddity> differences;
  std::vector<std::string> shortfalls;
  std::vector<std::string> notes;
  std::vector<std::string> set_aside;  // nodes
  std::string host_list;
  bool lacks_expected_nics = false;
};

// All but the readings.
struct Circumstances {
  std::vector<HostInfo> hosts;
  PortPlan ports;
  std::map<int, std::string> dropouts;
  std::optional<size_t> expected_nics;
  std::vector<int64_t> sizes;  // by quantity
  int rounds = 0;
};

FleetFindings find_out(const Scan& scan, const Circumstances& circumstances);

// For Result::sections.
std::map<std::string, std::string> sections_of(const FleetFindings& findings);

// For a terminal.
std::string summary_of(const FleetFindings& findings, const Result& result);

std::string format_figure(const Quantity& quantity, double value);

}  // namespace rdmabench::fleet
