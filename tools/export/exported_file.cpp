#include "tools/export/exported_file.hpp"

#include <fmt/format.h>

#include "common/error.hpp"
#include "common/json.hpp"
#include "common/result_reader.hpp"
#include "tools/suspects/by_node.hpp"

namespace rdmabench {
namespace {

Estimates stored_estimates(const Json& flow) {
  Estimates estimates;
  const Json metrics = flow.value("metrics", Json::object());
  for (const auto& [name, stored] : metrics.items()) {
    auto& estimate = estimates[name];
    if (stored.is_null()) continue;
    estimate = Estimate{.value = stored.at("value").get<double>()};
    read_member(stored, "low", estimate->low);
    read_member(stored, "high", estimate->high);
  }
  return estimates;
}

}  // namespace

Estimates ExportedFile::figures_of_flow(const PointResult& point, size_t flow) const {
  const auto found = flow_figures.find(point.name);
  return point.status == Status::ok && found != flow_figures.end() ? found->second.at(flow) : Estimates{};
}

ExportedFile read_exported_file(const std::string& name, const std::string& path) {
  Json json;
  Result result = read_result(path, json);
  return exported_file_of(name, std::move(result), json);
}

ExportedFile exported_file_of(const std::string& name, Result result, const Json& json) {
  ExportedFile file{name, std::move(result)};
  const char* place = "its flows";
  try {
    for (const Json& point : json.at("points")) {
      if (!point.contains("flows")) continue;
      auto& figures = file.flow_figures[point.at("name")];
      for (const Json& flow : point["flows"]) figures.push_back(stored_estimates(flow));
    }
    place = "the findings of its scan";
    if (fleet::is_scan(file.result) || fleet::is_node_check(file.result))
      file.scan = summarize_scan(file.result);
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    throw UsageError(printable(fmt::format("'{}' is damaged in {}: {}; use an unchanged copy", name, place,
                                           what.substr(what.find("] ") + 2))));
  }
  return file;
}

std::optional<std::string> latency_kind_of(const PointResult& point, const Flow& flow) {
  if (!flow.role) return point.latency_kind;
  return flow.role == "probe" ? std::optional<std::string>("round_trip") : flow.latency_kind;
}

}  // namespace rdmabench
