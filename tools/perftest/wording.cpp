#include "tools/perftest/wording.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <regex>

#include "common/error.hpp"
#include "common/units.hpp"
#include "tools/perftest/environment.hpp"
#include "tools/perftest/options.hpp"

namespace rdmabench::stand_in {
namespace {

// What is more than one flag for another.
const std::vector<std::pair<std::string, std::string>>& other_words() {
  static const std::vector<std::pair<std::string, std::string>> words = {
      {"--timeout", timeout_variable},
      {"--cpus", "--pin_cores"},
      {"--listen", "--bind_source_ip"},
      {"--peer-device", "the server's --ib-dev"},
      {"--peer-gid-index", "here, and at the server --gid-index"},
      {"--op write-imm", "--write_with_imm"},
      {"--inline max", "that or less"},
      {" or --threads", ""},
      {"fewer --threads, or ", ""},
      {"; give --check-messages 400 to wait for them", ""}};
  return words;
}

std::string perftest_name_of(const std::string& flag) {
  for (const auto& [ours, theirs] : other_words()) {
    if (flag == ours) return theirs;
  }
  const auto& options = perftest::all_options();
  if (std::ranges::count(options, flag.substr(2), &perftest::Option::name) > 0) return flag;
  const auto equal = std::ranges::find(options, flag, &perftest::Option::in_run);
  return equal == options.end() ? flag : "--" + equal->name;
}

}  // namespace

std::string with_perftest_flags(const std::string& message) {
  static const std::regex flag(
      fmt::format("{}|--[a-z][a-z_-]*", fmt::join(std::views::keys(other_words()), "|")));
  std::string text;
  auto rest = message.begin();
  for (std::sregex_iterator found(message.begin(), message.end(), flag), end; found != end; ++found) {
    text += found->prefix().str() + perftest_name_of(found->str());
    rest = (*found)[0].second;
  }
  return text.append(rest, message.end());
}

std::string warning_line(const std::string& warning, int64_t size) {
  std::string text = with_perftest_flags(printable(warning));
  const auto replace = [&](const std::string& pattern, const std::string& by) {
    text = std::regex_replace(text, std::regex(pattern, std::regex::icase), by);
  };
  replace("error", "err");
  replace("fail[a-z]*", "fault");
  replace("BW", "bw");
  // Any output has the shorter numbers.
  if (size >= 10'000) replace(std::to_string(size), fmt::format("{:#x}", size));
  return fmt::format(" WARNING: {}\n", text);
}

}  // namespace rdmabench::stand_in
