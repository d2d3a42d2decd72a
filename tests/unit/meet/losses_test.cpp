#include "common/json.hpp"
#include "tests/unit/meet/meeting_place.hpp"

namespace rdmabench {
namespace {

class Groups : public testing::TestWithParam<std::string> {
 protected:
  Groups() { place.options.outlives_ranks = true; }

  static void split(Rendezvous& rank) {
    const std::vector<std::vector<int>> groups = {{0, 1}, {2, 3}};
    rank.split_step(rank.rank() == 0 ? groups : std::vector<std::vector<int>>{groups[rank.rank() / 2]});
  }

  static void step_without_rank_3(Rendezvous& rank) {
    split(rank);
    if (rank.rank() == 2) {
      EXPECT_THROW(rank.look_up(3, "never"), StepAborted);
    }
    rank.end_step();
  }

  MeetingPlace place{GetParam()};
};

INSTANTIATE_TEST_SUITE_P(EveryWay, Groups, testing::Values("loopback", "tcp", "memcached"),
                         [](const auto& way) { return way.param; });

TEST_P(Groups, AnAbortStopsOnlyItsOwn) {
  at_every_rank(place.meet(4), [](Rendezvous& rank) {
    split(rank);
    if (rank.rank() == 3) rank.abort_step(Status::failed, "a bad cable");
    if (rank.rank() == 2) {
      EXPECT_THROW(rank.look_up(3, "never"), StepAborted);
      rank.publish("heard", rank.aborts().at(0).cause, {0});
    } else if (rank.rank() == 0) {
      EXPECT_EQ(rank.collect(2, "heard").value(), "a bad cable");
      EXPECT_FALSE(rank.collect(3, "never").has_value());
    }
    if (rank.rank() < 2) rank.barrier("undisturbed", {0, 1});
    EXPECT_EQ(rank.end_step().empty(), rank.rank() < 2);
  });
}

TEST_P(Groups, TheRunGoesOnWithoutARankThatLeaves) {
  Ranks ranks = place.meet(4);
  ranks.pop_back();
  at_every_rank(ranks, step_without_rank_3);
  expect_working(ranks);
  EXPECT_THAT(ranks[0]->lost(), testing::ElementsAre(testing::Pair(3, HasSubstr("left before"))));
}

TEST_P(Groups, ARankThatLeavesAfterTheLastStepIsNotLost) {
  Ranks ranks = place.meet(4);
  at_every_rank(ranks, [](Rendezvous& rank) {
    split(rank);
    rank.end_step();
  });
  ranks.resize(1);
  std::this_thread::sleep_for(300ms);
  EXPECT_THAT(ranks[0]->lost(), testing::IsEmpty());
}

TEST_P(Groups, ARankThatIsAliveButStuckIsLostAndItsPartnerIsNot) {
  place.options.timeout = 4s;
  Ranks ranks = place.meet(4);
  const std::unique_ptr<Rendezvous> stuck = std::move(ranks.back());
  ranks.pop_back();
  at_every_rank(ranks, step_without_rank_3);
  expect_working(ranks);
  EXPECT_THAT(ranks[0]->lost(), testing::ElementsAre(testing::Pair(3, HasSubstr("alive but"))));
  EXPECT_THAT(thrown_by<RunEnded>([&] { stuck->end_step(); }), HasSubstr("went on without"));
}

}  // namespace
}  // namespace rdmabench
