#include "tools/cli/perftest_flags.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "common/error.hpp"
#include "common/text.hpp"
#include "tools/perftest/options.hpp"

namespace rdmabench {
namespace {

using IsOurs = std::function<bool(const std::string&)>;

// These two take text that may start with a dash.
bool is_text_next(const Arguments& words) {
  return !words.empty() && (words.back() == "--label" || words.back() == "--benchmark_filter");
}

bool is_value_of_toggle(const std::string& text) {
  const std::string first = split(text, ',').front();
  return text.starts_with('=') ||
         std::ranges::count(std::array{"on", "off", "true", "false", "yes", "no", "0", "1"},
                            lower_case(first)) > 0;
}

// "-aF" is two flags, and "-T96" a flag with its value.
Arguments apart_from_perftests_letters(const Arguments& arguments, const IsOurs& is_ours) {
  Arguments words;
  for (std::string word : arguments) {
    while (!is_text_next(words) && word.size() > 2 && word[0] == '-') {
      const perftest::Option* option = perftest::find_option(word[1]);
      const std::string flag = word.substr(0, 2);
      // Our own -b and -e may have a value, such as "off".
      if (option == nullptr ||
          (is_ours(flag) && (option->takes_value() || is_value_of_toggle(word.substr(2)))))
        break;
      words.push_back(flag);
      word = (option->takes_value() ? "" : "-") + word.substr(2);
      if (option->takes_value()) break;
    }
    words.push_back(std::move(word));
  }
  return words;
}

const perftest::Option* option_of_perftest(const std::string& flag) {
  if (flag.size() > 2 && flag.starts_with("--")) return perftest::find_option(flag.substr(2));
  return flag.size() == 2 && flag[0] == '-' ? perftest::find_option(flag[1]) : nullptr;
}

}  // namespace

Arguments without_perftest_flags(const Arguments& arguments, const IsOurs& is_ours) {
  Arguments ours;
  for (std::string word : apart_from_perftests_letters(arguments, is_ours)) {
    const std::string flag = is_text_next(ours) ? "" : word.substr(0, word.find('='));
    if (const perftest::Option* option = is_ours(flag) ? nullptr : option_of_perftest(flag)) {
      if (option->in_run.empty()) continue;
      if (!option->has_equal_in_run()) {
        throw UsageError(fmt::format("{} is perftest's; {}", flag.size() == 2 ? flag : "--" + option->name,
                                     option->in_run));
      }
      word.replace(0, flag.size(), option->in_run);
    }
    if (word == "--output=bandwidth" || word == "--output=message_rate" || word == "--output=latency")
      throw UsageError("--output names the result file here; 'rdmabench export' gives bare figures");
    ours.push_back(word);
  }
  return ours;
}

}  // namespace rdmabench
