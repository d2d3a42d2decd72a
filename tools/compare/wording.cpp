#include "tools/compare/wording.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <map>

#include "common/text.hpp"

namespace rdmabench::gate {
namespace {

std::string percent(double share) {
  return share >= 100 ? fmt::format("x{:.3g}", share + 1) : fmt::format("{:+.1f}%", share * 100);
}

std::string value_text(const Row& row, std::optional<double> value) {
  return value ? format_metric(*row.metric, *value) : "-";
}

std::string interval_text(const Row& row) {
  if (row.interval) return percent(row.interval->low) + " to " + percent(row.interval->high);
  if (const auto& own = row.candidate_interval)
    return value_text(row, own->low) + " to " + value_text(row, own->high);
  return "none";
}

std::string threshold_text(const Row& row) {
  return fmt::format("{:g}%", *row.threshold * 100);
}

std::string limit_text(const Row& row) {
  const bool is_share = row.bound && parse_limit(*row.limit).of_line_rate;
  return is_share ? fmt::format("{} ({})", *row.limit, value_text(row, row.bound)) : *row.limit;
}

std::string short_name(const Row& row) {
  const Metric& metric = metric_named(*row.metric);
  return std::string(metric.short_name.empty() ? metric.name : metric.short_name);
}

std::vector<std::string> change_cells(const Row& row) {
  return {name_of(row.verdict),
          subject_of(row),
          short_name(row),
          value_text(row, row.baseline),
          value_text(row, row.candidate),
          row.change ? percent(*row.change) : "-",
          interval_text(row),
          threshold_text(row),
          fmt::format("{}/{}", row.baseline_replicates, row.candidate_replicates),
          row.mann_whitney_p ? fmt::format("{:.2g}", *row.mann_whitney_p) : "-",
          row.reason.value_or("")};
}

std::vector<std::string> limit_cells(const Row& row) {
  return {name_of(row.verdict),           row.point,          limit_text(row),
          value_text(row, row.candidate), interval_text(row), std::to_string(row.candidate_replicates),
          row.reason.value_or("")};
}

}  // namespace

const char* name_of(Verdict verdict) {
  return std::array{"failed", "missing", "regressed", "inconclusive", "pass", "improved"}.at(
      static_cast<size_t>(verdict));
}

const char* name_of(Outcome outcome) {
  return std::array{"pass", "regressed", "invalid", "inconclusive"}.at(static_cast<size_t>(outcome));
}

const char* name_of(Replication level) {
  return std::array{"none", "repetition", "file"}.at(static_cast<size_t>(level));
}

std::string count_of(size_t count, const std::string& noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string some_of(const std::vector<std::string>& items, size_t most) {
  if (items.size() <= most) return fmt::to_string(fmt::join(items, ", "));
  return fmt::format("{} and {} more", fmt::join(items.begin(), items.begin() + most, ", "),
                     items.size() - most);
}

bool is_known(const std::string& value) {
  return !value.empty() && value != "unknown";
}

std::string describe(const SideSummary& side) {
  std::string text = some_of(side.files);
  if (!side.label.empty()) text += fmt::format(" \"{}\"", side.label);
  if (!side.devices.empty()) text += " on " + some_of(side.devices, 8);
  if (!side.firmware.empty()) text += ", firmware " + some_of(side.firmware);
  return text;
}

std::string describe(const Difference& difference) {
  return fmt::format("{} ({}): {} -> {}{}", difference.what, difference.where, difference.baseline,
                     difference.candidate, difference.allowed ? "" : "  NOT COMPARABLE");
}

std::string subject_of(const Row& row) {
  return row.flow ? fmt::format("{}, {}", row.point, *row.flow) : row.point;
}

std::vector<std::string> brief_cells(const Row& row) {
  return {name_of(row.verdict), row.point, short_name(row),
          fmt::format("{} -> {}", value_text(row, row.baseline), value_text(row, row.candidate)),
          percent(*row.change)};
}

std::string describe(const Row& row) {
  if (!row.metric) return *row.reason;
  if (!row.limit && !row.change) return fmt::format("{} cannot be judged: {}", *row.metric, *row.reason);
  const std::string text =
      row.limit ? fmt::format("{} against the limit {}", value_text(row, row.candidate), limit_text(row))
                : fmt::format("{} went from {} to {}, {} against a threshold of {}", *row.metric,
                              value_text(row, row.baseline), value_text(row, row.candidate),
                              percent(*row.change), threshold_text(row));
  return fmt::format("{} (95% interval: {}){}", text, interval_text(row),
                     row.reason ? ": " + *row.reason : "");
}

std::string verdict_line(const Comparison& comparison) {
  std::vector<std::string> counts;
  using enum Verdict;
  for (const Verdict verdict : {failed, missing, regressed, inconclusive, pass, improved}) {
    if (const size_t count = comparison.count(verdict))
      counts.push_back(fmt::format("{} {}", count, name_of(verdict)));
  }
  if (!comparison.not_compared.empty())
    counts.push_back(fmt::format("{} not compared", comparison.not_compared.size()));
  if (counts.empty()) counts.emplace_back("no points");
  const Replication level = comparison.replication();
  return fmt::format(
      "{}: {}; {}.", upper_case(name_of(comparison.outcome())), fmt::join(counts, ", "),
      level == Replication::none ? "not replicated" : fmt::format("replicated by {}", name_of(level)));
}

std::vector<std::string> all_notes(const Comparison& comparison) {
  std::vector<std::string> notes = comparison.remarks;
  notes.insert(notes.end(), comparison.notes.begin(), comparison.notes.end());
  return notes;
}

std::string next_step(const Comparison& comparison) {
  if (comparison.defaults_changed)
    return "A default has changed. To measure the candidate as the baseline was:";
  if (comparison.outcome() == Outcome::invalid) return "";
  std::string step;
  if (comparison.outcome() == Outcome::regressed) {
    step = comparison.baseline ? "Do not roll this change out. " : "Do not put this set-up to use. ";
    if (comparison.count(Verdict::inconclusive) == 0)
      return step + "Look first at " + comparison.rows.front().point + '.';
  }
  if (comparison.count(Verdict::inconclusive) == 0) return "";
  if (comparison.baseline && comparison.is_held_back_by_launch_noise())
    step +=
        "More repetitions will not help, because whole runs differ. Compare folders of several results, "
        "ideally from separate boots. ";
  step += "Measure the inconclusive points again, once";
  if (comparison.measure_again.empty()) return step + ", with more repetitions or files.";
  return step + (comparison.baseline ? " (and for the baseline too, if its set-up can be restored):" : ":");
}

std::vector<Table> tables_of(const Comparison& comparison) {
  Table broken{"Points", {"Verdict", "Point", "Reason"}};
  Table limits{"Limits", {"Verdict", "Point", "Limit", "Value", "95% interval", "n", "Reason"}};
  Table changes{"Changes, worst first",
                {"Verdict", "Point", "Metric", "Baseline", "Candidate", "Change", "95% interval", "Threshold",
                 "n", "Rank p", "Reason"}};
  Table left_out{"Not compared", {"Points", "Reason"}};
  for (const Row& row : comparison.rows) {
    if (!row.metric) {
      broken.lines.push_back({name_of(row.verdict), row.point, *row.reason});
    } else if (row.limit) {
      limits.lines.push_back(limit_cells(row));
    } else {
      changes.lines.push_back(change_cells(row));
    }
  }
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const LeftOut& point : comparison.not_compared) by_reason[point.reason].push_back(point.point);
  for (const auto& [reason, points] : by_reason) left_out.lines.push_back({some_of(points, 1), reason});
  std::vector<Table> tables;
  for (Table* table : {&broken, &limits, &changes, &left_out}) {
    if (!table->lines.empty()) tables.push_back(std::move(*table));
  }
  return tables;
}

}  // namespace rdmabench::gate
