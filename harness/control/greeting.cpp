#include "harness/control/greeting.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "common/error.hpp"
#include "common/host.hpp"
#include "common/host_list.hpp"
#include "common/json.hpp"
#include "harness/control/wire.hpp"

namespace rdmabench {
namespace {

using Phase = Greeting::Phase;

constexpr std::array<std::string_view, 6> phase_names = {"hello",   "challenge", "request",
                                                         "welcome", "refusal",   "start"};

constexpr std::array<std::string_view, 3> purpose_names = {"measure", "copy", "perftest"};

std::string mismatch(const Greeting& client, const Greeting& agent) {
  return fmt::format(
      "the client is rdmabench {} (protocol {}) and the agent is rdmabench {} (protocol {}): install the "
      "same version at both ends",
      client.tool, client.protocol, agent.tool, agent.protocol);
}

void read_invitation(const Json& json, Greeting& greeting) {
  RankList& rank_list = greeting.rank_list;
  json.at("rank").get_to(rank_list.rank);
  rank_list.names.resize(std::min(json.at("ranks").get<size_t>(), most_hosts + 1));
  json.at("timeout_ns").get_to(rank_list.timeout);
  json.at("patience_ns").get_to(greeting.patience);
  const auto is_sane = [](Duration wait) { return wait >= Duration::zero() && wait <= longest_wait; };
  if (rank_list.rank == 0 || !rank_list.has(rank_list.rank) || !is_sane(rank_list.timeout) ||
      !is_sane(greeting.patience)) {
    throw Malformed("an impossible rank or timeout");
  }
  rank_list.names.front() = tame_text(json.at("names").at(0).get<std::string>());
  rank_list.names[rank_list.rank] = tame_text(json.at("names").at(1).get<std::string>());
}

bool must_invite(Phase phase) {
  return phase == Phase::request || phase == Phase::start;
}

}  // namespace

Greeting Greeting::in_phase(Phase next) const {
  Greeting copy = *this;
  copy.phase = next;
  return copy;
}

std::string encode_greeting(const Greeting& greeting) {
  Json json = Json::object();
  json["rdmabench"] = greeting.protocol;
  json["tool"] = greeting.tool;
  json["phase"] = phase_names.at(static_cast<size_t>(greeting.phase));
  json["run"] = greeting.run;
  json["authentication"] = greeting.has_token ? "token" : "none";
  json["nonce"] = greeting.nonce;
  json["purpose"] = purpose_names.at(static_cast<size_t>(greeting.rank_list.purpose));
  if (greeting.phase == Phase::refusal) json["reason"] = greeting.reason;
  if (!greeting.rank_list.names.empty()) {
    json["rank"] = greeting.rank_list.rank;
    json["ranks"] = greeting.rank_list.ranks();
    json["names"] =
        Json::array({greeting.rank_list.names.front(), greeting.rank_list.names.at(greeting.rank_list.rank)});
    json["timeout_ns"] = greeting.rank_list.timeout;
    json["patience_ns"] = greeting.patience;
  }
  return dump(json);
}

Greeting decode_greeting(std::string_view text) {
  Greeting greeting;
  try {
    const Json json = parse_untrusted(text);
    json.at("rdmabench").get_to(greeting.protocol);
    greeting.tool = tame_text(json.at("tool").get<std::string>());
    greeting.phase = named_among<Phase>(phase_names, json.at("phase").get<std::string>(), "phase");
    json.at("run").get_to(greeting.run);
    if (greeting.protocol != protocol_version) return greeting;
    greeting.has_token = json.at("authentication") != "none";
    json.at("nonce").get_to(greeting.nonce);
    greeting.rank_list.purpose =
        named_among<Purpose>(purpose_names, json.value("purpose", "measure"), "purpose");
    if (greeting.phase == Phase::refusal) greeting.reason = tame_text(json.at("reason").get<std::string>());
    if (must_invite(greeting.phase) || json.contains("names")) read_invitation(json, greeting);
  } catch (const Json::exception&) {
    throw Malformed("not a greeting");
  } catch (const Unsupported&) {
    throw Malformed("too large for the cap on memory");
  }
  return greeting;
}

Greeting answer_to(const Greeting& hello, const Token& token, bool stands_in) {
  if (hello.protocol != protocol_version) return refusal_of(hello, mismatch(hello, {.tool = tool_version()}));
  if (stands_in != (hello.rank_list.purpose == Purpose::perftest)) {
    return refusal_of(
        hello, stands_in ? "it stands in for perftest's server, and takes no plan and no files: start "
                           "`rdmabench serve` there"
                         : "it is `rdmabench serve`: start the same perftest program there, without a host");
  }
  if (stands_in && hello.has_token == token.is_none())
    return refusal_of(hello,
                      fmt::format("only one end has {}: set it at both, or at neither", token_variable));
  if (hello.has_token && token.is_none()) {
    return refusal_of(hello,
                      "the agent serves without a token, so it cannot prove who it is: give the client "
                      "--no-token too, or start the agent without that flag");
  }
  if (!hello.has_token && !token.is_none())
    return refusal_of(hello, "the agent wants its token: leave out --no-token at the client");
  return {.phase = Phase::welcome,
          .tool = tool_version(),
          .has_token = hello.has_token,
          .run = hello.run,
          .nonce = fresh_nonce()};
}

Greeting refusal_of(const Greeting& hello, std::string reason) {
  return {.phase = Phase::refusal, .tool = tool_version(), .run = hello.run, .reason = std::move(reason)};
}

SecretKey connection_key(const Token& token, std::string_view hello, std::string_view challenge) {
  return SecretKey(token).derive({"connection", hello, challenge});
}

std::optional<std::string> objection_in(const Greeting& answer, Phase expected) {
  if (answer.protocol != protocol_version) return mismatch({.tool = tool_version()}, answer);
  if (answer.phase == Phase::refusal) return answer.reason;
  if (answer.phase != expected) return "it is not an agent: name one that `rdmabench serve` started";
  return std::nullopt;
}

std::string fresh_nonce() {
  return random_hex(32);
}

std::string unique_id() {
  return random_hex(8);
}

}  // namespace rdmabench
