#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/json_fwd.hpp"

namespace rdmabench {

// Where the values of a file that a person wrote stand.
struct JsonLines {
  // The text must be JSON, with comments or without. Throws UsageError for a key given twice.
  JsonLines(const std::string& text, std::string file_name);

  // "my.json, line 7, benchmarks[1].axes".
  std::string describe(const std::string& path) const;

  std::string file;
  std::map<std::string, size_t> by_path;
};

// A value in such a file. Whatever is wrong with it throws UsageError, with its place.
class JsonNode {
 public:
  JsonNode(const Json& json, const JsonLines& lines, std::string path = "", std::string key = "")
      : json_(&json), lines_(&lines), path_(std::move(path)), key_(std::move(key)) {}

  const Json& json() const { return *json_; }
  const std::string& key() const { return key_; }
  std::string place() const { return lines_->describe(path_); }

  [[noreturn]] void refuse(const std::string& cause) const;

  // Gives a UsageError from the function this place.
  void checking(const std::function<void()>& check) const;

  // Of an object.
  std::vector<JsonNode> members() const;
  void allow_only(const std::vector<std::string>& keys) const;
  std::optional<JsonNode> find(const std::string& key) const;
  JsonNode at(const std::string& key) const;

  std::vector<JsonNode> items() const;
  std::string text() const;
  bool flag() const;

  // Text, or a number as it would be typed in a flag.
  std::string spelled() const;

 private:
  void expect(bool holds, const char* kind) const;

  const Json* json_;
  const JsonLines* lines_;
  std::string path_;
  std::string key_;
};

}  // namespace rdmabench
