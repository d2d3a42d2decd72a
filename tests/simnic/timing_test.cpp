// The timing model, read from completion timestamps, which do not depend on how busy the machine is.
#include <sys/mman.h>
#include <unistd.h>

#include "tests/simnic/timing_fixture.hpp"

namespace simnic_test {
namespace {

TEST_F(Timing, AnRcSendArrivesAfterOneDelayAndCompletesAfterTwo) {
  start(R"({"latency_ns": 2000000})");
  ASSERT_EQ(b->post_receive(8), 0);
  post_chain(IBV_WR_SEND, 8, 1);
  expect_completions(2'000'000, {2'000'000});
}

TEST_F(Timing, AUdSendCompletesAtOnceAndArrivesAfterOneDelay) {
  start(R"({"latency_ns": 2000000})", {.type = IBV_QPT_UD});
  ASSERT_EQ(b->post_receive(48), 0);
  post_chain(IBV_WR_SEND, 8, 1);
  expect_completions(0, {2'000'000});
}

TEST_F(Timing, AWriteDoesNotLandEarly) {
  start(R"({"latency_ns": 60000000000})");
  a->memory[0] = 1;
  post_chain(IBV_WR_RDMA_WRITE, 8, 1);
  EXPECT_FALSE(a->poll_once());
  EXPECT_EQ(b->memory[0], 0);
}

TEST_F(Timing, ReadsInFlightAreCappedByMaxRdAtomic) {
  start(R"({"latency_ns": 1000000})", {.reads = 2});
  post_chain(IBV_WR_RDMA_READ, 8, 5);
  expect_completions(2'000'000, {0, 2'000'000, 0, 2'000'000});
}

TEST_F(Timing, TheLinkCarriesPayloadAtItsRate) {
  start(R"({"link_gbps": 10})");
  post_chain(IBV_WR_RDMA_WRITE, 50'000, 3);
  expect_completions(40'000, {40'000, 40'000});
  post_chain(IBV_WR_RDMA_READ, 50'000, 3);
  expect_completions(40'000, {40'000, 40'000});
}

TEST_F(Timing, TheSlowerOfTwoPortsSetsTheRateBothWays) {
  start(R"({"link_gbps": [100, 25, 10]})", {}, 2);
  post_chain(IBV_WR_RDMA_WRITE, 50'000, 3);
  expect_completions(16'000, {16'000, 16'000});
  post_chain(IBV_WR_RDMA_READ, 50'000, 3);
  expect_completions(16'000, {16'000, 16'000});
  ibv_port_attr port{};
  ASSERT_EQ(ibv_query_port(context, 2, &port), 0);
  EXPECT_EQ(port.active_width, 1);
  EXPECT_EQ(port.active_speed, 32);
}

TEST_F(Timing, ADoorbellCostsOnceForItsWholeList) {
  start(R"({"doorbell_ns": 1000000, "request_ns": 300, "qp_cache_entries": 1, "qp_cache_miss_ns": 5000000})");
  post_chain(IBV_WR_RDMA_WRITE, 8, 3);
  expect_completions(6'000'300, {300, 300});
  post_chain(IBV_WR_RDMA_WRITE, 8, 3);
  expect_completions(1'000'300, {300, 300});
}

TEST_F(Timing, RegionsFitTheirCacheWhateverTheirKeys) {
  start(R"({"region_cache_entries": 2, "region_cache_miss_ns": 5000000})");
  std::array<ibv_mr*, 3> regions{};
  for (ibv_mr*& region : regions) region = ibv_reg_mr(pd, b->memory.data(), b->memory.size(), all_rights);
  const ibv_send_wr first = write_to(0, regions[0]->rkey);
  const ibv_send_wr third = write_to(0, regions[2]->rkey);
  post_chain({first, third, first, third});
  expect_completions(10'000'000, {0, 0, 0});
  for (ibv_mr* region : regions) ibv_dereg_mr(region);
}

TEST_F(Timing, PagesFitTheirCacheWhateverTheirAddressesAndTheOldestLeavesFirst) {
  start(R"({"page_cache_entries": 2, "page_cache_miss_ns": 5000000})");
  const auto page = [&](uint64_t number) { return write_to(number * 4096, a->peer.rkey); };
  post_chain({page(0), page(2), page(0), page(2), page(0)});
  expect_completions(10'000'000, {0, 0, 0, 0});
  post_chain({page(4), page(2)});
  expect_completions(5'000'000, {0});
  post_chain({page(0)});
  expect_completions(5'000'000, {});
}

struct GpuPath {
  const char* changes;
  int source_gpu;  // -1: the host's memory
  int target_gpu;
  double gbps;
  ibv_wr_opcode opcode = IBV_WR_RDMA_WRITE;
};

void PrintTo(const GpuPath& path, std::ostream* out) {
  *out << path.changes << " " << path.source_gpu << " to " << path.target_gpu << " by " << path.opcode;
}

class GpuTiming : public Timing, public testing::WithParamInterface<GpuPath> {
 protected:
  static void move_to_gpu(End& end, int gpu) {
    if (gpu < 0) return;
    const int fd = memfd_create(("sim-gpu:" + std::to_string(gpu)).c_str(), MFD_CLOEXEC);
    ASSERT_EQ(ftruncate(fd, buffer_bytes), 0);
    ibv_dereg_mr(end.region);
    end.self.address = 1 << 20;
    end.region = ibv_reg_dmabuf_mr(end.qp->pd, 0, buffer_bytes, end.self.address, fd, all_rights);
    end.self.rkey = end.region->rkey;
    close(fd);
  }
};

TEST_P(GpuTiming, TheSlowestLinkOfALoopbackSetsItsRate) {
  const GpuPath& path = GetParam();
  start(std::string(R"({"like": "server-paired", "latency_ns": 0, "server": {)") + path.changes + "}}");
  const bool reads = path.opcode == IBV_WR_RDMA_READ;
  move_to_gpu(*a, reads ? path.target_gpu : path.source_gpu);
  move_to_gpu(*b, reads ? path.source_gpu : path.target_gpu);
  a->peer = b->self;
  const size_t completions = path.opcode == IBV_WR_SEND ? 2 : 1;
  for (int message = 0; message < 2; ++message) ASSERT_EQ(b->post_receive(buffer_bytes), 0);
  post_chain(path.opcode, buffer_bytes, 2);
  std::vector<uint64_t> times(2 * completions);
  for (uint64_t& time : times) time = next_timestamp();
  const auto [first, last] = std::ranges::minmax(times);
  EXPECT_NEAR(last - first, 8 * buffer_bytes / path.gbps, 1.1);
}

constexpr double x16 = 32 * 16 * 128.0 / 130 * 0.9;

INSTANTIATE_TEST_SUITE_P(Paths, GpuTiming,
                         testing::ValuesIn(std::vector<GpuPath>{
                             {"", 0, 0, x16},
                             {"", 1, -1, 300},
                             {"", 1, 1, 150},
                             {R"("socket 1": {"link_gbps": 100})", 7, -1, 100},
                             {R"("gpu 0": {"width": 8})", -1, 0, x16 / 2},
                             {R"("gpu 0": {"width": 8})", -1, 0, x16 / 2, IBV_WR_SEND},
                             {R"("gpu 0": {"width": 8})", -1, -1, x16},
                             {R"("gpu 0": {"read_share": 0.25})", 0, -1, x16 / 4},
                             {R"("gpu 0": {"read_share": 0.25})", 0, -1, x16 / 4, IBV_WR_RDMA_READ},
                             {R"("gpu 0": {"read_share": 0.25})", -1, 0, x16},
                             {R"("gpu 0": {"down": true})", 0, 0, 150},
                             {R"("switch 0": {"speed": 16})", 0, 0, x16},
                             {R"("switch 0": {"speed": 16})", 0, -1, x16 / 2},
                             {R"("switch 0": {"redirects": true})", 0, 0, 150},
                             {R"("switch 0": {"redirects": true})", -1, -1, x16},
                         }));

TEST_F(Timing, SizesSixteenTimesApartAreMixed) {
  start(R"({"request_ns": 1000, "anomalies": [{"when": {"mixed_sizes": true}, "rate_share": 0.25}]})");
  for (const auto& [length, cost] : {std::pair(8, 1000), {127, 1000}, {128, 4000}, {8, 4000}}) {
    post_chain(IBV_WR_RDMA_WRITE, length, 1);
    expect_completions(cost, {});
  }
}

TEST_F(Timing, OneClassOfAMixSlowsTheRestUntilItIsLongPast) {
  start(R"({"request_ns": 1000, "anomalies": [{"when": {"op": "read"}, "rate_share": 0.5}]})");
  post_chain({a->request(IBV_WR_RDMA_WRITE, 8), a->request(IBV_WR_RDMA_READ, 8)});
  expect_completions(2000, {2000});
  for (int request = 1; request < 1023; ++request) {
    post_chain(IBV_WR_RDMA_WRITE, 8, 1);
    next_timestamp();
  }
  for (const uint64_t cost : {2000, 1000}) {
    post_chain(IBV_WR_RDMA_WRITE, 8, 1);
    expect_completions(cost, {});
  }
}

}  // namespace
}  // namespace simnic_test
