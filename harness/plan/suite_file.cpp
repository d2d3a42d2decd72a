#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "common/error.hpp"
#include "common/json.hpp"
#include "common/nearest.hpp"
#include "common/text.hpp"
#include "common/user_file.hpp"
#include "harness/plan/json_node.hpp"
#include "harness/plan/suite.hpp"

namespace rdmabench {
namespace {

constexpr int suite_format_version = 1;
constexpr size_t most_entries = 1000;

using Words = std::vector<std::string>;

std::string nearest_axis(const std::string& word) {
  Words names;
  for (const Axis& axis : all_axes()) names.push_back(axis.name);
  return nearest_word(word, names);
}

const Words& setting_keys() {
  static const Words keys = {"repetitions", "duration",       "iterations", "warmup",
                             "verify",      "check_messages", "soak"};
  return keys;
}

// A name that is right, but stands in the wrong object, has no use for the nearest one.
void refuse_misplaced(const JsonNode& object) {
  static const Words flags = {"device", "ib_port", "gid_index", "peer",  "registry", "rdma_cm",
                              "cpus",   "timeout", "seed",      "label", "output"};
  for (const JsonNode& member : object.members()) {
    const std::string& key = member.key();
    if (object.key() != "axes" && find_axis(key) != nullptr)
      member.refuse(fmt::format("'{}' is an axis; put it under \"axes\"", key));
    if (object.key() != "settings" && std::ranges::count(setting_keys(), key) > 0)
      member.refuse(fmt::format("'{}' is a setting; put it under \"settings\"", key));
    if (std::ranges::count(flags, key) > 0)
      member.refuse(fmt::format("'{}' is no part of a suite; give it to 'run' as a flag", key));
  }
}

void check_suite_format(const JsonNode& root) {
  if (const auto format = root.find("format"); format && format->json() != "rdmabench-suite") {
    format->refuse(
        fmt::format("{:.40} is not \"rdmabench-suite\"; 'rdmabench list suites quick' prints a suite",
                    dump(format->json())));
  }
  const auto version = root.find("format_version");
  if (!version || version->json() == suite_format_version) return;
  const bool newer = version->json().is_number() && version->json() > suite_format_version;
  version->refuse(fmt::format("this rdmabench reads version {} of the format; {}", suite_format_version,
                              newer ? "use a newer one" : "give that number"));
}

// Nothing where the mistake is in a number.
std::optional<std::string> nearest_value(const Axis& axis, const std::string& value) {
  if (value.starts_with('=')) return '=' + nearest_axis(value.substr(1));
  const Words words = axis.kind == Axis::Kind::toggle ? Words{"on", "off"} : axis.words;
  if (words.empty() || std::isalpha(static_cast<unsigned char>(value[0])) == 0) return std::nullopt;
  return nearest_word(value, words);
}

// `count` is of the values in the suite so far.
std::string read_axis_value(const JsonNode& node, const Axis& axis, size_t& count) {
  std::string text = node.json().is_boolean() ? to_text(node.flag()) : node.spelled();
  for (const std::string& value : split(text, ',')) {
    try {
      count += parse_sweep(axis, value).size();
    } catch (const UsageError& error) {
      std::string_view cause = error.what();
      if (cause.starts_with(axis.flag())) cause.remove_prefix(axis.flag().size() + 2);
      const auto nearest = nearest_value(axis, value);
      node.refuse(std::string(cause) + (nearest ? fmt::format(" (the nearest is '{}')", *nearest) : ""));
    }
    if (count > most_points)
      node.refuse(fmt::format("the suite's axes have over {} values; give them fewer", most_points));
  }
  return text;
}

std::string read_sweep(const JsonNode& node, const Axis& axis, size_t& count) {
  if (!node.json().is_array()) return read_axis_value(node, axis, count);
  Words values;
  for (const JsonNode& item : node.items()) values.push_back(read_axis_value(item, axis, count));
  if (values.empty()) node.refuse("the list is empty; give a value, or leave the axis out for its default");
  std::string sweep = fmt::format("{}", fmt::join(values, ","));
  node.checking([&] { parse_sweep(axis, sweep); });
  return sweep;
}

// Each axis goes to those of the entries that take it and have no values of their own.
void read_axes(const JsonNode& owner, std::span<SuiteEntry> entries, size_t& count) {
  const auto axes = owner.find("axes");
  if (!axes) return;
  refuse_misplaced(*axes);
  Words seen;
  for (const JsonNode& member : axes->members()) {
    const Axis* axis = find_axis(member.key());
    if (axis == nullptr) {
      member.refuse(
          fmt::format("there is no axis '{:.60}' (the nearest is '{}'); 'rdmabench list axes' shows them",
                      member.key(), nearest_axis(member.key())));
    }
    if (std::ranges::count(seen, axis->name) > 0) member.refuse("this axis is given twice; keep one of them");
    seen.push_back(axis->name);
    const std::string sweep = read_sweep(member, *axis, count);
    auto takers = std::views::filter(entries, [&](auto& entry) { return entry.benchmark->takes(*axis); });
    if (takers.empty()) {
      member.refuse(fmt::format(
          "this is not an axis of {}; 'rdmabench list benchmarks' shows each one's axes",
          entries.size() == 1 ? "'" + entries[0].benchmark->name + "'" : "any of the benchmarks"));
    }
    for (SuiteEntry& entry : takers) entry.sweeps.try_emplace(axis->name, sweep);
  }
}

int parse_repetitions(const std::string& text) {
  const auto count = to_unsigned(text);
  if (count && *count >= 1 && *count <= most_repetitions) return static_cast<int>(*count);
  throw UsageError(
      fmt::format("'{}' is not allowed; use a whole number from 1 to {}", text, most_repetitions));
}

GivenSettings read_settings(const JsonNode& owner, const Words& further_keys = {}) {
  GivenSettings given;
  const auto settings = owner.find("settings");
  if (!settings) return given;
  refuse_misplaced(*settings);
  Words keys = setting_keys();
  keys.insert(keys.end(), further_keys.begin(), further_keys.end());
  settings->allow_only(keys);
  for (const JsonNode& member : settings->members()) {
    member.checking([&, key = member.key()] {
      if (key == "repetitions") given.repetitions = parse_repetitions(member.spelled());
      if (key == "duration") given.duration = parse_positive_duration(member.spelled());
      if (key == "iterations") given.iterations = parse_iterations(member.spelled());
      if (key == "warmup") given.warmup = parse_duration(member.spelled());
      if (key == "check_messages") given.check_messages = parse_count(member.spelled());
      if (key == "soak") given.soak = parse_positive_duration(member.spelled());
      if (key == "verify") given.verify = member.flag();
    });
    if (given.duration && given.iterations) member.refuse("give iterations or a duration, not both");
  }
  return given;
}

const Benchmark* read_benchmark(const JsonNode& node) {
  const std::string name = node.text();
  if (all_benchmarks().contains(name)) return &find_benchmark(name);
  const auto known = std::views::keys(all_benchmarks());
  node.refuse(fmt::format("there is no benchmark '{:.60}' (the nearest is '{}'); choose from {}", name,
                          nearest_word(name, {known.begin(), known.end()}), fmt::join(known, ", ")));
}

SuiteEntry read_entry(const JsonNode& node, size_t& count) {
  if (node.json().is_string()) return {.benchmark = read_benchmark(node), .place = node.place()};
  refuse_misplaced(node);
  if (const auto name = node.find("name")) name->refuse("the key for this is 'benchmark'");
  node.allow_only({"benchmark", "axes", "settings"});
  SuiteEntry entry{.benchmark = read_benchmark(node.at("benchmark")), .place = node.place()};
  read_axes(node, {&entry, 1}, count);
  entry.settings = read_settings(node);
  return entry;
}

}  // namespace

Suite parse_suite(const std::string& text, const std::string& file) {
  const Json json = parse_user_json(text, file, "a suite; 'rdmabench list suites quick' prints one", true);
  const JsonLines lines(text, file);
  const JsonNode root(json, lines);
  check_suite_format(root);
  refuse_misplaced(root);
  root.allow_only({"benchmarks", "axes", "settings", "thresholds", "limits", "name", "description", "format",
                   "format_version", "$schema"});

  Suite suite{.name = std::filesystem::path(file).stem(), .shuffle = true};
  if (const auto name = root.find("name")) {
    suite.name = name->text();
    if (suite.name.empty()) name->refuse("the name is empty; give one, or leave it out for the file's");
  }
  if (const auto description = root.find("description")) suite.description = description->text();
  suite.settings = read_settings(root, {"shuffle", "extra_time"});
  if (const auto settings = root.find("settings")) {
    if (const auto shuffle = settings->find("shuffle")) suite.shuffle = shuffle->flag();
    if (const auto extra = settings->find("extra_time"))
      extra->checking([&] { suite.extra_time = parse_extra_time(extra->spelled()); });
  }
  const JsonNode benchmarks = root.at("benchmarks");
  const auto items = benchmarks.items();
  if (items.size() > most_entries)
    benchmarks.refuse(fmt::format("the list has over {} entries; split the suite", most_entries));
  size_t values = 0;
  for (const JsonNode& item : items) suite.entries.push_back(read_entry(item, values));
  if (suite.entries.empty()) benchmarks.refuse("the list is empty; name a benchmark");
  read_axes(root, suite.entries, values);
  suite.criteria = read_criteria(root);
  return suite;
}

}  // namespace rdmabench
