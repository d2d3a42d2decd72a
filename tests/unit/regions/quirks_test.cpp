#include <gmock/gmock.h>
#include <infiniband/verbs.h>

#include <cerrno>
#include <mutex>

#include "common/error.hpp"
#include "harness/run/point_runner.hpp"

namespace {

// What real drivers and containers do, and the simulated NIC does not.
struct Quirks {
  uint32_t most_granted = UINT32_MAX;
  bool writes_in_order = true;
  bool hides_placement = false;
} quirks;

decltype(verbs_context::create_qp_ex) real_create_qp_ex = nullptr;

ibv_qp* create_qp_ex_with_quirks(ibv_context* context, ibv_qp_init_attr_ex* wanted) {
  wanted->cap.max_send_wr = std::min(wanted->cap.max_send_wr, quirks.most_granted);
  return real_create_qp_ex(context, wanted);
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's names
extern "C" ibv_qp* __real_ibv_create_qp(ibv_pd* domain, ibv_qp_init_attr* wanted);
extern "C" ibv_context* __real_ibv_open_device(ibv_device* device);
extern "C" long __real_move_pages(int process, unsigned long count, void** pages, const int* nodes,
                                  int* status, int flags);

extern "C" ibv_qp* __wrap_ibv_create_qp(ibv_pd* domain, ibv_qp_init_attr* wanted) {
  wanted->cap.max_send_wr = std::min(wanted->cap.max_send_wr, quirks.most_granted);
  return __real_ibv_create_qp(domain, wanted);
}

// ibv_create_qp_ex is inline, so it is replaced in the context.
extern "C" ibv_context* __wrap_ibv_open_device(ibv_device* device) {
  ibv_context* context = __real_ibv_open_device(device);
  static std::once_flag once;
  auto& create = verbs_get_ctx(context)->create_qp_ex;
  std::call_once(once, [&] { real_create_qp_ex = create; });
  create = create_qp_ex_with_quirks;
  return context;
}

extern "C" int __wrap_ibv_query_qp_data_in_order(ibv_qp* /*qp*/, ibv_wr_opcode /*op*/, uint32_t /*flags*/) {
  return quirks.writes_in_order ? 1 : 0;
}

extern "C" long __wrap_move_pages(int process, unsigned long count, void** pages, const int* nodes,
                                  int* status, int flags) {
  if (!quirks.hides_placement) return __real_move_pages(process, count, pages, nodes, status, flags);
  errno = EPERM;
  return -1;
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace rdmabench {
namespace {

using testing::HasSubstr;

class Quirk : public testing::Test {
 protected:
  void TearDown() override { quirks = {}; }

  static Measurement measure(const std::string& benchmark, std::map<std::string, std::string> sweeps) {
    sweeps.insert({{"op", "write"}, {"transport", "rc"}, {"size", "64"}});
    PointRunner point_runner({.meet = {.timeout = std::chrono::seconds(60)}});
    const Point point = point_runner.plan(find_benchmark(benchmark), sweeps).front();
    return point_runner.repeat(point_runner.prepare(point, {.iterations = 20, .warmup = Duration(1)}), 1,
                               true);
  }
};

TEST_F(Quirk, AQueueThatIsShallowerThanAskedForIsRefused) {
  quirks.most_granted = 100;
  EXPECT_EQ(measure("bandwidth", {{"depth", "100"}}).repetition.total.operations, 20);
  const auto too_deep = [] { measure("bandwidth", {{"depth", "101"}}); };
  EXPECT_THAT(too_deep, testing::ThrowsMessage<Unsupported>(HasSubstr("the driver granted less")));
  const auto classic = [](const char* depth) {
    return measure("bandwidth", {{"depth", depth}, {"post_api", "post-send"}});
  };
  EXPECT_EQ(classic("100").repetition.total.operations, 20);
  const auto classic_too_deep = [&] { classic("101"); };
  EXPECT_THAT(classic_too_deep, testing::ThrowsMessage<Unsupported>(HasSubstr("the driver granted less")));
}

TEST_F(Quirk, WatchingALastByteThatMayLandEarlyGetsAWarning) {
  const auto warning = testing::Contains(HasSubstr("last byte lands last"));
  EXPECT_THAT(measure("latency", {}).warnings, testing::Not(warning));
  quirks.writes_in_order = false;
  EXPECT_THAT(measure("latency", {}).warnings, warning);
  EXPECT_THAT(measure("latency", {{"op", "write-imm"}}).warnings, testing::Not(warning));
}

TEST_F(Quirk, PlacementThatTheKernelHidesIsUnknownAndNoFailure) {
  quirks.hides_placement = true;
  const Measurement measurement = measure("bandwidth", {});
  ASSERT_FALSE(measurement.placement.empty());
  for (const Placement& placement : measurement.placement) EXPECT_EQ(placement.memory_node, std::nullopt);
}

}  // namespace
}  // namespace rdmabench
