#include <gmock/gmock.h>

#include <cstring>
#include <deque>
#include <random>

#include "common/error.hpp"
#include "harness/kernels/pair_kernel.hpp"
#include "harness/verbs/queue_sizes.hpp"
#include "tests/unit/harness/made_up.hpp"

namespace rdmabench {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::ThrowsMessage;

// A send queue that frees a slot only when its completion, or a later one, is polled, and completes at
// random.
struct StrictQueue {
  struct Request {
    uint64_t id;
    bool signalled;
  };

  explicit StrictQueue(const Params& params, bool iwarp = false) : shape(Workload(params)), is_iwarp(iwarp) {}

  static int post(ibv_qp* qp, ibv_send_wr* request, ibv_send_wr** refused) {
    auto& self = *static_cast<StrictQueue*>(qp->qp_context);
    self.lists.push_back(0);
    for (; request != nullptr; request = request->next, ++self.lists.back()) {
      if (self.slots.size() == self.refuse_quietly_at) *refused = request;
      if (self.outstanding.size() == self.shape.depth) return ENOMEM;
      self.outstanding.push_back({request->wr_id, (request->send_flags & IBV_SEND_SIGNALED) != 0});
      self.last_opcode = request->opcode;
      self.signals.push_back(self.outstanding.back().signalled);
      self.slots.push_back(request->sg_list->addr / self.shape.stride);
      EXPECT_EQ(request->wr.rdma.remote_addr, request->sg_list->addr);
    }
    return 0;
  }

  static int poll(ibv_cq* cq, int most, ibv_wc* completions) {
    auto& self = *static_cast<StrictQueue*>(cq->cq_context);
    int count = 0;
    while (count < most && !self.stuck && self.random() % 4 != 0) {
      const auto next = std::ranges::find_if(self.outstanding, &Request::signalled);
      if (next == self.outstanding.end()) break;
      completions[count++] = {.wr_id = next->id, .status = self.status};
      self.outstanding.erase(self.outstanding.begin(), next + 1);
    }
    return count;
  }

  PhaseResult run(const Limit& limit, Duration timeout = 60s) {
    lists.clear();
    signals.clear();
    PollGuard guard({.step_flags = &step_flags, .timeout = timeout});
    prepare_window(queues, limit);
    return keep_window(queues, guard, limit);
  }

  PairShape shape;
  bool is_iwarp;
  ibv_qp qp{.qp_context = this};
  ibv_cq cq{.cq_context = this};
  PairQueues queues{shape,
                    Role::source,
                    {.calls = {.post_send = post, .post_control = post, .poll = poll},
                     .cq = &cq,
                     .qps = {{&qp}},
                     .completions_prove_delivery = !is_iwarp}};
  StepFlags step_flags;
  std::mt19937 random{1};
  std::deque<Request> outstanding;
  std::vector<uint64_t> lists;
  std::vector<uint64_t> slots;
  std::vector<bool> signals;
  ibv_wr_opcode last_opcode{};
  bool stuck = false;
  size_t refuse_quietly_at = SIZE_MAX;
  ibv_wc_status status = IBV_WC_SUCCESS;
};

Params stream(uint64_t postlist, uint64_t signal_every, uint64_t depth, uint64_t slots = 4) {
  return params_of("postlist", {{"postlist", std::to_string(postlist)},
                                {"signal_every", std::to_string(signal_every)},
                                {"depth", std::to_string(depth)},
                                {"working_set", std::to_string(slots * 64)}});
}

void expect_exactly_as_asked(const StrictQueue& queue, uint64_t count) {
  const PairShape& asked = queue.shape;
  std::vector<uint64_t> lists(count / asked.postlist, asked.postlist);
  if (count % asked.postlist != 0) lists.push_back(count % asked.postlist);
  std::vector<bool> signals(count);
  for (uint64_t index = 0; index < count; ++index)
    signals[index] = (index + 1) % asked.signal_every == 0 || index + 1 == count;
  EXPECT_EQ(queue.lists, lists);
  EXPECT_EQ(queue.signals, signals);
  EXPECT_TRUE(queue.outstanding.empty());
  for (size_t index = 0; index < queue.slots.size(); ++index)
    ASSERT_EQ(queue.slots[index], index % asked.slots);
}

TEST(Stream, PostsExactlyWhatIsAskedForAnyValidShape) {
  std::mt19937 random(7);
  for (int round = 0; round < 300 && !HasFailure(); ++round) {
    const uint64_t postlist = 1 + random() % (round % 2 == 0 ? 5 : 150);
    const uint64_t signal_every = 1 + random() % (round % 3 == 0 ? 5 : 150);
    const uint64_t depth = least_depth(postlist, signal_every) + (round % 4 == 0 ? 0 : random() % 100);
    SCOPED_TRACE(testing::Message() << postlist << " / " << signal_every << " / " << depth);
    StrictQueue queue(stream(postlist, signal_every, depth, 1 + random() % 40));
    for (const uint64_t count : {random() % 3, 1 + random() % 900, postlist * 3}) {
      EXPECT_EQ(queue.run({count}).operations, count);
      expect_exactly_as_asked(queue, count);
    }
    const uint64_t timed = queue.run({.duration = 20us}).operations;
    EXPECT_EQ(timed % postlist, 0);
    expect_exactly_as_asked(queue, timed);
  }
}

TEST(Stream, OnIwarpEndsWithAReadThatIsAwaitedAndNotCounted) {
  StrictQueue queue(stream(1, 4, 4), true);
  EXPECT_EQ(queue.run({.operations = 10}).operations, 10);
  EXPECT_EQ(queue.signals.size(), 11);
  EXPECT_EQ(queue.last_opcode, IBV_WR_RDMA_READ);
  EXPECT_TRUE(queue.outstanding.empty());
}

TEST(Stream, EveryFaultEndsIt) {
  const auto run_with = [](const std::function<void(StrictQueue&)>& fault) {
    return [fault] {
      StrictQueue queue(stream(4, 8, 16));
      fault(queue);
      queue.run({1000}, queue.stuck ? 20ms : 60s);
    };
  };
  EXPECT_THAT(run_with([](StrictQueue& queue) { queue.stuck = true; }),
              ThrowsMessage<Failure>(HasSubstr("nothing completed")));
  EXPECT_THAT(run_with([](StrictQueue& queue) { queue.status = IBV_WC_RETRY_EXC_ERR; }),
              ThrowsMessage<Failure>(HasSubstr("did not answer")));
  EXPECT_THAT(run_with([](StrictQueue& queue) { queue.refuse_quietly_at = 6; }),
              ThrowsMessage<Failure>(HasSubstr("part of the list")));
  EXPECT_THAT(run_with([](StrictQueue& queue) { queue.step_flags.stop = true; }),
              testing::Throws<StepAborted>());
}

TEST(WarmUp, StopsAtItsCountAndDoesAtLeastOneOperation) {
  StrictQueue queue(stream(1, 1, 16));
  const auto run = [&](const Limit& limit) { queue.run(limit); };
  warm_up({100, 60s}, run);
  EXPECT_EQ(queue.slots.size(), 100);
  warm_up({100, 1ns}, run);
  EXPECT_EQ(queue.slots.size(), 101);
}

TEST(Credits, SurviveWrappingAroundAndOneDamagedCopy) {
  CreditMessage reposted{};
  reposted.fill(htole32(0xfffffffc));
  Credits credits(&reposted, 8);
  credits.take(uint64_t{0xfffffffc} + 7);
  EXPECT_EQ(credits.available(1), 1);
  reposted = {htole32(0xfe), htole32(1), htole32(1)};
  EXPECT_EQ(credits.available(1), 6);
  reposted.fill(htole32(0x101));
  EXPECT_EQ(credits.available(1), 0);
}

// Two ends' buffers, with copying in place of a NIC.
struct Ends {
  explicit Ends(const std::map<std::string, std::string>& sweeps, uint64_t target_key = 1)
      : shape(Workload(params_of("bandwidth", sweeps))),
        outbox(shape.qps * shape.slots * shape.stride),
        inbox(outbox.size()),
        target(shape, Role::target, target_key, nullptr, inbox.data(), [] {}) {
    Payload(shape, Role::source, 1, outbox.data(), nullptr, [] {}).fill_outbox();
    target.poison_inbox();
  }

