// A command line pasted with its output. It is the only witness of some settings, such as -C.

#include <algorithm>
#include <array>

#include <set>
#include <span>
#include "common/text.hpp"
#include "tools/import/log.hpp"
#include "tools/import/notes.hpp"
#include "tools/perftest/options.hpp"

namespace rdmabench::perftest {
namespace {

// What a flag says of a run.
struct Setting {
  std::string_view name;
  const char* key;
  const char* value;  // null if the option takes one
  bool in_banner;
};

constexpr auto flag_settings = std::to_array<Setting>({
    {"connection", "connectiontype", nullptr, true},
    {"ib-dev", "device", nullptr, true},
    {"qp", "numberofqps", nullptr, true},
    {"post_list", "postlist", nullptr, true},
    {"tx-depth", "txdepth", nullptr, true},
    {"cq-mod", "cqmoderation", nullptr, true},
    {"inline_size", "maxinlinedata", nullptr, true},
    {"mtu", "mtu", nullptr, true},
    {"events", "testwithevents", "on", true},
    {"dualport", "dualport", "ON", true},
    {"use-srq", "usingsrq", "ON", true},
    {"log_dci_streams", "dcsnumstreams", nullptr, false},
    {"log_active_dci_streams", "dcsactivenumstreams", nullptr, false},
    {"atomic_type", "atomictype", nullptr, false},
    {"bidirectional", "bidirectional", "on", false},
    {"write_with_imm", "immediate", "on", false},
    {"size", "size", nullptr, false},
    {"all", "all", "on", false},
    {"report-cycles", "clock", "cycles", false},
    {"report_gbits", "gbits", "on", false},
    {"output", "output", nullptr, false},
    {"sl", "sl", nullptr, false},
    {"use_cuda", "cudadevice", nullptr, false},
    {"use_cuda_bus_id", "gpubus", nullptr, false},
    {"use_rocm", "rocmdevice", nullptr, false},
    {"run_infinitely", "endless", "on", false},
    {"rate_limit", "ratelimit", nullptr, false},
    {"latency_gap", "latencygap", nullptr, false},
});

// Without what a shell, a program's list of arguments or a sentence puts around it.
std::string bare_word(std::string word) {
  std::erase_if(word, [](char letter) { return letter == '"' || letter == '\''; });
  const size_t first = word.find_first_not_of("[(");
  return first == std::string::npos ? "" : word.substr(first, word.find_last_not_of(",.:)]") + 1 - first);
}

void set_option(Command& command, const Option& option, const std::string& argument) {
  const auto* setting = std::ranges::find(flag_settings, option.name, &Setting::name);
  if (setting == flag_settings.end()) return;
  // What a variable held is not in the log.
  const bool is_known = argument.find_first_of("${<") == std::string::npos;
  Fields& fields = setting->in_banner ? command.banner : command.extras;
  fields[setting->key] = setting->value != nullptr ? setting->value : is_known ? argument : "";
}

// Whether the next word is its value.
bool read_option(Command& command, const std::string& word, const std::string& next) {
  if (word.starts_with("--")) {
    const size_t equals = word.find('=');
    const Option* option = find_option(word.substr(2, equals - 2));
    if (option != nullptr)
      set_option(command, *option, equals == std::string::npos ? next : word.substr(equals + 1));
    return option != nullptr && option->takes_value() && equals == std::string::npos;
  }
  // Letters may be run together, as in -aFs64, up to the first that takes a value.
  for (size_t at = 1; at < word.size(); ++at) {
    const Option* option = find_option(word[at]);
    if (option != nullptr) set_option(command, *option, at + 1 < word.size() ? word.substr(at + 1) : next);
    if (option == nullptr || option->takes_value()) return at + 1 == word.size();
  }
  return false;
}

// A variable or an ellipsis may stand for any options, unless it is called like the server.
bool may_hide_options(const std::string& word) {
  if (word.starts_with("...") || word.starts_with("\u2026")) return true;
  const auto has_any = [name = key_of(word)](std::initializer_list<const char*> hints) {
    return std::ranges::any_of(hints, [&](const char* hint) { return name.find(hint) != std::string::npos; });
  };
  return (word.starts_with('$') || word.starts_with('<')) &&
         (has_any({"opt", "arg", "flag", "param"}) ||
          !has_any({"server", "host", "peer", "node", "addr", "ip"}));
}

// What the program was given: no redirection, nothing after its end, and one word for a "$(...)".
std::vector<std::string> arguments_in(std::span<const std::string> words) {
  std::vector<std::string> arguments;
  for (size_t index = 0; index < words.size() && !words[index].starts_with('#'); ++index) {
    std::string word = words[index];
    // A word processor's dash stands for two.
    if (word.starts_with("\u2013") || word.starts_with("\u2014"))
      word.replace(0, 3, word.size() > 4 ? "--" : "-");
    if (const size_t start = word.find("$("); start != std::string::npos) {
      while (index + 1 < words.size() && words[index].find(')') == std::string::npos) ++index;
      arguments.push_back(word.substr(0, start) + "$output");
    } else if (word.starts_with('<') && word.ends_with('>')) {
      arguments.push_back(word);
    } else if (word.find('>') != std::string::npos && word.find('>') == word.find_first_not_of("12&")) {
      if (word.ends_with(';')) break;
      index += word.ends_with('>') ? 1 : 0;
    } else {
      const size_t end = word.find_first_of("|;&>");
      if (end > 0) arguments.push_back(word.starts_with('.') ? word : bare_word(word.substr(0, end)));
      if (end != std::string::npos) break;
    }
  }
  return arguments;
}

// False if they read like a sentence, or have no option.
bool read_arguments(Command& command, const std::vector<std::string>& words) {
  bool has_options = false;
  int strays = 0;
  for (size_t index = 0; index < words.size(); ++index) {
    const std::string& word = words[index];
    if (may_hide_options(word)) command.extras["partial"] = "on";
    if (word.size() > 1 && word.starts_with('-')) {
      has_options = true;
      const bool is_last = index + 1 == words.size();
      if (!read_option(command, word, is_last ? "" : words[index + 1])) continue;
      if (is_last) command.extras["partial"] = "on";
      ++index;
    } else if (!to_number(word)) {
      if (const std::string op = op_in_label({&word, 1}); !op.empty() && op != command.test.op) return false;
      command.names_server = true;
      // This one may be the value of an option that is not known here.
      strays += index > 0 && words[index - 1].starts_with("--") ? 0 : 1;
    }
  }
  if (strays > 1) command.extras["partial"] = "on";
  return has_options;
}

// The number that the host knows the GPU by.
void apply_visible_devices(std::span<const std::string> before, Fields& extras) {
  for (const std::string& word : before) {
    const size_t list = word.find("_VISIBLE_DEVICES=");
    const auto gpu = extras.find(extras.contains("rocmdevice") ? "rocmdevice" : "cudadevice");
    if (list == std::string::npos || gpu == extras.end()) continue;
    const auto visible = split(bare_word(word.substr(word.find('=') + 1)), ',');
    const uint64_t index = to_unsigned(gpu->second).value_or(UINT64_MAX);
    gpu->second = index < visible.size() && to_unsigned(visible[index]) ? visible[index] : "";
    extras["renumbered"] = "on";
  }
}

// Returns the keys that it dropped.
std::set<std::string> keep_shared(Fields& fields, const Fields& others) {
  std::set<std::string> dropped;
  for (const auto& [key, value] : others) {
    if (!fields.contains(key) || fields.at(key) != value) dropped.insert(key);
  }
  for (const auto& field : fields) {
    if (!others.contains(field.first)) dropped.insert(field.first);
  }
  std::erase_if(fields, [&](const auto& field) { return dropped.contains(field.first); });
  return dropped;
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

Command either_of(Command one, const Command& other) {
  if (one.names_server != other.names_server) return one.names_server ? one : other;
  one.is_waited_for &= other.is_waited_for;
  std::set<std::string> settings = keep_shared(one.banner, other.banner);
  std::erase_if(settings, [](const std::string& key) {
    return key == "device" || key == "connectiontype" || key == "mtu";
  });
  std::set<std::string> extras = keep_shared(one.extras, other.extras);
  std::erase_if(extras, [](const std::string& key) { return key.ends_with("device") || key == "gpubus"; });
  if (!extras.empty() || one.test.kind != other.test.kind) one.extras["partial"] = "on";
  if (!settings.empty() || one.test.traits != other.test.traits || extras.contains("memory"))
    one.banner["blurred"] = "on";
  if (one.test.op != other.test.op) one.test.op.clear();
  if (one.test.kind != other.test.kind) one.test.kind.clear();
  return one;
}

std::optional<Command> parse_command(const std::vector<std::string>& words) {
  const auto names_program = [](const std::string& word) {
    return (word.find("_bw") != std::string::npos || word.find("_lat") != std::string::npos) &&
           parse_program(word);
  };
  const auto program = std::ranges::find_if(words, names_program);
  if (program == words.end()) return std::nullopt;
  std::optional command = Command{.test = *parse_program(*program)};
  const std::span before(words.begin(), program);
  const auto second = std::find_if(program + 1, words.end(), names_program);
  const std::span after(program + 1, second);
  if (is_job_notice(before) || (second != words.end() && parse_program(*second) != command->test))
    return std::nullopt;
  command->banner["connectiontype"] = program->find("raw_ethernet") != std::string::npos ? "RawEth" : "RC";
  const bool has_prompt = std::ranges::any_of(
      before, [](const std::string& word) { return word.find_first_of("$#>%") != std::string::npos; });
  command->is_waited_for = has_prompt && std::ranges::none_of(after, [](const std::string& word) {
                             return word.ends_with('&') && !word.ends_with("&&");
                           });
  // In brackets it may be the caption of the table above.
  const bool stands_alone = after.size() <= 1 && (before.empty() || has_prompt) && !program->starts_with('(');
  if (!read_arguments(*command, arguments_in(after)) && !stands_alone) return std::nullopt;
  if (command->extras.contains("partial") && command->banner["connectiontype"] == "RC" &&
      std::ranges::none_of(after, [](const std::string& word) { return word.ends_with("RC"); }))
    command->banner.erase("connectiontype");
  Fields& extras = command->extras;
  apply_visible_devices(before, extras);
  if (extras.contains("cudadevice") || extras.contains("gpubus")) extras["memory"] = "cuda";
  if (extras.contains("rocmdevice")) extras["memory"] = "rocm";
  if (extras.contains("bidirectional")) command->test.traits.insert("bidirectional");
  if (extras.contains("immediate")) command->test.op += "-imm";
  if (extras.contains("atomictype") && upper_case(extras["atomictype"]) == "CMP_AND_SWAP")
    command->test.op = "compare-swap";
  if (const auto next = second == words.end() ? std::nullopt : parse_command({second, words.end()}))
    return either_of(*command, *next);
  return command;
}

}  // namespace rdmabench::perftest
