#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <set>
#include <unordered_map>

#include "common/text.hpp"
#include "tools/export/export.hpp"
#include "tools/export/origin.hpp"
#include "tools/export/words.hpp"

namespace rdmabench {
namespace {

// A spreadsheet runs what starts like a formula, quoted or not, and rewrites what reads as a number: firmware
// 1.10 would be 1.1.
bool needs_apostrophe(const std::string& text) {
  const std::string bare(trim(text));
  if (bare.empty()) return false;
  if (text.find_first_of("\t\n") == 0 || bare.find_first_of("=+-@") == 0) return true;
  char* end = nullptr;
  std::strtod(bare.c_str(), &end);
  return *end == '\0' && bare.find_first_not_of("0123456789.eE+-") == std::string::npos;
}

std::string text_cell(const std::string& bytes) {
  std::string text = clean_text(bytes, "\t\n");
  if (needs_apostrophe(text)) text.insert(0, "'");
  // Where the comma is the decimal mark, a spreadsheet splits at semicolons.
  if (text.find_first_of(",;\"\t\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

template <typename Number>
std::string number_cell(const std::optional<Number>& number) {
  return number ? fmt::format("{}", *number) : "";
}

// The columns stand in groups, and within one in the order first seen.
enum class ColumnGroup { point, setting, count, metric };

class CsvTable {
 public:
  void begin_row() { rows_.emplace_back(); }

  void set(ColumnGroup group, const std::string& column, std::string cell) {
    const auto [place, is_new] = places_.try_emplace(column, columns_.size());
    if (is_new) columns_.push_back({group, column, place->second});
    if (rows_.back().size() <= place->second) rows_.back().resize(place->second + 1);
    rows_.back()[place->second] = std::move(cell);
  }

  void drop_row() { rows_.pop_back(); }

  std::string text() const {
    std::vector<Column> columns = columns_;
    std::ranges::stable_sort(columns, {}, &Column::group);
    std::string text;
    const auto add_line = [&](const auto& cell_of) {
      for (const Column& column : columns) text.append(cell_of(column)).push_back(',');
      text.back() = '\n';
    };
    add_line([](const Column& column) { return text_cell(column.name); });
    for (const auto& row : rows_)
      add_line([&](const Column& column) { return column.place < row.size() ? row[column.place] : ""; });
    return text;
  }

 private:
  struct Column {
    ColumnGroup group;
    std::string name;
    size_t place;
  };

  std::vector<Column> columns_;
  std::unordered_map<std::string, size_t> places_;
  std::vector<std::vector<std::string>> rows_;
};

// The values in force, then any axis that has none, such as an imported point's "run".
void add_settings(CsvTable& table, const PointResult& point, const std::set<std::string>& taken) {
  const auto add = [&](const std::string& name, const Value& value) {
    const bool is_text = std::holds_alternative<std::string>(value);
    table.set(ColumnGroup::setting, taken.contains(name) ? "param_" + name : name,
              is_text ? text_cell(to_text(value)) : to_text(value));
  };
  for (const auto& [name, value] : point.params.items) add(name, value);
  for (const auto& [name, value] : point.axes.items) {
    if (point.params.find(name) == nullptr) add(name, value);
  }
}

using TextCells = std::vector<std::pair<const char*, std::string>>;

void add_texts(CsvTable& table, const TextCells& cells) {
  for (const auto& [column, text] : cells) table.set(ColumnGroup::point, column, text_cell(text));
}

TextCells file_cells(const ExportedFile& file) {
  return {{"file", file.name},
          {"label", file.result.label.value_or("")},
          {"launch_id", file.result.launch_id},
          {"started_at", file.result.started_at}};
}

// With a flow, the row describes that flow's two ends alone.
void begin_point_row(CsvTable& table, const ExportedFile& file, const PointResult& point,
                     const Flow* flow = nullptr) {
  const auto& hosts = file.result.hosts;
  const Origin origin = flow != nullptr ? origin_of(*flow, hosts) : origin_of(point, hosts);
  const auto latency_kind = flow != nullptr ? latency_kind_of(point, *flow) : point.latency_kind;
  TextCells cells = file_cells(file);
  cells.insert(cells.end(), {{"name", point.name},
                             {"benchmark", point.benchmark},
                             {"status", status_name(point.status)},
                             {"reason", point.reason.value_or("")},
                             {"hosts", listed(origin.hosts)},
                             {"devices", listed(origin.devices)},
                             {"device_kind", listed(origin.kinds)},
                             {"firmware", listed(origin.firmwares)},
                             {"path", point.path.value_or("")},
                             {"latency_kind", latency_kind.value_or("")}});
  std::set<std::string> taken = {"repetition", "operations", "seconds",          "verified_bytes",
                                 "sent",       "received",   "checked_messages", "descheduled_seconds"};
  table.begin_row();
  add_texts(table, cells);
  for (const auto& cell : cells) taken.insert(cell.first);
  // An open loop's offered rate, say, may be both a setting and a metric.
  if (!point.repetitions.empty()) {
    for (const auto& metric : point.repetitions.front().total.metrics) taken.insert(metric.first);
  }
  add_settings(table, point, taken);
}

void add_estimates(CsvTable& table, const Estimates& estimates) {
  for (const auto& [metric, estimate] : estimates) {
    table.set(ColumnGroup::metric, metric, estimate ? fmt::format("{}", estimate->value) : "");
    table.set(ColumnGroup::metric, metric + "_low", estimate ? number_cell(estimate->low) : "");
    table.set(ColumnGroup::metric, metric + "_high", estimate ? number_cell(estimate->high) : "");
  }
}

void add_point_row(CsvTable& table, const ExportedFile& file, const PointResult& point) {
  begin_point_row(table, file, point);
  if (point.status != Status::ok) return;
  table.set(ColumnGroup::count, "checked_messages", number_cell(point.total(&Tally::checked_messages)));
  add_estimates(table, point.estimates());
}

// A point without flows, such as an imported one, gets its own row, so that it is not silently missing.
void add_flow_rows(CsvTable& table, const ExportedFile& file, const PointResult& point) {
  if (point.flows.empty()) {
    begin_point_row(table, file, point);
    if (point.status == Status::ok) add_estimates(table, point.estimates());
  }
  for (size_t index = 0; index < point.flows.size(); ++index) {
    const Flow& flow = point.flows[index];
    begin_point_row(table, file, point, &flow);
    table.set(ColumnGroup::point, "flow", std::to_string(index + 1));
    add_texts(table, {{"role", flow.role.value_or("")}});
    for (const auto& [side, end] : {std::pair{"from", &flow.from}, std::pair{"to", &flow.to}}) {
      table.set(ColumnGroup::point, fmt::format("{}_rank", side), std::to_string(end->rank));
      table.set(ColumnGroup::point, fmt::format("{}_host", side), text_cell(end->host));
      table.set(ColumnGroup::point, fmt::format("{}_device", side), text_cell(end->device));
      table.set(ColumnGroup::point, fmt::format("{}_port", side), std::to_string(end->port));
    }
    add_estimates(table, file.figures_of_flow(point, index));
  }
}

void add_node_row(CsvTable& table, const ExportedFile& file, const ScannedNode& node) {
  const FlowEnd end{node.rank, node.host, node.device};
  const Origin origin = origin_of(Flow{end, end}, file.result.hosts);
  table.begin_row();
  add_texts(table, file_cells(file));
  add_texts(table, {{"verdict", file.scan ? file.scan->verdict : ""},
                    {"node", node.name},
                    {"status", node.status},
                    {"evidence", listed(node.evidence)},
                    {"reason", node.reason},
                    {"host", node.host},
                    {"device", node.device}});
  table.set(ColumnGroup::point, "port", number_cell(node.port));
  table.set(ColumnGroup::point, "rank", std::to_string(node.rank));
  add_texts(table, {{"model", node.model},
                    {"rail", node.rail},
                    {"device_kind", listed(origin.kinds)},
                    {"firmware", listed(origin.firmwares)}});
  if (!node.kind.empty()) add_texts(table, {{"kind", node.kind}});
  for (const NodeValue& figure : node.figures) {
    const std::string column = figure.quantity + '/' + figure.metric;
    table.set(ColumnGroup::metric, column, number_cell(figure.value));
    table.set(ColumnGroup::metric, column + "_median", number_cell(figure.median));
    table.set(ColumnGroup::metric, column + "_best", number_cell(figure.best));
    table.set(ColumnGroup::metric, column + "_limit", number_cell(figure.limit));
  }
}

// A point that is not ok gets one row without figures, so that it is not silently missing.
void add_repetition_rows(CsvTable& table, const ExportedFile& file, const PointResult& point) {
  if (point.status != Status::ok) return begin_point_row(table, file, point);
  for (size_t index = 0; index < point.repetitions.size(); ++index) {
    const Tally& tally = point.repetitions[index].total;
    const bool is_timed = tally.seconds > 0;
    begin_point_row(table, file, point);
    table.set(ColumnGroup::count, "repetition", std::to_string(index + 1));
    table.set(ColumnGroup::count, "operations",
              is_timed || tally.operations > 0 ? std::to_string(tally.operations) : "");
    table.set(ColumnGroup::count, "seconds", is_timed ? fmt::format("{}", tally.seconds) : "");
    table.set(ColumnGroup::count, "verified_bytes", number_cell(tally.verified_bytes));
    table.set(ColumnGroup::count, "sent", number_cell(tally.sent));
    table.set(ColumnGroup::count, "received", number_cell(tally.received));
    table.set(ColumnGroup::count, "checked_messages", number_cell(tally.checked_messages));
    table.set(ColumnGroup::count, "descheduled_seconds", number_cell(tally.descheduled_seconds));
    for (const auto& [metric, value] : tally.metrics)
      table.set(ColumnGroup::metric, metric, number_cell(value));
  }
}

CsvTable table_of_nodes(std::span<const ExportedFile> files, bool only_suspects) {
  CsvTable table;
  // A scan without suspects still gets a header.
  add_node_row(table, {}, {});
  table.drop_row();
  for (const ExportedFile& file : files) {
    if (!file.scan) continue;
    for (const ScannedNode& node : file.scan->nodes) {
      add_node_row(table, file, node);
      if (only_suspects && !node.is_suspect()) table.drop_row();
    }
  }
  return table;
}

}  // namespace

std::string export_csv(std::span<const ExportedFile> files, ExportRows rows) {
  using enum ExportRows;
  if (rows == nodes || rows == suspects) return table_of_nodes(files, rows == suspects).text();
  const auto add_rows = rows == points ? add_point_row : rows == flows ? add_flow_rows : add_repetition_rows;
  CsvTable table;
  // A result without points still gets a header.
  begin_point_row(table, {}, {});
  table.drop_row();
  for (const ExportedFile& file : files) {
    for (const PointResult& point : file.result.points) add_rows(table, file, point);
  }
  return table.text();
}

}  // namespace rdmabench
