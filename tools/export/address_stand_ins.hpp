#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace rdmabench {

// What takes the place of some letters of a text.
struct Replacement {
  size_t length = 0;
  std::string text;
};

// Whether a word begins there. An escape such as \n, in a quoted string of a log, ends the word before it.
bool starts_word(std::string_view text, size_t at);
// Whether no word goes on there.
bool ends_word(std::string_view text, size_t at);

// Finds IP addresses, GIDs, GUIDs, MAC addresses and LIDs by their form. Each gets a stand-in of the same
// form, and the same one every time.
class AddressStandIns {
 public:
  // Broadcom's firmware 227.0.134.0 is no address.
  void keep_version(const std::string& version) { versions_.insert(version); }

  // For the address that begins there, if one does.
  std::optional<Replacement> at(std::string_view text, size_t at);

 private:
  std::optional<std::string> for_ipv4(const std::string& word);
  std::optional<std::string> for_ipv6(const std::string& word);
  std::optional<std::string> for_groups(const std::string& word);
  std::optional<Replacement> for_labelled(std::string_view rest);
  size_t number_of(const std::string& kind, const std::string& address);

  std::set<std::string> versions_;
  std::map<std::string, std::map<std::string, size_t>> numbers_;  // by kind
};

}  // namespace rdmabench
