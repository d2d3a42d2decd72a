#pragma once

#include <array>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/result.hpp"

namespace rdmabench {

// What the exports take from the "suspects" of a result, and from its "fleet" or "node".

inline constexpr std::array scan_verdicts = {"good", "bad", "inconclusive"};
inline constexpr std::array node_statuses = {"good", "suspect", "impaired", "unjudged"};

struct NodeValue {
  std::string quantity;
  std::string metric;
  std::optional<double> value;
  // Of the node's model.
  std::optional<double> median;
  std::optional<double> best;
  std::optional<double> limit;
};

// A node, a part of one host, or a suspect rank that brought no port, which has no name, device or port.
struct ScannedNode {
  std::string name;
  int rank = 0;
  std::string host;
  std::string device;
  std::optional<int> port;
  std::string kind;  // of a part
  std::string model;
  std::string rail;
  std::string status;
  std::vector<NodeValue> figures;
  // Why it is a suspect.
  std::set<std::string> evidence;
  std::string reason;

  bool is_suspect() const { return status == "suspect"; }
};

struct ScanSummary {
  std::string verdict;
  std::string host;  // of a node check
  std::vector<ScannedNode> nodes;
  std::set<std::string> bad_rails;
  std::vector<std::pair<std::string, std::string>> bad_paths;
};

// Throws Json::exception for damaged findings.
ScanSummary summarize_scan(const Result& result);

}  // namespace rdmabench
