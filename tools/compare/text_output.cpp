#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "common/error.hpp"
#include "common/text.hpp"
#include "tools/compare/output.hpp"
#include "tools/compare/wording.hpp"

namespace rdmabench::gate {
namespace {

constexpr size_t widest = 118;

std::string aligned(const std::vector<std::vector<std::string>>& lines) {
  std::vector<size_t> widths;
  for (const auto& cells : lines) {
    widths.resize(std::max(widths.size(), cells.size()));
    for (size_t column = 0; column < cells.size(); ++column)
      widths[column] = std::max(widths[column], cells[column].size());
  }
  std::string text;
  for (const auto& cells : lines) {
    std::string line;
    for (size_t column = 0; column < cells.size(); ++column)
      line += fmt::format("  {:<{}}", printable(cells[column]), widths[column]);
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

// Folded between words, and indented after its first line.
std::string paragraph(const std::string& start, const std::string& words) {
  std::string text = start;
  size_t used = start.size();
  for (const std::string& word : split(printable(words), ' ')) {
    if (used > start.size() && used + word.size() >= widest) {
      text += '\n' + std::string(start.size(), ' ');
      used = start.size();
    }
    if (used > start.size()) text += ' ';
    text += word;
    used += word.size() + 1;
  }
  return text + '\n';
}

std::string sides(const Comparison& comparison) {
  return (comparison.baseline ? "Baseline:  " + printable(describe(*comparison.baseline)) + '\n' : "") +
         "Candidate: " + printable(describe(comparison.candidate)) + '\n';
}

std::string differences(const Comparison& comparison) {
  if (comparison.differences.empty())
    return comparison.baseline ? "\nThe two set-ups are the same, as far as the results record them.\n" : "";
  std::string text = "\nDifferences between the set-ups\n";
  for (const Difference& difference : comparison.differences)
    text += "  " + printable(describe(difference)) + '\n';
  return text;
}

// Those that spoil the comparison, then the firmware, then the rest.
std::string chief_differences(std::vector<Difference> all) {
  constexpr size_t most = 3;
  // Each run takes the cores that are idle.
  std::erase_if(all, [](const Difference& one) { return one.what == "cpus"; });
  std::ranges::stable_sort(
      all, {}, [](const Difference& one) { return std::pair(one.allowed, one.what != "firmware"); });
  std::string text;
  for (size_t index = 0; index < std::min(all.size(), most); ++index) {
    text += fmt::format(
        "{:<11}{}{}\n", index == 0 ? "Differs:" : "", printable(describe(all[index])),
        index + 1 == most && all.size() > most ? fmt::format("; and {} more", all.size() - most) : "");
  }
  return text;
}

// A point's worst row stands for it, so that one bad point cannot crowd out the others.
std::string worst_rows(const Comparison& comparison) {
  constexpr size_t most = 6;
  std::vector<std::vector<std::string>> lines;
  std::string broken;
  std::vector<std::string> reasons;
  std::set<std::string> points;
  for (const Row& row : comparison.rows) {
    if (is_good(row.verdict) || !points.insert(row.point).second || points.size() > most) continue;
    if (!row.change) {
      const std::string line = fmt::format("  {}  {}: {}", name_of(row.verdict), row.point, describe(row));
      broken += printable(line.size() > 2 * widest ? line.substr(0, line.rfind(' ', 2 * widest - 4)) + " ..."
                                                   : line) +
                '\n';
      continue;
    }
    std::vector<std::string> cells = brief_cells(row);
    if (row.reason) add_once(reasons, *row.reason);
    if (row.reason)
      cells.back() += fmt::format(" [{}]", std::ranges::find(reasons, *row.reason) - reasons.begin() + 1);
    lines.push_back(std::move(cells));
    if (row.flow) lines.push_back({"", "  " + *row.flow});
  }
  std::string text = broken + aligned(lines);
  if (points.size() > most) text += fmt::format("  and {}\n", count_of(points.size() - most, "more point"));
  for (size_t index = 0; index < reasons.size(); ++index)
    text += fmt::format("  [{}] {}\n", index + 1, printable(reasons[index]));
  return text.empty() ? "" : '\n' + text;
}

std::string chief_notes(const Comparison& comparison) {
  constexpr size_t most = 4;
  std::vector<std::string> notes = comparison.remarks;
  for (const std::string& note : comparison.notes) {
    if (note.starts_with("Warning") || note.starts_with("Figures from")) notes.push_back(note);
  }
  std::string text;
  for (size_t index = 0; index < std::min(notes.size(), most); ++index) text += paragraph("- ", notes[index]);
  return '\n' + text + "- To see every point and note, add --format full.\n";
}

// The verdict comes last, where a terminal leaves it in view.
std::string closing(const Comparison& comparison, size_t longest_command) {
  std::string text = "\n";
  if (const std::string step = next_step(comparison); !step.empty()) text += paragraph("Next: ", step);
  const auto fits = [&](const std::string& command) { return command.size() <= longest_command; };
  if (std::ranges::all_of(comparison.measure_again, fits)) {
    for (const std::string& command : comparison.measure_again) text += "  " + command + '\n';
  } else {
    text += "  The commands are long; --format full prints them, and --json has them as measure_again.\n";
  }
  text += verdict_line(comparison) + '\n';
  for (const std::string& problem : comparison.problems) text += "  " + printable(problem) + '\n';
  return text;
}

}  // namespace

std::string as_text(const Comparison& comparison) {
  return sides(comparison) + chief_differences(comparison.differences) + worst_rows(comparison) +
         chief_notes(comparison) + closing(comparison, 4 * widest);
}

std::string as_full_text(const Comparison& comparison) {
  std::string text = sides(comparison) + differences(comparison);
  for (Table& table : tables_of(comparison)) {
    table.lines.insert(table.lines.begin(), table.heading);
    text += fmt::format("\n{}\n{}", table.title, aligned(table.lines));
  }
  const std::vector<std::string> notes = all_notes(comparison);
  if (!notes.empty()) text += "\nNotes\n";
  for (const std::string& note : notes) text += paragraph("  - ", note);
  return text + closing(comparison, SIZE_MAX);
}

}  // namespace rdmabench::gate
