#include "simnic/path.hpp"

#include "simnic/queue_pair.hpp"

namespace simnic {
namespace {

struct PathEnd {
  Tables* tables;
  uint8_t port;
  double link_gbps;
  PartId part;  // the port's, if it is in a server
  PartId memory = no_part;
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

// Line coding comes off first, and then a tenth for the packets' headers.
double payload_gbps(const PcieLink& link) {
  const double coding = link.speed < 8 ? 0.8 : link.speed < 64 ? 128.0 / 130 : 242.0 / 256;
  return link.speed * link.width * coding * 0.9;
}

// Every turn is asked for at `start`. One asked for after a slow link's would keep a shared link idle until
// then.
Time cross_server(Tables& tables, PartId from, PartId to, double bits, Time start) {
  if (from == no_part || to == no_part) return start;
  auto& parts = tables.parts;
  const auto holds_target = [&](PartId part) {
    PartId above = to;
    while (above != part && above != no_part) above = parts[above].holder;
    return above == part;
  };
  PartId top = from;
  while (!holds_target(top)) top = parts[top].holder;
  if (parts[top].redirects) top = parts[top].socket;

  Time end = start;
  const auto take_turn = [&](Conduit& conduit) {
    end = std::max(end, conduit.turns.reserve(start, time_for(bits, conduit.gbps)));
  };
  for (PartId part = from; part != top; part = parts[part].holder) take_turn(parts[part].outward);
  for (PartId part = to; part != top; part = parts[part].holder) take_turn(parts[part].inward);
  if (parts[from].socket == from || parts[to].socket == to) {
    take_turn(parts[parts[from].socket == from ? from : to].memory);
  } else if (parts[top].holder == no_part) {
    take_turn(parts[parts[from].socket].peers);
  }
  return end;
}

uint32_t remote_key(const Route& route, const Request& request) {
  if (!is_send(request.opcode)) return request.rkey;
  return route.tables->at<ReceiveRing>(route.receiver(request).receives)
      .newest_lkey.load(std::memory_order_relaxed);
}

// Memory that was never bound is taken to be on the port's socket.
void find_memory(PathEnd& end, uint32_t key) {
  if (key != 0) end.memory = end.tables->region_of(key).home;
  if (end.memory == no_part) end.memory = end.tables->parts[end.part].socket;
}

// In the payload's direction.
std::pair<PathEnd, PathEnd> ends_of(const QueuePair& qp, const Request& request) {
  Tables& tables = nic().tables;
  PathEnd own{&tables, qp.port(), nic().profile.link_gbps_of(qp.port()), tables.ports[qp.port()].part};
  const uint8_t port = qp.route.target->port;
  const PortRecord& record = qp.route.tables->ports[port];
  PathEnd peer{qp.route.tables, port, record.listed_gbps.value_or(own.link_gbps), record.part};
  if (own.part != no_part)
    find_memory(own, request.inlined || request.sge_count == 0 ? 0 : request.sges().back().lkey);
  if (peer.part != no_part) find_memory(peer, remote_key(qp.route, request));
  return fetches(request.opcode) ? std::pair(peer, own) : std::pair(own, peer);
}

}  // namespace

void record_part(PartRecord& record, const Part& part) {
  const double gbps =
      part.kind == Part::Kind::socket ? part.link_gbps : payload_gbps(part.trained) * part.rate_share;
  record.outward.gbps = gbps * part.read_share;
  record.inward.gbps = gbps;
  record.memory.gbps = part.memory_gbps * part.rate_share;
  record.peers.gbps = part.peer_gbps;
  record.corrupt = part.corrupt;
  record.reads_fail = part.reads_fail;
  record.holder = part.holder;
  record.socket = part.socket;
  record.redirects = part.redirects;
}

Time carry(const QueuePair& qp, const Request& request, Time start) {
  const auto [from, to] = ends_of(qp, request);
  const double bits = 8.0 * static_cast<double>(request.length) * qp.slowness * request.stretch;
  // Without a server nothing else would bound a port's loopback, so there it takes the wire's rate.
  const bool stays_in_port = from.part != no_part && from.tables == to.tables && from.part == to.part;
  return std::max({cross_server(*from.tables, from.memory, from.part, bits, start),
                   stays_in_port ? start : cross_wire(from, to, bits, start),
                   cross_server(*to.tables, to.part, to.memory, bits, start)});
}

PathFaults faults_on_path(const QueuePair& qp, const Request& request) {
  const auto [from, to] = ends_of(qp, request);
  const auto& here = from.tables->parts;
  const auto& there = to.tables->parts;
  return {std::max({here[from.memory].corrupt, here[from.part].corrupt, there[to.part].corrupt,
                    there[to.memory].corrupt}),
          request.length > 0 && (here[from.memory].reads_fail || here[from.part].reads_fail)};
}

}  // namespace simnic
