#include "harness/control/registry.hpp"

#include <csignal>

#include "common/json.hpp"
#include "harness/control/registry_backend.hpp"
#include "harness/control/registry_keys.hpp"
#include "harness/control/registry_stats.hpp"
#include "harness/control/session.hpp"
#include "tests/unit/meet/meeting_place.hpp"

namespace rdmabench {
namespace {

using testing::Contains;
using testing::Not;

class InRegistry : public testing::Test {
 protected:
  MeetingPlace place{"memcached"};
  Memcached& memcached = *place.memcached;
};

TEST_F(InRegistry, KeysExpireAndAreDeletedWhenDone) {
  Ranks ranks = meet_locally(3, place.options);
  EXPECT_EQ(ranks[0]->kind(), "memcached");
  ranks[1]->publish("offer", 5, {2});
  // The server lists keys with ':' as %3A.
  const auto offer = testing::ContainsRegex("rdmabench%3A7f3a9c-[0-9a-f]+%3A0%3A1%3A2%3Aoffer ");
  EXPECT_THAT(memcached.keys(), AllOf(Contains(offer), Not(Contains(HasSubstr("exp=-1")))));
  expect_working(ranks);
  EXPECT_THAT(memcached.keys(), Not(Contains(offer)));
  ranks.clear();
  place.meet(3);
  EXPECT_THAT(memcached.keys(), testing::IsEmpty());
}

TEST_F(InRegistry, TwoRunsWithOneLaunchIdStayApart) {
  const Ranks one = meet_locally(2, place.options);
  const Ranks other = meet_locally(2, place.options);
  one[0]->publish("order", 1, {1});
  other[0]->publish("order", 2, {1});
  EXPECT_EQ(one[1]->look_up(0, "order"), 1);
  EXPECT_EQ(other[1]->look_up(0, "order"), 2);
}

TEST_F(InRegistry, OneKeyCanHaveAValueForEachReader) {
  const Ranks ranks = meet_locally(3, place.options);
  for (int step = 0; step < 10; ++step) {
    for (const int reader : {1, 2}) ranks[0]->publish("order", reader, {reader});
    for (const int reader : {1, 2}) EXPECT_EQ(ranks[reader]->look_up(0, "order"), reader);
    expect_working(ranks);
  }
}

TEST_F(InRegistry, AnyTextNamesAnAgent) {
  const std::string stem = "a b\r\nflush_all\r\n\xff" + std::string(300, 'x');
  place.options.launch_id = stem;
  const auto one = place.open_listener(stem + '1');
  const auto other = place.open_listener(stem + '2');
  expect_working(place.meet({stem + '1', stem + '2'}, {one.get(), other.get()}));
  EXPECT_THROW(place.open_listener(""), UsageError);
}

TEST_F(InRegistry, ALiveAgentKeepsItsName) {
  const auto listener = place.open_listener("b");
  EXPECT_EQ(listener->describe(), "'b' in the registry " + memcached.address());
  EXPECT_THAT(thrown_by<UsageError>([&] { place.open_listener("b"); }), HasSubstr("another --name"));
  expect_working(place.meet({"b"}, {listener.get()}));
}

TEST_F(InRegistry, TheNameOfADeadAgentIsTakenOver) {
  const Child old_agent([&](const Child::Say& say) {
    const auto listener = place.open_listener("b");
    say("open");
    listener->wait_for_run();
  });
  EXPECT_EQ(old_agent.next_line(), "open");
  old_agent.freeze();
  // This client claims the dead agent first.
  auto client = std::async(std::launch::async, meet_agents, std::vector<std::string>{"b"}, place.options);
  const auto listener = place.open_listener("b");
  Ranks ranks;
  ranks.push_back(listener->wait_for_run());
  ranks.push_back(client.get());
  expect_working(ranks);
  old_agent.signal(SIGCONT);
  EXPECT_THAT(old_agent.next_line(), HasSubstr("another agent is running as 'b'"));
}

TEST_F(InRegistry, AnAgentTurnsAwayGarbageAndOtherVersions) {
  const auto listener = place.open_listener("b");
  auto agent = serve_one(*listener);
  Registry registry(parse_address(memcached.address(), 0), 10s);
  const std::string claim = claim_key(incarnation_in(registry.get(agent_key("b"))->value));
  registry.set(claim, "garbage", 1h);
  EXPECT_TRUE(eventually([&] { return !registry.get(claim); }));
  registry.set(claim, R"({"rdmabench": 99, "tool": "9.0", "phase": "hello", "run": "x"})", 1h);
  EXPECT_TRUE(eventually([&] { return place.notices().find("protocol 99") != std::string::npos; }));
  registry.remove(claim);
  const auto leader = meet_agents({"b"}, place.options);
  EXPECT_EQ(agent.get()->rank(), 1);
}

TEST_F(InRegistry, ARegistryThatIsDownIsAnError) {
  memcached.stop();
  const auto explains = AllOf(HasSubstr(memcached.address()), HasSubstr("memcached is running"));
  EXPECT_THAT(thrown_by<UsageError>([&] { meet_locally(2, place.options); }), explains);
  EXPECT_THAT(thrown_by<UsageError>([&] { meet_agents({"b"}, place.options); }), explains);
  EXPECT_THAT(thrown_by<UsageError>([&] { place.open_listener("b"); }), explains);
}

TEST_F(InRegistry, ARegistryThatDiesEndsTheRun) {
  const Ranks ranks = place.meet(3);
  memcached.stop();
  for (const auto& rank : ranks) EXPECT_THAT(end_of_run(*rank), HasSubstr(memcached.address()));
}

TEST_F(InRegistry, ARegistryThatFreezesEndsTheRun) {
  place.options.timeout = 2s;
  const Ranks ranks = place.meet(3);
  memcached.freeze();
  for (const auto& rank : ranks) EXPECT_THAT(end_of_run(*rank), HasSubstr(memcached.address()));
}

TEST_F(InRegistry, ARegistryThatIsFlushedEndsTheRun) {
  const Ranks ranks = place.meet(3);
  const Descriptor socket = call(memcached.address());
  write_all(socket, "flush_all\r\n");
  for (const auto& rank : ranks) EXPECT_THAT(end_of_run(*rank), HasSubstr("lost this run's keys"));
}

TEST_F(InRegistry, AnIdleAgentSurvivesARestart) {
  const Child agent([&](const Child::Say& say) {
    const auto listener = open_registry_listener(memcached.address(), "b", place.options.token, say);
    say("open");
    listener->wait_for_run()->end_step();
  });
  EXPECT_EQ(agent.next_line(), "open");
  memcached.stop();
  EXPECT_THAT(agent.next_line(), HasSubstr("waiting for it"));
  memcached.start();
  EXPECT_THAT(agent.next_line(), HasSubstr("is back"));
  EXPECT_NO_THROW(meet_agents({"b"}, place.options)->end_step());
}

// As other clients would.
std::vector<Descriptor> take_all_connections(const Address& registry) {
  std::vector<Descriptor> taken;
  for (Descriptor socket; lowest_server_socket(socket = call(registry.text()));)
    taken.push_back(std::move(socket));
  return taken;
}

TEST_F(InRegistry, TheRoomForClientsIsWhatTheServerGives) {
  const Memcached small(40);
  const Address address = parse_address(small.address(), 0);
  const ConnectionUse use = connection_use(address).value();
  EXPECT_EQ(use.limit, 40);
  std::vector<Descriptor> taken;
  // The server may not have seen the earlier connections close yet.
  EXPECT_TRUE(eventually([&] {
    std::ranges::move(take_all_connections(address), std::back_inserter(taken));
    return std::ssize(taken) == use.limit - use.own_files;
  }));
  EXPECT_THAT(
      thrown_by<UsageError>([&] { open_registry_listener(small.address(), "b", Token::random(), {}); }),
      HasSubstr("limit of connections"));
}

TEST_F(InRegistry, ARankThatIsTurnedAwayIsNotBlamed) {
  const Memcached small(40);
  const Address address = parse_address(small.address(), 0);
  const RankList rank_list{.names = {"a", "b"}, .timeout = 2s};
  Registry registry(address, rank_list.timeout);
  create_inboxes(registry, "run", rank_list);
  auto backend = make_registry_backend(address, "run", rank_list, Token::random());
  take_all_connections(address);
  EXPECT_THAT(end_of_run(*start_session(rank_list, std::move(backend))), HasSubstr("limit of connections"));
}

TEST_F(InRegistry, ALifetimeOfMonthsIsNotTakenForADate) {
  Registry registry(parse_address(memcached.address(), 0), std::chrono::seconds(30));
  registry.set("lasting", "a\r\nEND\r\n", std::chrono::days(90));
  EXPECT_EQ(registry.get("lasting").value().value, "a\r\nEND\r\n");
}

}  // namespace
}  // namespace rdmabench
