// A command line pasted with its output. It is the only witness of some settings, such as -C.

#include <algorithm>
#include <array>

#include <span>
#include "analysis/perftest/log.hpp"
#include "common/text.hpp"

namespace rdmabench::perftest {
namespace {

struct Option {
  char letter;
  std::string_view name;
  const char* key;
  const char* value;  // null if the option takes one
  bool in_banner;
};

constexpr auto known_options = std::to_array<Option>({
    {'c', "connection", "connectiontype", nullptr, true},
    {'d', "ib-dev", "device", nullptr, true},
    {'q', "qp", "numberofqps", nullptr, true},
    {'l', "post_list", "postlist", nullptr, true},
    {'t', "tx-depth", "txdepth", nullptr, true},
    {'Q', "cq-mod", "cqmoderation", nullptr, true},
    {'I', "inline_size", "maxinlinedata", nullptr, true},
    {'m', "mtu", "mtu", nullptr, true},
    {'e', "events", "testwithevents", "on", true},
    {'O', "dualport", "dualport", "ON", true},
    {0, "use-srq", "usingsrq", "ON", true},
    {'A', "atomic_type", "atomictype", nullptr, false},
    {'b', "bidirectional", "bidirectional", "on", false},
    {0, "write_with_imm", "immediate", "on", false},
    {'s', "size", "size", nullptr, false},
    {'a', "all", "all", "on", false},
    {'C', "report-cycles", "clock", "cycles", false},
    {0, "report_gbits", "gbits", "on", false},
    {0, "output", "output", nullptr, false},
    {'S', "sl", "sl", nullptr, false},
    {0, "use_cuda", "cudadevice", nullptr, false},
    {0, "use_cuda_bus_id", "gpubus", nullptr, false},
    {0, "use_rocm", "rocmdevice", nullptr, false},
    {0, "run_infinitely", "endless", "on", false},
    {0, "rate_limit", "ratelimit", nullptr, false},
    {0, "latency_gap", "latencygap", nullptr, false},
});

constexpr std::string_view letters_without_value = "abeFNRzCHUgOPZ";

// Without what a shell, a program's list of arguments or a sentence puts around it.
std::string bare_word(std::string word) {
  std::erase_if(word, [](char letter) { return letter == '"' || letter == '\''; });
  const size_t first = word.find_first_not_of("[(");
  return first == std::string::npos ? "" : word.substr(first, word.find_last_not_of(",.:)]") + 1 - first);
}

// perftest takes any start of a long option that only one has.
const Option* long_option(std::string_view name) {
  const Option* found = nullptr;
  int matches = 0;
  for (const Option& option : known_options) {
    if (option.name == name) return &option;
    if (!option.name.starts_with(name)) continue;
    found = &option;
    ++matches;
  }
  return matches == 1 ? found : nullptr;
}

void set_option(Command& command, const Option& option, const std::string& argument) {
  // What a variable held is not in the log.
  const bool is_known = argument.find_first_of("${<") == std::string::npos;
  (option.in_banner ? command.banner : command.extras)[option.key] = option.value != nullptr ? option.value
                                                                     : is_known              ? argument
                                                                                             : "";
}

// Whether the next word is its value.
bool read_option(Command& command, const std::string& word, const std::string& next) {
  if (word.starts_with("--")) {
    const size_t equals = word.find('=');
    const Option* option = long_option(word.substr(2, equals - 2));
    if (option != nullptr)
      set_option(command, *option, equals == std::string::npos ? next : word.substr(equals + 1));
    return option != nullptr && option->value == nullptr && equals == std::string::npos;
  }
  // Letters may be run together, as in -aFs64, up to the first that takes a value.
  for (size_t at = 1; at < word.size(); ++at) {
    const auto* option = std::ranges::find(known_options, word[at], &Option::letter);
    if (option != known_options.end())
      set_option(command, *option, at + 1 < word.size() ? word.substr(at + 1) : next);
    if (letters_without_value.find(word[at]) == std::string_view::npos) return at + 1 == word.size();
  }
  return false;
}

// A variable or an ellipsis may stand for any options, unless it is called like the server.
bool may_hide_options(const std::string& word) {
  if (word.starts_with("...") || word.starts_with("\u2026")) return true;
  const std::string name = key_of(word);
  return word.starts_with('$') &&
         std::ranges::none_of(std::array{"server", "host", "peer", "node", "addr", "ip"},
                              [&](const char* hint) { return name.find(hint) != std::string::npos; });
}

// Returns whether there were any options.
bool read_arguments(Command& command, std::span<const std::string> words) {
  bool has_options = false;
  for (size_t index = 0; index < words.size(); ++index) {
    const std::string word = bare_word(words[index]);
    const size_t end = word.find_first_of("|;&>");
    if (may_hide_options(words[index].starts_with('.') ? words[index] : word))
      command.extras["partial"] = "on";
    if (word.size() > 1 && word.starts_with('-')) {
      has_options = true;
      const std::string next = index + 1 < words.size() ? bare_word(words[index + 1]) : "";
      if (read_option(command, word.substr(0, end), next.substr(0, next.find_first_of("|;&>")))) ++index;
    }
    if (end != std::string::npos) break;
  }
  return has_options;
}

}  // namespace

std::optional<Test> parse_program(const std::string& word) {
  const std::string program = bare_word(word.substr(word.find_last_of("/#$>") + 1));
  Test test{.kind = program.ends_with("_bw") ? "bw" : "latency"};
  if (program == "raw_ethernet_bw" || program == "raw_ethernet_lat") test.op = "send";
  for (const std::string verb : {"write", "read", "send", "atomic"}) {
    if (program == "ib_" + verb + "_bw" || program == "ib_" + verb + "_lat")
      test.op = verb == "atomic" ? "fetch-add" : verb;
  }
  return test.op.empty() ? std::nullopt : std::optional(test);
}

std::optional<Command> parse_command(const std::vector<std::string>& words) {
  const auto names_program = [](const std::string& word) {
    return (word.find("_bw") != std::string::npos || word.find("_lat") != std::string::npos) &&
           parse_program(word);
  };
  const auto program = std::ranges::find_if(words, names_program);
  if (program == words.end()) return std::nullopt;
  std::optional command =
      Command{.test = *parse_program(*program), .in_background = words.back().ends_with('&')};
  const std::span before(words.begin(), program);
  const std::span after(program + 1, words.end());
  // A shell repeats the command of a background job when it ends.
  if (std::ranges::count(before, "Done") + std::ranges::count(before, "Exit") > 0) return std::nullopt;
  for (const std::string& word : after) {
    if (names_program(word) && parse_program(word) != command->test) return std::nullopt;
    command->in_background |= word == "&";
  }
  command->banner["connectiontype"] = program->find("raw_ethernet") != std::string::npos ? "RawEth" : "RC";
  const auto is_prompt = [](const std::string& word) {
    return word.find_first_of("$#>%") != std::string::npos;
  };
  const bool stands_alone = after.size() <= 1 && (before.empty() || std::ranges::any_of(before, is_prompt));
  if (!read_arguments(*command, after) && !stands_alone) return std::nullopt;
  if (command->extras.contains("partial") && command->banner["connectiontype"] == "RC" &&
      std::ranges::none_of(after, [](const std::string& word) { return word.ends_with("RC"); }))
    command->banner.erase("connectiontype");
  Fields& extras = command->extras;
  if (extras.contains("cudadevice") || extras.contains("gpubus")) extras["memory"] = "cuda";
  if (extras.contains("rocmdevice")) extras["memory"] = "rocm";
  if (extras.contains("bidirectional")) command->test.traits.insert("bidirectional");
  if (extras.contains("immediate")) command->test.op += "-imm";
  if (extras.contains("atomictype") && upper_case(extras["atomictype"]) == "CMP_AND_SWAP")
    command->test.op = "compare-swap";
  return command;
}

}  // namespace rdmabench::perftest
