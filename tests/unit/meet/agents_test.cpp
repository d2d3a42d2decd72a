#include <csignal>

#include "common/interrupt.hpp"
#include "tests/unit/meet/meeting_place.hpp"

namespace rdmabench {
namespace {

class Agents : public testing::TestWithParam<std::string> {
 protected:
  // An agent in a process of its own. It says "running", and then how the run ended.
  Child start_agent(const std::string& name) {
    return Child([&](const Child::Say& say) {
      catch_interrupts();
      const auto listener = place.open_listener(name);
      say("open");
      const auto rank = listener->wait_for_run();
      say(rank ? "running" : "interrupted");
      if (rank) say(end_of_run(*rank));
    });
  }

  // Ranks 0 and 1 of a run whose rank 2 is the child.
  Ranks meet_with(const Child& child) {
    EXPECT_EQ(child.next_line(), "open");
    Ranks ranks = place.meet({first, second}, {place.open_listener(first).get()});
    EXPECT_EQ(child.next_line(), "running");
    return ranks;
  }

  std::future<std::unique_ptr<Rendezvous>> start_client(const std::vector<std::string>& agents) {
    return std::async(std::launch::async, meet_agents, agents, place.options);
  }

  bool client_waits() {
    return eventually([&] { return place.notices().find("waiting up to") != std::string::npos; });
  }

  static Ranks gather(std::same_as<std::future<std::unique_ptr<Rendezvous>>> auto&... futures) {
    Ranks ranks;
    (ranks.push_back(futures.get()), ...);
    return ranks;
  }

  MeetingPlace place{GetParam()};
  const std::string first = place.new_agent();
  const std::string second = place.new_agent();
};

INSTANTIATE_TEST_SUITE_P(EveryWay, Agents, testing::Values("tcp", "memcached"),
                         [](const auto& way) { return way.param; });

TEST_P(Agents, AClientThatStartsFirstWaitsWithOneNotice) {
  const auto early_listener = place.open_listener(first);
  auto early = serve_one(*early_listener);
  auto client = start_client({first, second});
  EXPECT_TRUE(client_waits());
  std::this_thread::sleep_for(300ms);
  const auto late_listener = place.open_listener(second);
  auto late = serve_one(*late_listener);
  expect_working(gather(client, early, late));
  EXPECT_THAT(place.notices(), testing::MatchesRegex("waiting up to [^\n]*" + second + "[^\n]*\n"));
}

TEST_P(Agents, AClientGivesUpOnAMissingAgentAndFreesTheOthers) {
  const auto listener = place.open_listener(first);
  auto agent = serve_one(*listener);
  MeetOptions impatient = place.options;
  impatient.wait_for_agents = 300ms;
  EXPECT_THAT(thrown_by<UsageError>([&] { meet_agents({first, second}, impatient); }),
              AllOf(HasSubstr(second), HasSubstr("rdmabench serve")));
  auto client = start_client({first});
  expect_working(gather(client, agent));
}

TEST_P(Agents, ABusyAgentServesTheClientThatIsStillWaiting) {
  const auto listener = place.open_listener(first);
  Ranks busy = place.meet({first}, {listener.get()});
  EXPECT_THAT(thrown_by<UsageError>([&] {
                meet_agents({first}, {.wait_for_agents = 0s,
                                      .registry = place.options.registry,
                                      .token = place.options.token});
              }),
              HasSubstr("busy"));
  auto client = start_client({first});
  EXPECT_TRUE(client_waits());
  expect_working(busy);
  busy.clear();
  auto agent = serve_one(*listener);
  expect_working(gather(client, agent));
  EXPECT_THAT(place.notices(), testing::Not(HasSubstr("turned away")));
}

TEST_P(Agents, TwoClientsThatWantTheSameAgentsTakeTurns) {
  std::vector<std::future<void>> threads;
  for (const std::string& name : {first, second}) {
    threads.push_back(std::async(std::launch::async, [listener = place.open_listener(name)] {
      for (int run = 0; run < 2; ++run) listener->wait_for_run()->end_step();
    }));
  }
  for (const auto& agents : {std::vector{first, second}, std::vector{second, first}}) {
    threads.push_back(
        std::async(std::launch::async, [&, agents] { meet_agents(agents, place.options)->end_step(); }));
  }
  for (auto& thread : threads) EXPECT_NO_THROW(thread.get());
}

TEST_P(Agents, AnAgentNamedTwiceIsAnError) {
  EXPECT_THAT(thrown_by<UsageError>([&] { meet_agents({first, first}, place.options); }),
              HasSubstr("named twice"));
}

TEST_P(Agents, AKilledAgentIsNamedAtEveryRank) {
  // Over TCP the closed connection tells at once. A registry shows only the silence.
  place.options.timeout = GetParam() == "tcp" ? 60s : 2s;
  const Child child = start_agent(second);
  const Ranks ranks = meet_with(child);
  child.signal(SIGKILL);
  EXPECT_TRUE(eventually([&] { return ranks[0]->step_flags().stop && ranks[1]->step_flags().stop; }));
  for (const auto& rank : ranks) EXPECT_THAT(end_of_run(*rank), HasSubstr("rank 2 (" + second + ")"));
}

TEST_P(Agents, AFrozenAgentIsNamedAndLearnsOfItOnWaking) {
  place.options.timeout = 1500ms;
  const Child child = start_agent(second);
  const Ranks ranks = meet_with(child);
  child.freeze();
  const auto blames_the_child =
      testing::AllOf(HasSubstr("rank 2 (" + second + ") has been silent"),
                     HasSubstr(GetParam() == "tcp" ? "seems frozen" : "check that it is still running"));
  for (const auto& rank : ranks) EXPECT_THAT(end_of_run(*rank), blames_the_child);
  child.signal(SIGCONT);
  EXPECT_THAT(child.next_line(), blames_the_child);
}

TEST_P(Agents, CtrlCAtOneRankReachesTheOthers) {
  const Child child = start_agent(second);
  const Ranks ranks = meet_with(child);
  child.signal(SIGINT);
  EXPECT_EQ(child.next_line(), "interrupted by a signal");
  for (const auto& rank : ranks)
    EXPECT_THAT(end_of_run(*rank), AllOf(HasSubstr("rank 2"), HasSubstr("interrupted")));
}

TEST_P(Agents, CtrlCEndsTheWaitForARun) {
  const Child child = start_agent(first);
  EXPECT_EQ(child.next_line(), "open");
  child.signal(SIGINT);
  EXPECT_EQ(child.next_line(), "interrupted");
}

TEST_P(Agents, CtrlCEndsTheWaitForAnAgent) {
  const Child client([&](const Child::Say& say) {
    catch_interrupts();
    meet_agents({first}, {.wait_for_agents = 1h, .registry = place.options.registry, .notice = say});
  });
  EXPECT_THAT(client.next_line(), HasSubstr("waiting"));
  client.signal(SIGINT);
  EXPECT_EQ(client.next_line(), "interrupted by a signal");
}

TEST_P(Agents, AnAgentOutlivesAKilledClient) {
  place.options.timeout = 1500ms;
  const Child client([&](const Child::Say& say) {
    const auto leader = meet_agents({first}, place.options);
    say("running");
    end_of_run(*leader);
  });
  const auto listener = place.open_listener(first);
  const auto orphan = listener->wait_for_run();
  EXPECT_EQ(client.next_line(), "running");
  client.signal(SIGKILL);
  EXPECT_THAT(end_of_run(*orphan), HasSubstr("rank 0"));
  expect_working(place.meet({first}, {listener.get()}));
}

}  // namespace
}  // namespace rdmabench
