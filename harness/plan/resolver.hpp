#pragma once

#include <fmt/format.h>

#include <vector>

#include "common/error.hpp"
#include "harness/plan/resolve.hpp"

namespace rdmabench {

template <typename... Args>
void require(bool condition, fmt::format_string<Args...> reason, Args&&... args) {
  if (!condition) throw Unsupported(fmt::format(reason, std::forward<Args>(args)...));
}

// With large messages, over all of a flow's threads.
int64_t qps_to_fill_link(int64_t bits_per_second, int64_t bond_members, Op op);

// The steps of resolve() that every kind of loop shares. Each throws Unsupported.
class Resolver {
 public:
  Resolver(const Point& point, const Settings& settings, const std::vector<Capabilities>& ports);

 protected:
  const Capabilities& weakest(int64_t Capabilities::* limit) const;
  int64_t lowest(int64_t Capabilities::* limit) const { return weakest(limit).*limit; }
  bool iwarp() const;
  bool moves_data() const;

  void require_within(const char* flag, int64_t value, int64_t Capabilities::* limit) const;
  void require_transport(Transport transport) const;
  void require_defaults(std::initializer_list<const char*> axes) const;
  // For a loop that has the classic calls only, and lays out its own buffers.
  void require_plain_queues();

  int64_t settle_mtu();
  // `polled` says what polls a payload buffer, with a remedy, if anything does.
  void settle_ordering(const char* polled = nullptr);
  void settle_connection(bool fetching, bool needs_cm = false);
  const Capabilities& least_inlining(Transport transport) const;
  // Returns whether such a message is inlined. The first call settles the axis.
  bool settle_inline(Transport transport, int64_t size, bool sends_data);
  void settle_length();

  const Settings& settings_;
  const std::vector<Capabilities>& ports_;
  Params params_;
  Loop loop_;

 private:
  bool several_threads() const;
  void settle_read_depth();
};

// resolve() for streams and relays.
Params resolve_ring(const Point& point, const Settings& settings, const std::vector<Capabilities>& ports);

// resolve() for the loops that have a server.
Params resolve_service(const Point& point, const Settings& settings, const std::vector<Capabilities>& ports,
                       const ClientHosts& clients);

}  // namespace rdmabench
