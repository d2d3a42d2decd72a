#include <gmock/gmock.h>

#include "tests/unit/search/model_nic.hpp"
#include "tools/search/known_loads.hpp"
#include "tools/search/probe.hpp"

namespace rdmabench::search {
namespace {

using testing::ElementsAre;

// Gives one load's readings from a list, and leaves the rest to a healthy NIC.
class Scripted : public ModelNic {
 public:
  Scripted()
      : ModelNic(parse_json(R"({"latency_ns": 1000, "link_gbps": 80, "doorbell_ns": 90, "request_ns": 10})"),
                 1) {
    for (const Load& load : peak_loads(space())) ledger.examine(load);
  }

  using Change = std::function<void(Reading&, size_t repetition)>;

  Verdict judge(const Load& load, Change change) {
    change_ = std::move(change);
    repetition_ = 0;
    return ledger.examine(load);
  }

  Reading measure(const Load& load, int64_t requests) override {
    Reading reading = ModelNic::measure(load, requests);
    if (change_) change_(reading, repetition_++);
    return reading;
  }

 private:
  Change change_;
  size_t repetition_ = 0;

 public:
  Ledger ledger{*this, space(), {std::chrono::minutes(2), Deadline::max(), 300}, std::nullopt};
};

const Load deep_queues = Load().with(Dim::depth, 4096);

TEST(Peaks, AreThoseOfTheNic) {
  const Scripted nic;
  const Peaks& peaks = nic.ledger.peaks();
  EXPECT_NEAR(peaks.bytes_per_second(false), 10e9, 1e7);
  EXPECT_NEAR(peaks.request_seconds(1, false), 100e-9, 1e-9);
  EXPECT_NEAR(peaks.request_seconds(9, false), 20e-9, 1e-9);
  EXPECT_NEAR(peaks.round_trip_seconds(), 2e-6, 2e-8);
}

TEST(Judge, ExpectsWhatTheLinkTheDoorbellOrTheWindowAllows) {
  Scripted nic;
  const Load small = Load().with(Dim::size, 64);
  for (const Load& load :
       {Load(), small, small.with(Dim::postlist, 8).with(Dim::depth, 1024), small.with(Dim::depth, 3),
        small.with(Dim::op, read_op), Load().with(Dim::depth, 1).with(Dim::bidirectional, 1)})
    EXPECT_NEAR(nic.ledger.examine(load).share.value_or(0), 1, 0.03) << dump(load.values);
}

TEST(Judge, NeedsTwoSlowRepetitions) {
  const auto slow_for = [](size_t repetitions) {
    return Scripted().judge(
        Load(), [=](Reading& reading, size_t index) { reading.seconds *= index < repetitions ? 2 : 1; });
  };
  EXPECT_TRUE(slow_for(1).is_healthy());
  EXPECT_THAT(slow_for(2).symptoms, ElementsAre(Symptom::slow));
}

TEST(Judge, PutsALowRateToTheHostUnlessDeepQueuesRepeatIt) {
  const auto descheduled = [](const Load& load, double spread) {
    return Scripted().judge(load, [=](Reading& reading, size_t index) {
      reading.seconds *= 2 + spread * static_cast<double>(index);
      reading.descheduled_seconds = reading.seconds / 2;
    });
  };
  EXPECT_EQ(descheduled(deep_queues, 0.1).excuse, Excuse::cpu);
  EXPECT_EQ(descheduled(Load().with(Dim::depth, 2), 0).excuse, Excuse::cpu);
  EXPECT_THAT(descheduled(deep_queues, 0).symptoms, ElementsAre(Symptom::slow));
}

TEST(Judge, TakesATailOnlyIfTheHostCannotHaveCausedIt) {
  const auto with_tail = [](double descheduled) {
    return Scripted().judge(Load(), [=](Reading& reading, size_t) {
      reading.p99_seconds = 1e-3;
      reading.descheduled_seconds = descheduled;
    });
  };
  EXPECT_THAT(with_tail(0).symptoms, ElementsAre(Symptom::tail));
  EXPECT_TRUE(with_tail(1e-3).is_healthy());
}

TEST(Judge, TakesNoTailFromTheFirstBurstOnManyQps) {
  const auto has_tail = [](int64_t qps) {
    const auto late = [](Reading& reading, size_t) { reading.p99_seconds = 1e-3; };
    return Scripted().judge(Load().with(Dim::qps, qps), late).has(Symptom::tail);
  };
  EXPECT_TRUE(has_tail(2));
  EXPECT_FALSE(has_tail(2048));
}

TEST(Judge, OverlooksStrayPausesAndThoseOfOneRepetition) {
  const auto pausing = [](double first, double later) {
    return Scripted().judge(
        Load(), [=](Reading& reading, size_t index) { reading.pause_frames = index == 0 ? first : later; });
  };
  EXPECT_TRUE(pausing(2, 2).is_healthy());
  EXPECT_TRUE(pausing(500, 0).is_healthy());
  EXPECT_THAT(pausing(500, 500).symptoms, ElementsAre(Symptom::pauses));
}

TEST(Judge, ExpectsPausesOnlyOfALoadThatFillsANarrowEnd) {
  Scripted nic;
  Space space = nic.space();
  space.has_narrow_end = true;
  Ledger ledger(nic, space, nic.ledger.budget(), std::nullopt);
  for (const Load& load : peak_loads(space)) ledger.examine(load);
  const Load filling = Load().with(Dim::qps, 2);
  ASSERT_TRUE(
      nic.judge(filling, [](Reading& reading, size_t) { reading.pause_frames = 500; }).has(Symptom::pauses));
  EXPECT_TRUE(ledger.examine(filling).is_healthy());
  EXPECT_THAT(ledger.examine(filling.with(Dim::size, 64)).symptoms, ElementsAre(Symptom::pauses));
}

TEST(Probe, TakesNoStepForWhatTheLengthsOfTwoShortPointsExplain) {
  const auto finds_step = [](double seconds_outside) {
    Scripted nic;
    const Load inside = Load().with(Dim::qps, 4096).with(Dim::size, 14592);
    const Load outside = inside.with(Dim::size, 18000);
    const auto pace = [&](Reading& reading, size_t) {
      reading.seconds =
          reading.operations * (reading.bytes / reading.operations < 16000 ? 4e-6 : seconds_outside);
    };
    for (const Load& load : {inside, outside}) nic.judge(load, pace);
    EXPECT_EQ(2 * nic.ledger.find(inside)->requests, 3 * nic.ledger.find(outside)->requests);
    const Find find{.symptom = Symptom::slow, .witness = inside};
    Probe probe(nic.ledger, find, {});
    return probe.find_step({Dim::size, inside, outside}, probe.question()).has_value();
  };
  EXPECT_FALSE(finds_step(3.1e-6));
  EXPECT_TRUE(finds_step(1.9e-6));
}

TEST(Space, HasOnlyWhatTheVerbsAllowAndAPointHasTimeFor) {
  const Space space;
  EXPECT_TRUE(space.has(space.moved(Load(), Dim::transport, ud)));
  EXPECT_FALSE(space.is_valid(Load().with(Dim::transport, ud)));
  EXPECT_FALSE(space.is_valid(Load().with(Dim::transport, uc).with(Dim::op, read_op)));
  EXPECT_FALSE(space.is_valid(Load().with(Dim::postlist, 128)));
  const Load huge = Load().with(Dim::postlist, 64).with(Dim::qps, 4096);
  EXPECT_TRUE(space.is_valid(huge));
  EXPECT_EQ(space.fitted(huge), huge.with(Dim::qps, 128));
}

}  // namespace
}  // namespace rdmabench::search
