#include "tools/export/folder_stand_ins.hpp"

#include <re2/re2.h>

#include "tools/export/name_stand_ins.hpp"

namespace rdmabench {
namespace {

bool is_system_path(const std::string& path) {
  static const RE2 system(
      "^/(sys|proc|etc|dev/(infiniband|std|null|fd)|(usr/)?(s?bin|lib|lib64|include))\\b|^/dev/\\w+$");
  return RE2::PartialMatch(path, system);
}

}  // namespace

void FolderStandIns::add_path(const std::string& path) {
  if (path.size() > 1 && path.find('/') < path.size() - 1 && !is_system_path(path))
    paths_[path.front()].insert(path);
}

Replacement FolderStandIns::for_path(std::string_view path) {
  const std::string_view last = path.substr(path.rfind('/') + 1);
  // Anything else may be a folder too.
  const bool is_file = has_file_ending(last) || last == "rdmabench" || last.starts_with("ib_");
  const std::string folder(is_file ? path.substr(0, path.rfind('/')) : path);
  if (folder.empty() || folder == ".") return {folder.size() + 1, folder + '/'};
  const size_t number = numbers_.try_emplace(folder, numbers_.size() + 1).first->second;
  return {folder.size(), (path.starts_with('/') ? "/folder" : "folder") + std::to_string(number)};
}

std::optional<Replacement> FolderStandIns::at(std::string_view text, size_t at) {
  static const RE2 absolute(R"(^(~?(?:/[^\s/'"`<>:,;()\[\]{}|*\\]+){2,}))");
  if (!starts_word(text, at)) return std::nullopt;
  const std::string_view rest = text.substr(at);
  if (const auto known = paths_.find(rest.front()); known != paths_.end()) {
    for (const std::string& path : known->second) {
      if (rest.starts_with(path) && ends_word(rest, path.size())) return for_path(path);
    }
  }
  // After these, a slash is part of a pattern, an XML tag or a longer word.
  const bool goes_on = at > 0 && std::string_view("*<)]_-").find(text[at - 1]) != std::string_view::npos;
  std::string path;
  if (goes_on || !(rest.starts_with('/') || rest.starts_with("~/")) ||
      !RE2::PartialMatch(std::string(rest.substr(0, 4096)), absolute, &path) || is_system_path(path))
    return std::nullopt;
  while (path.ends_with('.')) path.pop_back();
  return for_path(path);
}

}  // namespace rdmabench
