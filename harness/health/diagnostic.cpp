#include "harness/health/diagnostic.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "common/json.hpp"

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

const char* word_for(Severity severity) {
  return severity == Severity::error ? "error" : severity == Severity::warning ? "warning" : "note";
}

Json findings_as_json(const Diagnostics& diagnostics) {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  Json findings = Json::array();
  for (const Diagnostic& diagnostic : diagnostics) {
    findings.push_back({{"check", diagnostic.check},
                        {"severity", word_for(diagnostic.severity)},
                        {"host", or_null(diagnostic.host)},
                        {"subject", or_null(diagnostic.subject)},
                        {"seen", diagnostic.seen},
                        {"why", diagnostic.matters},
                        {"fix", diagnostic.fix}});
  }
  return findings;
}

void gather(Diagnostics& list, Diagnostics more, const std::string& host) {
  for (Diagnostic& diagnostic : more) {
    diagnostic.host = host;
    if (std::ranges::find(list, diagnostic) == list.end()) list.push_back(std::move(diagnostic));
  }
}

std::string place_of(const Diagnostic& diagnostic) {
  return diagnostic.subject + (diagnostic.subject.empty() || diagnostic.host.empty() ? "" : " on ") +
         diagnostic.host;
}

std::vector<std::string> as_warnings(const Diagnostics& diagnostics) {
  std::vector<std::pair<Diagnostic, std::vector<std::string>>> groups;
  std::map<std::string, size_t> group_of;
  for (const Diagnostic& diagnostic : diagnostics) {
    if (diagnostic.severity == Severity::note) continue;
    const auto [entry, is_new] = group_of.try_emplace(
        diagnostic.subject + '\n' + diagnostic.seen + '\n' + diagnostic.fix, groups.size());
    if (is_new) groups.push_back({diagnostic, {}});
    groups[entry->second].second.push_back(diagnostic.host);
  }
  std::vector<std::string> lines;
  for (auto& [diagnostic, hosts] : groups) {
    diagnostic.host = some_of(std::move(hosts));
    lines.push_back(fmt::format("{}: {}; {}; {}", place_of(diagnostic), diagnostic.seen, diagnostic.matters,
                                diagnostic.fix));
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
