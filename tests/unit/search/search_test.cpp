#include <gmock/gmock.h>

#include "common/error.hpp"
#include "tests/unit/search/model_nic.hpp"

namespace rdmabench::search {
namespace {

using testing::HasSubstr;

// Those of the profile's keys that are not given have values like a real NIC's.
Json nic_with(const std::string& keys) {
  Json profile =
      parse_json(R"({"latency_ns": 1500, "link_gbps": 100, "doorbell_ns": 150, "request_ns": 15})");
  profile.update(parse_json("{" + keys + "}"));
  return profile;
}

const std::string caches = R"("qp_cache_entries": 100, "qp_cache_miss_ns": 900, "region_cache_entries": 500,
                              "region_cache_miss_ns": 700)";

Json searched(const std::string& keys, size_t points = 150) {
  return ModelSearch(nic_with(keys), 1, points).run();
}

// In an order that does not depend on which was found first.
std::set<std::map<std::string, std::string>> as_set(const Json& list_of_conditions) {
  std::set<std::map<std::string, std::string>> all;
  for (const Json& conditions : list_of_conditions) {
    std::map<std::string, std::string> one;
    for (const auto& [name, value] : conditions.items()) one[name] = dump(value);
    all.insert(one);
  }
  return all;
}

void expect_finds(const Json& result, const std::string& wanted) {
  Json found = Json::array();
  for (const Json& anomaly : result["anomalies"]) found.push_back(anomaly["conditions"]);
  EXPECT_EQ(as_set(found), as_set(parse_json("[" + wanted + "]")));
  EXPECT_EQ(found.size(), as_set(found).size());
}

class OneAnomaly : public testing::TestWithParam<const char*> {};

TEST_P(OneAnomaly, IsReducedToItsConditionsAmongCacheKneesAndNoise) {
  const Json result = searched(
      caches + R"(, "noise": 0.02, "anomalies": [{"rate_share": 0.5, "when": )" + GetParam() + "}]", 300);
  expect_finds(result, GetParam());
  EXPECT_NEAR(result["anomalies"].at(0)["rate_share"].get<double>(), 0.5, 0.05);
}

INSTANTIATE_TEST_SUITE_P(
    Search, OneAnomaly,
    testing::Values(
        R"({"op": "read", "max_mtu": 1024, "min_size": 16384})",
        R"({"transport": "ud", "min_postlist": 64, "min_depth": 256})",
        R"({"op": "write", "bidirectional": true, "mixed_sizes": true, "min_sges": 3})",
        R"({"transport": "uc", "min_regions": 64, "max_regions": 512})",
        R"({"min_qps": 512, "max_size": 256, "op": "send"})",  // beyond the knee, and as small as it
        R"({"max_depth": 256, "max_postlist": 4})",            // on the loads that measure the peaks
        R"({"bidirectional": false, "max_qps": 8})", R"({"op": "send", "max_size": 128})"));

TEST(Search, GivesEachThresholdWithinAFactorOfTwoAndBothSidesOfIt) {
  const Json result =
      searched(R"("anomalies": [{"rate_share": 0.3, "when": {"min_qps": 23, "max_depth": 700}}])");
  expect_finds(result, R"({"min_qps": 32, "max_depth": 512})");
  const Json& anomaly = result["anomalies"].at(0);
  EXPECT_EQ(anomaly["summary"],
            "Requests with at least 32 QPs and a depth of at most 512 run at 30% of the expected rate.");
  for (const Json& edge : anomaly["edges"]) {
    EXPECT_EQ(edge["outside"]["value"], edge["condition"] == "min_qps" ? 16 : 1024);
    EXPECT_NEAR(edge["inside"]["rate_share"].get<double>(), 0.3, 0.01);
    EXPECT_NEAR(edge["outside"]["rate_share"].get<double>(), 1, 0.01);
  }
  EXPECT_THAT(anomaly["shows"].get<std::string>(), HasSubstr(" --qps 32 "));
  EXPECT_THAT(anomaly["avoids"].get<std::string>(), HasSubstr(" --qps 16 "));
  EXPECT_EQ(result["search"]["suite"]["benchmarks"].size(), 2);
}

TEST(Search, PartsAnomaliesThatOverlapAndHaveOneShare) {
  expect_finds(searched(R"("anomalies": [{"rate_share": 0.3, "when": {"op": "write", "min_postlist": 16}},
                                         {"rate_share": 0.3, "when": {"min_qps": 64, "min_postlist": 4}},
                                         {"rate_share": 0.3, "when": {"bidirectional": true, "max_mtu": 1024}}])",
                        300),
               R"({"op": "write", "min_postlist": 16}, {"min_qps": 64, "min_postlist": 4},
                  {"bidirectional": true, "max_mtu": 1024})");
}

TEST(Search, FindsAWorseAnomalyWithinAMilderOne) {
  expect_finds(searched(R"("anomalies": [{"rate_share": 0.55, "when": {"min_mtu": 2048, "max_qps": 512}},
                                         {"rate_share": 0.2, "when": {"transport": "ud", "min_postlist": 16}}])",
                        300),
               R"({"min_mtu": 2048, "max_qps": 512}, {"transport": "ud", "min_postlist": 16})");
}

