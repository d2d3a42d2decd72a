#include "tools/console/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "common/error.hpp"
#include "common/metrics.hpp"
#include "common/text.hpp"
#include "common/units.hpp"
#include "tools/console/row_notes.hpp"

namespace rdmabench {
namespace {

using Cells = std::vector<std::string>;
using Column = Table::Column;

constexpr std::array latency_figures = {"latency_min_ns", "latency_mean_ns", "latency_p50_ns",
                                        "latency_p99_ns", "latency_p999_ns", "latency_max_ns"};

// Worth stating even where the harness chose them.
constexpr std::array main_settings = {"op",           "transport", "size",   "postlist",
                                      "signal_every", "depth",     "inlined"};

// As wide as its title and its widest sample.
Column column_for(const std::string& title, std::string_view sample, bool left_aligned = false) {
  return {title, std::max(title.size(), sample.size()), left_aligned};
}

std::string format_row(const std::vector<Column>& columns, const Cells& cells) {
  std::string row;
  for (size_t index = 0; index < cells.size(); ++index) {
    const Column& column = columns.at(index);
    row += column.left_aligned ? fmt::format("{:<{}}  ", cells[index], column.width)
                               : fmt::format("{:>{}}  ", cells[index], column.width);
  }
  return row;
}

std::string end_line(std::string line) {
  line.erase(line.find_last_not_of(' ') + 1);
  return line + '\n';
}

std::string header_rows(const std::vector<Column>& columns) {
  Cells titles;
  Cells rules;
  for (const Column& column : columns) {
    titles.push_back(printable(column.title));
    rules.emplace_back(column.width, '-');
  }
  return '\n' + end_line(format_row(columns, titles)) + end_line(format_row(columns, rules));
}

bool is_same_for_all(Points points, const std::string& name) {
  const std::string first = shown_value(*points.front(), name);
  return std::ranges::all_of(points,
                             [&](const PointResult* point) { return shown_value(*point, name) == first; });
}

Column axis_column(Points points, const std::string& name) {
  Column column{name, name.size(), true};
  for (const PointResult* point : points) {
    const std::string value = shown_value(*point, name);
    column.width = std::max(column.width, value.size());
    if (value.find_first_of("0123456789") == 0) column.left_aligned = false;
  }
  return column;
}

std::optional<std::string> describe_length(Points points) {
  for (const char* name : {"iterations", "duration_ns"}) {
    if (!is_same_for_all(points, name)) return std::nullopt;
  }
  const auto number = [&](const char* name) {
    return std::get_if<int64_t>(points.front()->params.find(name));
  };
  std::vector<int64_t> counts;
  for (const PointResult* point : points) {
    const auto* count = std::get_if<int64_t>(point->params.find("repetitions"));
    if (count == nullptr) return std::nullopt;
    counts.push_back(std::max<int64_t>(*count, std::ssize(point->repetitions)));
  }
  const auto [fewest, most] = std::ranges::minmax(counts);
  std::string text = (fewest == most ? "" : fmt::format("{} to ", fewest)) + counted(most, "repetition");
  if (const auto* iterations = number("iterations")) return text + " of " + counted(*iterations, "iteration");
  if (const auto* duration = number("duration_ns"))
    return text + " of " + format_duration(Duration(*duration));
  if (const auto* bytes = number("bytes")) return text + " of " + format_size(*bytes);
  return text;
}

// Whether the ranks alone leave two flows with one label.
bool ranks_use_several_ports(Points points) {
  std::map<int, FlowEnd> first_ends;
  for (const PointResult* point : points) {
    for (const Flow& flow : point->flows) {
      for (const FlowEnd* end : {&flow.from, &flow.to}) {
        if (first_ends.try_emplace(end->rank, *end).first->second != *end) return true;
      }
    }
  }
  return false;
}

bool is_unreliable(const PointResult* point) {
  const auto transport = all_transports().find(shown_value(*point, "transport"));
  return transport != all_transports().end() && !transport->second.reliable && sends_messages(point);
}

std::vector<MetricColumn> more_columns_of(Points points) {
  const auto benchmark = all_benchmarks().find(points.front()->benchmark);
  std::vector<MetricColumn> figures;
  if (benchmark != all_benchmarks().end()) figures = benchmark->second.columns;
  if (std::ranges::any_of(points, [](const PointResult* point) { return point->params.find("also_alone"); }))
    figures.push_back({metric_named("kept_ratio").heading, "kept_ratio"});
  const auto has_background = [](const PointResult* point) {
    return std::ranges::count(point->flows, "background", &Flow::role) > 0;
  };
  if (std::ranges::any_of(points, has_background))
    figures.push_back({metric_named("background_bits_per_second").heading, "background_bits_per_second"});
  return figures;
}

// The longer side of the interval, which need not be centred on the figure.
std::string margin_cell(const std::optional<Estimate>& estimate) {
  if (!estimate || !estimate->low || !estimate->high || estimate->value <= 0) return "-";
  const double side = std::max(estimate->value - *estimate->low, *estimate->high - estimate->value);
  const double percent = 100 * side / estimate->value;
  return fmt::format("{:.{}f}%", percent, percent < 99.95 ? 1 : 0);
}

Column metric_column(const std::string& heading, const Metric& metric) {
  const double widest = metric.unit == MetricUnit::ratio ? 10 : 1e6;
  return column_for(heading, format_metric(metric.name, widest, ratio_decimals));
}

Column metric_column(std::string_view name) {
  const Metric& metric = metric_named(name);
  return metric_column(metric.heading, metric);
}

Cells latency_cells(const Estimates& estimates) {
  Cells cells;
  for (const char* metric : latency_figures) cells.push_back(metric_cell(estimates, metric));
  cells.push_back(margin_cell(find_estimate(estimates, "latency_p50_ns")));
  return cells;
}

Cells rate_cells(const Estimates& estimates) {
  return {metric_cell(estimates, "ops_per_second"), metric_cell(estimates, "bits_per_second"),
          margin_cell(find_estimate(estimates, "ops_per_second"))};
}

// Of one flow, or without one, of the whole point.
std::optional<uint64_t> total_of(const PointResult& point, std::optional<size_t> flow,
                                 std::optional<uint64_t> Tally::* count) {
  if (!flow) return point.total(count);
  std::optional<uint64_t> sum;
  for (const Repetition& repetition : point.repetitions) {
    if (const auto value = repetition.flows.at(*flow).*count) sum = sum.value_or(0) + *value;
  }
  return sum;
}

std::string arrivals_cell(const PointResult& point, std::optional<size_t> flow) {
  const auto sent = total_of(point, flow, &Tally::sent);
  if (!sent) return "";
  const auto received = total_of(point, flow, &Tally::received);
  const uint64_t unanswered = total_of(point, flow, &Tally::unanswered).value_or(0);
  return fmt::format("{}{}/{}{}", total_of(point, flow, &Tally::arrival_samples) ? "~" : "",
                     received ? std::to_string(*received) : "-", *sent,
                     unanswered > 0 ? fmt::format(" ({} timed out)", unanswered) : "");
}

std::string payload_cell(const PointResult& point, std::optional<size_t> flow) {
  if (!total_of(point, flow, &Tally::verified_bytes)) return "not done";
  const auto checked = total_of(point, flow, &Tally::checked_messages);
  return checked ? fmt::format("passed {}", *checked) : "passed";
}

std::string legend(Points points) {
  const auto is_latency = [](const PointResult* point) { return point->latency_kind.has_value(); };
  if (std::ranges::none_of(points, sends_messages))
    return "  +-: 95% confidence interval. -: too few samples, or it does not apply.\n";
  std::string text = "  +-: 95% confidence interval. payload: how many messages had their data checked.\n";
  if (std::ranges::any_of(points, is_latency)) {
    text =
        "  +-: 95% confidence interval. trip: half or whole round trip. payload: messages checked. "
        "-: too few samples.\n";
  }
  if (shown_value(*points.front(), "loop") == "lock-step") {
    text +=
        "  Each step takes as long as its slowest rank. A flow's row has the steps in which its sender was\n"
        "  slowest and waited last for that peer. slowest: the share of steps in which the sender was "
        "slowest.\n"
        "  straggler: the share in which it was slowest, or the slowest rank waited for it.\n";
  }
  if (shown_value(*points.front(), "loop") == "relay") {
    text +=
        "  in flight: the share of the buffers that are crossing this hop. ring: the share that wait after "
        "it.\n";
  }
  if (std::ranges::any_of(points,
                          [](const PointResult* point) { return point->params.find("samples_arrivals"); }))
    text += "  ~: the arrivals of UC WRITEs are estimated from a sample of them.\n";
  return text;
}

}  // namespace

Table::Table(Points runnable)
    : flows_name_devices_(ranks_use_several_ports(runnable)),
      has_messages_(std::ranges::any_of(runnable, sends_messages)),
      counts_arrivals_(std::ranges::any_of(runnable, is_unreliable)) {
  if (runnable.empty()) return;
  more_columns_ = more_columns_of(runnable);
  std::vector<std::string> names = axis_names(runnable);
  // The axis is only a limit: whether a point was inlined depends on its size too.
  if (std::ranges::find(names, "inline") != names.end()) names.emplace_back("inlined");
  // The default is one QP, except where that cannot fill the link.
  if (std::ranges::any_of(runnable, [](const PointResult* point) {
        return point->params.find("qps") != nullptr && shown_value(*point, "qps") != "1";
      }))
    add_once(names, "qps");
  for (const std::string& name : names) {
    if (!is_same_for_all(runnable, name)) axis_columns_.push_back(axis_column(runnable, name));
  }

  for (const char* name : main_settings) add_once(names, name);
  for (const char* name : {"ring", "parts", "catch_up_ns"}) add_once(names, name);
  std::vector<std::string> shared;
  for (const std::string& name : names) {
    const std::string value = shown_value(*runnable.front(), name);
    if (value != "-" && is_same_for_all(runnable, name)) shared.push_back(printable(name) + ' ' + value);
  }
  if (auto length = describe_length(runnable)) shared.push_back(std::move(*length));
  preamble_ = (shared.empty() ? "" : wrap("  ", shared, ", ")) + legend(runnable);

  for (const PointResult* point : runnable) {
    if (measured_flows(*point) < 2) continue;
    if (!flow_column_) flow_column_ = column_for("flow", "all", true);
    for (const Flow& flow : point->flows) {
      flow_column_->width = std::max(flow_column_->width, flow_label(flow, flows_name_devices_).size());
    }
  }
}

// A table of rates has those already.
std::vector<MetricColumn> Table::more_columns(bool latency) const {
  std::vector<MetricColumn> more = more_columns_;
  std::erase_if(more, [&](const MetricColumn& column) {
    return !latency && (column.metric == "ops_per_second" || column.metric == "bits_per_second");
  });
  return more;
}

std::vector<Column> Table::columns(bool latency) const {
  std::vector<Column> all = axis_columns_;
  if (flow_column_) all.push_back(*flow_column_);
  if (latency) {
    for (const char* metric : latency_figures) all.push_back(metric_column(metric));
    all.push_back(column_for("p50 +-", "10.0%"));
    if (has_messages_) all.push_back(column_for("trip", "whole", true));
  } else {
    all.insert(all.end(), {metric_column("ops_per_second"), metric_column("bits_per_second"),
                           column_for("+-", "10.0%")});
  }
  for (const MetricColumn& figure : more_columns(latency))
    all.push_back(metric_column(figure.title, metric_named(figure.metric)));
  if (has_messages_) all.push_back(column_for("payload", "passed 100000", true));
  // Last, because the counts have no bound.
  if (counts_arrivals_) all.push_back(column_for("received/sent", "", true));
  return all;
}

Cells Table::key_cells(const PointResult& point) const {
  Cells cells;
  for (const Column& column : axis_columns_) cells.push_back(shown_value(point, column.title));
  if (flow_column_) cells.emplace_back("all");
  return cells;
}

void Table::add_figures(Cells& cells, const PointResult& point, std::optional<size_t> flow) const {
  const Estimates estimates = flow ? point.flow_estimates(*flow) : point.estimates();
  const Cells figures = point.latency_kind ? latency_cells(estimates) : rate_cells(estimates);
  cells.insert(cells.end(), figures.begin(), figures.end());
  if (point.latency_kind && has_messages_)
    cells.emplace_back(point.latency_kind == "half_round_trip" ? "half" : "whole");
  for (const MetricColumn& figure : more_columns(point.latency_kind.has_value()))
    cells.push_back(metric_cell(estimates, figure.metric));
  if (has_messages_) cells.push_back(payload_cell(point, flow));
  if (counts_arrivals_) cells.push_back(arrivals_cell(point, flow));
}

std::string Table::rows(const PointResult& point) {
  const bool latency = point.latency_kind.has_value();
  const std::vector<Column> layout = columns(latency);
  std::string text = showing_latency_ == latency ? "" : header_rows(layout);
  showing_latency_ = latency;

  Cells cells = key_cells(point);
  if (point.status == Status::failed) {
    const std::string reason = printable(point.reason.value_or("no reason given"));
    return text + end_line(format_row(layout, cells) + "FAILED: " + reason);
  }
  add_figures(cells, point, std::nullopt);
  text += end_line(format_row(layout, cells) + (point.saturated().value_or(false) ? "SATURATED" : ""));
  const std::string notes = notes_on_row(point, flows_name_devices_);
  if (!flow_column_ || measured_flows(point) < 2) return text + notes;
  for (size_t flow = 0; flow < measured_flows(point); ++flow) {
    cells.assign(axis_columns_.size(), "");
    cells.push_back(flow_label(point.flows[flow], flows_name_devices_));
    add_figures(cells, point, flow);
    text += end_line(format_row(layout, cells));
  }
  return text + notes_on_flows(point) + notes;
}

}  // namespace rdmabench
