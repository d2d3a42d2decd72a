#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/units.hpp"
#include "harness/control/backend.hpp"
#include "harness/control/secret_key.hpp"

namespace rdmabench {

// Raise this number when ranks of the old and the new version would misunderstand each other, in the
// greetings or in the values that they publish.
constexpr int protocol_version = 10;

// The longest greeting that an agent parses from a caller that has not yet proved that it has the token.
constexpr size_t largest_hello = 4 * kibibyte;

// How a client gets an agent. The welcome reserves the agent, and the start comes once all are reserved, so
// no agent's timeout runs while the client waits for another.
//
// Over TCP: hello, challenge, and under the key that those two give: request, welcome, start.
// In a registry, each signed: hello, welcome, and a start that repeats the welcome's nonce.
struct Greeting {
  enum class Phase { hello, challenge, request, welcome, refusal, start };

  Phase phase = Phase::hello;
  int protocol = protocol_version;
  std::string tool;  // the sender's version of rdmabench
  bool has_token = true;
  std::string run;
  std::string nonce;
  RankList rank_list;   // as the agent will see it; only the purpose in a hello over TCP
  Duration patience{};  // how long the client may wait for the other agents
  std::string reason;   // of a refusal

  Greeting in_phase(Phase next) const;
};

std::string encode_greeting(const Greeting& greeting);

// Throws Malformed. If the greeting is of another protocol version, only its phase, run and versions are
// read.
Greeting decode_greeting(std::string_view text);

// The agent's answer to a hello: a welcome with a fresh nonce, or a refusal. This does not check that the
// client has the token. A stand-in for perftest's server and an agent refuse each other's clients.
Greeting answer_to(const Greeting& hello, const Token& token, bool stands_in = false);
Greeting refusal_of(const Greeting& hello, std::string reason);

// The key of a TCP connection, from the token and the two greetings as they were on the wire.
SecretKey connection_key(const Token& token, std::string_view hello, std::string_view challenge);

// Why the client cannot use the agent that gave this answer; nothing if it can.
std::optional<std::string> objection_in(const Greeting& answer, Greeting::Phase expected);

// The reason in an agent's refusal when the client fails to prove that it has the token.
constexpr const char* tokens_differ = "the client does not have the agent's token";

std::string fresh_nonce();

// Sixteen hexadecimal digits that no other process will come up with.
std::string unique_id();

}  // namespace rdmabench
