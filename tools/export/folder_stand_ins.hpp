#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "tools/export/address_stand_ins.hpp"

namespace rdmabench {

// Folders are named after people, projects and sites, so a path keeps only the name of its file. The system's
// own paths stay, since advice names them.
class FolderStandIns {
 public:
  // An absolute path is found by its form, but a relative one, or one with a space, must be learnt.
  void add_path(const std::string& path);

  // For the folder of the path that begins there, if one does.
  std::optional<Replacement> at(std::string_view text, size_t at);

 private:
  Replacement for_path(std::string_view path);

  std::map<char, std::set<std::string, std::greater<>>> paths_;  // by first letter; a path precedes its start
  std::map<std::string, size_t> numbers_;
};

}  // namespace rdmabench
