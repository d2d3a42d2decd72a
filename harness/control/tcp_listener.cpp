#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <list>
#include <thread>

#include "common/error.hpp"
#include "common/interrupt.hpp"
#include "harness/control/invitation.hpp"
#include "harness/control/meet.hpp"
#include "harness/control/session.hpp"
#include "harness/control/sockets.hpp"
#include "harness/control/tcp_backend.hpp"
#include "harness/control/wire.hpp"

namespace rdmabench {
namespace {

using Phase = Greeting::Phase;

constexpr Duration time_to_greet = std::chrono::seconds(5);
constexpr Duration check_interval = std::chrono::milliseconds(100);
constexpr size_t most_callers = 64;

struct Caller {
  // The greeting that the agent expects next from this caller. A caller that is `queued` waits for the agent.
  enum class Stage { hello, request, queued, start, started };

  Connection connection;
  Address address;
  Deadline deadline;  // for the present stage
  Stage stage = Stage::hello;
  Greeting request;

  bool is_stranger() const { return stage <= Stage::request; }
  bool has_reserved() const { return stage >= Stage::start; }
};

using Stage = Caller::Stage;

// Listens to all callers at once, so that a silent or slow one holds up nobody.
class TcpListener final : public Listener {
 public:
  TcpListener(Descriptor socket, Token token, Notice notice, Duration longest_hold,
              std::optional<StandIn> stand_in)
      : socket_(std::move(socket)),
        token_(std::move(token)),
        notice_(std::move(notice)),
        longest_hold_(longest_hold),
        stand_in_(std::move(stand_in)) {}

  std::string describe() const override { return local_address(socket_).text(); }

  std::unique_ptr<Rendezvous> wait_for_run() override {
    while (!interrupted()) {
      admit_callers();
      for (Caller& caller : callers_) hear(caller);
      callers_.remove_if([](const Caller& caller) {
        return !caller.connection.is_open() && caller.stage != Stage::started;
      });
      const auto client = std::ranges::find(callers_, Stage::started, &Caller::stage);
      if (client != callers_.end()) return start_run(client);
      welcome_next();
      if (stand_in_) stand_in_->while_waiting();
      sleep_until_called();
    }
    return nullptr;
  }

 private:
  void admit_callers() {
    for (size_t admitted = 0; admitted < most_callers / 2 && has_room(); ++admitted) {
      SocketAddress address;
      Descriptor socket = accept_from(socket_, address);
      // When descriptors run out, the listening socket stays readable, so the loop would spin without a
      // sleep.
      if (!socket && (errno == EMFILE || errno == ENFILE)) std::this_thread::sleep_for(check_interval);
      if (!socket) return;
      if (callers_.size() >= most_callers) {
        // The oldest caller in the earliest stage is dropped, so that a flood of connections does not push
        // out a client that is proving its token.
        const auto oldest = std::ranges::min_element(callers_, {}, &Caller::stage);
        turn_away(*oldest, "it is silent or slow, and others are calling");
        callers_.erase(oldest);
      }
      callers_.push_back({Connection(std::move(socket)), address.numeric(), deadline_in(time_to_greet)});
    }
  }

  bool has_room() const {
    return callers_.size() < most_callers || std::ranges::any_of(callers_, &Caller::is_stranger);
  }

  void hear(Caller& caller) {
    caller.connection.flush();
    caller.connection.read();
    try {
      const size_t largest = caller.stage == Stage::hello ? largest_hello : largest_header;
      if (const auto payload = caller.connection.next_frame(largest)) {
        follow(caller, *payload);
      } else if (has_passed(caller.deadline) && caller.stage != Stage::queued) {
        turn_away(caller, caller.is_stranger() ? "it is silent or slow" : "it never started its run");
      }
    } catch (const Forged&) {
      // The refusal is not encrypted: anything made with the token would let a stranger test guesses at it.
      caller.connection.unseal();
      refuse(caller, refusal_of({}, tokens_differ));
    } catch (const FromPerftest&) {
      if (stand_in_)
        throw RunEnded(fmt::format("the client at {} {}", caller.address.host, perftest_is_no_peer));
      turn_away(caller, "it is perftest, which cannot talk to an agent");
    } catch (const Malformed&) {
      turn_away(caller, "it is not an rdmabench client");
    }
  }

