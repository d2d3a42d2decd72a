#include "tools/perftest/wording.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <regex>

#include "common/error.hpp"
#include "common/units.hpp"
#include "tools/perftest/environment.hpp"
#include "tools/perftest/options.hpp"

namespace rdmabench::stand_in {
namespace {

std::string perftest_name_of(const std::string& flag) {
  static const std::map<std::string, std::string> others = {{"--timeout", timeout_variable},
                                                            {"--cpus", "--pin_cores"},
                                                            {"--listen", "--bind_source_ip"},
                                                            {"--peer-device", "the server's --ib-dev"},
                                                            {"--peer-gid-index", "the server's --gid-index"},
                                                            {"--op write-imm", "--write_with_imm"},
                                                            {" or --threads", ""}};
  if (others.contains(flag)) return others.at(flag);
  const auto& options = perftest::all_options();
  if (std::ranges::count(options, flag.substr(2), &perftest::Option::name) > 0) return flag;
  const auto equal = std::ranges::find(options, flag, &perftest::Option::in_run);
  return equal == options.end() ? flag : "--" + equal->name;
}

}  // namespace

std::string with_perftest_flags(const std::string& message) {
  static const std::regex flag("--op write-imm| or --threads|--[a-z][a-z_-]*");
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
