#include "tools/cli/flags.hpp"

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <set>

#include "common/error.hpp"
#include "common/text.hpp"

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

}  // namespace

struct Flags::Parser {
  CLI::App app;
  std::string heading = "Options";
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
  parser_->app.get_formatter()->column_width(36);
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
  parser_->app.add_option(name, text, help)->type_name("")->transform(unmasked);
}

void Flags::positional(const std::string& name, const std::string& help, std::vector<std::string>& texts) {
  parser_->app.add_option(name, texts, help)->type_name("")->transform(unmasked);
}

void Flags::strays(std::function<std::string(const std::string&)> explain) {
  parser_->explain_stray = std::move(explain);
}

bool Flags::has(const std::string& flag) const {
  return parser_->app.get_option_no_throw(flag) != nullptr;
}

std::string Flags::help_on(const std::vector<std::string>& flags) const {
  std::string text;
  for (const std::string& flag : flags) {
    const CLI::Option& option = *parser_->app.get_option(flag);
    const std::string letter = option.get_snames().empty() ? "" : '-' + option.get_snames().front() + ',';
    text +=
        fmt::format("  {:<32}  {}\n", letter + flag + ' ' + option.get_type_name(), option.get_description());
  }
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
    fmt::print("{}", parser_->own_help ? *parser_->own_help : app.help());
    return false;
  } catch (const CLI::ParseError& error) {
    const Arguments left = app.remaining();
    if (parser_->explain_stray && left.size() == 1 && !left.front().starts_with('-') &&
        dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr)
      throw UsageError(parser_->explain_stray(unmasked(left.front())));
    throw UsageError(fmt::format("{}; '{} --help' lists the flags", error.what(), app.get_name()));
  }
  return true;
}

int64_t parse_in_range(const std::string& text, int64_t min, int64_t max) {
  const auto number = to_unsigned(trim(text));
  if (number && *number >= static_cast<uint64_t>(min) && *number <= static_cast<uint64_t>(max))
    return static_cast<int64_t>(*number);
  throw UsageError(fmt::format("'{}' is not allowed; use a whole number from {} to {}", text, min, max));
}

}  // namespace rdmabench
