#include "tools/export/name_stand_ins.hpp"

#include <re2/re2.h>

#include <algorithm>

#include "common/error.hpp"
#include "common/host_list.hpp"
#include "common/text.hpp"

namespace rdmabench {
namespace {

// The keys and settings of the files at hand add to these.
constexpr std::string_view common_words =
    "about after agent all an and any are as at bad bandwidth base be before best both build busy but by "
    "cache "
    "can card check client compare control copy core cpu data dc default dev device do doctor each end error "
    "export fabric fast file first fleet flow for from full give good gpu half has host ib idle if import in "
    "inline is it its kernel large last latency leader limit line link load local log loopback lost main may "
    "memory "
    "message mix more mtu name net network new nic no node none not of off old on one or other out own pair "
    "path "
    "peak peer point port qp queue rail rank rate rc rdma rdmabench read receiver recv relay remote report "
    "result roce root run search second send sender serve server set sim size slow small so socket source "
    "srd "
    "stream switch sys system target test tests that the this thread time to two uc ud up use user vm was "
    "wire "
    "with word write xrc";

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return text.starts_with(start); });
}

bool ends_with_any(std::string_view text, std::initializer_list<std::string_view> endings) {
  return std::ranges::any_of(endings, [&](std::string_view ending) { return text.ends_with(ending); });
}

// So unlike a word that it is a name even inside one, as in "gpu07run".
bool is_distinctive(std::string_view name) {
  return name.size() >= 5 && name.find_first_of("0123456789") != std::string_view::npos;
}

// Of ".lab.example.org" at the start of the text; 0 for ".json".
size_t length_of_domain(std::string_view rest) {
  static const RE2 labels(R"(^((?:\.[a-z][a-z0-9-]*)+))");
  std::string domain;
  if (!RE2::PartialMatch(std::string(rest.substr(0, 256)), labels, &domain)) return 0;
  while (has_file_ending(domain)) domain.erase(domain.rfind('.'));
  return domain.size();
}

}  // namespace

bool has_file_ending(std::string_view name) {
  return ends_with_any(
      name, {".json", ".journal", ".txt", ".log", ".out", ".err", ".csv", ".html", ".xml", ".prom", ".svg",
             ".png",  ".pdf",     ".py",  ".cpp", ".hpp", ".md",  ".gz",  ".tar",  ".so",  ".conf"});
}

NameStandIns::NameStandIns() {
  for (const std::string& word : split(common_words, ' ')) ordinary_.insert(word);
}

void NameStandIns::add(const std::string& name, const std::string& kind) {
  const std::string key = lower_case(name);
  if (key.empty() || stand_ins_.contains(key)) return;
  stand_ins_[key] = kind + std::to_string(++counts_[kind]);
  lengths_.insert(key.size());
}

void NameStandIns::add_user(const std::string& name) {
  if (name != "root") add(name, "user");
}

void NameStandIns::add_log(const std::string& file) {
  if (file != "-") add(file, "log");
}

void NameStandIns::add_part(const std::string& part) {
  if (part.empty()) return;
  parts_.insert(lower_case(part));
  ordinary_.insert(lower_case(part));
}

void NameStandIns::add_host(std::string_view entry) {
  if (const size_t at = entry.rfind('@'); at != std::string_view::npos) {
    add_user(std::string(entry.substr(0, at)));
    entry.remove_prefix(at + 1);
  }
  if (std::ranges::count(entry, ':') > 1 || entry.starts_with('[')) return;
  const std::string name = lower_case(entry.substr(0, entry.find(':')));
  static const RE2 no_name(R"(\d+(\.\d+){3}|localhost|this host|rank \d+|)");
  if (RE2::FullMatch(name, no_name)) return;
  const std::string host = short_host_name(name);
  add(host, "host");
  if (host.empty() || host.size() + 1 >= name.size()) return;
  const std::string domain = name.substr(host.size() + 1);
  add(domain, "domain");
  // Hosts that differ only in their domains must stay apart.
  const bool is_first = first_domains_.try_emplace(host, domain).first->second == domain;
  stand_ins_[name] = stand_ins_[host] + (is_first ? "" : '.' + stand_ins_[domain]);
  lengths_.insert(name.size());
}

void NameStandIns::add_hosts(const std::string& list) {
  try {
    for (const std::string& host : expand_host_list(list)) add_host(host);
  } catch (const UsageError&) {
    // It names a host twice, say, which is no reason to leave any in.
    for (const std::string& host : split(list, ',')) add_host(host);
  }
}

bool NameStandIns::is_ordinary(const std::string& word) const {
  return word.size() == 1 || to_unsigned(word) || ordinary_.contains(word);
}

