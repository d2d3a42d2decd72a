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
  if (has_any_word(name, {"cnp", "ecn", "xmit_wait", "slow_restart"}) || counts_pause_frames(name))
    return CounterKind::congestion;
  // An EFA counts the same packets in retrans_pkts.
  if (name == "retrans_bytes") return CounterKind::traffic;
  // Not "err" alone: ack_deferred is traffic.
  if (has_any_word(name,
                   {"_err",    "error",     "errs",      "drop",         "discard",    "retr",
                    "timeout", "nak",       "rnr",       "out_of_",      "dup",        "downed",
                    "invalid", "violation", "overrun",   "overflow",     "exceed",     "fail",
                    "bad_",    "icrc",      "missing",   "mismatch",     "unanswered", "oflow",
                    "no_perm", "unsup_",    "unaligned", "unresponsive", "impaired",   "no_completion"}))
    return CounterKind::error;
  return CounterKind::traffic;
}

bool counts_pause_frames(const std::string& name) {
  return has_any_word(name, {"pause", "pfc", "xoff"}) &&
         !has_any_word(name, {"duration", "transition", "storm", "xon", "time", "_us"});
}

bool counts_retransmissions(const std::string& name) {
  return has_any_word(name, {"retr", "seq_err", "ack_timeout"}) &&
         !has_any_word(name, {"retrans_bytes", "retrans_timeout_events"});
}

bool counts_rnr(const std::string& name) {
  return has_any_word(name, {"rnr", "out_of_buffer"}) && !has_any_word(name, {"exceed"});
}

bool may_overrun(const std::string& transport) {
  return transport == "uc" || transport == "ud";
}

bool is_overrun(const std::string& counter, const std::string& transport) {
  return may_overrun(transport) &&
         has_any_word(counter, {"out_of_buffer", "dropped_messages", "send_rnr_err", "rx_drops"});
}

}  // namespace rdmabench
