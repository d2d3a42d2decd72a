#include "common/sysfs.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "common/error.hpp"
#include "common/text.hpp"

namespace rdmabench {

std::string host_root() {
  const char* root = std::getenv("HWLOC_FSROOT");
  return root == nullptr ? "" : root;
}

std::optional<std::string> read_text(const std::string& path) {
  std::ifstream file(path);
  // Taking this for a missing file could pass a simulated device off as a real one.
  if (!file && errno == EMFILE)
    throw UsageError("cannot read " + path + ": " + error_text(EMFILE) +
                     "; raise the limit with 'ulimit -n'");
  std::string text;
  std::getline(file, text, '\0');
  if (trim(text).empty()) return std::nullopt;
  return std::string(trim(text));
}

std::optional<uint64_t> read_number(const std::string& path) {
  const auto text = read_text(path);
  return text ? to_unsigned(text->substr(0, text->find(' '))) : std::nullopt;
}

std::optional<std::string> read_link_name(const std::string& path) {
  std::error_code error;
  const auto target = std::filesystem::read_symlink(path, error);
  if (error) return std::nullopt;
  return target.filename();
}

std::vector<std::string> list_folder(const std::string& path) {
  std::vector<std::string> names;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(path, ignored)) {
    names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

std::optional<std::string> read_field(const std::string& path, const std::string& key) {
  std::ifstream file(path);
  for (std::string text; std::getline(file, text);) {
    const std::string_view line = text;
    const size_t colon = line.find(':');
    if (colon != std::string_view::npos && trim(line.substr(0, colon)) == key) {
      return std::string(trim(line.substr(colon + 1)));
    }
  }
  return std::nullopt;
}

}  // namespace rdmabench