  void follow(Caller& caller, const std::string& payload) {
    const Greeting greeting = decode_greeting(payload);
    if (caller.stage == Stage::hello && greeting.phase == Phase::hello) {
      challenge(caller, greeting, payload);
    } else if (caller.stage == Stage::request && greeting.phase == Phase::request) {
      enqueue(caller, greeting);
    } else if (caller.stage == Stage::start && greeting.phase == Phase::start) {
      caller.stage = Stage::started;
    } else {
      throw Malformed("a greeting out of turn");
    }
  }

  Greeting answer_for(const Greeting& hello) const { return answer_to(hello, token_, stand_in_.has_value()); }

  void challenge(Caller& caller, const Greeting& hello, const std::string& as_sent) const {
    const Greeting answer = answer_for(hello);
    if (answer.phase == Phase::refusal) {
      refuse(caller, answer);
      // The script that started both ends would wait for this one. With a token, no stranger can end it so.
      if (stand_in_ && token_.is_none() && hello.rank_list.purpose == Purpose::perftest)
        throw RunEnded("the client was refused");
      return;
    }
    const std::string text = encode_greeting(answer.in_phase(Phase::challenge));
    caller.connection.send(text);
    caller.connection.seal(connection_key(token_, as_sent, text), Connection::Party::agent);
    caller.stage = Stage::request;
    caller.deadline = deadline_in(time_to_greet);
  }

  void enqueue(Caller& caller, const Greeting& request) {
    const Greeting answer = answer_for(request);
    if (answer.phase == Phase::refusal) return refuse(caller, answer);
    // A client cannot tell that two addresses lead to one agent, so the agent checks for it.
    const auto is_same_run = [&](const Caller& other) {
      return other.has_reserved() && other.request.run == request.run;
    };
    if (std::ranges::any_of(callers_, is_same_run))
      return refuse(caller, refusal_of(request, named_twice("on " + describe())));
    caller.request = request;
    caller.stage = Stage::queued;
  }

  void welcome_next() {
    if (std::ranges::any_of(callers_, &Caller::has_reserved)) return;
    const auto next = std::ranges::find(callers_, Stage::queued, &Caller::stage);
    if (next == callers_.end()) return;
    const Greeting& request = next->request;
    next->connection.send(encode_greeting(answer_for(request)));
    next->stage = Stage::start;
    next->deadline = deadline_in(
        std::min(longest_hold_, request.patience + std::max(request.rank_list.timeout, time_to_greet)));
  }

  std::unique_ptr<Rendezvous> start_run(std::list<Caller>::iterator client) {
    RankList rank_list = client->request.rank_list;
    rank_list.names.front() = client->address.host;
    std::map<int, Connection> connections;
    connections[0] = std::move(client->connection);
    callers_.erase(client);
    return start_session(rank_list, make_tcp_backend(rank_list, std::move(connections)));
  }

  void refuse(Caller& caller, const Greeting& refusal) const {
    caller.connection.send(encode_greeting(refusal));
    turn_away(caller, refusal.reason);
  }

  void turn_away(Caller& caller, const std::string& reason) const {
    caller.connection.close();
    if (notice_) notice_(fmt::format("turned away {}: {}", caller.address.text(), reason));
  }

  void sleep_until_called() const {
    std::vector<pollfd> requests;
    if (has_room()) requests.push_back({.fd = socket_.get(), .events = POLLIN});
    for (const Caller& caller : callers_) requests.push_back(caller.connection.poll_request());
    poll_until(requests, deadline_in(check_interval));
  }

  Descriptor socket_;
  Token token_;
  Notice notice_;
  Duration longest_hold_;
  std::optional<StandIn> stand_in_;
  std::list<Caller> callers_;  // oldest first
};

}  // namespace

std::unique_ptr<Listener> open_tcp_listener(const std::optional<std::string>& address, int port, Token token,
                                            Notice notice, Duration longest_hold,
                                            std::optional<StandIn> stand_in) {
  if (port < 0 || port > 65535) {
    throw UsageError(fmt::format("{} is not a port: give -p a number from 1 to 65535, or 0 for any", port));
  }
  const Address parsed = address ? parse_address(*address, port) : Address{"", port};
  return std::make_unique<TcpListener>(
      listen_on(address ? std::optional(parsed.host) : std::nullopt, parsed.port), std::move(token),
      std::move(notice), longest_hold, std::move(stand_in));
}

}  // namespace rdmabench
