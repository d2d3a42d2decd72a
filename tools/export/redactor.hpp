#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "common/json_fwd.hpp"
#include "tools/export/folder_stand_ins.hpp"
#include "tools/export/name_stand_ins.hpp"

namespace rdmabench {

// Replaces host names, user names, addresses and folders with stand-ins, in results, comparisons, doctor's
// JSON and logs. Let it learn from every file before it redacts any, so that they all agree.
class Redactor {
 public:
  void learn(const Json& document);
  void learn_text(const std::string& text);
  // The names of this host and its user, which a log or a file's name may have. Call it last, so that the
  // hosts are numbered by rank.
  void learn_this_host();

  void redact(Json& document);
  std::string redacted(const std::string& text) { return replaced(text, false); }
  // Also drops the words that pytest has shortened with "...", since a part of a name cannot be recognized.
  std::string redacted_log(const std::string& text);

 private:
  void learn_names(const Json& value, const std::string& key);
  void learn_rest(const Json& value, const std::string& key);
  void learn_command(const std::vector<std::string>& words);
  void learn_perftest_command(const std::vector<std::string>& words);
  void redact_member(Json& value, const std::string& key);
  std::string replaced(const std::string& text, bool holds_only_names);

  NameStandIns names_;
  AddressStandIns addresses_;
  FolderStandIns folders_;
  // A result repeats most of its strings many times.
  std::set<std::string> learnt_;
  std::unordered_map<std::string, std::string> done_;
};

}  // namespace rdmabench
