#include "common/json.hpp"
#include "harness/control/connection.hpp"
#include "harness/control/invitation.hpp"
#include "harness/control/sockets.hpp"
#include "harness/control/wire.hpp"
#include "tests/unit/meet/bare_client.hpp"
#include "tests/unit/meet/meeting_place.hpp"

namespace rdmabench {
namespace {

class Tcp : public testing::Test {
 protected:
  // A run whose leader is a bare connection that has sent this.
  std::unique_ptr<Rendezvous> run_with_leader_sending(const std::string& payload) {
    auto agent = serve_one(*listener);
    leader = reserve_barely(call(address), hello, place.options.token);
    leader.send(encode_greeting(hello.in_phase(Greeting::Phase::start)));
    leader.send(payload);
    return agent.get();
  }

  void expect_a_client_is_served(std::future<std::unique_ptr<Rendezvous>>& agent) const {
    Ranks ranks;
    ranks.push_back(meet_agents({address}, place.options));
    ranks.push_back(agent.get());
    expect_working(ranks);
  }

  // What a client says of a server that answers its hello with these bytes.
  std::string objection_to(const std::string& answer) const {
    const Descriptor listening = listen_on("127.0.0.1", 0);
    auto client = std::async(std::launch::async, meet_agents, std::vector{local_address(listening).text()},
                             place.options);
    wait_for(listening.get(), POLLIN, 30'000);
    SocketAddress caller;
    const Descriptor socket = accept_from(listening, caller);
    write_all(socket, answer);
    return thrown_by<UsageError>([&] { client.get(); });
  }

  MeetingPlace place{"tcp"};
  const std::unique_ptr<Listener> listener =
      open_tcp_listener("127.0.0.1", 0, place.options.token, place.options.notice);
  const std::string address = listener->describe();
  Greeting hello = Invitation({address}, place.options).hello(1);
  Connection leader;
};

TEST_F(Tcp, APortInUseIsAnError) {
  EXPECT_THAT(thrown_by<UsageError>([&] { open_tcp_listener(address, 0, {}, {}); }),
              HasSubstr("another port"));
  EXPECT_THROW(open_tcp_listener("127.0.0.1", 65536, {}, {}), UsageError);
}

TEST_F(Tcp, OneAgentUnderTwoNamesIsAnError) {
  auto agent = serve_one(*listener);
  const std::string alias = "localhost" + address.substr(address.find(':'));
  EXPECT_THAT(thrown_by<UsageError>([&] { meet_agents({address, alias}, place.options); }),
              HasSubstr("named twice"));
  expect_a_client_is_served(agent);
}

TEST_F(Tcp, SilentCallersHoldUpNobody) {
  auto agent = serve_one(*listener);
  std::vector<Descriptor> callers(100);
  for (Descriptor& caller : callers) caller = call(address);
  place.options.wait_for_agents = 4s;
  expect_a_client_is_served(agent);
}

TEST_F(Tcp, GarbageIsTurnedAway) {
  auto agent = serve_one(*listener);
  Json impossible = Json::parse(encode_greeting(hello));
  impossible["rank"] = 7;
  for (const std::string& garbage :
       {std::string("GET / HTTP/1.1\r\n\r\n"), frame("{"), frame("[1]"), frame(std::string(9000, '[')),
        frame(dump(impossible)), frame(encode_greeting(hello.in_phase(Greeting::Phase::start)))}) {
    const size_t before = place.notices().size();
    const Descriptor caller = call(address);
    write_all(caller, garbage);
    EXPECT_TRUE(eventually([&] { return place.notices().size() > before; }));
    EXPECT_THAT(place.notices().substr(before), HasSubstr("not an rdmabench client"));
  }
  expect_a_client_is_served(agent);
}

TEST_F(Tcp, AnAgentExplainsAVersionMismatch) {
  auto agent = serve_one(*listener);
  Connection client(call(address));
  client.send(
      R"({"rdmabench": 99, "tool": "9.0\u001b[2J", "phase": "hello", "run": "x", "rank": "changed"})");
  const auto explains = AllOf(HasSubstr("9.0 [2J (protocol 99)"), HasSubstr("same version"));
  EXPECT_THAT(read_greeting(client).reason, explains);
  expect_a_client_is_served(agent);
  EXPECT_THAT(place.notices(), explains);
}

TEST_F(Tcp, AClientExplainsAVersionMismatchOrAnotherService) {
  EXPECT_THAT(objection_to(frame(R"({"rdmabench": 99, "tool": "9.0", "phase": "refusal", "run": "x"})")),
              AllOf(HasSubstr("agent is rdmabench 9.0"), HasSubstr("same version")));
  EXPECT_THAT(objection_to("SSH-2.0-OpenSSH\r\n"), HasSubstr("not an rdmabench agent"));
}

TEST_F(Tcp, AMalformedMessageEndsTheRun) {
  const auto value = [](const std::string& text) {
    return encode_message({.kind = Message::Kind::value, .to = {1}, .key = "order", .value = text});
  };
  for (const std::string& bytes :
       {std::string(), std::string(R"({"kind": 3})"), encode_message({.from = 9, .to = {1}}),
        encode_message({.to = {1}, .step = 5}), value("{"),
        value(std::string(1000, '[') + std::string(1000, ']'))}) {
    const auto agent = run_with_leader_sending(bytes);
    EXPECT_THAT(thrown_by<RunEnded>([&] { agent->look_up(0, "order"); }), HasSubstr("malformed"));
    leader = {};
  }
}

TEST_F(Tcp, APeersTextIsMadePrintable) {
  const auto agent =
      run_with_leader_sending(encode_message({.kind = Message::Kind::end, .to = {1}, .cause = "a\x1b\nb"}));
  EXPECT_EQ(end_of_run(*agent), "a  b");
  leader = {};
}

TEST(Addresses, TakeEverySpelling) {
  EXPECT_EQ(parse_address("b", 7).text(), "b:7");
  EXPECT_EQ(parse_address(" node-1.example:80 ", 7).text(), "node-1.example:80");
  EXPECT_EQ(parse_address("::1", 7).text(), "[::1]:7");
  EXPECT_EQ(parse_address("[::1]", 7).text(), "[::1]:7");
  EXPECT_EQ(parse_address("[fe80::1%eth0]:65535", 7).text(), "[fe80::1%eth0]:65535");
}

TEST(Addresses, AreRefusedWithARemedy) {
  for (const char* text : {"", ":80", "b:", "b:0", "b:65536", "b:http", "a b", "[::1", "[b]:80", "[::1]80",
                           "a:b:c", "tcp://b", "/run/socket"}) {
    EXPECT_THAT(thrown_by<UsageError>([&] { parse_address(text, 7); }), HasSubstr("write HOST")) << text;
  }
}

}  // namespace
}  // namespace rdmabench
