// Payload patterns, memory, clocks, CPUs and signals.

#include <gmock/gmock.h>
#include <sched.h>

#include <csignal>
#include <set>
#include <thread>

#include "common/clock.hpp"
#include "common/error.hpp"
#include "common/host.hpp"
#include "common/interrupt.hpp"
#include "common/pattern.hpp"
#include "common/topology.hpp"

namespace rdmabench {
namespace {

using namespace std::chrono_literals;

TEST(Pattern, EveryDamagedByteIsFoundAtEverySize) {
  const Pattern pattern(1, 2, 3, 4);
  for (size_t size = 0; size <= 40; ++size) {
    std::vector<std::byte> slot(size + 1, poison);
    pattern.fill(std::span(slot).first(size));
    ASSERT_EQ(slot.back(), poison);
    ASSERT_FALSE(pattern.first_difference(slot, 0, size));
    for (size_t damaged = 0; damaged < size; ++damaged) {
      slot[damaged] ^= std::byte{0x10};
      for (size_t from = 0; from <= damaged; ++from)
        ASSERT_EQ(pattern.first_difference(slot, from, size), damaged);
      ASSERT_FALSE(pattern.first_difference(slot, 0, damaged));
      ASSERT_FALSE(pattern.first_difference(slot, damaged + 1, size));
      slot[damaged] ^= std::byte{0x10};
    }
  }
}

TEST(Pattern, DependsOnEveryInputAndNeverLooksLikePoisonOrZero) {
  std::set<uint64_t> words;
  for (uint64_t inputs = 0; inputs < 1024; ++inputs) {
    words.insert(Pattern(inputs & 3, inputs >> 2 & 3, inputs >> 4 & 3, inputs >> 6 & 3).word(inputs >> 8));
  }
  EXPECT_EQ(words.size(), 1024);
  std::vector<std::byte> slot(65'536, poison);
  EXPECT_TRUE(is_poison(slot));
  Pattern(0, 0, 0, 0).fill(slot);
  EXPECT_FALSE(is_poison(slot));
  EXPECT_EQ(std::ranges::count(slot, poison) + std::ranges::count(slot, std::byte{0}), 0);
}

// The readings are bracketed, so a stall widens the bounds and cannot fail the test.
TEST(Clock, AgreesWithTheKernelsClock) {
  const Clock& clock = Clock::get();
  const Ticks outer_start = MonotonicSource::now();
  const Ticks start = clock.now();
  const Ticks inner_start = MonotonicSource::now();
  std::this_thread::sleep_for(50ms);
  const Ticks inner = MonotonicSource::now() - inner_start;
  const double measured = clock.nanoseconds(clock.now() - start);
  const Ticks outer = MonotonicSource::now() - outer_start;
  EXPECT_GE(measured, 0.999 * static_cast<double>(inner));
  EXPECT_LE(measured, 1.001 * static_cast<double>(outer));
  EXPECT_NEAR(clock.nanoseconds(clock.ticks(1s)), 1e9, 1e3);
  EXPECT_GT(clock.resolution_ns, 0);
}

TEST(Topology, ListsTheAllowedCpusAndPinsToEach) {
  const Topology& topology = Topology::get();
  ASSERT_FALSE(topology.cpus.empty());
  size_t on_nodes = 0;
  for (const int node : topology.cpu_nodes()) on_nodes += topology.cpus_on(node).size();
  EXPECT_EQ(on_nodes, topology.cpus.size());
  EXPECT_FALSE(topology.node_of(-1));
  std::thread([&] {
    for (const int cpu : topology.cpus_on(std::nullopt)) {
      pin_this_thread(cpu);
      EXPECT_EQ(sched_getcpu(), cpu);
    }
    EXPECT_THROW(pin_this_thread(65'535), Failure);
  }).join();
}

TEST(Host, RecordsProviderVariablesAndNoOthers) {
  setenv("MLX5_SINGLE_THREADED", "a=1", 1);
  setenv("RDMABENCH_TOKEN", "made up", 1);
  const HostInfo host = describe_this_host();
  EXPECT_EQ(host.environment.at("MLX5_SINGLE_THREADED"), "a=1");
  EXPECT_FALSE(host.environment.contains("RDMABENCH_TOKEN"));
  EXPECT_THAT(host.command_line.at(0), testing::HasSubstr("common_tests"));
  EXPECT_FALSE(host.hostname.empty() || host.kernel.empty() || machine_id().empty());
}

TEST(Host, ReadsTheReleaseOfRdmaCoreFromTheLibrarysName) {
  EXPECT_EQ(rdma_core_version("r-xp /lib/librdmacm.so.1.3.9.0\nr-xp /lib/libibverbs.so.1.14.44.0\n"), "44.0");
  EXPECT_EQ(rdma_core_version("r-xp /lib/libibverbs.so.1.0.0\n"), std::nullopt);
}

void signal_twice(Duration gap) {
  catch_interrupts();
  std::raise(SIGINT);
  std::this_thread::sleep_for(gap);
  std::raise(SIGTERM);
  std::_Exit(interrupted() ? 0 : 1);
}

TEST(InterruptDeathTest, OnlyALaterSecondSignalEndsTheProcess) {
  EXPECT_FALSE(interrupted());
  EXPECT_EXIT(signal_twice(0s), testing::ExitedWithCode(0), "");
  EXPECT_EXIT(signal_twice(1100ms), testing::KilledBySignal(SIGTERM), "");
}

}  // namespace
}  // namespace rdmabench