bool NameStandIns::starts_with_part(std::string_view text) const {
  return std::ranges::any_of(parts_, [&](const std::string& part) {
    return text.starts_with(part) && ends_word(text, part.size());
  });
}

// The places where messages, point names and commands put a host.
bool NameStandIns::is_host_at(std::string_view before, std::string_view after) const {
  static const RE2 port(R"(^:\d{4,5}\b)");
  const bool starts_line = before.empty() || ends_with_any(before, {"\n", "\\n", "  "});
  const bool ends_phrase =
      after.empty() ||
      starts_with_any(after, {":",      ",",     ";",     ".",     ")",      "'",      "\"",     "\n",
                              "\\n",    " (",    " and ", " is ",  " to ",   " with ", " port ", " can",
                              " does ", " did ", " was ", " has ", " fails", " at "});
  if (ends_with_any(before, {" on ", " nics of ", " host "}) && ends_phrase) return true;
  if (ends_with_any(before, {"--peer ", "--peer=", "--hosts ", "--hosts=", "--via ", "--only ", "--only '",
                             "nodename=", "nodename='", "hostname=\"", "hostname': '", "host': '", "/node:"}))
    return true;
  if (after.starts_with('/')) return !before.ends_with(':') && starts_with_part(after.substr(1));
  if (after.starts_with('@') || before.ends_with('@')) return !to_unsigned(after.substr(1, 1));
  if (starts_with_any(after, {" may not use ", " has no ", " runs ", " was slower", " (rank ", " lacks ",
                              " has several", " may use no "}))
    return starts_line || ends_with_any(before, {": ", "; ", " and ", "the host "});
  if (before.empty() && starts_with_any(after, {": ", ", "})) return true;
  if (before.starts_with("these hosts have ") && before.ends_with(": ")) return true;
  if (before.ends_with(" (") && after.starts_with(')'))
    return before.size() > 2 && to_unsigned(before.substr(before.size() - 3, 1));
  if (after.starts_with(": ")) return starts_line && starts_with_part(after.substr(2));
  if (after.starts_with(' ')) return before.ends_with('(') && starts_with_part(after.substr(1));
  return !before.ends_with('/') && RE2::PartialMatch(std::string(after.substr(0, 8)), port);
}

// Like "gpu[01-04,09]", if one of its hosts is known.
std::optional<Replacement> NameStandIns::for_range(std::string_view rest) const {
  static const RE2 range(R"(^((?:[\w-]*\[[\d,-]+\])+[\w-]*))");
  const size_t bracket = rest.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-");
  if (bracket == std::string_view::npos || rest[bracket] != '[') return std::nullopt;
  std::string entry;
  if (!RE2::PartialMatch(std::string(rest.substr(0, 65'536)), range, &entry)) return std::nullopt;
  std::vector<std::string> hosts;
  try {
    hosts = expand_host_list(entry);
  } catch (const UsageError&) {
    return std::nullopt;
  }
  if (std::ranges::none_of(hosts, [&](const std::string& host) { return stand_ins_.contains(host); }))
    return std::nullopt;
  for (std::string& host : hosts) host = stand_ins_.contains(host) ? stand_ins_.at(host) : "others";
  return Replacement{entry.size() + length_of_domain(rest.substr(entry.size())), compress_host_list(hosts)};
}

std::optional<Replacement> NameStandIns::at(std::string_view lowered, size_t at, bool is_meant) const {
  const bool is_own_word = starts_word(lowered, at);
  const std::string_view rest = lowered.substr(at);
  if (auto hosts = is_own_word ? for_range(rest) : std::nullopt) return hosts;
  for (const size_t length : lengths_) {
    const auto found = length <= rest.size() ? stand_ins_.find(rest.substr(0, length)) : stand_ins_.end();
    if (found == stand_ins_.end()) continue;
    const auto& [name, stand_in] = *found;
    const std::string_view after = rest.substr(length);
    const bool is_whole = is_own_word && ends_word(after, 0);
    if (is_ordinary(name)) {
      const bool starts_warning =
          stand_in.starts_with("log") && at == 0 && starts_with_any(after, {":", ","});
      if (!is_whole || !(is_meant || starts_warning || is_host_at(lowered.substr(0, at), after))) continue;
    } else if (!is_whole && (!is_distinctive(name) || to_unsigned(after.substr(0, 1)))) {
      continue;
    }
    return Replacement{length + (stand_in.starts_with("host") ? length_of_domain(after) : 0), stand_in};
  }
  return std::nullopt;
}

}  // namespace rdmabench
