// A command line pasted with its output. It is the only witness of some settings, such as -C.

#include <algorithm>
#include <array>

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

constexpr std::array<Option, 24> known_options = {{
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
    {0, "use_cuda", "memory", "cuda", false},
    {0, "use_rocm", "memory", "rocm", false},
    {0, "rate_limit", "ratelimit", nullptr, false},
    {0, "latency_gap", "latencygap", nullptr, false},
}};

std::optional<Command> command_of_program(const std::string& word) {
  const std::string program = word.substr(word.find_last_of("/#$>") + 1);
  Command command{.test = {.kind = program.ends_with("_bw") ? "bw" : "latency"}};
  if (program == "raw_ethernet_bw" || program == "raw_ethernet_lat") {
    command.test.op = "send";
    command.banner["connectiontype"] = "RawEth";
    return command;
  }
  for (const std::string verb : {"write", "read", "send", "atomic"}) {
    if (program != "ib_" + verb + "_bw" && program != "ib_" + verb + "_lat") continue;
    command.test.op = verb == "atomic" ? "fetch-add" : verb;
    command.banner["connectiontype"] = "RC";
    return command;
  }
  return std::nullopt;
}

void set_option(Command& command, const Option& option, const std::string& argument) {
  (option.in_banner ? command.banner : command.extras)[option.key] =
      option.value != nullptr ? option.value : argument;
}

void read_option(Command& command, const std::string& word, const std::string& next) {
  if (word.starts_with("--")) {
    const size_t equals = word.find('=');
    const auto* option = std::ranges::find(known_options, word.substr(2, equals - 2), &Option::name);
    if (option != known_options.end())
      set_option(command, *option, equals == std::string::npos ? next : word.substr(equals + 1));
    return;
  }
  // Letters may be run together, as in -aFs64, up to the first that takes a value.
  constexpr std::string_view without_value = "abeFNRzCHUgOPZ";
  for (size_t at = 1; at < word.size(); ++at) {
    const auto* option = std::ranges::find(known_options, word[at], &Option::letter);
    if (option != known_options.end())
      set_option(command, *option, at + 1 < word.size() ? word.substr(at + 1) : next);
    if (without_value.find(word[at]) == std::string_view::npos) return;
  }
}

}  // namespace

std::optional<Command> parse_command(const std::vector<std::string>& words) {
  std::optional<Command> command;
  for (size_t index = 0; index < words.size(); ++index) {
    const std::string& word = words[index];
    // A shell repeats the command of a background job when it ends.
    if (!command && (word == "Done" || word == "Exit")) return std::nullopt;
    if (!command) {
      if (word.ends_with("_bw") || word.ends_with("_lat")) command = command_of_program(word);
    } else if (word.starts_with('-')) {
      read_option(*command, word, index + 1 < words.size() ? words[index + 1] : "");
    } else if (word.find_first_of("|;&>") != std::string::npos) {
      break;
    }
  }
  if (!command) return command;
  Fields& extras = command->extras;
  if (extras.contains("bidirectional")) command->test.traits.insert("bidirectional");
  if (extras.contains("immediate")) command->test.op += "-imm";
  if (extras.contains("atomictype") && upper_case(extras["atomictype"]) == "CMP_AND_SWAP")
    command->test.op = "compare-swap";
  return command;
}

}  // namespace rdmabench::perftest
