#include "common/json.hpp"
#include "common/quota.hpp"
#include "harness/control/invitation.hpp"
#include "harness/control/time_cap.hpp"
#include "tests/unit/meet/bare_client.hpp"
#include "tests/unit/meet/meeting_place.hpp"

namespace rdmabench {
namespace {

TEST(Caps, TheTimeEndsARunAtEveryRank) {
  MeetingPlace place("tcp");
  const Ranks ranks = place.meet(2);
  {
    const TimeCap in_time(*ranks[1], 1h);
  }
  expect_working(ranks);
  const TimeCap too_late(*ranks[1], 1ms);
  for (const auto& rank : ranks) EXPECT_THAT(end_of_run(*rank), HasSubstr("--max-time of 1.00 ms"));
}

TEST(Caps, AReservationThatNeverStartsIsLost) {
  MeetingPlace place("tcp");
  const auto listener = open_tcp_listener("127.0.0.1", 0, place.options.token, place.options.notice, 1s);
  auto agent = serve_one(*listener);
  Greeting hello = Invitation({listener->describe()}, place.options).hello(1);
  hello.patience = longest_wait;
  const Connection idler = reserve_barely(call(listener->describe()), hello, place.options.token);
  const auto leader = meet_agents({listener->describe()}, place.options);
  EXPECT_EQ(agent.get()->rank(), 1);
  EXPECT_THAT(place.notices(), HasSubstr("never started"));
}

TEST(Caps, AFloodOfValuesEndsTheRun) {
  MeetingPlace place("tcp");
  const Ranks ranks = place.meet(2);
  set_cap(Resource::memory, mebibyte);
  for (int key = 0; key < 20; ++key) ranks[0]->publish(std::to_string(key), std::string(100'000, 'x'), {1});
  EXPECT_THAT(end_of_run(*ranks[1]), HasSubstr("--max-memory"));
  set_cap(Resource::memory, UINT64_MAX);
}

}  // namespace
}  // namespace rdmabench