  void copy(size_t from, size_t to, size_t bytes = 600) {
    std::copy_n(&outbox[from * shape.stride], bytes, &inbox[to * shape.stride]);
  }

  PairShape shape;
  std::vector<std::byte> outbox;
  std::vector<std::byte> inbox;
  Payload target;
};

const std::map<std::string, std::string> two_by_two = {
    {"size", "600"}, {"qps", "2"}, {"working_set", "2560"}};

TEST(Payload, NoticesEveryDamagedByte) {
  Ends ends(two_by_two);
  for (const size_t slot : {1, 2, 3}) ends.copy(slot, slot);
  const std::vector<Messages> sent = {{5, 1}, {0, 9}};
  EXPECT_EQ(ends.target.check_inbox(sent).verified_bytes, 3 * 600);
  for (size_t offset = 0; offset < ends.inbox.size(); ++offset) {
    if (offset % ends.shape.stride >= 600) continue;
    ends.inbox[offset] ^= std::byte{0x10};
    ASSERT_THROW(ends.target.check_inbox(sent), Failure) << offset;
    ends.inbox[offset] ^= std::byte{0x10};
  }
}

TEST(Payload, NoticesDataFromAnotherSlotQpOrRunAndNoDataAtAll) {
  const std::vector<Messages> sent = {{0, 1}, {0, 0}};
  for (const size_t from : {1, 2}) {
    Ends ends(two_by_two);
    ends.copy(from, 0);
    EXPECT_THROW(ends.target.check_inbox(sent), Failure);
  }
  Ends other_run(two_by_two, 2);
  EXPECT_THAT([&] { other_run.target.check_inbox(sent); },
              ThrowsMessage<Failure>(HasSubstr("nothing was written")));
  other_run.copy(0, 0);
  EXPECT_THROW(other_run.target.check_inbox(sent), Failure);
}

TEST(Payload, OnUcPoisonIsLossAndDamageIsStillDamage) {
  Ends ends({{"transport", "uc"}, {"size", "600"}, {"working_set", "1920"}});
  ends.copy(0, 0);
  ends.copy(1, 1, 256);
  const PayloadCheck check = ends.target.check_inbox({{0, 3}});
  EXPECT_EQ(check.verified_bytes, 600 + 256);
  EXPECT_EQ(check.lost_slots, 2);
  ends.inbox[599] ^= std::byte{2};
  EXPECT_THROW(ends.target.check_inbox({{0, 3}}), Failure);
}

TEST(Payload, AFetchAddThatWasRepeatedOrLostIsNoticed) {
  Ends ends({{"op", "fetch-add"}, {"size", "8"}, {"working_set", "64"}});
  const auto [initial, operand] = ends.target.atomic_operands(0);
  const uint64_t word = initial + 1000 * operand;
  std::memcpy(ends.inbox.data(), &word, sizeof word);
  EXPECT_EQ(ends.target.check_inbox({{3, 1000}}).verified_bytes, 8);
  EXPECT_THROW(ends.target.check_inbox({{3, 999}}), Failure);
  EXPECT_THROW(ends.target.check_inbox({{3, 1001}}), Failure);
}

}  // namespace
}  // namespace rdmabench
