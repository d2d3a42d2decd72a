#include <gmock/gmock.h>
#include <infiniband/verbs.h>

#include <algorithm>
#include <mutex>
#include <span>

#include "common/error.hpp"
#include "common/quota.hpp"
#include "harness/run/point_runner.hpp"

namespace {

struct Registrations {
  std::mutex mutex;
  std::string remote_rights;  // a letter for each right of each region
  int live = 0;
  bool all_were_blank = true;
} registrations;

void note_registration(void* start, size_t bytes, unsigned access) {
  const std::lock_guard lock(registrations.mutex);
  ++registrations.live;
  if ((access & IBV_ACCESS_REMOTE_ATOMIC) != 0) registrations.remote_rights += 'a';
  if ((access & IBV_ACCESS_REMOTE_READ) != 0) registrations.remote_rights += 'r';
  if ((access & IBV_ACCESS_REMOTE_WRITE) != 0) registrations.remote_rights += 'w';
  registrations.all_were_blank &=
      std::ranges::all_of(std::span(static_cast<char*>(start), bytes), [](char byte) { return byte == 0; });
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's names
extern "C" ibv_mr* __real_ibv_reg_mr(ibv_pd* domain, void* start, size_t bytes, int access);
extern "C" ibv_mr* __real_ibv_reg_mr_iova2(ibv_pd* domain, void* start, size_t bytes, uint64_t iova,
                                           unsigned access);
extern "C" int __real_ibv_dereg_mr(ibv_mr* region);

extern "C" ibv_mr* __wrap_ibv_reg_mr(ibv_pd* domain, void* start, size_t bytes, int access) {
  note_registration(start, bytes, access);
  return __real_ibv_reg_mr(domain, start, bytes, access);
}

extern "C" ibv_mr* __wrap_ibv_reg_mr_iova2(ibv_pd* domain, void* start, size_t bytes, uint64_t iova,
                                           unsigned access) {
  note_registration(start, bytes, access);
  return __real_ibv_reg_mr_iova2(domain, start, bytes, iova, access);
}

extern "C" int __wrap_ibv_dereg_mr(ibv_mr* region) {
  const std::lock_guard lock(registrations.mutex);
  --registrations.live;
  return __real_ibv_dereg_mr(region);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace rdmabench {
namespace {

using namespace std::chrono_literals;
using Sweeps = std::map<std::string, std::string>;

// Runs the first point, and gives the remote rights of both ends' regions.
std::string rights_for(const std::string& benchmark, const Sweeps& sweeps) {
  {
    PointRunner point_runner({.meet = {.timeout = 60s}});
    const Point point = point_runner.plan(find_benchmark(benchmark), sweeps).front();
    const PreparedPoint prepared = point_runner.prepare(point, {.iterations = 20, .warmup = 1ms});
    registrations.remote_rights.clear();
    point_runner.repeat(prepared, 1, false);
  }
  EXPECT_EQ(registrations.live, 0);
  EXPECT_TRUE(registrations.all_were_blank);
  std::ranges::sort(registrations.remote_rights);
  return registrations.remote_rights;
}

TEST(Regions, HaveOnlyTheRightsOfTheOperationAndNoStaleData) {
  const auto stream = [](const char* op, const char* transport = "rc") {
    return rights_for("bandwidth", {{"op", op}, {"transport", transport}, {"size", "8"}});
  };
  EXPECT_EQ(stream("write"), "w");
  EXPECT_EQ(stream("read"), "r");
  EXPECT_EQ(stream("fetch-add"), "a");
  EXPECT_EQ(stream("send", "ud"), "");
  // The sender's, for credits.
  EXPECT_EQ(stream("send"), "w");
  EXPECT_EQ(rights_for("latency", {{"op", "write"}, {"transport", "rc"}}), "ww");
}

TEST(Regions, OfAServerAndItsClientsHaveOnlyTheRightsOfTheDesign) {
  EXPECT_EQ(rights_for("rpc", {{"design", "herd"}}), "w");
  EXPECT_EQ(rights_for("rpc", {{"design", "rc-send"}}), "");
  EXPECT_EQ(rights_for("atomics", {}), "a");
  EXPECT_EQ(rights_for("function-shipping", {{"strategy", "read-input"}}), "r");
}

TEST(Regions, AreDeregisteredWhenARepetitionIsCutShort) {
  set_cap(Resource::qps, 1);
  EXPECT_THROW(rights_for("bandwidth", {{"op", "write"}, {"transport", "rc"}}), Unsupported);
  set_cap(Resource::qps, UINT64_MAX);
  EXPECT_EQ(registrations.remote_rights, "w");
  EXPECT_EQ(registrations.live, 0);
}

}  // namespace
}  // namespace rdmabench
