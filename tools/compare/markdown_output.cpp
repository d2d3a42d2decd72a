#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "common/error.hpp"
#include "tools/compare/output.hpp"
#include "tools/compare/wording.hpp"

namespace rdmabench::gate {
namespace {

std::string markdown_text(const std::string& raw) {
  std::string text;
  for (const char letter : printable(raw)) {
    if (letter == '<' || letter == '&') {
      text += letter == '<' ? "&lt;" : "&amp;";
      continue;
    }
    if (std::string_view(R"(\`*_[]|~$#@)").find(letter) != std::string_view::npos) text += '\\';
    text += letter;
  }
  return text;
}

std::string markdown_line(std::vector<std::string> cells) {
  std::ranges::transform(cells, cells.begin(), markdown_text);
  return fmt::format("| {} |\n", fmt::join(cells, " | "));
}

// A long table's good news is folded away.
std::string markdown_table(const Table& table) {
  constexpr size_t most_in_view = 20;
  const std::string heading =
      markdown_line(table.heading) + markdown_line(std::vector<std::string>(table.heading.size(), "---"));
  std::string shown;
  std::string folded;
  size_t folded_lines = 0;
  for (const auto& cells : table.lines) {
    const bool folds = table.lines.size() > most_in_view && cells.front() == name_of(Verdict::pass);
    (folds ? folded : shown) += markdown_line(cells);
    folded_lines += folds ? 1 : 0;
  }
  std::string text = fmt::format("\n### {}\n", table.title);
  if (!shown.empty()) text += fmt::format("\n{}{}", heading, shown);
  if (!folded.empty())
    text += fmt::format("\n<details><summary>{} pass</summary>\n\n{}{}\n</details>\n", folded_lines, heading,
                        folded);
  return text;
}

std::string markdown_list(const std::vector<std::string>& items) {
  std::string text = "\n";
  for (const std::string& item : items) text += "- " + markdown_text(item) + '\n';
  return text;
}

Table table_of_differences(const std::vector<Difference>& differences) {
  Table table{"Differences between the set-ups", {"What", "Where", "Baseline", "Candidate", "Comparable"}};
  for (const Difference& one : differences)
    table.lines.push_back({one.what, one.where, one.baseline, one.candidate, one.allowed ? "yes" : "NO"});
  return table;
}

}  // namespace

std::string as_markdown(const Comparison& comparison) {
  std::vector<std::string> opening = comparison.problems;
  if (comparison.baseline) opening.push_back("Baseline: " + describe(*comparison.baseline));
  opening.push_back("Candidate: " + describe(comparison.candidate));
  if (comparison.baseline && comparison.differences.empty())
    opening.emplace_back("The two set-ups are the same, as far as the results record them.");
  std::string text = fmt::format("## {}\n{}", verdict_line(comparison), markdown_list(opening));
  if (!comparison.differences.empty()) text += markdown_table(table_of_differences(comparison.differences));
  for (const Table& table : tables_of(comparison)) text += markdown_table(table);
  if (const auto notes = all_notes(comparison); !notes.empty())
    text += "\n### Notes\n" + markdown_list(notes);
  if (const std::string advice = next_step(comparison); !advice.empty())
    text += '\n' + markdown_text(advice) + "\n\n";
  // Indented code, unlike a fence, cannot be ended from within.
  for (const std::string& command : comparison.measure_again) text += "    " + command + '\n';
  return text;
}

}  // namespace rdmabench::gate
