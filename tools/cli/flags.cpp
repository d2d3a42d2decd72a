#include "tools/cli/flags.hpp"

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <set>
#include <utility>

#include "common/error.hpp"
#include "common/nearest.hpp"
#include "common/text.hpp"
#include "tools/console/labels.hpp"

namespace rdmabench {
namespace {

bool is_toggle_sweep(const std::string& text) {
  static const std::set<std::string> words = {"on", "off", "true", "false", "yes", "no", "0", "1"};
  return std::ranges::all_of(split(text, ','), [](const std::string& word) { return words.contains(word); });
}

// CLI11 would read a file called "[a,b]" as the two files a and b. No argument can hold the mask.
constexpr char list_mask = '\0';

std::string masked(const std::string& text) {
  return text.starts_with('[') && text.ends_with(']') ? text + list_mask : text;
}

std::string unmasked(std::string text) {
  std::erase(text, list_mask);
  return text;
}

// Of several long names the last is the usual one.
std::string row_of(const CLI::Option& option) {
  std::string flag = option.get_positional() ? option.get_name(true) : "--" + option.get_lnames().back();
  if (!option.get_snames().empty()) flag = fmt::format("-{}, {}", option.get_snames().front(), flag);
  if (option.get_expected_min() > 0 && !option.get_positional()) flag += ' ' + option.get_type_name();
  return help_row(flag, option.get_description());
}

}  // namespace

struct Flags::Parser {
  CLI::App app;
  std::string heading = "Flags";
  std::optional<std::string> own_help;
  std::function<std::string(const std::string&)> explain_stray;
  std::map<std::string, std::string> swept_toggles;  // each name, and the long one

  CLI::Option* add(const std::string& names, const std::string& placeholder, const std::string& help,
                   const Take& take) {
    const auto take_named = [take, name = split(names, ',').back()](const std::string& text) {
      try {
        take(unmasked(text));
      } catch (const UsageError& error) {
        throw UsageError(fmt::format("{}: {}", name, error.what()));
      }
    };
    return app.add_option_function<std::string>(names, take_named, help)
        ->type_name(placeholder)
        ->group(heading);
  }

  std::string help() const {
    std::string usage = app.get_name() + " [FLAGS]";
    std::string arguments;
    std::string flags;
    std::string group;
    for (const CLI::Option* option : app.get_options()) {
      if (option == app.get_help_ptr() || option->get_group().empty()) continue;
      if (option->get_positional()) {
        usage += ' ' + option->get_name(true) + (option->get_expected_max() > 1 ? "..." : "");
        arguments += row_of(*option);
        continue;
      }
      if (std::exchange(group, option->get_group()) != option->get_group()) flags += '\n' + group + ":\n";
      flags += row_of(*option);
    }
    return fmt::format("{}\nUsage: {}\n{}{}{}\n{}\n", app.get_description(), usage,
                       arguments.empty() ? "" : "\n", arguments, flags, app.get_footer());
  }

  std::string explain_extra(const Arguments& words) const {
    const auto flag =
        std::ranges::find_if(words, [](const std::string& word) { return word.starts_with('-'); });
    const std::string see_help = fmt::format("see '{} --help'", app.get_name());
    if (flag == words.end()) {
      const std::string word = unmasked(words.front());
      return explain_stray && words.size() == 1
                 ? explain_stray(word)
                 : fmt::format("'{}' is one word too many; {}", word, see_help);
    }
    const std::string name = flag->substr(0, flag->find('='));
    if (!name.starts_with("--")) return fmt::format("there is no flag {}; {}", name, see_help);
    std::vector<std::string> known;
    for (const CLI::Option* option : app.get_options()) {
      for (const std::string& each : option->get_lnames()) known.push_back("--" + each);
    }
    return fmt::format("there is no flag {} (the nearest is {}); {}", name, nearest_word(name, known),
                       see_help);
  }

