#include "tools/suspects/by_node.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/error.hpp"
#include "common/host_list.hpp"
#include "common/json.hpp"
#include "tools/suspects/node.hpp"

namespace rdmabench::fleet {
namespace {

constexpr std::string_view node_part = "/node:";

// A pair's figure in each repetition: that of its worse direction.
struct PathValues {
  size_t partner = 0;
  std::vector<double> values;
};

struct NodeRecord {
  std::vector<PathValues> paths;
  std::vector<PortCounters> counters;
  std::optional<std::string> failure;
};

struct StoredSuspect {
  int rank = 0;
  std::string host;
  std::string node;  // empty for a rank that brought none
  std::string reason;
};

std::vector<StoredSuspect> stored_suspects_in(const Result& scan) {
  std::vector<StoredSuspect> all;
  const auto section = scan.sections.find(suspects_section);
  try {
    for (const Json& suspect : section == scan.sections.end() ? Json::array() : parse_json(section->second)) {
      const Json node = suspect.value("node", Json());
      all.push_back({suspect.at("rank"), suspect.at("host"), node.is_string() ? node.get<std::string>() : "",
                     suspect.value("reason", "")});
    }
  } catch (const Json::exception& error) {
    throw UsageError(
        fmt::format("the suspects of a fleet result are damaged ({}); use an unchanged copy", error.what()));
  }
  return all;
}

class Regrouping {
 public:
  explicit Regrouping(const Result& scan)
      : nodes_(nodes_of(scan.hosts)), stored_suspects_(stored_suspects_in(scan)) {
    for (size_t index = 0; index < nodes_.size(); ++index)
      by_port_[{nodes_[index].rank, nodes_[index].device.name, nodes_[index].device.port}] = index;
    for (const StoredSuspect& stored : stored_suspects_) suspects_.insert(stored.node);
    for (const PointResult& point : scan.points) take(point);
  }

  const Nodes& nodes() const { return nodes_; }

  std::vector<PointResult> points(const std::map<std::string, const Node*>& known) const {
    std::map<std::string, size_t> own;
    for (size_t index = 0; index < nodes_.size(); ++index) own[nodes_[index].name] = index;
    std::vector<PointResult> all;
    for (const auto& [quantity, measured] : quantities_) {
      for (const auto& [name, node] : known) {
        PointResult point = measured.model;
        point.name = fmt::format("{}{}{}", quantity, node_part, name);
        if (const auto found = own.find(name); found != own.end())
          fill(point, measured.records[found->second]);
        if (point.repetitions.empty() && !point.reason) point.reason = why_absent(*node);
        point.status = point.repetitions.empty() ? Status::failed : Status::ok;
        if (point.reason || !point.repetitions.empty()) all.push_back(std::move(point));
      }
    }
    return all;
  }

 private:
  struct Measured {
    PointResult model;
    std::vector<NodeRecord> records;
  };

  static const char* metric_of(const PointResult& point) {
    return point.latency_kind ? "latency_p50_ns" : "bits_per_second";
  }

  size_t node_at(const FlowEnd& end) const {
    const auto found = by_port_.find({end.rank, end.device, end.port});
    if (found != by_port_.end()) return found->second;
    throw UsageError(
        "a fleet result is damaged: a flow ends at a device that no host has; use an unchanged copy");
  }

  Measured& quantity_of(const PointResult& point) {
    const auto [entry, is_new] = quantities_.try_emplace(point.name.substr(0, point.name.find("/round:")));
    Measured& measured = entry->second;
    if (is_new) measured.records.resize(nodes_.size());
    if (!is_new && (point.status != Status::ok || measured.model.path)) return measured;
    measured.model = {.benchmark = point.benchmark,
                      .params = point.params,
                      .path = point.path,
                      .latency_kind = point.latency_kind};
    // These were one pair's, or one round's.
    std::erase_if(measured.model.params.items, [](const auto& item) {
      return item.first.ends_with("_node") || item.first == "mtu" || item.first == "round" ||
             item.first == "phase";
    });
    return measured;
  }

  void take(const PointResult& point) {
    if (point.status == Status::skipped) return;
    std::vector<NodeRecord>& records = quantity_of(point).records;
    // The two directions of a pair follow each other.
    for (size_t flow = 0; flow + 1 < point.flows.size(); flow += 2) {
      const size_t from = node_at(point.flows[flow].from);
      const size_t to = node_at(point.flows[flow].to);
      if (point.status == Status::failed) {
        records[from].failure = records[to].failure = point.reason;
      } else if (std::vector<double> values = worse_direction(point, flow); !values.empty()) {
        records[from].paths.push_back({to, values});
        records[to].paths.push_back({from, std::move(values)});
      }
    }
    for (const PortCounters& port : point.counters) records[node_at(port.end)].counters.push_back(port);
  }

  static std::vector<double> worse_direction(const PointResult& point, size_t flow) {
    std::vector<double> values;
    for (const Repetition& repetition : point.repetitions) {
      if (repetition.flows.size() != point.flows.size()) return {};
      const auto figure = [&](size_t index) {
        const Metrics& metrics = repetition.flows[index].metrics;
        const auto found = metrics.find(metric_of(point));
        return found == metrics.end() ? 0 : found->second.value_or(0);
      };
      values.push_back(point.latency_kind ? std::max(figure(flow), figure(flow + 1))
                                          : std::min(figure(flow), figure(flow + 1)));
    }
    return values;
  }

  void fill(PointResult& point, const NodeRecord& record) const {
    std::vector<PathValues> paths = record.paths;
    std::erase_if(paths,
                  [&](const PathValues& path) { return suspects_.contains(nodes_[path.partner].name); });
    if (paths.empty()) paths = record.paths;
    if (paths.empty()) point.reason = record.failure;
    for (size_t repetition = 0; !paths.empty() && repetition < paths.front().values.size(); ++repetition) {
      std::vector<double> values;
      for (const PathValues& path : paths) {
        if (repetition < path.values.size()) values.push_back(path.values[repetition]);
      }
      point.repetitions.push_back(
          {.total = {.operations = 1, .metrics = {{metric_of(point), median(values)}}}});
    }
    point.counters = record.counters;
  }

  std::optional<std::string> why_absent(const Node& node) const {
    for (const StoredSuspect& stored : stored_suspects_) {
      const bool is_its_rank =
          stored.node.empty() &&
          (stored.rank == node.rank || short_host_name(stored.host) == short_host_name(node.host));
      if (stored.node == node.name || is_its_rank) return stored.reason;
    }
    return std::nullopt;
  }

  Nodes nodes_;
  std::vector<StoredSuspect> stored_suspects_;
  std::set<std::string> suspects_;
  std::map<std::tuple<int, std::string, int>, size_t> by_port_;
  std::map<std::string, Measured> quantities_;
};

}  // namespace

void regroup_by_node(const std::vector<Result*>& scans) {
  std::vector<Regrouping> regroupings;
  regroupings.reserve(scans.size());
  std::map<std::string, const Node*> known;
  for (const Result* scan : scans) {
    for (const Node& node : regroupings.emplace_back(*scan).nodes()) known.emplace(node.name, &node);
  }
  for (size_t index = 0; index < scans.size(); ++index)
    scans[index]->points = regroupings[index].points(known);
}

std::string node_of_point(const std::string& name) {
  const size_t at = name.find(node_part);
  return at == std::string::npos ? "" : name.substr(at + node_part.size());
}

}  // namespace rdmabench::fleet
