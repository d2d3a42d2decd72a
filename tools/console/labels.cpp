#include "tools/console/labels.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/error.hpp"
#include "common/metrics.hpp"
#include "common/text.hpp"
#include "harness/plan/kernel_type.hpp"

namespace rdmabench {

std::vector<std::string> axis_names(Points points) {
  std::vector<std::string> names;
  for (const PointResult* point : points) {
    for (const auto& item : point->axes.items) add_once(names, item.first);
  }
  return names;
}

std::string format_value(const std::string& name, const Value& value) {
  const AnyAxis* axis = find_axis(name);
  return printable(axis != nullptr ? axis->format(value) : to_text(value));
}

bool sends_messages(const PointResult* point) {
  const Value* loop = point->params.find("loop");
  const KernelType* kernel = loop == nullptr ? nullptr : find_kernel(to_text(*loop));
  return kernel == nullptr || kernel->sends_messages;
}

std::string shown_value(const PointResult& point, const std::string& name) {
  const Value* asked = point.axes.find(name);
  const Value* in_force = point.params.find(name);
  const bool follows = asked == nullptr || to_text(*asked).starts_with('=');
  const Value* shown = follows && in_force != nullptr ? in_force : asked;
  // A call that sends nothing has no operation, and a size only if it registers memory.
  if (shown != nullptr && (name == "op" || (name == "size" && *shown == Value(int64_t{0}))) &&
      !sends_messages(&point))
    return "-";
  if (shown != nullptr) return format_value(name, *shown);
  const AnyAxis* axis = find_axis(name);
  const bool has_its_default = axis != nullptr && axis->is_common && axis->recorded_only_if_given;
  return has_its_default ? format_value(name, axis->fallback) : "-";
}

std::string flow_label(const Flow& flow, bool with_devices) {
  const auto label = [&](const FlowEnd& end) {
    return with_devices ? fmt::format("{}:{}/{}", end.rank, printable(end.device), end.port)
                        : std::to_string(end.rank);
  };
  return label(flow.from) + " -> " + label(flow.to);
}

size_t measured_flows(const PointResult& point) {
  return std::ranges::count_if(point.flows, [](const Flow& flow) { return !flow.role; });
}

std::optional<Estimate> find_estimate(const Estimates& estimates, const std::string& metric) {
  const auto found = estimates.find(metric);
  return found == estimates.end() ? std::nullopt : found->second;
}

std::string metric_cell(const Estimates& estimates, const std::string& metric) {
  const auto estimate = find_estimate(estimates, metric);
  return estimate ? format_metric(metric, estimate->value, ratio_decimals) : "-";
}

std::string wrap(const std::string& start, const std::vector<std::string>& items,
                 const std::string& separator, size_t widest_line) {
  std::string text;
  std::string line = start;
  for (size_t index = 0; index < items.size(); ++index) {
    if (index > 0) line += separator;
    if (index > 0 && line.size() + items[index].size() > widest_line) {
      text.append(line, 0, line.find_last_not_of(' ') + 1).push_back('\n');
      line.assign(start.size() + 2, ' ');
    }
    line += items[index];
  }
  return text + line + '\n';
}

}  // namespace rdmabench
