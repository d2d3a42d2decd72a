#include <gmock/gmock.h>

#include <set>

#include "common/error.hpp"
#include "harness/kernels/client_server.hpp"
#include "harness/verbs/slot_layout.hpp"
#include "tests/unit/plan/planning.hpp"

namespace rdmabench {
namespace {

std::vector<std::string> values_swept(const std::string& axis, const std::string& text) {
  std::vector<std::string> values;
  for (const SweepItem& item : parse_sweep(*find_axis(axis), text)) values.push_back(to_text(item.value));
  return values;
}

TEST(Axes, RatesAreDecimalAndKeepTheirKind) {
  EXPECT_THAT(values_swept("rate", "2Mops,1.5k,3 kops/s"), testing::ElementsAre("2000000", "1500", "3000"));
  EXPECT_THAT(values_swept("rate", "1gbps..2Gb/s+500Mbit/s"),
              testing::ElementsAre("1000000000bps", "1500000000bps", "2000000000bps"));
  for (const char* bad : {"0", "0bps", "1GBps", "1GB", "1Mops..9Gbps", "fast"})
    EXPECT_THROW(values_swept("rate", bad), UsageError) << bad;
}

TEST(Axes, TimesAreInNanosecondsUnderAFlagWithoutTheUnit) {
  EXPECT_EQ(find_axis("compute")->flag(), "--compute");
  EXPECT_THAT(values_swept("compute_ns", "0,1us..4us"), testing::ElementsAre("0", "1000", "2000", "4000"));
  EXPECT_THROW(values_swept("compute", "5"), UsageError);
}

TEST(Plan, ACallWithoutASizeIsOnePoint) {
  const auto plan = plan_of("setup-cost", {{"call", "create-cq"}});
  ASSERT_EQ(plan.size(), 1);
  EXPECT_EQ(plan.front().name, "setup-cost/call:create-cq/huge_pages:off/size:0");
}

TEST(SlotOrder, VisitsEverySlotOnceWithNoStrideToPrefetch) {
  for (const uint64_t slots : {1, 2, 3, 60, 1024, 5000}) {
    const SlotOrder order(slots, true);
    std::set<uint64_t> places;
    std::multiset<uint64_t> steps;
    for (uint64_t slot = 0; slot < slots; ++slot) {
      places.insert(order.place_of(slot));
      steps.insert((order.place_of((slot + 1) % slots) + slots - order.place_of(slot)) % slots);
    }
    EXPECT_EQ(places.size(), slots);
    EXPECT_EQ(*places.rbegin(), slots - 1);
    for (const uint64_t step : steps) EXPECT_LE(steps.count(step), 4 + slots / 20) << slots;
  }
}

std::vector<std::vector<uint32_t>> groups_of(const Sweeps& sweeps, const ClientHosts& hosts) {
  const Capabilities port{.max_inline = {{"ud", 0}},
                          .mtu = 1024,
                          .max_message = 1024,
                          .max_qps = 999,
                          .max_depth = 999,
                          .max_cq_entries = 99'999};
  std::vector<std::vector<uint32_t>> client_groups;
  const client_server::Shape shape(resolve(plan_of("ud-fanout", sweeps).front(), {}, {port}, hosts));
  client_groups.reserve(shape.groups.size());
  for (const auto& client_group : shape.groups)
    client_groups.push_back({client_group.rank, client_group.first_client, client_group.clients});
  return client_groups;
}

TEST(ClientServer, ClientsSpreadOverRanksAndThenOverTheCpusThatTheServerLeaves) {
  using Groups = std::vector<std::vector<uint32_t>>;
  EXPECT_EQ(groups_of({{"clients", "7"}}, {.ranks = 2, .cpus = 2}),
            (Groups{{0, 0, 2}, {0, 2, 2}, {1, 4, 2}, {1, 6, 1}}));
  EXPECT_EQ(groups_of({{"clients", "7"}}, {.ranks = 1, .cpus = 2, .beside_server = true}),
            (Groups{{0, 0, 7}}));
  EXPECT_EQ(groups_of({{"clients", "2"}}, {.ranks = 5, .cpus = 8}), (Groups{{0, 0, 1}, {1, 1, 1}}));
}

}  // namespace
}  // namespace rdmabench
