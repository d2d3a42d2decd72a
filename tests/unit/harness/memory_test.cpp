#include "harness/memory/memory.hpp"

#include <gmock/gmock.h>

#include <array>
#include <csignal>

#include "common/error.hpp"
#include "common/meminfo.hpp"
#include "common/topology.hpp"
#include "common/units.hpp"

namespace rdmabench {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Memory, IsWholeZeroedPagesOnItsNode) {
  const int node = Topology::get().memory_nodes.back();
  for (const size_t bytes : {0, 1, 4097, 5'000'000}) {
    const auto allocation = allocate_memory("host", bytes, node);
    const Memory& buffer = *allocation;
    EXPECT_GE(buffer.size(), std::max<size_t>(bytes, 1));
    EXPECT_LE(buffer.size(), bytes + buffer.page_bytes());
    EXPECT_EQ((reinterpret_cast<uintptr_t>(buffer.data()) | buffer.size()) % buffer.page_bytes(), 0);
    EXPECT_EQ(std::count(buffer.data(), buffer.data() + buffer.size(), std::byte{0}), buffer.size());
    EXPECT_EQ(buffer.node_found().value_or(node), node);
  }
  EXPECT_GT(available_memory(), 0);
}

TEST(Memory, WhatCannotBeHadIsUnsupported) {
  constexpr size_t beyond_the_address_space = size_t{1} << 60;
  EXPECT_THROW(allocate_memory("host", beyond_the_address_space, 0), Unsupported);
  EXPECT_THAT([] { find_memory_kind("huge-pages").allocate(beyond_the_address_space, 0); },
              testing::ThrowsMessage<Unsupported>(testing::HasSubstr("--huge-pages")));
}

TEST(Quotas, AreHeldToTheCapAndGivenBack) {
  set_cap(Resource::memory, mebibyte);
  const auto is_over = ThrowsMessage<Unsupported>(HasSubstr("--max-memory of 1 MiB"));
  {
    const auto half = allocate_memory("host", mebibyte / 2, 0);
    const QuotaVector<char> other_half(mebibyte / 2);
    EXPECT_THAT([] { allocate_memory("host", 1, 0); }, is_over);
    EXPECT_THAT([] { QuotaVector<char>(1); }, is_over);
    EXPECT_THAT([] { Quota(Resource::memory, UINT64_MAX); }, is_over);
  }
  EXPECT_NO_THROW(allocate_memory("host", mebibyte, 0));
  set_cap(Resource::memory, UINT64_MAX);
}

TEST(MemoryDeathTest, ASimulatedGpuFaultsTheCpuAndAnswersCopies) {
  const auto memory = allocate_memory("sim-gpu:0", 100, 0);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(memory->data()) % memory->page_bytes(), 0);
  const std::byte written{7};
  memory->copy_in(1, &written, 1);
  std::array<std::byte, 2> read{written, {}};
  memory->copy_out(0, read.data(), read.size());
  EXPECT_THAT(read, testing::ElementsAre(std::byte{0}, written));
  volatile std::byte* address = memory->data();
  EXPECT_EXIT(read[0] = *address, testing::KilledBySignal(SIGSEGV), "");
  EXPECT_EXIT(*address = written, testing::KilledBySignal(SIGSEGV), "");
}

}  // namespace
}  // namespace rdmabench