TEST(Search, ReducesEverySymptomAndGoesOnAfterIt) {
  for (const auto& [effect, symptom] :
       std::map<std::string, std::string>{{R"("fails": true)", "failure"},
                                          {R"("stalls": true)", "stall"},
                                          {R"("corrupt": 1)", "damage"},
                                          {R"("pauses": true)", "pauses"},
                                          {R"("retransmits": true)", "retransmissions"},
                                          {R"("tail_ns": 1e6)", "tail"}}) {
    const Json result =
        searched(R"("anomalies": [{"when": {"op": "read", "min_qps": 8}, )" + effect +
                 R"(}, {"when": {"transport": "uc", "min_regions": 32}, "rate_share": 0.4}])");
    expect_finds(result, R"({"op": "read", "min_qps": 8}, {"transport": "uc", "min_regions": 32})");
    for (const Json& find : result["anomalies"])
      EXPECT_EQ(find["symptoms"], Json::array({find["conditions"].contains("op") ? symptom : "slow"}));
  }
}

TEST(Search, ReportsAFixedCostThatOnlyDeepReceiveQueuesHave) {
  const Json result =
      searched(R"("anomalies": [{"when": {"op": "send", "min_depth": 1024}, "recv_miss_ns": 1000}])");
  ASSERT_EQ(result["anomalies"].size(), 1);
  EXPECT_EQ(result["anomalies"][0]["conditions"]["op"], "send");
  EXPECT_EQ(result["anomalies"][0]["conditions"]["min_depth"], 1024);
}

TEST(Search, ReportsOneFailureThatNeverComesBackAsUnconfirmed) {
  const Json result = searched(R"("fail_after": 30)");
  ASSERT_EQ(result["anomalies"].size(), 1);
  EXPECT_EQ(result["anomalies"][0]["confirmed"], false);
  EXPECT_THAT(result["anomalies"][0]["summary"].get<std::string>(), HasSubstr("not every time"));
}

TEST(Search, GivesOneFindWhereEverythingFails) {
  expect_finds(searched(R"("anomalies": [{"when": {}, "corrupt": 1}])"), "{}");
}

TEST(Search, TakesNoOrdinaryLimitForAnAnomaly) {
  for (const auto& [keys, excuse] :
       std::map<std::string, std::string>{{caches + R"(, "noise": 0.04)", "fixed_cost"},
                                          {R"("read_ns": 100)", "fixed_cost"},
                                          {R"("cpu_ns": 30)", "cpu"},
                                          {R"("disturbed_share": 0.6)", "cpu"},
                                          {R"("pcie_gbps": 60)", "pcie"}}) {
    const Json result = searched(keys);
    expect_finds(result, "");
    EXPECT_FALSE(result["search"]["ruled_out"][excuse].empty()) << keys;
    EXPECT_EQ(result["search"]["verdict"], "none") << keys;
  }
}

TEST(Search, CannotTellWithoutEvidence) {
  EXPECT_EQ(searched("", 15)["search"]["verdict"], "cannot_tell");
  const Json result = searched(R"("cpu_ns": 100000)");
  EXPECT_EQ(result["search"]["verdict"], "cannot_tell");
  EXPECT_THAT(result["search"]["summary"].back().get<std::string>(), HasSubstr("the CPU limited the rate"));
}

TEST(Search, ClaimsNoLowRateThatItHadNoTimeToConfirm) {
  const Json result =
      searched(R"("anomalies": [{"when": {"op": "read", "min_qps": 8}, "rate_share": 0.3}])", 26);
  expect_finds(result, "");
  EXPECT_EQ(result["search"]["counts"]["points"], 26);
  EXPECT_EQ(result["search"]["verdict"], "cannot_tell");
  EXPECT_FALSE(result["search"]["open_suspects"].empty());
}

TEST(Search, KeepsToTheTransportsThatThereAre) {
  expect_finds(
      searched(
          R"("transports": ["ud"], "anomalies": [{"when": {"min_sges": 2, "min_depth": 128}, "rate_share": 0.3}])"),
      R"({"min_sges": 2, "min_depth": 128})");
}

TEST(Search, TakesTheSameCourseWhenResumedAndMeasuresNothingTwice) {
  const Json profile =
      nic_with(caches + R"(, "anomalies": [{"when": {"op": "read", "min_sges": 2}, "rate_share": 0.3}])");
  ModelSearch whole(profile, 7, 120);
  const Json uninterrupted = whole.run();
  for (const int repetitions : {5, 33, 100}) {
    ModelSearch first(profile, 7, 120);
    first.nic.ends_after = repetitions;
    EXPECT_THROW(first.run(), RunEnded);
    ModelSearch second(profile, 7, 120);
    for (const Trial& trial : first.ledger.trials())
      second.ledger.recall({.load = trial.load, .requests = trial.requests, .readings = trial.readings});
    EXPECT_EQ(second.run(), uninterrupted);
    EXPECT_EQ(repetitions + second.nic.repetitions, whole.nic.repetitions);
  }
}

}  // namespace
}  // namespace rdmabench::search
