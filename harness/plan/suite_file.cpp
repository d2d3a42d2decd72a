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
#include "harness/plan/axes.hpp"
#include "harness/plan/json_node.hpp"
#include "harness/plan/suite.hpp"

namespace rdmabench {
namespace {

constexpr int suite_format_version = 1;
constexpr size_t most_entries = 1000;
constexpr size_t most_flow_groups = 16;

using Words = std::vector<std::string>;

std::string nearest_axis(const std::string& word) {
  Words names;
  for (const AnyAxis* axis : all_axes()) names.push_back(axis->name);
  return nearest_word(word, names);
}

const Words& setting_keys() {
  static const Words keys = {"repetitions", "duration",       "iterations", "warmup",
                             "verify",      "check_messages", "soak",       "also_alone"};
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
      member.refuse(fmt::format("'{}' cannot be set in a suite; give it to 'run' as a flag", key));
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
std::optional<std::string> nearest_value(const AnyAxis& axis, const std::string& value) {
  if (axis.kind == AnyAxis::Kind::text) return std::nullopt;
  if (value.starts_with('=')) return '=' + nearest_axis(value.substr(1));
  const Words words = axis.kind == AnyAxis::Kind::toggle ? Words{"on", "off"} : axis.all_words();
  if (words.empty() || std::isalpha(static_cast<unsigned char>(value[0])) == 0) return std::nullopt;
  return nearest_word(value, words);
}

// `count` is of the values in the suite so far.
std::string read_axis_value(const JsonNode& node, const AnyAxis& axis, size_t& count) {
  std::string text = node.json().is_boolean() ? to_text(node.flag()) : node.spelled();
  node.checking([&] { text = load_sweep(axis, text); });
  for (const std::string& value : split(text, axis.separator())) {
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

std::string read_sweep(const JsonNode& node, const AnyAxis& axis, size_t& count) {
  if (!node.json().is_array()) return read_axis_value(node, axis, count);
  Words values;
  for (const JsonNode& item : node.items()) values.push_back(read_axis_value(item, axis, count));
  if (values.empty()) node.refuse("the list is empty; give a value, or leave the axis out for its default");
  std::string sweep = fmt::format("{}", fmt::join(values, std::string{axis.separator()}));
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
    const AnyAxis* axis = find_axis(member.key());
    if (axis == nullptr) {
      member.refuse(
          fmt::format("there is no axis '{:.60}' (the nearest is '{}'); 'rdmabench list axes' shows them",
                      member.key(), nearest_axis(member.key())));
    }
    if (std::ranges::count(seen, axis->name) > 0) member.refuse("this axis is given twice; keep one of them");
    seen.push_back(axis->name);
    const std::string sweep = read_sweep(member, *axis, count);
    if (std::ranges::none_of(
            entries, [&](const SuiteEntry& entry) { return entry.benchmark->allows(*axis, sweep); })) {
      member.refuse(fmt::format(
          "this is not an axis of {}; 'rdmabench list NAME' shows a benchmark's axes",
          entries.size() == 1 ? "'" + entries[0].benchmark->name + "'" : "any of the benchmarks"));
    }
    for (SuiteEntry& entry : entries) {
      const std::string part = entry.benchmark->allowed_part(*axis, sweep);
      if (!part.empty()) entry.sweeps.try_emplace(axis->name, part);
    }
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
      if (key == "also_alone") given.also_alone = member.flag();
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

std::string read_word(const JsonNode& node, const AnyAxis& axis) {
  std::string word = node.text();
  if (!axis.accepts(word))
    node.refuse(fmt::format("'{:.60}' is not allowed; use {}", word, axis.describe_values()));
  return word;
}

std::optional<FlowPath> read_path(const JsonNode& group, const Benchmark& benchmark) {
  const auto path = group.find("path");
  const auto at = group.find("at");
  if (!path && !at) return std::nullopt;
  const Traffic usual = benchmark.traffic;
  if (usual != Traffic::to_peers && usual != Traffic::from_peers && usual != Traffic::to_self)
    (path ? path : at)
        ->refuse(fmt::format("'{}' decides for itself where its flows go; leave this out", benchmark.name));
  FlowPath chosen;
  if (path) chosen.path = read_word(*path, axis::background_path);
  if (at) chosen.at = read_word(*at, axis::background_at);
  if (at && (path ? !chosen.is_loopback() : usual != Traffic::to_self))
    at->refuse(R"(this is the end of a loopback; give "path": "loopback", or leave it out)");
  if (!chosen.is_loopback() && std::ranges::none_of(benchmark.kernel.all, &KernelType::sends_messages))
    path->refuse(fmt::format(R"('{}' sends nothing; choose its end with "at")", benchmark.name));
  return chosen;
}

SuiteEntry read_flow_group(const JsonNode& node, size_t& count) {
  constexpr size_t longest_name = 40;
  refuse_misplaced(node);
  node.allow_only({"name", "benchmark", "axes", "path", "at"});
  const Benchmark* benchmark = read_benchmark(node.at("benchmark"));
  SuiteEntry group{.benchmark = benchmark, .place = node.place(), .name = benchmark->name};
  if (const auto name = node.find("name")) {
    group.name = name->text();
    const auto is_plain = [](unsigned char letter) {
      return std::isalnum(letter) != 0 || letter == '-' || letter == '_';
    };
    if (group.name.empty() || group.name.size() > longest_name || !std::ranges::all_of(group.name, is_plain))
      name->refuse(
          fmt::format("this goes into the points' names; use 1 to {} letters, digits, dashes and underscores",
                      longest_name));
  }
  if (benchmark->traffic == Traffic::scan || benchmark->also_alone ||
      std::ranges::any_of(benchmark->kernel.all, &KernelType::is_one_series)) {
    node.refuse(fmt::format("'{}' cannot run beside other flows; use one like bandwidth or latency",
                            benchmark->name));
  }
  group.path = read_path(node, *benchmark);
  read_axes(node, {&group, 1}, count);
  for (const AnyAxis* nested : AxisList{&axis::background, &axis::probe}) {
    if (group.sweeps.contains(*nested))
      node.refuse(
          fmt::format("'{}' is for the measured flows; put it in the entry's own axes", nested->name));
  }
  if (benchmark->takes(axis::probe)) group.sweeps[axis::probe] = "off";
  return group;
}

// A point's name has only the names of its groups, so each must stand for one shape.
void check_group_names(const Suite& suite) {
  std::map<std::string, const SuiteEntry*> first;
  for (const SuiteEntry& entry : suite.entries) {
    for (const SuiteEntry& group : entry.with) {
      const SuiteEntry& known = *first.try_emplace(group.name, &group).first->second;
      if (known.benchmark == group.benchmark && known.sweeps == group.sweeps && known.path == group.path &&
          std::ranges::count(entry.with, group.name, &SuiteEntry::name) == 1)
        continue;
      throw UsageError(fmt::format("{}: other flows are called '{}' too; give each a \"name\" of its own",
                                   group.place, group.name));
    }
  }
}

SuiteEntry read_entry(const JsonNode& node, size_t& count) {
  if (node.json().is_string()) return {.benchmark = read_benchmark(node), .place = node.place()};
  refuse_misplaced(node);
  if (const auto name = node.find("name")) name->refuse("the key for this is 'benchmark'");
  node.allow_only({"benchmark", "axes", "settings", "with"});
  SuiteEntry entry{.benchmark = read_benchmark(node.at("benchmark")), .place = node.place()};
  read_axes(node, {&entry, 1}, count);
  entry.settings = read_settings(node);
  if (const auto with = node.find("with")) {
    const auto groups = with->items();
    if (groups.empty() || groups.size() > most_flow_groups)
      with->refuse(fmt::format("give 1 to {} kinds of flow, or leave it out", most_flow_groups));
    for (const JsonNode& group : groups) entry.with.push_back(read_flow_group(group, count));
  }
  return entry;
}

// Makes of each entry one for every neighbour.
void set_beside_neighbours(Suite& suite, const JsonNode& list, size_t& count) {
  std::vector<SuiteEntry> neighbours;
  const auto items = list.items();
  if (items.empty()) list.refuse("the list is empty; give a neighbour, or leave it out");
  if (items.size() * suite.entries.size() > most_entries)
    list.refuse(fmt::format("with the entries these make over {} pairs; split the suite", most_entries));
  for (const JsonNode& item : items) {
    SuiteEntry neighbour = read_flow_group(item, count);
    if (std::ranges::count(neighbours, neighbour.name, &SuiteEntry::name) > 0)
      item.refuse(fmt::format(R"(another neighbour is called '{}' too; give each a "name" of its own)",
                              neighbour.name));
    neighbours.push_back(std::move(neighbour));
  }
  for (const SuiteEntry& victim : std::exchange(suite.entries, {})) {
    if (!victim.with.empty())
      throw UsageError(victim.place +
                       R"(: beside "neighbours" an entry has no "with"; move it to another suite)");
    for (const SuiteEntry& neighbour : neighbours) suite.entries.emplace_back(victim).with = {neighbour};
  }
  suite.settings.also_alone = suite.settings.also_alone.value_or(true);
}

}  // namespace

Suite parse_suite(const std::string& text, const std::string& file) {
  const Json json = parse_user_json(text, file, "a suite; 'rdmabench list suites quick' prints one", true);
  const JsonLines lines(text, file);
  const JsonNode root(json, lines);
  check_suite_format(root);
  refuse_misplaced(root);
  root.allow_only({"benchmarks", "neighbours", "axes", "settings", "thresholds", "limits", "name",
                   "description", "caution", "format", "format_version", "$schema"});

  Suite suite{.name = std::filesystem::path(file).stem(), .shuffle = true};
  if (const auto name = root.find("name")) {
    suite.name = name->text();
    if (suite.name.empty()) name->refuse("the name is empty; give one, or leave it out for the file's");
  }
  if (const auto description = root.find("description")) suite.description = description->text();
  if (const auto caution = root.find("caution")) {
    suite.caution = caution->text();
    if (suite.caution.empty()) caution->refuse("the caution is empty; say what may happen, or leave it out");
  }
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
  check_group_names(suite);
  read_axes(root, suite.entries, values);
  if (const auto neighbours = root.find("neighbours")) set_beside_neighbours(suite, *neighbours, values);
  suite.criteria = read_criteria(root);
  return suite;
}

}  // namespace rdmabench
