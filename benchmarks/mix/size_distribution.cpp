#include "benchmarks/mix/size_distribution.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <map>
#include <ranges>

#include "common/error.hpp"
#include "common/pattern.hpp"
#include "common/text.hpp"
#include "common/units.hpp"
#include "common/user_file.hpp"

namespace rdmabench::mix {
namespace {

using Rows = std::vector<SizeDistribution::Row>;

constexpr size_t most_rows = 10'000;

// Points are named after these, so a shape never changes.
const std::map<std::string, std::string>& shapes() {
  static const std::map<std::string, std::string> tables = {
      {"rpc", "16:0 64:20 256:50 1K:80 4K:95 64K:99.5 1M:100"},
      {"storage", "512:0 4K:25 8K:60 32K:90 128K:98 2M:100"},
      {"analytics", "100:0 700:50 10K:70 120K:90 1M:98 10M:100"},
      {"datagram", "16:0 64:40 256:70 1K:100"},
  };
  return tables;
}

UsageError no_such_shape(const std::string& name) {
  return UsageError(
      fmt::format("there is no built-in distribution or file '{:.200}'; give a file of sizes and cumulative "
                  "shares, or one of {}",
                  name, fmt::join(std::views::keys(shapes()), ", ")));
}

std::optional<double> to_number(const std::string& text) {
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  return !text.empty() && *end == 0 && number >= 0 && std::isfinite(number) ? std::optional(number)
                                                                            : std::nullopt;
}

void add_row(Rows& rows, const std::vector<std::string>& cells) {
  if (cells.size() != 2)
    throw UsageError(fmt::format("it has {}; give a size in bytes and its cumulative share",
                                 counted(cells.size(), "column")));
  if (cells[0].size() > 4 && cells[0].rfind('.') == cells[0].size() - 4 && cells[0].size() <= 7 &&
      to_number(cells[0]))
    throw UsageError(
        fmt::format("'{}' may be thousands or a fraction; write the bytes without a point", cells[0]));
  const double size = to_number(cells[0]) ? *to_number(cells[0]) : static_cast<double>(parse_size(cells[0]));
  if (size > 2 * gibibyte) throw UsageError("a message has up to 2 GiB; give smaller sizes");
  std::string share(
      trim(std::string_view(cells[1]).substr(0, cells[1].size() - (cells[1].ends_with('%') ? 1 : 0))));
  std::ranges::replace(share, ',', '.');
  if (!to_number(share))
    throw UsageError(
        fmt::format("'{:.40}' is not a valid share; write it like 0.25, or 25 for percent", cells[1]));
  const SizeDistribution::Row row{std::llround(size), *to_number(share)};
  if (!rows.empty() && (row.size < rows.back().size || row.percent < rows.back().percent))
    throw UsageError(
        "the size or the share decreases here; sort the rows by size, and give cumulative shares");
  if (rows.size() == most_rows)
    throw UsageError(fmt::format("there are over {} rows; give fewer", most_rows));
  rows.push_back(row);
}

Rows parse_table(const std::string& table) {
  Rows rows;
  for (const std::string& row : split(table, ' ')) add_row(rows, split(row, ':'));
  if (rows.back().percent != 100)
    throw UsageError("the table does not end at 100; give cumulative percentages");
  return rows;
}

std::string spelled(const Rows& rows) {
  std::string text;
  for (const auto& [size, percent] : rows)
    text += fmt::format("{}{}:{:.9g}", text.empty() ? "" : " ", size, percent);
  return text;
}

std::string as_label(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '-'; }, '_');
  return text;
}

// A comma parts the cells only where nothing else does, since it may be a decimal comma.
std::vector<std::string> cells_of(std::string line) {
  std::erase(line, '"');
  line = trim(std::string_view(line).substr(0, line.find('#')));
  const bool has_lone_comma = line.find(", ") != std::string::npos || line.find(' ') == std::string::npos;
  const char separator = line.find(';') != std::string::npos                     ? ';'
                         : line.find('\t') != std::string::npos                  ? '\t'
                         : has_lone_comma && line.find(',') != std::string::npos ? ','
                                                                                 : ' ';
  std::vector<std::string> cells = split(line, separator);
  std::erase(cells, "");
  return cells;
}

