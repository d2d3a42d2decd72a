#include "harness/run/cpu_claims.hpp"

#include <gmock/gmock.h>

#include <barrier>
#include <future>
#include <list>

#include "common/cpu_load.hpp"
#include "harness/run/job_thread.hpp"
#include "harness/run/tally.hpp"
#include "tests/unit/common/scratch_folder.hpp"

namespace rdmabench {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

// Two nodes of four cores, whose second threads are 8 to 15.
class Claims : public Files {
 protected:
  Claims() {
    std::filesystem::create_directories("sys/devices/system/cpu");
    put("sys/devices/system/cpu/online", "0-15\n");
    for (int cpu = 0; cpu < 16; ++cpu) topology_.cpus.push_back({cpu, cpu % 8 / 4, {(cpu + 8) % 16}});
  }

  CpuClaims& new_run() { return runs.emplace_back(topology_, runs.size() + 1, "."); }

  std::list<CpuClaims> runs;

 private:
  Topology topology_;
};

TEST_F(Claims, RunsThatStartAtOneInstantGetDifferentCores) {
  constexpr int count = 8;
  for (int run = 0; run < count; ++run) new_run();
  for (int round = 0; round < 50; ++round) {
    std::barrier start(count);
    std::vector<std::future<int>> claims;
    for (CpuClaims& run : runs) {
      claims.push_back(std::async(std::launch::async, [&] {
        start.arrive_and_wait();
        return run.claim(1, Leeway::any_node, {}).cpu;
      }));
    }
    std::set<int> cores;
    for (auto& claim : claims) cores.insert(claim.get() % 8);
    ASSERT_EQ(cores.size(), count);
    for (CpuClaims& run : runs) run.release_all();
  }
}

TEST_F(Claims, SiblingsComeBeforeSharingAndNoThreadLeavesItsNicsNode) {
  std::vector<int> cpus;
  for (int run = 0; run < 8; ++run) {
    const auto [cpu, is_shared] = new_run().claim(5, Leeway::within_node, {});
    EXPECT_FALSE(is_shared);
    cpus.push_back(cpu);
  }
  EXPECT_THAT(cpus, ElementsAre(5, 4, 6, 7, 12, 13, 14, 15));
  EXPECT_TRUE(new_run().claim(5, Leeway::within_node, {}).is_shared);
}

TEST_F(Claims, ABusyCpuAndItsSiblingArePassedOverUnlessTheUserNamedIt) {
  EXPECT_EQ(new_run().claim(1, Leeway::within_node, {1, 8}).cpu, 2);
  EXPECT_EQ(new_run().claim(1, Leeway::none, {1}).cpu, 1);
  EXPECT_EQ(new_run().place_unclaimed(1, Leeway::within_node, {0}), 3);
}

TEST_F(Claims, EndWithTheirRun) {
  new_run().claim(1, Leeway::any_node, {});
  runs.clear();
  EXPECT_EQ(CpuClaims({{{0, 0}, {1, 0}}}, 9, ".").claim(1, Leeway::any_node, {}).cpu, 1);
}

TEST(CpuLoad, ACpuIsBusyIfItWasMostlyNotIdle) {
  const std::string before =
      "cpu  9 9 9 9\ncpu0 5 0 5 90 0 0 0 0 0 0\ncpu1 5 0 5 90 0 0 0 0 0 0\ncpu2 5 0 5 90 0 0 0 0 0 0\ncpu3 5 "
      "0 5 90 0 0 0 0 0 0\n";
  const std::string after =
      "cpu  99 9 9 9\ncpu0 6 0 5 92 3 0 0 0 0 0\ncpu1 9 0 5 92 0 0 0 0 0 0\ncpu2 5 0 5 91 0 0 5 0 0 0\ncpu3 "
      "7 0 5 94 0 0 0 0 9 0\n";
  EXPECT_THAT(cpus_busy_between(before, after), ElementsAre(1, 2));
}

TEST(Descheduling, MattersFromATwentiethOfTheWindowAndAMillisecond) {
  EXPECT_TRUE(was_held_up(6ms, 0.1));
  EXPECT_FALSE(was_held_up(4ms, 0.1));
  EXPECT_FALSE(was_held_up(900us, 0.001));
}

TEST(Teardown, MayTakeAnyTimeWhileItMakesProgress) {
  std::promise<void> finish;
  const std::future<void> finished = finish.get_future();
  JobThread thread;
  thread.start([&] { finished.wait(); });
  EXPECT_FALSE(thread.wait_while_progressing(1ns, [] { return 0; }));
  uint64_t released = 0;
  EXPECT_TRUE(thread.wait_while_progressing(1ns, [&] {
    if (++released == 3) finish.set_value();
    return released;
  }));
}

}  // namespace
}  // namespace rdmabench
