#include <fmt/format.h>

#include <algorithm>

#include "common/counter_kinds.hpp"
#include "common/text.hpp"
#include "harness/health/checks.hpp"

namespace rdmabench {

Diagnostic explain_counter(const std::string& name) {
  const std::string spelled = lower_case(name);
  const auto has_any = [&](std::initializer_list<const char*> words) {
    return std::ranges::any_of(words,
                               [&](const char* word) { return spelled.find(word) != std::string::npos; });
  };
  if (kind_of_counter(name) == CounterKind::congestion) {
    return {.check = "congestion",
            .matters = "the network was congested, and senders were slowed",
            .fix = "look for other traffic on the path"};
  }
  if (has_any({"rnr", "out_of_buffer"})) {
    return {.check = "error-counter",
            .matters = "messages found no RECV, and were dropped or held up",
            .fix = "raise --rx-depth, or find the other program that uses the port"};
  }
  // Only an EFA has these, and its user can look at no switch.
  if (has_any({"retrans_pkts", "retrans_timeout_events", "unresponsive_remote", "impaired_remote"})) {
    return {
        .check = "error-counter",
        .matters =
            "packets were lost or late, or a peer did not answer, which lowers rates and raises tail latency",
        .fix =
            "check that the peers' processes are running, and try another instance as the peer to see which "
            "end it follows"};
  }
  if (has_any({"rx_drops", "_wr_err"})) {
    return {.check = "error-counter",
            .matters = "packets or requests on this port failed",
            .fix = "see dmesg, and watch the counters with 'rdma statistic show'"};
  }
  if (has_any({"retr", "seq", "dup", "timeout", "nak"})) {
    return {
        .check = "error-counter",
        .matters = "packets were lost or late, and retransmitted, which lowers rates and raises tail latency",
        .fix = "look for drops with 'ethtool -S' or 'perfquery', and check PFC and ECN along the path"};
  }
  if (has_any({"symbol", "link_", "icrc", "physical", "port_rcv_errors"})) {
    return {.check = "error-counter",
            .matters = "the link damages packets, or goes down",
            .fix = "reseat or replace the cable and its transceivers"};
  }
  return {.check = "error-counter",
          .matters = "packets or requests on this port failed",
          .fix = "see dmesg, and watch the counters with 'rdma statistic show' or 'perfquery'"};
}

Diagnostics rising_counters(const Measurement& measurement, const std::string& transport, bool expects_rnr) {
  Diagnostics diagnostics;
  for (const PortCounters& port : measurement.counters) {
    for (const CounterChanges* changes : {&port.port_counters, &port.hw_counters}) {
      for (const auto& [name, change] : *changes) {
        // A sender at full rate is meant to be slowed, so congestion is left to `compare`.
        if (change.value_or(0) == 0 || kind_of_counter(name) != CounterKind::error ||
            is_overrun(name, transport) || (expects_rnr && counts_rnr(name)))
          continue;
        Diagnostic& diagnostic = diagnostics.emplace_back(explain_counter(name));
        // Without the count, which is in the result, so that every repetition gives the same words.
        diagnostic.seen = fmt::format("the counter {} rose", name);
        diagnostic.subject = fmt::format("{} port {}", port.end.device, port.end.port);
        diagnostic.host = port.end.host;
      }
    }
  }
  return diagnostics;
}

}  // namespace rdmabench
