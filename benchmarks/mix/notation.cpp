#include "benchmarks/mix/notation.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <span>

#include "common/error.hpp"
#include "common/text.hpp"
#include "common/units.hpp"
#include "harness/plan/axes.hpp"

namespace rdmabench::mix {
namespace {

constexpr size_t most_entries = 64;
constexpr int64_t in_a_percent = 10'000;

int64_t parse_share(const std::string& text) {
  char* end = nullptr;
  const double percent = std::strtod(text.c_str(), &end);
  if (*end != 0 || std::isnan(percent) || percent < 0.0001 || percent > 100)
    throw UsageError(fmt::format(
        "'{}%' is not a valid share; give one from 0.0001% to 100%, with a point for decimals", text));
  return std::llround(percent * in_a_percent);
}

Op parse_operation(std::string word) {
  std::ranges::replace(word, '_', '-');
  if (axis::op.accepts(word)) return axis::op.meaning_of(word);
  throw UsageError(fmt::format(
      "'{}' is not an operation; write entries like '90% read 64' or 'send 0 fence', with one of {}", word,
      axis::op.describe_values()));
}

Entry parse_entry(std::string text) {
  Entry entry;
  if (const size_t sign = text.find('%'); sign != std::string::npos) {
    entry.millionths = parse_share(std::string(trim(text.substr(0, sign))));
    text.erase(0, sign + 1);
  }
  std::ranges::replace_if(text, [](unsigned char letter) { return std::isspace(letter) != 0; }, ' ');
  std::vector<std::string> words = split(lower_case(text), ' ');
  std::erase(words, "");
  entry.is_fenced = std::erase(words, "fence") + std::erase(words, "fenced") > 0;
  if (words.empty()) throw UsageError("an entry has no operation; write it like '90% read 64' or 'write 4K'");
  entry.op = parse_operation(words.front());
  if (words.size() > 1)
    entry.size = parse_size(fmt::format("{}", fmt::join(std::span(words).subspan(1), " ")));
  if (entry.size > 2 * gibibyte) throw UsageError("a message has up to 2 GiB; give a smaller size");
  if (!is_atomic(entry.op)) return entry;
  if (entry.size.value_or(8) != 8) throw UsageError("atomics work on 8 bytes; leave out their size");
  entry.size = 8;
  return entry;
}

std::string spelled(const Entry& entry) {
  std::string text =
      entry.millionths ? fmt::format("{:g}% ", static_cast<double>(*entry.millionths) / in_a_percent) : "";
  text += to_text(entry.op);
  if (entry.size) {
    const std::vector<std::string> size = split(format_size(*entry.size), ' ');
    text += ' ' + size.front() + (size.back() == "B" ? "" : size.back().substr(0, 1));
  }
  return entry.is_fenced ? text + " fence" : text;
}

std::string spelled(const std::vector<Entry>& entries) {
  std::string text;
  for (const Entry& entry : entries) text += (text.empty() ? "" : ", ") + spelled(entry);
  return text;
}

}  // namespace

std::vector<Entry> parse_entries(const std::string& text) {
  std::vector<Entry> entries;
  for (const std::string& part : split(text, ',')) {
    if (entries.size() == most_entries)
      throw UsageError(
          fmt::format("there are over {} entries; give fewer, or a distribution with --sizes", most_entries));
    entries.push_back(parse_entry(part));
  }
  return entries;
}

std::string normalize_mix(const std::string& text) {
  std::vector<Entry> entries = parse_entries(text);
  const auto without_share = std::ranges::count(entries, std::optional<int64_t>(), &Entry::millionths);
  if (without_share != 0 && without_share != std::ssize(entries))
    throw UsageError("only some entries have a share; give each one, or none for equal shares");
  int64_t sum = 0;
  std::set<std::string> seen;
  for (Entry entry : entries) {
    sum += std::exchange(entry.millionths, {}).value_or(0);
    if (!seen.insert(spelled(entry)).second)
      throw UsageError(
          fmt::format("'{}' appears twice; give it once, with the sum of its shares", spelled(entry)));
  }
  // Three thirds are typed as 33.3%.
  if (without_share == 0 && std::abs(sum - 100 * in_a_percent) > in_a_percent / 10) {
    throw UsageError(fmt::format("the shares add up to {:g}%; make that 100%, and put ';' between two mixes",
                                 static_cast<double>(sum) / in_a_percent));
  }
  if (entries.size() == 1) entries.front().millionths.reset();
  return spelled(entries);
}

std::string normalize_sequence(const std::string& text) {
  const std::vector<Entry> entries = parse_entries(text);
  if (std::ranges::any_of(entries, [](const Entry& entry) { return entry.millionths.has_value(); }))
    throw UsageError("a sequence always runs all of its steps; leave out the shares, or use 'run mix'");
  return spelled(entries);
}

}  // namespace rdmabench::mix
