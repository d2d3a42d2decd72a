#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace rdmabench {

using Arguments = std::vector<std::string>;

// One subcommand's command line. It keeps CLI11, which is slow to compile, in one file.
class Flags {
 public:
  // Given the flag's text. A UsageError from it is reported under the flag's name.
  using Take = std::function<void(const std::string&)>;

  Flags(const std::string& command, const std::string& summary, const std::string& footer = "");
  Flags(const Flags&) = delete;
  Flags& operator=(const Flags&) = delete;
  ~Flags();

  // The heading, in --help, of the flags that follow. Empty hides them.
  void group(const std::string& heading);

  // Names are like "-s,--size". Of a repeated value the last counts; a repeated list is joined with commas.
  void value(const std::string& names, const std::string& placeholder, const std::string& help,
             const Take& take);
  void list(const std::string& names, const std::string& placeholder, const std::string& help,
            const Take& take, char separator = ',');
  void toggle(const std::string& names, const std::string& help, bool& set);
  // Alone it gives "on"; it may be followed by "off", "off,on" and the like.
  void swept_toggle(const std::string& names, const std::string& help, const Take& take);
  void positional(const std::string& name, const std::string& help, std::string& text);
  void positional(const std::string& name, const std::string& help, std::vector<std::string>& texts);

  // The message for a word that is neither a flag nor a positional argument.
  void strays(std::function<std::string(const std::string&)> explain);
  bool has(const std::string& flag) const;

  // A line for each of these flags.
  std::string help_on(const std::vector<std::string>& flags) const;
  void replace_help(std::string text);

  // False if help was asked for, and shown. Throws UsageError.
  bool parse(const Arguments& arguments);

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
};

constexpr size_t help_width = 100;

// A row of any --help: a flag with its value, and its meaning in a second column.
std::string help_row(const std::string& flag, const std::string& meaning);

// Throws UsageError.
int64_t parse_in_range(const std::string& text, int64_t min, int64_t max);

}  // namespace rdmabench
