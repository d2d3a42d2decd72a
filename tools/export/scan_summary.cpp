#include "tools/export/scan_summary.hpp"

#include <algorithm>
#include <map>

#include "common/json.hpp"
#include "tools/suspects/by_node.hpp"

namespace rdmabench {
namespace {

// A member that is missing or null gives the type's empty value.
template <typename T>
T member_of(const Json& json, const char* key) {
  const auto found = json.find(key);
  return found == json.end() || found->is_null() ? T{} : found->get<T>();
}

using JsonList = std::vector<Json>;

ScannedNode node_at(const Json& json, const char* name_key) {
  return {.name = member_of<std::string>(json, name_key),
          .rank = json.at("rank"),
          .host = json.at("host"),
          .device = member_of<std::string>(json, "device"),
          .port = member_of<std::optional<int>>(json, "port"),
          .kind = member_of<std::string>(json, "kind")};
}

std::vector<ScannedNode> measured_nodes(const Json& found) {
  std::map<std::pair<std::string, std::string>, Json> norms;
  for (const Json& norm : found.at("norms")) norms[{norm.at("model"), norm.at("quantity")}] = norm;
  std::vector<ScannedNode> nodes;
  for (const Json& json : found.at("nodes").get<JsonList>()) {
    ScannedNode& node = nodes.emplace_back(node_at(json, "name"));
    node.model = json.at("model");
    node.rail = member_of<std::string>(json, "rail");
    node.status = json.value("verdict", "unjudged");
    for (const Json& quantity : found.at("quantities")) {
      const Json& norm = norms[{node.model, quantity.at("name")}];
      node.figures.push_back({quantity.at("name"), quantity.at("metric"),
                              json.at("values").at(node.figures.size()).get<std::optional<double>>(),
                              member_of<std::optional<double>>(norm, "median"),
                              member_of<std::optional<double>>(norm, "best"),
                              member_of<std::optional<double>>(norm, "limit")});
    }
  }
  return nodes;
}

std::vector<ScannedNode> checked_parts(const Json& found) {
  std::vector<ScannedNode> parts;
  for (const Json& json : found.at("parts").get<JsonList>()) {
    ScannedNode& part = parts.emplace_back(node_at(json, "node"));
    part.model = member_of<std::string>(json, "model");
    part.status = json.at("verdict");
    for (const Json& figure : json.at("figures").get<JsonList>()) {
      part.figures.push_back({figure.at("quantity"), "bits_per_second",
                              member_of<std::optional<double>>(figure, "value"), std::nullopt,
                              member_of<std::optional<double>>(figure, "best"),
                              member_of<std::optional<double>>(figure, "limit")});
    }
  }
  return parts;
}

void add_suspect(std::vector<ScannedNode>& nodes, const Json& json) {
  const ScannedNode suspect = node_at(json, "node");
  auto node = std::ranges::find_if(
      nodes, [&](const ScannedNode& one) { return one.name == suspect.name && one.rank == suspect.rank; });
  if (node == nodes.end()) node = nodes.insert(node, suspect);
  node->status = "suspect";
  node->reason = json.at("reason");
  for (const Json& evidence : json.at("evidence"))
    node->evidence.insert(evidence.at("kind").get<std::string>());
}

}  // namespace

ScanSummary summarize_scan(const Result& result) {
  const bool is_fleet = fleet::is_scan(result);
  const Json found = parse_json(result.sections.at(is_fleet ? fleet::fleet_section : fleet::node_section));
  ScanSummary scan{.host = member_of<std::string>(found, "host"),
                   .nodes = is_fleet ? measured_nodes(found) : checked_parts(found)};
  const auto suspects = result.sections.find(fleet::suspects_section);
  if (suspects != result.sections.end()) {
    for (const Json& suspect : parse_json(suspects->second).get<JsonList>()) add_suspect(scan.nodes, suspect);
  }
  for (const Json& path : member_of<JsonList>(found, "bad_paths"))
    scan.bad_paths.emplace_back(path.at("first"), path.at("second"));
  for (const Json& rail : member_of<JsonList>(found, "bad_rails"))
    scan.bad_rails.insert(rail.at("rail").get<std::string>());
  // A file without a verdict is from a scan that looked only for outliers, and so never showed a fleet good.
  const bool has_suspect = std::ranges::any_of(scan.nodes, &ScannedNode::is_suspect);
  scan.verdict = found.value("verdict", has_suspect ? "bad" : "inconclusive");
  return scan;
}

}  // namespace rdmabench
