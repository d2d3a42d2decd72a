#include <list>

#include "common/json.hpp"
#include "tests/unit/meet/meeting_place.hpp"

namespace rdmabench {
namespace {

class Steps : public testing::TestWithParam<std::string> {
 protected:
  MeetingPlace place{GetParam()};
  const std::vector<int> everybody{0, 1, 2};
};

INSTANTIATE_TEST_SUITE_P(EveryWay, Steps, testing::Values("loopback", "tcp", "memcached"),
                         [](const auto& way) { return way.param; });

TEST_P(Steps, RanksKnowTheirPlaceAndTheLeadersTimeout) {
  place.options.timeout = 17s;
  const Ranks ranks = place.meet(3);
  for (int rank = 0; rank < 3; ++rank) {
    EXPECT_EQ(ranks[rank]->rank(), rank);
    EXPECT_EQ(ranks[rank]->ranks(), 3);
    EXPECT_EQ(ranks[rank]->kind(), GetParam());
    EXPECT_EQ(ranks[rank]->timeout(), 17s);
  }
}

TEST_P(Steps, ValuesBelongToTheirRankAndStep) {
  at_every_rank(place.meet(3), [&](Rendezvous& rank) {
    for (int step = 0; step < 200; ++step) {
      rank.publish("offer", step * 10 + rank.rank(), everybody);
      rank.publish("unread", "nobody looks this up", everybody);
      for (const int from : everybody) ASSERT_EQ(rank.look_up(from, "offer"), step * 10 + from);
      rank.barrier("connected", everybody);
      ASSERT_TRUE(rank.end_step().empty());
    }
  });
}

TEST_P(Steps, LargeValuesCrossEachOther) {
  place.options.timeout = 2min;  // sanitizers make parsing slow
  const std::string key = "a key\r\n" + std::string(300, 'k');
  const Json value = {{"text", "\"[\\\r\nEND\r\n" + std::string(mebibyte, '[')}};
  at_every_rank(place.meet(3), [&](Rendezvous& rank) {
    rank.publish(key, value, everybody);
    EXPECT_TRUE(rank.look_up((rank.rank() + 1) % 3, key) == value);
    rank.end_step();
  });
}

TEST_P(Steps, ABarrierHoldsItsGroupOnlyAndCanBeUsedAgain) {
  std::atomic<int> arrivals = 0;
  at_every_rank(place.meet(3), [&](Rendezvous& rank) {
    for (int round = 1; round <= 10 && rank.rank() != 0; ++round) {
      if (rank.rank() == 1 + round % 2) std::this_thread::sleep_for(2ms);
      ++arrivals;
      rank.barrier("pair", {2, 1});
      EXPECT_GE(arrivals, 2 * round);
    }
    rank.end_step();
  });
}

TEST_P(Steps, AnAbortStopsOneStepEverywhere) {
  const Ranks ranks = place.meet(3);
  std::thread([&] { ranks[2]->abort_step(Status::skipped, "no atomics"); }).join();
  ranks[2]->abort_step(Status::failed, "an afterthought");
  ASSERT_TRUE(eventually([&] { return ranks[0]->step_flags().stop && ranks[1]->step_flags().stop; }));
  ranks[1]->abort_step(Status::failed, "a flushed QP");

  at_every_rank(ranks, [&](Rendezvous& rank) {
    EXPECT_THROW(rank.check(), StepAborted);
    EXPECT_THROW(rank.look_up(1, "offer"), StepAborted);
    EXPECT_THROW(rank.barrier("only " + std::to_string(rank.rank()), everybody), StepAborted);
    const std::vector<Abort> aborts = rank.end_step();
    if (rank.rank() == 0) {
      EXPECT_THAT(aborts, testing::ElementsAre(testing::FieldsAre(2, Status::skipped, "no atomics"),
                                               testing::FieldsAre(1, Status::failed, "a flushed QP")));
    }
    EXPECT_FALSE(rank.step_flags().stop);
    EXPECT_NO_THROW(rank.check());
  });
  expect_working(ranks);
}

TEST_P(Steps, AnAbortByARankThatIsAheadIsKeptForItsStep) {
  at_every_rank(place.meet(3), [&](Rendezvous& rank) {
    for (int step = 0; step < 100; ++step) {
      if (step % 3 == rank.rank()) rank.abort_step(Status::failed, std::to_string(step));
      ASSERT_THROW(rank.look_up(0, "order"), StepAborted);
      ASSERT_TRUE(rank.step_flags().stop);
      ASSERT_THAT(rank.end_step(), testing::ElementsAre(testing::Field(&Abort::cause, std::to_string(step))));
    }
  });
}

TEST_P(Steps, LeavingAfterTheLastStepTroublesNobody) {
  for (int run = 0; run < (GetParam() == "memcached" ? 5 : 30); ++run) {
    Ranks ranks = place.meet(3);
    std::vector<std::future<void>> threads;
    for (auto& rank : ranks) {
      threads.push_back(
          std::async(std::launch::async, [&rank] { std::exchange(rank, nullptr)->end_step(); }));
    }
    for (auto& thread : threads) EXPECT_NO_THROW(thread.get());
  }
}

TEST_P(Steps, TheCauseOfAnEndReachesEveryRank) {
  Ranks ranks = place.meet(3);
  ranks[1]->end_run("the disk is full");
  ranks[1].reset();
  EXPECT_THAT(end_of_run(*ranks[0]), AllOf(HasSubstr("rank 1"), HasSubstr("the disk is full")));
  ranks[0].reset();
  EXPECT_THAT(end_of_run(*ranks[2]), AllOf(HasSubstr("rank 1"), HasSubstr("the disk is full")));
  EXPECT_TRUE(ranks[2]->step_flags().stop);
  EXPECT_THROW(ranks[2]->end_step(), RunEnded);
}

TEST_P(Steps, LeavingInTheMiddleOfAStepEndsTheRun) {
  Ranks ranks = place.meet(3);
  ranks[2].reset();
  for (const int rank : {0, 1}) {
    EXPECT_THAT(thrown_by<RunEnded>([&] { ranks[rank]->end_step(); }),
                AllOf(HasSubstr("rank 2"), HasSubstr("left")));
  }
}

// Every way at once, as the backstop takes five seconds.
TEST(Backstop, EndsAWaitOnlyWhenNoRankMakesProgress) {
  std::list<MeetingPlace> places;
  for (const char* way : {"loopback", "tcp"}) places.emplace_back(way);
#ifndef WITHOUT_MEMCACHED
  places.emplace_back("memcached");
#endif
  std::vector<Ranks> stuck;
  std::vector<Ranks> working;
  for (MeetingPlace& place : places) {
    place.options.timeout = 2s;
    working.push_back(place.meet(3));
    stuck.push_back(place.meet(3));
  }
  const std::jthread worker([&](const std::stop_token& token) {
    for (; !token.stop_requested(); std::this_thread::sleep_for(20ms)) {
      for (const Ranks& ranks : working) ranks[2]->step_flags().note_progress();
    }
  });
  for (const Ranks& ranks : stuck) {
    at_every_rank(ranks, [](Rendezvous& rank) {
      EXPECT_THAT(end_of_run(rank), HasSubstr("no rank has made progress"));
    });
  }
  for (const Ranks& ranks : working)
    at_every_rank(ranks, [](Rendezvous& rank) { EXPECT_NO_THROW(rank.check()); });
}

TEST(MeetLocally, NeedsARankAndATimeout) {
  expect_working(meet_locally(1, {}));
  EXPECT_THROW(meet_locally(0, {}), UsageError);
  EXPECT_THROW(meet_locally(2, {.timeout = 0s}), UsageError);
}

}  // namespace
}  // namespace rdmabench