  // A value that is optional would swallow the benchmark's name, so each swept toggle is given one here.
  Arguments with_toggle_values(const Arguments& arguments) const {
    Arguments result;
    for (size_t index = 0; index < arguments.size(); ++index) {
      const auto toggle = swept_toggles.find(arguments[index]);
      const bool has_value = index + 1 < arguments.size() && is_toggle_sweep(arguments[index + 1]);
      result.push_back(toggle == swept_toggles.end() || has_value ? arguments[index]
                                                                  : toggle->second + "=on");
    }
    return result;
  }
};

Flags::Flags(const std::string& command, const std::string& summary, const std::string& footer)
    : parser_(std::make_unique<Parser>()) {
  parser_->app.name("rdmabench " + command)->description(summary)->footer(footer);
}

Flags::~Flags() = default;

void Flags::group(const std::string& heading) {
  parser_->heading = heading;
}

void Flags::value(const std::string& names, const std::string& placeholder, const std::string& help,
                  const Take& take) {
  parser_->add(names, placeholder, help, take)->take_last();
}

void Flags::list(const std::string& names, const std::string& placeholder, const std::string& help,
                 const Take& take, char separator) {
  parser_->add(names, placeholder, help, take)->join(separator);
}

void Flags::toggle(const std::string& names, const std::string& help, bool& set) {
  parser_->app.add_flag(names, set, help)->group(parser_->heading);
}

void Flags::swept_toggle(const std::string& names, const std::string& help, const Take& take) {
  list(names, "[off,on]", help, take);
  const auto all = split(names, ',');
  for (const std::string& name : all) parser_->swept_toggles[name] = all.back();
}

void Flags::positional(const std::string& name, const std::string& help, std::string& text) {
  parser_->app.add_option(upper_case(name), text, help)->type_name("")->transform(unmasked);
}

void Flags::positional(const std::string& name, const std::string& help, std::vector<std::string>& texts) {
  parser_->app.add_option(upper_case(name), texts, help)->type_name("")->transform(unmasked);
}

void Flags::strays(std::function<std::string(const std::string&)> explain) {
  parser_->explain_stray = std::move(explain);
}

bool Flags::has(const std::string& flag) const {
  return parser_->app.get_option_no_throw(flag) != nullptr;
}

std::string Flags::help_on(const std::vector<std::string>& flags) const {
  std::string text;
  for (const std::string& flag : flags) text += row_of(*parser_->app.get_option(flag));
  return text;
}

void Flags::replace_help(std::string text) {
  parser_->own_help = std::move(text);
}

bool Flags::parse(const Arguments& arguments) {
  CLI::App& app = parser_->app;
  Arguments reversed = parser_->with_toggle_values(arguments);
  std::ranges::reverse(reversed);
  std::ranges::transform(reversed, reversed.begin(), masked);
  try {
    app.parse(reversed);
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}", parser_->own_help ? *parser_->own_help : parser_->help());
    return false;
  } catch (const CLI::ExtrasError&) {
    throw UsageError(parser_->explain_extra(app.remaining()));
  } catch (const CLI::ArgumentMismatch&) {
    throw UsageError(fmt::format("{} needs a value; see '{} --help'", arguments.back(), app.get_name()));
  } catch (const CLI::ParseError& error) {
    throw UsageError(fmt::format("{}; '{} --help' lists the flags", error.what(), app.get_name()));
  }
  return true;
}

std::string help_row(const std::string& flag, const std::string& meaning) {
  constexpr size_t flag_width = 26;
  const bool fits = flag.size() <= flag_width;
  return (fits ? "" : "  " + flag + '\n') +
         wrap(fmt::format("  {:<{}}  ", fits ? flag : "", flag_width), split(meaning, ' '), " ", help_width);
}

int64_t parse_in_range(const std::string& text, int64_t min, int64_t max) {
  const auto number = to_unsigned(trim(text));
  if (number && *number >= static_cast<uint64_t>(min) && *number <= static_cast<uint64_t>(max))
    return static_cast<int64_t>(*number);
  throw UsageError(fmt::format("'{}' is not allowed; use a whole number from {} to {}", text, min, max));
}

}  // namespace rdmabench
