#include "harness/plan/json_node.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

#include "common/error.hpp"
#include "common/json.hpp"
#include "common/nearest.hpp"

namespace rdmabench {
namespace {

std::string member_path(const std::string& parent, const std::string& key) {
  return parent.empty() ? key : parent + '.' + key;
}

std::string item_path(const std::string& parent, size_t index) {
  return fmt::format("{}[{}]", parent, index);
}

// Follows the parser through a text, which keeps no positions itself.
class LineFinder {
 public:
  LineFinder(const std::string& text, JsonLines& lines) : text_(text), stream_(text), lines_(lines) {}

  void find() {
    const auto follow = [this](int /*depth*/, Json::parse_event_t event, const Json& parsed) {
      note(event, parsed);
      return true;
    };
    std::ignore = Json::parse(stream_, follow, true, true);
  }

 private:
  struct Open {
    std::string path;
    bool is_list = false;
    size_t items = 0;
  };

  void note(Json::parse_event_t event, const Json& parsed) {
    using enum Json::parse_event_t;
    if (event == object_end || event == array_end) return open_.pop_back();
    if (event == key) return note_path(member_path(open_.back().path, parsed));
    if (open_.empty()) {
      note_path("");
    } else if (open_.back().is_list) {
      note_path(item_path(open_.back().path, open_.back().items++));
    }
    if (event != value) open_.push_back({path_, event == array_start});
  }

  void note_path(std::string path) {
    // The last character read is left out: after a number it may be the line's end.
    const size_t read = stream_.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in);
    for (; counted_ + 1 < read; ++counted_) line_ += text_[counted_] == '\n' ? 1 : 0;
    // Every value below a key keeps a copy of it.
    constexpr size_t longest_path = 512;
    if (path.size() > longest_path) {
      throw UsageError(
          fmt::format("{}, line {}: the keys here run to over {} characters; give the right file",
                      lines_.file, line_, longest_path));
    }
    path_ = std::move(path);
    const size_t earlier = std::exchange(lines_.by_path[path_], line_);
    if (earlier == 0) return;
    throw UsageError(
        fmt::format("{}: this is given on line {} too; keep one of them", lines_.describe(path_), earlier));
  }

  const std::string& text_;
  std::istringstream stream_;
  JsonLines& lines_;
  std::vector<Open> open_;
  std::string path_;
  size_t counted_ = 0;
  size_t line_ = 1;
};

}  // namespace

JsonLines::JsonLines(const std::string& text, std::string file_name) : file(std::move(file_name)) {
  LineFinder(text, *this).find();
}

std::string JsonLines::describe(const std::string& path) const {
  return fmt::format("{}, line {}{}{:.200}", file, by_path.at(path), path.empty() ? "" : ", ", path);
}

void JsonNode::refuse(const std::string& cause) const {
  throw UsageError(fmt::format("{}: {}", place(), cause));
}

void JsonNode::checking(const std::function<void()>& check) const {
  try {
    check();
  } catch (const UsageError& error) {
    if (std::string_view(error.what()).starts_with(place())) throw;
    refuse(error.what());
  }
}

void JsonNode::expect(bool holds, const char* kind) const {
  if (!holds) refuse(fmt::format("{:.40} is not allowed here; give {}", dump(*json_), kind));
}

std::vector<JsonNode> JsonNode::members() const {
  expect(json_->is_object(), "an object, in { }");
  std::vector<JsonNode> nodes;
  for (const auto& [key, value] : json_->get_ref<const Json::object_t&>())
    nodes.emplace_back(value, *lines_, member_path(path_, key), key);
  return nodes;
}

void JsonNode::allow_only(const std::vector<std::string>& keys) const {
  for (const JsonNode& member : members()) {
    if (std::ranges::find(keys, member.key_) != keys.end()) continue;
    member.refuse(fmt::format("there is no key '{:.60}' here (the nearest is '{}'); choose from {}",
                              member.key_, nearest_word(member.key_, keys), fmt::join(keys, ", ")));
  }
}

std::optional<JsonNode> JsonNode::find(const std::string& key) const {
  if (!json_->contains(key)) return std::nullopt;
  return JsonNode(json_->at(key), *lines_, member_path(path_, key), key);
}

JsonNode JsonNode::at(const std::string& key) const {
  if (auto member = find(key)) return *member;
  refuse(fmt::format("'{}' is missing; add it", key));
}

std::vector<JsonNode> JsonNode::items() const {
  expect(json_->is_array(), "a list, in [ ]");
  std::vector<JsonNode> nodes;
  for (const Json& item : *json_) nodes.emplace_back(item, *lines_, item_path(path_, nodes.size()));
  return nodes;
}

std::string JsonNode::text() const {
  expect(json_->is_string(), "text, in quotes");
  return *json_;
}

bool JsonNode::flag() const {
  expect(json_->is_boolean(), "true or false, without quotes");
  return *json_;
}

std::string JsonNode::spelled() const {
  expect(json_->is_string() || json_->is_number(), "text or a number");
  if (json_->is_number_float()) return fmt::format("{}", json_->get<double>());
  return json_->is_string() ? json_->get<std::string>() : dump(*json_);
}

}  // namespace rdmabench
