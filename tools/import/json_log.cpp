// --out_json. Most versions write something that is not JSON (bare keys and words, commas to spare, nan), so
// no JSON library will do. The documents are a few flat objects, and are read as such.

#include <algorithm>
#include <utility>

#include "common/text.hpp"
#include "tools/import/log.hpp"

namespace rdmabench::perftest {
namespace {

constexpr std::string_view json_blanks = " \t\n";

struct Member {
  std::string name;
  size_t line = 0;
  std::vector<Fields> objects;
  bool truncated = false;
};

std::string unquoted(std::string_view text) {
  text = trim(text);
  if (text.size() >= 2 && text.front() == '"' && text.back() == '"') text = text.substr(1, text.size() - 2);
  return std::string(text);
}

Fields flat_object(std::string body) {
  std::ranges::replace(body, '\n', ',');
  Fields fields;
  for (const std::string& item : split(body, ',')) {
    const size_t colon = item.find(':');
    const std::string value = colon == std::string::npos ? "" : unquoted(item.substr(colon + 1));
    if (!value.empty() && value != "null") fields[key_of(item.substr(0, colon))] = value;
  }
  return fields;
}

// The word before the colon that stands before this bracket, if it is one of perftest's.
std::string member_name(std::string_view text, size_t bracket) {
  std::string_view before = text.substr(0, bracket);
  before = before.substr(0, before.find_last_not_of(json_blanks) + 1);
  if (!before.ends_with(':')) return "";
  before.remove_suffix(1);
  before = before.substr(0, before.find_last_not_of(" \"") + 1);
  const std::string name(before.substr(before.find_last_of(" \t\n\"{,") + 1));
  const bool known =
      name == "test_info" || name == "results" || name == "results_local" || name == "results_remote";
  return known ? name : "";
}

// Reads an object, or a list of them, and returns where it ends.
size_t read_objects(std::string_view text, size_t bracket, Member& member) {
  const bool is_list = text[bracket] == '[';
  size_t at = is_list ? text.find_first_not_of(json_blanks, bracket + 1) : bracket;
  while (at < text.size() && text[at] == '{') {
    const size_t end = text.find_first_of("{}", at + 1);
    member.truncated = end == std::string_view::npos || text[end] == '{';
    if (member.truncated) return at + 1;
    member.objects.push_back(flat_object(std::string(text.substr(at + 1, end - at - 1))));
    if (!is_list) return end + 1;
    at = text.find_first_not_of(", \t\n", end + 1);
  }
  return std::min(at, text.size());
}

std::vector<Member> take_members(std::string& text) {
  std::vector<Member> members;
  size_t line = 1;
  size_t counted = 0;
  for (size_t at = 0; (at = text.find_first_of("{[", at)) != std::string::npos; ++at) {
    Member member{.name = member_name(text, at)};
    if (member.name.empty()) continue;
    member.line = line += std::count(text.data() + std::exchange(counted, at), text.data() + at, '\n');
    const size_t end = read_objects(text, at, member);
    std::replace_if(text.data() + at, text.data() + end, [](char letter) { return letter != '\n'; }, ' ');
    members.push_back(std::move(member));
  }
  return members;
}

Row json_row(const Fields& fields, const Member& member) {
  static const Fields columns = {{"msgsize", "bytes"},
                                 {"niterations", "iterations"},
                                 {"percentile99", "99percentile"},
                                 {"percentile999", "999percentile"},
                                 {"bwavg", "bwaverage"},
                                 {"msgrateavg", "msgrate"},
                                 {"avglat", "tavg"}};
  Row row{.line = member.line};
  if (member.name.starts_with("results_")) row.direction = member.name.substr(member.name.find('_') + 1);
  for (const auto& [key, text] : fields) {
    if (const auto value = to_number(text))
      row.values[columns.contains(key) ? columns.at(key) : key] = *value;
  }
  return row;
}

void add_member(Run& run, const Member& member) {
  if (member.truncated) run.errors.emplace_back("the JSON is truncated; copy it again");
  for (const Fields& object : member.objects) {
    if (member.name != "test_info") {
      run.rows.push_back(json_row(object, member));
      continue;
    }
    run.fields = object;
    run.test = parse_title(run.field("test"));
    run.banners = 1;
    if (run.has("bidirectional"))
      run.warnings.emplace_back(
          "if perftest ran with --report-both, its JSON may hold one direction in place of the sum");
    if (run.number("cudadevice")) run.fields["memory"] = "cuda";
  }
}

}  // namespace

void take_json_runs(std::string& text, const std::string& file, Log& log) {
  // Any other program's JSON may have "results" too.
  if (text.find("test_info") == std::string::npos && text.find("MsgSize") == std::string::npos) return;
  std::set<std::string> seen;
  for (const Member& member : take_members(text)) {
    if (seen.empty() || seen.contains(member.name)) {
      log.runs.push_back({.file = file, .line = member.line});
      seen.clear();
    }
    seen.insert(member.name);
    add_member(log.runs.back(), member);
  }
}

}  // namespace rdmabench::perftest
