#include "common/counter_kinds.hpp"

#include <algorithm>

#include "common/text.hpp"

namespace rdmabench {
namespace {

bool has_any_word(const std::string& name, std::initializer_list<const char*> words) {
  const std::string spelled = lower_case(name);
  return std::ranges::any_of(words,
                             [&](const char* word) { return spelled.find(word) != std::string::npos; });
}

}  // namespace

CounterKind kind_of_counter(const std::string& name) {
  if (has_any_word(name, {"cnp", "ecn", "xmit_wait", "slow_restart", "pause"}))
    return CounterKind::congestion;
  // Not "err" alone: ack_deferred is traffic.
  if (has_any_word(name,
                   {"_err",   "error",   "errs", "drop",   "discard", "retr",      "timeout",   "nak",
                    "rnr",    "out_of_", "dup",  "downed", "invalid", "violation", "overrun",   "overflow",
                    "exceed", "fail",    "bad_", "icrc",   "missing", "mismatch",  "unanswered"}))
    return CounterKind::error;
  return CounterKind::traffic;
}

bool counts_retransmissions(const std::string& name) {
  return has_any_word(name, {"retr", "seq_err", "ack_timeout"});
}

bool is_overrun(const std::string& counter, const std::string& transport) {
  return (transport == "uc" || transport == "ud") &&
         (counter == "out_of_buffer" || counter == "dropped_messages" || counter == "send_rnr_err");
}

}  // namespace rdmabench
