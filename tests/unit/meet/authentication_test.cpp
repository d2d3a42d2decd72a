#include "common/json.hpp"
#include "harness/control/invitation.hpp"
#include "harness/control/registry.hpp"
#include "harness/control/registry_claim.hpp"
#include "harness/control/registry_keys.hpp"
#include "harness/control/sockets.hpp"
#include "tests/unit/meet/bare_client.hpp"
#include "tests/unit/meet/meeting_place.hpp"

namespace rdmabench {
namespace {

// An agent that waits for a run, and must serve a proper client when the test is over.
class WaitingAgent {
 public:
  explicit WaitingAgent(const std::string& way) : place(way) {}

  void expect_served() {
    Ranks ranks;
    ranks.push_back(meet_agents({name}, place.options));
    ranks.push_back(run.get());
    expect_working(ranks);
  }

  std::string objection_with(const Token& token) const {
    MeetOptions options = place.options;
    options.token = token;
    return thrown_by<UsageError>([&] { meet_agents({name}, options); });
  }

  bool says(const std::string& text) {
    return eventually([&] { return place.notices().find(text) != std::string::npos; });
  }

  MeetingPlace place;
  const std::string name = place.new_agent();
  const Greeting hello = Invitation({name}, place.options).hello(1);
  const std::unique_ptr<Listener> listener = place.open_listener(name);
  std::future<std::unique_ptr<Rendezvous>> run = serve_one(*listener);
};

class Authentication : public testing::TestWithParam<std::string> {};

INSTANTIATE_TEST_SUITE_P(EveryWay, Authentication, testing::Values("tcp", "memcached"),
                         [](const auto& way) { return way.param; });

TEST_P(Authentication, AnotherTokenOrNoneIsTurnedAway) {
  WaitingAgent agent(GetParam());
  EXPECT_THAT(agent.objection_with(Token::from_text("a guess", "my.token")),
              AllOf(HasSubstr(agent.name), HasSubstr("from my.token"), HasSubstr("--token-file")));
  EXPECT_TRUE(agent.says(tokens_differ));
  EXPECT_THAT(agent.objection_with({}), HasSubstr("leave out --no-token"));
  agent.expect_served();
}

TEST_P(Authentication, AnAgentWithoutATokenServesOnlyClientsThatAgree) {
  MeetingPlace place(GetParam());
  const MeetOptions with_token = place.options;
  place.options.token = {};
  const std::string name = place.new_agent();
  const auto listener = place.open_listener(name);
  auto run = serve_one(*listener);
  EXPECT_THAT(thrown_by<UsageError>([&] { meet_agents({name}, with_token); }), HasSubstr("--no-token too"));
  const auto leader = meet_agents({name}, place.options);
  EXPECT_EQ(run.get()->rank(), 1);
}

TEST(AuthenticationOverTcp, AnAnswerToAnEarlierChallengeProvesNothing) {
  WaitingAgent agent("tcp");
  const std::string hello = encode_greeting(agent.hello);
  Connection earlier(call(agent.name));
  earlier.send(hello);
  const SecretKey earlier_key = connection_key(agent.place.options.token, hello, read_frame(earlier));

  Connection later(call(agent.name));
  later.send(hello);
  read_frame(later);
  later.seal(earlier_key, Connection::Party::client);
  later.send(encode_greeting(agent.hello.in_phase(Greeting::Phase::request)));
  later.unseal();
  EXPECT_EQ(read_greeting(later).reason, tokens_differ);
  agent.expect_served();
}

TEST(AuthenticationOverTcp, AServerThatWelcomesWithoutTheTokenIsNoAgent) {
  const MeetingPlace place("tcp");
  const Descriptor listening = listen_on("127.0.0.1", 0);
  auto client = std::async(std::launch::async, meet_agents, std::vector{local_address(listening).text()},
                           place.options);
  wait_for(listening.get(), POLLIN, 30'000);
  SocketAddress caller;
  Connection server(accept_from(listening, caller));
  const std::string hello = read_frame(server);
  const Greeting welcome = answer_to(decode_greeting(hello), Token::random());
  server.send(encode_greeting(welcome.in_phase(Greeting::Phase::challenge)));
  const std::string request = read_frame(server);
  EXPECT_THAT(hello + request, testing::Not(HasSubstr(place.options.token.text())));
  // Not even its own request, sent back, passes for an answer.
  server.send(request);
  EXPECT_THAT(thrown_by<UsageError>([&] { client.get(); }), HasSubstr("does not have this end's token"));
}

TEST(AuthenticationOverTcp, AMessageThatIsAddedOnTheWayEndsTheRun) {
  for (const auto& [bytes, cause] : {std::pair{frame(encode_message({.to = {1}})), "fails authentication"},
                                     {std::string(4, '\xff'), "longer than"}}) {
    WaitingAgent agent("tcp");
    const Descriptor wire = call(agent.name);
    Connection leader = reserve_barely(Descriptor(dup(wire.get())), agent.hello, agent.place.options.token);
    leader.send(encode_greeting(agent.hello.in_phase(Greeting::Phase::start)));
    write_all(wire, bytes);
    EXPECT_THAT(end_of_run(*agent.run.get()), HasSubstr(cause));
  }
}

TEST(AuthenticationOverTcp, CallersThatStallHalfwayHoldUpNobody) {
  WaitingAgent agent("tcp");
  const std::string hello = frame(encode_greeting(agent.hello));
  std::vector<Descriptor> callers;
  for (int caller = 0; caller < 150; ++caller)
    write_all(callers.emplace_back(call(agent.name)),
              caller % 2 == 0 ? hello + frame("slow").substr(0, 5) : hello.substr(0, 9));
  agent.place.options.wait_for_agents = 4s;
  agent.expect_served();
}

class AuthenticationInRegistry : public testing::Test {
 protected:
  std::string claim_on(const std::string& name) {
    return claim_key(incarnation_in(registry.get(agent_key(name))->value));
  }

  // The server lists keys with ':' as %3A.
  std::string run_in_progress() const {
    for (const std::string& line : agent.place.memcached->keys()) {
      const size_t start = line.find("7f3a9c-");
      if (start != std::string::npos) return line.substr(start, line.find('%', start) - start);
    }
    return "";
  }

  WaitingAgent agent{"memcached"};
  Registry registry{parse_address(*agent.place.options.registry, 0), 10s};
};

TEST_F(AuthenticationInRegistry, AStartServesOnce) {
  const std::string claim = claim_on(agent.name);
  const ClaimSigner signer(agent.place.options.token, agent.name, claim);
  registry.set(claim, signer.sign(agent.hello), 1h);
  Greeting welcome;
  EXPECT_TRUE(eventually([&] {
    welcome = decode_greeting(registry.get(claim)->value);
    return welcome.phase == Greeting::Phase::welcome;
  }));
  Greeting start = agent.hello.in_phase(Greeting::Phase::start);
  start.nonce = welcome.nonce;
  const auto is_dropped = [&](const std::string& record) {
    registry.set(claim, record, 1h);
    return eventually([&] { return !registry.get(claim); }) &&
           agent.run.wait_for(200ms) == std::future_status::timeout;
  };
  EXPECT_TRUE(is_dropped(encode_greeting(start)));
  registry.set(claim, signer.sign(start), 1h);
  EXPECT_EQ(agent.run.get()->rank(), 1);
  agent.run = serve_one(*agent.listener);
  EXPECT_TRUE(is_dropped(signer.sign(start)));
  agent.expect_served();
}

TEST_F(AuthenticationInRegistry, AForgedAdvertisementLeadsToNoOtherAgent) {
  registry.set(agent_key("absent"), registry.get(agent_key(agent.name))->value, 1h);
  EXPECT_THAT(thrown_by<UsageError>([&] { meet_agents({"absent"}, agent.place.options); }),
              HasSubstr("token"));
  agent.expect_served();
}

TEST_F(AuthenticationInRegistry, AForgedMessageEndsTheRun) {
  const auto leader = meet_agents({agent.name}, agent.place.options);
  const auto follower = agent.run.get();
  const Message order{.kind = Message::Kind::end, .cause = "a stranger says so"};
  registry.append(inbox_key(run_in_progress(), 1), frame("0") + frame(encode_message(order)));
  EXPECT_THAT(end_of_run(*follower), HasSubstr("fails authentication"));
}

TEST_F(AuthenticationInRegistry, AValueIsSealedForItsKey) {
  const auto leader = meet_agents({agent.name}, agent.place.options);
  const auto follower = agent.run.get();
  leader->publish("order", "the remote key", {1});
  const std::string run = run_in_progress();
  const std::string key = value_key(run, 0, 0, 1, "order", 0);
  const std::string stored = registry.get(key)->value;
  EXPECT_THAT(stored, testing::Not(HasSubstr("remote key")));
  const SecretKey values = SecretKey(agent.place.options.token).derive({"run", run}).derive({"values"});
  EXPECT_EQ(values.open(stored, key), R"("the remote key")");
  EXPECT_THROW(values.open(stored, value_key(run, 1, 0, 1, "order", 0)), Forged);
}

TEST(SealedStreams, OpenEachMessageOnceAndInOrder) {
  const SecretKey key(Token::random());
  SealedStream sender(key);
  const std::string first = sender.seal("first");
  const std::string second = sender.seal("second");
  EXPECT_THROW(SealedStream(key).open(second), Forged);
  SealedStream reader(key);
  EXPECT_EQ(reader.open(first), "first");
  EXPECT_THROW(reader.open(first), Forged);
}

}  // namespace
}  // namespace rdmabench
