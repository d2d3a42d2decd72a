#include "common/host_list.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <map>
#include <set>

#include <array>
#include "common/error.hpp"
#include "common/text.hpp"
#include "common/user_file.hpp"

namespace rdmabench {
namespace {

constexpr size_t largest_host_file = size_t{16} << 20;
constexpr size_t longest_host_entry = 1024;
constexpr size_t longest_host_number = 9;
constexpr std::string_view decimal_digits = "0123456789";

[[noreturn]] void refuse_host(std::string_view entry, std::string_view cause) {
  throw UsageError(fmt::format("'{}' in the host list {}; write hosts like a,b or node[01-16,20]",
                               printable(std::string(entry.substr(0, 80))), cause));
}

[[noreturn]] void refuse_host_count() {
  throw UsageError(fmt::format("the host list has over {} hosts; check its ranges", most_hosts));
}

std::vector<std::string_view> entries_of_host_list(std::string_view text) {
  std::vector<std::string_view> entries;
  bool in_brackets = false;
  for (size_t start = 0, at = 0; at <= text.size(); ++at) {
    const unsigned char letter = at < text.size() ? text[at] : '\n';
    if (letter == '[' || letter == ']') in_brackets = letter == '[';
    if (letter != '#' && std::isspace(letter) == 0 && (letter != ',' || in_brackets)) continue;
    if (at > start) entries.push_back(text.substr(start, at - start));
    if (letter == '#') at = std::min(text.find('\n', at), text.size());
    start = at + 1;
    in_brackets = false;
  }
  return entries;
}

// Of "01-03,7". A range is as wide as its first number.
std::vector<std::string> numbers_in_brackets(std::string_view inside, std::string_view entry) {
  std::vector<std::string> numbers;
  for (const std::string& range : split(inside, ',')) {
    const auto ends = split(range, '-');
    const auto first = to_unsigned(ends.front());
    const auto last = to_unsigned(ends.back());
    if (ends.size() > 2 || !first || !last ||
        std::max(ends.front().size(), ends.back().size()) > longest_host_number)
      refuse_host(entry, fmt::format("has '{}' for a number or a range", printable(range.substr(0, 40))));
    if (*first > *last) refuse_host(entry, "has a range that runs backwards");
    if (numbers.size() + *last - *first >= most_hosts) refuse_host_count();
    for (uint64_t number = *first; number <= *last; ++number)
      numbers.push_back(fmt::format("{:0{}}", number, ends.front().size()));
  }
  return numbers;
}

void check_host_letters(std::string_view entry) {
  const auto is_allowed = [](unsigned char letter) {
    return (letter < 0x80 && std::isalnum(letter) != 0) ||
           std::string_view("-_.:@%/[],").find(letter) != std::string_view::npos;
  };
  if (entry.find('=') != std::string_view::npos) refuse_host(entry, "is a launcher's setting, not a host");
  if (!std::ranges::all_of(entry, is_allowed)) refuse_host(entry, "has a character that no host name has");
  if (entry.starts_with('-')) refuse_host(entry, "starts with a dash");
}

std::vector<std::string> expand_host_entry(const std::string_view entry) {
  check_host_letters(entry);
  std::vector<std::string> hosts = {""};
  for (std::string_view rest = entry; !rest.empty();) {
    std::vector<std::string> parts;
    size_t length = std::min(rest.find_first_of("[]"), rest.size());
    if (length == 0) {
      const size_t close = rest.find_first_of("[]", 1);
      if (rest.front() != '[' || close == std::string_view::npos || rest[close] != ']')
        refuse_host(entry, "has a bracket without its partner");
      length = close + 1;
      // An IPv6 address keeps its brackets.
      if (rest.find(':') > close) parts = numbers_in_brackets(rest.substr(1, close - 1), entry);
    }
    if (parts.empty()) parts.emplace_back(rest.substr(0, length));
    rest.remove_prefix(length);
    if (hosts.size() * parts.size() > most_hosts) refuse_host_count();
    if (hosts.back().size() + parts.back().size() > longest_host_entry) refuse_host(entry, "is too long");
    std::vector<std::string> longer;
    for (const std::string& host : hosts) {
      for (const std::string& part : parts) longer.push_back(host + part);
    }
    hosts = std::move(longer);
  }
  return hosts;
}

std::string ranges_of_numbers(const std::set<std::string>& numbers) {
  std::vector<std::string> ranges;
  for (auto first = numbers.begin(); first != numbers.end();) {
    auto last = first;
    while (std::next(last) != numbers.end() && to_unsigned(*std::next(last)) == *to_unsigned(*last) + 1)
      ++last;
    ranges.push_back(first == last ? *first : *first + '-' + *last);
    first = std::next(last);
  }
  return fmt::to_string(fmt::join(ranges, ","));
}

std::vector<std::string> distinct_hosts(const std::vector<std::string_view>& entries, bool may_repeat) {
  std::vector<std::string> hosts;
  std::set<std::string> seen;
  std::set<std::string_view> seen_entries;
  for (const std::string_view entry : entries) {
    if (may_repeat && !seen_entries.insert(entry).second) continue;
    for (std::string& host : expand_host_entry(entry)) {
      if (seen.insert(lower_case(host)).second) {
        hosts.push_back(std::move(host));
      } else if (!may_repeat) {
        throw UsageError(fmt::format("'{}' is in the host list twice; name each host once", host));
      }
      if (seen.size() > most_hosts) refuse_host_count();
    }
  }
  if (hosts.empty()) throw UsageError("the host list is empty; give hosts like a,b or node[01-16]");
  return hosts;
}

// Launchers' settings that say how many ranks a host takes, and where. Any other might change the host's
// address.
bool is_about_ranks(std::string_view word) {
  constexpr auto keys =
      std::to_array<std::string_view>({"slots", "max_slots", "max-slots", "slots_max", "slots-max", "cpu",
                                       "cpus", "count", "np", "ppn", "gpus", "binding", "ifhn"});
  const size_t equals = word.find('=');
  return equals != std::string_view::npos && std::ranges::count(keys, lower_case(word.substr(0, equals))) > 0;
}

// Open MPI and DeepSpeed follow a host with "slots=8", Torque with "np=8" and its properties, LSF with "8",
// and Grid Engine with "8 QUEUE RANGE".
std::vector<std::string_view> hosts_on_line(std::string_view line) {
  const std::vector<std::string_view> words = entries_of_host_list(line);
  const auto word_at = [&](size_t at) { return at < words.size() ? words[at] : std::string_view(); };
  std::vector<std::string_view> hosts;
  bool is_past_hosts = false;
  for (size_t at = 0; at < words.size(); ++at) {
    // Open MPI allows spaces around the "=".
    const std::string word = std::string(words[at]) + (word_at(at + 1).starts_with('=') ? "=" : "");
    if (at > 0 && is_about_ranks(word)) {
      is_past_hosts = true;
    } else if (is_past_hosts) {
      // Any other setting is kept, to be refused.
      if (word.find('=') != std::string::npos && !word.starts_with('=')) hosts.push_back(words[at]);
    } else if (hosts.empty() || to_unsigned(hosts.front()) || !to_unsigned(word)) {
      hosts.push_back(words[at]);
    } else {
      const std::string_view next = word_at(at + 1);
      is_past_hosts = next.find('@') != std::string_view::npos || next.ends_with(".q") ||
                      (at + 2 < words.size() && to_unsigned(words[at + 2]).value_or(0) == 0);
    }
  }
  return hosts;
}

// MPICH and Horovod write "host:8" for eight ranks. An agent's port is not as low as that: it would take
// root.
std::vector<std::string_view> without_counts(std::vector<std::string_view> entries) {
  constexpr uint64_t lowest_port = 1024;
  for (std::string_view& entry : entries) {
    // MVAPICH adds a device to that.
    if (std::ranges::count(entry, ':') == 2 && entry.find('_', entry.rfind(':')) != std::string_view::npos)
      entry = entry.substr(0, entry.rfind(':'));
    const size_t colon = entry.rfind(':');
    const bool is_bare_ipv6 = colon != entry.find(':') && entry[colon - 1] != ']';
    if (colon == std::string_view::npos || colon == 0 || is_bare_ipv6) continue;
    if (to_unsigned(entry.substr(colon + 1)).value_or(lowest_port) < lowest_port)
      entry = entry.substr(0, colon);
  }
  return entries;
}

}  // namespace

std::vector<std::string> expand_host_list(std::string_view text) {
  return distinct_hosts(entries_of_host_list(text), false);
}

std::vector<std::string> read_hosts(const std::string& file_or_list) {
  std::error_code ignored;
  const bool is_path = file_or_list.starts_with('/') || file_or_list.starts_with('.') ||
                       file_or_list.ends_with(".txt") ||
                       (std::filesystem::exists(file_or_list, ignored) &&
                        !std::filesystem::is_directory(file_or_list, ignored));
  if (!is_path) return distinct_hosts(without_counts(entries_of_host_list(file_or_list)), false);
  const std::string text = read_user_text(file_or_list, largest_host_file);
  try {
    std::vector<std::string_view> entries;
    const std::vector<std::string> lines = split(text, '\n');
    for (const std::string& line : lines) std::ranges::copy(hosts_on_line(line), std::back_inserter(entries));
    // PBS and LSF repeat a host for each of its cores.
    return distinct_hosts(without_counts(entries), true);
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("in '{}': {}", file_or_list, error.what()));
  }
}

