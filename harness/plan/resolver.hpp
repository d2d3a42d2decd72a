#pragma once

#include <fmt/format.h>

#include <vector>

#include "common/error.hpp"
#include "harness/plan/plan.hpp"

namespace rdmabench {

// Skips the point with this reason unless the condition holds.
template <typename... Args>
void require(bool condition, fmt::format_string<Args...> reason, Args&&... args) {
  if (!condition) throw Unsupported(fmt::format(reason, std::forward<Args>(args)...));
}

// The hosts on which the clients of a server run.
struct ClientHosts {
  int64_t ranks = 1;
  int64_t cpus = 1;            // that fall to each rank, for each port
  bool beside_server = false;  // on the server's machine, so that it takes some of those CPUs
};

// The most that "auto" inlines. Up to here the CPU can still write a whole WRITE request to a ConnectX.
constexpr int64_t default_inline_bytes = 220;

// What a QP's messages are, as far as inlining goes.
struct Inlining {
  bool sends_data = true;
  bool only_sends = false;
  // "auto" then inlines only what makes a ConnectX's request no longer, and otherwise all that BlueFlame
  // takes.
  bool for_rate = false;
};

// The values in force for a point on these ports: each "auto" is worked out, and what does not apply is left
// out. A value that was asked for is never changed: where it cannot work, this throws Unsupported.
// place_threads() settles the NUMA axes afterwards.
Params resolve(const Point& point, const Settings& settings, const std::vector<Capabilities>& ports,
               const ClientHosts& clients = {});

// The steps from which a kernel builds its resolve(). Each throws Unsupported.
struct Resolver {
  Params params;
  const Settings& settings;
  const std::vector<Capabilities>& ports;
  ClientHosts client_hosts;
  bool qps_are_automatic = false;  // `params` has 1 then, which the kernel may raise
  bool post_api_is_automatic = false;
  bool doorbell_is_automatic = false;

  const Capabilities& weakest(int64_t Capabilities::* limit) const;
  int64_t lowest(int64_t Capabilities::* limit) const { return weakest(limit).*limit; }
  bool iwarp() const;
  bool moves_data() const;
  bool must_signal_all() const;
  int64_t inline_limit(const Transport& transport, bool only_sends = false) const;
  int64_t depth_limit(const QpSpec& qp) const;

  void require_within(const char* flag, int64_t value, int64_t Capabilities::* limit) const;
  void require_depth(const char* flag, int64_t depth, const QpSpec& qp) const;
  void require_transport(const Transport& transport) const;
  void require_operation(const Transport& transport, Op op) const;
  void require_size(const Transport& transport, Op op) const;
  void require_atomics() const;
  void require_cpu_access(const std::string& cause = "the CPU touches the payload in this point",
                          const std::string& remedy = "") const;
  // For a loop that notices a WRITE by its last byte. `polled` says so, and `remedy` names another way.
  void require_polled_write(const std::string& polled, const std::string& remedy) const;
  // Checks that the ports have an SRQ if one is asked for, and gives the limit on --rx-depth.
  int64_t Capabilities::* recv_depth_limit() const;

  int64_t resolve_mtu();
  // `polled` says what polls a payload buffer, with a remedy, if anything does.
  void resolve_ordering(const std::string& polled = "");
  void resolve_connection(bool fetching, bool needs_cm = false);
  // Returns whether such a message is inlined. The first call settles the axis.
  bool resolve_inline(const Transport& transport, int64_t size, Inlining use = {});
  int64_t resolve_poll_batch(int64_t usual);
  void resolve_length();
};

}  // namespace rdmabench
