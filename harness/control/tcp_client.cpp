#include "harness/control/tcp_client.hpp"

#include <fmt/format.h>

#include <thread>

#include "common/error.hpp"
#include "common/interrupt.hpp"
#include "harness/control/invitation.hpp"
#include "harness/control/session.hpp"
#include "harness/control/sockets.hpp"
#include "harness/control/tcp_backend.hpp"
#include "harness/control/wire.hpp"

namespace rdmabench {
namespace {

using Phase = Greeting::Phase;

constexpr Duration retry_interval = std::chrono::milliseconds(100);
constexpr Duration longest_connect = std::chrono::seconds(3);
constexpr const char* start_an_agent =
    "start `rdmabench serve` there, and check the address, the port and any firewall";

// Waits for the agent's next frame, and returns nothing if the connection closes. A busy agent leaves the
// connection in its listen queue.
std::optional<std::string> await_answer(Invitation& invitation, int rank, Connection& connection) {
  const Deadline overdue = deadline_in(time_to_answer);
  while (connection.is_open()) {
    pollfd request = connection.poll_request();
    poll_until({&request, 1}, deadline_in(retry_interval));
    check_interrupt();
    connection.flush();
    connection.read();
    if (auto answer = connection.next_frame(largest_header)) return answer;
    if (has_passed(overdue)) {
      invitation.keep_waiting_for(rank, "it is busy with another run, or not answering",
                                  "try again when that run is over, or check the port");
    }
  }
  return std::nullopt;
}

// The client proves the token by a request that the agent can decrypt, and the agent by a welcome that the
// client can decrypt.
bool get_welcomed(Invitation& invitation, int rank, Connection& connection) {
  Greeting opening = invitation.hello(rank);
  opening.rank_list = {.purpose = opening.rank_list.purpose};
  opening.nonce = fresh_nonce();
  const std::string hello = encode_greeting(opening);
  connection.send(hello);
  const auto challenge = await_answer(invitation, rank, connection);
  if (!challenge) return false;
  invitation.check_answer(rank, decode_greeting(*challenge), Phase::challenge);

  connection.seal(connection_key(invitation.token(), hello, *challenge), Connection::Party::client);
  connection.send(encode_greeting(invitation.hello(rank).in_phase(Phase::request)));
  const auto welcome = await_answer(invitation, rank, connection);
  if (welcome) invitation.check_answer(rank, decode_greeting(*welcome), Phase::welcome);
  return welcome.has_value();
}

// A script that drives perftest retries by itself, on the exit status.
[[noreturn]] void fail_without_server(const std::string& name, const std::string& trouble) {
  throw UsageError(fmt::format(
      "Couldn't connect to {} ({}): start the same program there first, without a host, and check the port "
      "and any firewall. The server must be rdmabench too, since perftest's own server does not listen on "
      "TCP with -R",
      name, trouble));
}

Connection reserve(Invitation& invitation, int rank, const MeetOptions& options) {
  const std::string& name = invitation.rank_list().names[rank];
  const std::vector<SocketAddress> choices = resolve(parse_address(name, default_agent_port));
  while (true) {
    std::string trouble;
    for (const SocketAddress& choice : choices) {
      int error_number = 0;
      Connection connection(connect_to(choice, deadline_in(longest_connect), error_number, options.source));
      check_interrupt();
      if (get_welcomed(invitation, rank, connection)) return connection;
      trouble = error_number != 0 ? error_text(error_number) : connection.why_closed();
    }
    if (options.purpose == Purpose::perftest) fail_without_server(name, trouble);
    invitation.keep_waiting_for(rank, trouble, start_an_agent);
    std::this_thread::sleep_for(retry_interval);
  }
}

Connection reserve_by_name(Invitation& invitation, int rank, const MeetOptions& options) {
  const std::string& name = invitation.rank_list().names[rank];
  try {
    return reserve(invitation, rank, options);
  } catch (const Forged&) {
    invitation.refuse_other_token(rank);
  } catch (const FromPerftest&) {
    throw UsageError(options.purpose == Purpose::perftest
                         ? fmt::format("the server at {} {}", name, perftest_is_no_peer)
                         : fmt::format("what answers at {} is perftest: {}", name, start_an_agent));
  } catch (const Malformed&) {
    throw UsageError(fmt::format("what answers at {} is not an rdmabench agent: {}", name, start_an_agent));
  }
}

}  // namespace

std::unique_ptr<Rendezvous> meet_over_tcp(const std::vector<std::string>& peers, const MeetOptions& options) {
  std::vector<std::string> names;
  MeetOptions with_hosts = options;
  for (const std::string& peer : peers) {
    const int rank = static_cast<int>(names.size()) + 1;
    // The host is recorded as the user wrote it, so that the default port does not end up in a list of hosts
    // to drain.
    with_hosts.hosts.emplace(rank, peer);
    if (options.absent.contains(rank)) {
      names.push_back(peer);
      continue;
    }
    const Address address = parse_address(peer, default_agent_port);
    names.push_back(address.text());
    // A mistyped name is reported before any agent is waited for.
    if (!options.outlives_ranks) resolve(address);
  }

  Invitation invitation(names, with_hosts);
  std::map<int, Connection> connections;
  for (const int rank : invitation.reservation_order()) {
    try {
      connections.emplace(rank, reserve_by_name(invitation, rank, options));
    } catch (const UsageError& error) {
      invitation.do_without(rank, error.what());
    }
  }
  for (auto& [rank, connection] : connections) {
    connection.send(encode_greeting(invitation.hello(rank).in_phase(Greeting::Phase::start)));
  }
  return start_session(invitation.rank_list(),
                       make_tcp_backend(invitation.rank_list(), std::move(connections)));
}

}  // namespace rdmabench
