#include <fmt/format.h>

#include <algorithm>

#include "analysis/compare/output.hpp"
#include "analysis/compare/wording.hpp"
#include "common/error.hpp"
#include "common/text.hpp"

namespace rdmabench::gate {
namespace {

std::string aligned(Table table) {
  table.lines.insert(table.lines.begin(), table.heading);
  std::vector<size_t> widths(table.heading.size());
  for (const auto& cells : table.lines) {
    for (size_t column = 0; column < cells.size(); ++column)
      widths[column] = std::max(widths[column], cells[column].size());
  }
  std::string text = fmt::format("\n{}\n", table.title);
  for (const auto& cells : table.lines) {
    std::string line;
    for (size_t column = 0; column < cells.size(); ++column)
      line += fmt::format("{:<{}}  ", printable(cells[column]), widths[column]);
    text += fmt::format("  {}\n", trim(line));
  }
  return text;
}

// Folded between words, and indented after its first line.
std::string paragraph(const std::string& start, const std::string& words) {
  constexpr size_t widest = 118;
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

std::string opening(const Comparison& comparison) {
  std::string text;
  if (comparison.baseline) text += "Baseline:  " + printable(describe(*comparison.baseline)) + '\n';
  text += "Candidate: " + printable(describe(comparison.candidate)) + '\n';
  if (comparison.differences.empty())
    return comparison.baseline ? text + "\nNothing that both sides record of their set-ups differs.\n" : text;
  text += "\nDifferences between the set-ups\n";
  for (const Difference& difference : comparison.differences)
    text += "  " + printable(describe(difference)) + '\n';
  return text;
}

}  // namespace

std::string as_text(const Comparison& comparison) {
  std::string text = opening(comparison);
  for (Table& table : tables_of(comparison)) text += aligned(std::move(table));
  if (!comparison.notes.empty()) text += "\nNotes\n";
  for (const std::string& note : comparison.notes) text += paragraph("  - ", note);
  if (const std::string advice = advice_to_measure_again(comparison); !advice.empty())
    text += '\n' + advice + '\n';
  for (const std::string& command : comparison.measure_again) text += "  " + command + '\n';

  // The verdict comes last, where a terminal leaves it in view.
  text += '\n' + verdict_line(comparison) + '\n';
  for (const std::string& problem : comparison.problems) text += "  " + printable(problem) + '\n';
  if (comparison.outcome() == Outcome::regressed) {
    const Row& worst = comparison.rows.front();
    text += printable(fmt::format("  Worst: {}: {}", worst.point, describe(worst))) + '\n';
  }
  return text;
}

}  // namespace rdmabench::gate
