#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tools/fleet/findings.hpp"
#include "tools/node/grading.hpp"

namespace rdmabench::node {

// What a check found, in the form that it is printed and stored in. results/result.schema.json describes the
// members.

// Its device and port are its own, or those of the port whose path shows it best.
struct SuspectPart : fleet::Suspect {
  std::string kind;
  std::string part;
  std::optional<std::string> address;
  std::vector<std::string> ports;  // that it holds back
};

struct PartFigure {
  std::string quantity;
  double value = 0;
  std::optional<double> best;
  std::optional<double> limit;
};

struct PartStanding {
  std::string node;
  std::string kind;
  std::string part;
  int rank = 0;
  std::string host;
  std::optional<std::string> device;
  std::optional<int> port;
  std::optional<std::string> address;
  std::optional<std::string> model;
  std::string verdict;  // good, suspect, impaired or unjudged
  std::vector<PartFigure> figures;
};

struct PathStanding {
  std::string device;
  int port = 1;
  std::string from;
  std::string to;
  std::string quantity;
  std::string role;  // own, matrix, cross or together
  std::string distance;
  std::string verdict;
  size_t readings = 0;
  std::optional<double> value;
  std::optional<double> pcie_ceiling;
  std::optional<double> ceiling;
  std::optional<double> best;
  std::optional<double> limit;
  std::optional<std::string> failure;
};

struct NodeFindings {
  fleet::Verdict verdict = fleet::Verdict::inconclusive;
  std::string host;
  double margin = 0;
  bool matrix = false;
  std::vector<std::string> stores;
  std::vector<SuspectPart> suspects;
  std::vector<PartStanding> parts;
  std::vector<PathStanding> paths;
  std::vector<fleet::BadPath> bad_paths;
  std::vector<fleet::ConfigMismatch> differences;
  std::vector<std::string> shortfalls;
  std::vector<std::string> faults;      // that no part or path was shown to cause
  std::vector<std::string> notes;       // what could not be judged
  std::vector<std::string> not_tested;  // which changes no verdict
};

// All but the readings.
struct Circumstances {
  std::string host;
  std::vector<fleet::DeadPort> dead;
  std::map<std::string, DeviceInfo> dead_gpus;  // the nearest port, by their PCI addresses
  std::optional<size_t> expected_nics;
  std::optional<size_t> expected_gpus;
  std::vector<std::string> notes;
  std::vector<std::string> not_tested;
  bool is_over = false;
};

NodeFindings find_out(const Grading& grading, const Circumstances& circumstances);

// For Result::sections.
std::map<std::string, std::string> sections_of(const NodeFindings& findings);

// For a terminal.
std::string summary_of(const NodeFindings& findings, const Result& result);

}  // namespace rdmabench::node