bool is_heading(const std::vector<std::string>& cells) {
  return std::ranges::none_of(std::array{cells.front(), cells.back()},
                              [](const std::string& cell) { return cell.find_first_of(".0123456789") == 0; });
}

Rows read_rows(const std::string& file) {
  Rows rows;
  size_t number = 0;
  std::optional<double> mean;
  for (const std::string& line : split(read_user_text(file, 4 * mebibyte), '\n')) {
    ++number;
    const std::vector<std::string> cells = cells_of(line);
    if (cells.empty() || (rows.empty() && is_heading(cells))) continue;
    // Some tables begin with their mean. A number that is below the first size is a row without its share.
    if (rows.empty() && !mean && cells.size() == 1 && to_number(cells.front())) {
      mean = to_number(cells.front());
      continue;
    }
    try {
      add_row(rows, cells);
      if (mean && *mean < static_cast<double>(rows.front().size))
        throw UsageError("the row before it has no share; give a size in bytes and its cumulative share");
    } catch (const UsageError& error) {
      throw UsageError(printable(fmt::format("'{}', line {}: {}", file, number, error.what())));
    }
  }
  if (rows.empty())
    throw UsageError(
        fmt::format("'{}' has no rows; give a size and its cumulative share on each line", file));
  // A table that was summed in floating point ends only near its total.
  const double total = rows.back().percent;
  if (std::abs(total - 1) > 1e-3 && std::abs(total - 100) > 0.1) {
    throw UsageError(fmt::format(
        "'{}' ends at a share of {:g}, not at 1 or 100; give whole cumulative shares, in the second column",
        file, total));
  }
  for (SizeDistribution::Row& row : rows) row.percent = row.percent / total * 100;
  return rows;
}

}  // namespace

SizeDistribution::SizeDistribution(const std::string& value)
    : rows_(parse_table(shapes().contains(value) ? shapes().at(value) : value.substr(value.find('=') + 1))) {}

std::vector<uint32_t> SizeDistribution::slices(uint64_t count) const {
  const double width = 100 / static_cast<double>(count);
  std::vector<double> means(count);
  Row low{rows_.front().size, 0};
  for (const Row& high : rows_) {
    for (auto slice = static_cast<uint64_t>(low.percent / width); slice < count; ++slice) {
      const double from = std::max(low.percent, static_cast<double>(slice) * width);
      const double to = std::min(high.percent, static_cast<double>(slice + 1) * width);
      if (from >= high.percent) break;
      const double along = ((from + to) / 2 - low.percent) / (high.percent - low.percent);
      means[slice] += std::lerp(static_cast<double>(low.size), static_cast<double>(high.size), along) *
                      (to - from) / width;
    }
    low = high;
  }
  std::vector<uint32_t> sizes(count);
  std::ranges::transform(means, sizes.begin(),
                         [](double mean) { return static_cast<uint32_t>(std::llround(mean)); });
  return sizes;
}

std::string normalize_sizes(const std::string& value) {
  if (const std::string word = lower_case(value); word == no_distribution || shapes().contains(word))
    return lower_case(value);
  const size_t sign = value.find('=');
  if (sign == std::string::npos || sign == 0) throw no_such_shape(value);
  return as_label(value.substr(0, sign)) + '=' + spelled(parse_table(value.substr(sign + 1)));
}

std::string load_sizes(const std::string& name_or_file) {
  const std::string word = lower_case(name_or_file);
  std::error_code ignored;
  if (word == no_distribution || shapes().contains(word) || !std::filesystem::exists(name_or_file, ignored))
    return normalize_sizes(name_or_file);
  const std::string table = spelled(read_rows(name_or_file));
  // Two tables under one file name must not be compared as one point.
  uint64_t digest = 0;
  for (const unsigned char letter : table) digest = mix_bits(digest + letter);
  return fmt::format("{:.40}-{:06x}={}", as_label(std::filesystem::path(name_or_file).stem()), digest >> 40,
                     table);
}

}  // namespace rdmabench::mix