std::string compress_host_list(const std::vector<std::string>& hosts) {
  // Numbers of one width sort as text does.
  std::map<std::string, std::map<size_t, std::set<std::string>>> by_stem;
  for (const std::string& host : hosts) {
    size_t cut = host.find_last_not_of(decimal_digits) + 1;
    if (host.size() - cut > longest_host_number || host.find(':') != std::string::npos) cut = host.size();
    by_stem[host.substr(0, cut)][host.size() - cut].insert(host.substr(cut));
  }
  std::vector<std::string> entries;
  for (auto& [stem, by_width] : by_stem) {
    if (by_width.erase(0) != 0) entries.push_back(stem);
    std::vector<std::string> ranges;
    for (const auto& [width, numbers] : by_width) ranges.push_back(ranges_of_numbers(numbers));
    const std::string all = fmt::to_string(fmt::join(ranges, ","));
    if (!all.empty()) entries.push_back(to_unsigned(all) ? stem + all : fmt::format("{}[{}]", stem, all));
  }
  return fmt::to_string(fmt::join(entries, ","));
}

std::string short_host_name(const std::string& host) {
  const bool is_address =
      host.find(':') != std::string::npos || host.find_first_not_of("0123456789.") == std::string::npos;
  return is_address ? host : host.substr(0, host.find('.'));
}

}  // namespace rdmabench
