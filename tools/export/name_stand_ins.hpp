#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "tools/export/address_stand_ins.hpp"

namespace rdmabench {

// Names have no form to find them by, so they are learnt first. They are numbered in that order.
class NameStandIns {
 public:
  NameStandIns();

  // Like "alice@gpu7.example.org:18515". Addresses are left to AddressStandIns.
  void add_host(std::string_view entry);
  // In Slurm's notation.
  void add_hosts(const std::string& list);
  void add_user(const std::string& name);
  void add_log(const std::string& file);

  // A word that messages or point names use. A host of that name is replaced only where a host is meant.
  void add_ordinary_word(const std::string& word) { ordinary_.insert(word); }
  // A device, or another part that follows its host's name and a slash.
  void add_part(const std::string& part);
  bool is_ordinary(const std::string& word) const;

  // For the name that begins there, if one does. `lowered` is the text in lower case, and `is_meant` says
  // that a name is known to stand there.
  std::optional<Replacement> at(std::string_view lowered, size_t at, bool is_meant) const;

 private:
  void add(const std::string& name, const std::string& kind);
  bool is_host_at(std::string_view before, std::string_view after) const;
  bool starts_with_part(std::string_view text) const;
  std::optional<Replacement> for_range(std::string_view rest) const;

  std::map<std::string, std::string, std::less<>> stand_ins_;  // by name, in lower case
  std::set<size_t, std::greater<>> lengths_;
  std::map<std::string, size_t> counts_;              // by kind
  std::map<std::string, std::string> first_domains_;  // by host
  std::set<std::string> ordinary_;
  std::set<std::string> parts_;
};

// Whether it ends like the name of a file, and so unlike that of a host or a person.
bool has_file_ending(std::string_view name);

}  // namespace rdmabench
