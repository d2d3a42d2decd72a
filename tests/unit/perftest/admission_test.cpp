#include "tools/perftest/admission.hpp"

#include <gmock/gmock.h>

#include "common/error.hpp"
#include "tests/unit/harness/made_up.hpp"
#include "tests/unit/perftest/typed.hpp"

namespace rdmabench::stand_in {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

const End& write_server() {
  static const End server{typed("ib_write_bw -d nic0 -x 3"), "host"};
  return server;
}

Order honest_order() {
  const Params params =
      params_of("bandwidth", {{"op", "write"}, {"transport", "rc"}, {"size", "64K"}, {"qps", "1"}});
  const EndOrder own{.rank = 1, .cpus = {Topology::get().cpus.front().id}, .memory = "host"};
  return {.groups = {{params.values()}}, .flows = {{.source = {.rank = 0}, .target = own}}};
}

Order order_with(const std::vector<std::pair<std::string, Value>>& values) {
  Order order = honest_order();
  Params params(order.groups.front().params);
  for (const auto& [name, value] : values) params.set(name, value);
  order.groups.front().params = params.values();
  return order;
}

void expect_refusal(const Order& order, const std::string& what) {
  EXPECT_THAT([&] { admit_order(write_server(), order); }, ThrowsMessage<RunEnded>(HasSubstr(what)));
}

TEST(Admission, TakesOnlyTheTestThatItsCommandLineNames) {
  EXPECT_NO_THROW(admit_order(write_server(), honest_order()));
  expect_refusal(order_with({{"op", "read"}}), "another op");
  expect_refusal(order_with({{"loop", "rpc"}}), "another loop");
  expect_refusal(order_with({{"transport", "uc"}}), "another transport");
  expect_refusal(order_with({{"qps", 2}}), "another qps");
  expect_refusal(order_with({{"targets", 2}}), "more targets");
  expect_refusal(order_with({{"dc_streams", 2}}), "more targets or streams");
  expect_refusal(order_with({{"threads", 2}}), "another threads");
  expect_refusal(order_with({{"align", 2 * mebibyte}}), "another align");
  expect_refusal(order_with({{"regions", 4}}), "regions");
  expect_refusal(order_with({{"size", 65537}}), "larger messages");
  expect_refusal(order_with({{"depth", 1 << 20}}), "deeper queues");
  expect_refusal(order_with({{"working_set", mebibyte}}), "more buffers");
}

TEST(Admission, BoundsTheBuffersOfACheckRun) {
  EXPECT_NO_THROW(
      admit_order(write_server(), order_with({{"working_set", 64 * mebibyte}, {"check_rounds", 1}})));
  EXPECT_THROW(admit_order(write_server(), order_with({{"working_set", 65 * mebibyte}, {"check_rounds", 1}})),
               Unsupported);
}

TEST(Admission, TakesNoOtherFlowsMemoryOrCpus) {
  const auto changed = [](const std::function<void(Order&)>& change) {
    Order order = honest_order();
    change(order);
    return order;
  };
  expect_refusal(changed([](Order& order) { order.flows.push_back(order.flows.front()); }), "other flows");
  expect_refusal(changed([](Order& order) { std::swap(order.flows[0].source, order.flows[0].target); }),
                 "another direction");
  expect_refusal(changed([](Order& order) { order.flows[0].source.rank = 1; }), "another direction");
  expect_refusal(changed([](Order& order) { order.flows[0].target.memory = "cuda:0"; }), "other memory");
  expect_refusal({.gpus = {{0, "cuda"}}}, "other memory");
  expect_refusal(changed([](Order& order) { order.flows[0].target.cpus = {1 << 20}; }), "other CPUs");
}

TEST(Admission, OpensOnlyItsOwnPort) {
  const PortRequest offered{.devices = {"nic0"}, .ports = {1}, .gid_index = 3};
  const auto admit = [&](const std::string& device, int port, int gid_index) {
    admit_ports(write_server(), offered,
                {{{1, {{.info = {.name = device, .port = port}, .gid = Gid{.index = gid_index}}}}}});
  };
  EXPECT_NO_THROW(admit("nic0", 1, 3));
  EXPECT_THROW(admit("nic1", 1, 3), RunEnded);
  EXPECT_THROW(admit("nic0", 2, 3), RunEnded);
  EXPECT_THROW(admit("nic0", 1, 0), RunEnded);
}

}  // namespace
}  // namespace rdmabench::stand_in
