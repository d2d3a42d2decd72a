#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rdmabench {

// Command lines as results record them.
using CommandWords = std::vector<std::string>;

// What stands in a record for the value of a flag that may hold a password.
constexpr std::string_view withheld = "(not recorded)";

CommandWords without_secrets(CommandWords command);

// The uses of those flags, each with its value. `flags` are separated by spaces, and a "=" after one says
// that it takes a value.
CommandWords uses_of_flags(const CommandWords& command, std::string_view flags);

// The flags of 'run' that say where its ends are. Each group makes sense only as a whole.
constexpr std::string_view own_port_flags = "-d= --device= -i= --ib-port= -x= --gid-index=";
constexpr std::string_view peer_flags =
    "--peer= --hosts= --via= --ranks= --registry= --ssh --launcher= --leader=";
constexpr std::string_view peer_port_flags =
    "--peer-device= --peer-ib-port= --peer-gid-index= --data-address= --via-device= --via-ib-port=";

}  // namespace rdmabench
