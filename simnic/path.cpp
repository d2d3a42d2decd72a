#include "simnic/path.hpp"

#include "simnic/queue_pair.hpp"

namespace simnic {
namespace {

struct PathEnd {
  Tables* tables;
  uint8_t port;
  double link_gbps;
};

Time time_for(double bits, double gbps) {
  return gbps > 0 ? from_ns(bits / gbps) : 0;
}

Time cross_wire(const PathEnd& from, const PathEnd& to, double bits, Time start) {
  const Time sending = time_for(bits, from.link_gbps);
  const Time sent = from.tables->ports[from.port].transmit.reserve(start, sending);
  return std::max(sent,
                  to.tables->ports[to.port].receive.reserve(sent - sending, time_for(bits, to.link_gbps)));
}

}  // namespace

Time carry(const QueuePair& qp, const Request& request, Time start) {
  PathEnd from{&nic().tables, qp.port(), nic().profile.link_gbps_of(qp.port())};
  PathEnd to{qp.route.tables, qp.route.target->port};
  to.link_gbps = to.tables->ports[to.port].listed_gbps.value_or(from.link_gbps);
  if (fetches(request.opcode)) std::swap(from, to);
  return cross_wire(from, to, 8.0 * static_cast<double>(request.length), start);
}

}  // namespace simnic
