#include "common/command_words.hpp"

#include <algorithm>

#include "common/text.hpp"

namespace rdmabench {

// It can be any command, such as 'sshpass -p PASSWORD ssh'.
CommandWords without_secrets(CommandWords command) {
  const std::string flag = "--ssh-command";
  for (size_t at = 0; at < command.size(); ++at) {
    if ((command[at] == flag || command[at] == flag + '=') && at + 1 < command.size()) {
      command[++at] = withheld;
    } else if (command[at].starts_with(flag + '=')) {
      command[at] = flag + '=' + std::string(withheld);
    }
  }
  return command;
}

CommandWords uses_of_flags(const CommandWords& command, std::string_view flags) {
  const auto wanted = split(flags, ' ');
  CommandWords uses;
  for (size_t at = 0; at < command.size(); ++at) {
    const std::string& word = command[at];
    // These two take text that may start with a dash.
    if (word == "--label" || word == "--benchmark_filter") ++at;
    const std::string name = word.substr(0, word.starts_with("--") ? word.find('=') : 2);
    const bool takes_value = std::ranges::count(wanted, name + '=') > 0;
    if (!takes_value && std::ranges::count(wanted, word) == 0) continue;
    uses.push_back(word);
    if (takes_value && (word == name || word == name + '=') && at + 1 < command.size())
      uses.push_back(command[++at]);
  }
  return uses;
}

}  // namespace rdmabench
