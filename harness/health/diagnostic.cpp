#include "harness/health/diagnostic.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <map>

namespace rdmabench {
namespace {

std::string some_of(std::vector<std::string> hosts) {
  constexpr size_t most_named = 3;
  if (hosts.size() <= most_named) return fmt::format("{}", fmt::join(hosts, ", "));
  const size_t more = hosts.size() - most_named;
  hosts.resize(most_named);
  return fmt::format("{} and {} more", fmt::join(hosts, ", "), more);
}

}  // namespace

void gather(Symptoms& list, Symptoms more, const std::string& host) {
  for (Symptom& symptom : more) {
    symptom.host = host;
    if (std::ranges::find(list, symptom) == list.end()) list.push_back(std::move(symptom));
  }
}

std::string place_of(const Symptom& symptom) {
  return symptom.subject + (symptom.subject.empty() || symptom.host.empty() ? "" : " on ") + symptom.host;
}

std::vector<std::string> as_warnings(const Symptoms& symptoms) {
  std::vector<std::pair<Symptom, std::vector<std::string>>> groups;
  std::map<std::string, size_t> group_of;
  for (const Symptom& symptom : symptoms) {
    if (symptom.severity == Severity::note) continue;
    const auto [entry, is_new] =
        group_of.try_emplace(symptom.subject + '\n' + symptom.seen + '\n' + symptom.fix, groups.size());
    if (is_new) groups.push_back({symptom, {}});
    groups[entry->second].second.push_back(symptom.host);
  }
  std::vector<std::string> lines;
  for (auto& [symptom, hosts] : groups) {
    symptom.host = some_of(std::move(hosts));
    lines.push_back(
        fmt::format("{}: {}; {}; {}", place_of(symptom), symptom.seen, symptom.matters, symptom.fix));
  }
  return lines;
}

std::string shell_word(const std::string& name) {
  std::string word;
  for (const char c : name) {
    const bool is_plain = std::isalnum(static_cast<unsigned char>(c)) != 0 ||
                          std::string_view("_-./:").find(c) != std::string_view::npos;
    if (!is_plain) word += '\\';
    word += c;
  }
  return word;
}

}  // namespace rdmabench
