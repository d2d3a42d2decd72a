#include "tools/import/table.hpp"

#include <algorithm>

#include "common/text.hpp"

namespace rdmabench::perftest {
namespace {

bool is_count(const std::string& column) {
  return column == "bytes" || column == "iterations" || column == "sl" || column == "flows";
}

std::optional<Row> row_of(const Header& header, std::span<const std::string> numbers) {
  Row row{.unit = header.unit};
  for (size_t index = 0; index < numbers.size(); ++index) {
    if (is_count(header.columns[index]) && !to_unsigned(numbers[index])) return std::nullopt;
    row.values[header.columns[index]] = *to_number(numbers[index]);
  }
  if (std::ranges::all_of(numbers, [](const std::string& word) { return to_unsigned(word).has_value(); }))
    return std::nullopt;
  return row;
}

void add_rows(std::vector<Row>& rows, const Header& header, std::span<const std::string> numbers) {
  size_t width = header.columns.size();
  // Early in 2017 a latency row had a tenth number that meant nothing.
  if (numbers.size() == width + 1 && header.columns.back() == "999percentile") numbers = numbers.first(width);
  // CPU_Util is printed by a call of its own, and may land on another line.
  if (header.columns.back() == "cpuutil" && numbers.size() % width != 0) --width;
  if (numbers.size() % width != 0) return;
  for (; !numbers.empty(); numbers = numbers.subspan(width)) {
    if (auto row = row_of(header, numbers.first(width))) rows.push_back(std::move(*row));
  }
}

}  // namespace

std::string Header::kind() const {
  if (columns.front() == "flows") return "";
  return std::ranges::count(columns, "bwaverage") > 0 ? "bw" : "latency";
}

// Markdown takes a hash for its own.
std::optional<size_t> start_of_header(std::span<const std::string> words) {
  for (size_t at = 0; at < words.size(); ++at) {
    if (words[at] == "#bytes" || words[at] == "#flows") return at;
    const size_t next = at + 1 < words.size() && words[at + 1] == "#" ? at + 2 : at + 1;
    if (key_of(words[at]) == "bytes" && next < words.size() && key_of(words[next]) == "iterations") return at;
  }
  return std::nullopt;
}

std::optional<Header> parse_header(const std::vector<std::string>& words) {
  const auto first = start_of_header(words);
  if (!first) return std::nullopt;
  Header header{.prefix_words = *first > 0 && words[*first - 1] == "#" ? *first - 1 : *first};
  // Two ends may put their headers on one line.
  auto titles = std::span(words).subspan(*first);
  if (const auto second = start_of_header(titles.subspan(1))) titles = titles.first(*second + 1);
  std::string title;
  for (const std::string& word : titles) {
    if (word == "#") continue;
    title += word;
    if (!title.starts_with('#') && !title.ends_with(']') && title != "tpsaverage" && !is_count(key_of(title)))
      continue;
    const size_t bracket = title.find('[');
    const std::string& column = header.columns.emplace_back(key_of(title.substr(0, bracket)));
    const bool is_main =
        column == "bwaverage" || column == "ttypical" || column == "tavg" || column == "fsavgtime";
    if (is_main && bracket != std::string::npos)
      header.unit = title.substr(bracket + 1, title.size() - bracket - 2);
    title.clear();
  }
  // Other benchmarks' tables begin with "#bytes #repetitions" or the like.
  const bool is_ours = std::ranges::count(header.columns, "iterations") > 0 ||
                       std::ranges::count(header.columns, "fsavgtime") > 0;
  if (header.unit.empty() || !is_ours) return std::nullopt;
  return header;
}

std::vector<Row> parse_rows(const Header& header, std::span<const std::string> words) {
  const auto is_number = [](const std::string& word) { return to_number(word).has_value(); };
  std::vector<Row> rows;
  for (auto start = words.begin(); (start = std::find_if(start, words.end(), is_number)) != words.end();) {
    const auto end = std::find_if_not(start, words.end(), is_number);
    add_rows(rows, header, {start, end});
    start = end;
  }
  return rows;
}

bool resembles_row(std::span<const std::string> words) {
  return !words.empty() && to_unsigned(words[0]) && (words.size() == 1 || to_number(words[1]));
}

bool lacks_decimals(const Header& header, const std::string& last_word) {
  const size_t point = last_word.find('.');
  const size_t decimals = point == std::string::npos ? 0 : last_word.size() - point - 1;
  return to_number(last_word) && decimals < (header.columns.back().starts_with("msgrate") ? 6U : 2U);
}

}  // namespace rdmabench::perftest
