#include <gmock/gmock.h>

#include <numeric>
#include <set>

#include "benchmarks/mix/layout.hpp"
#include "common/error.hpp"
#include "tests/unit/common/scratch_folder.hpp"

namespace rdmabench::mix {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::ThrowsMessage;

Params params_of(const std::string& entries, int64_t lap) {
  Params params = default_params();
  params.set(mix_axis, normalize_mix(entries));
  params.set(lap_axis, lap);
  params.set(axis::qps, 1);
  return params;
}

std::vector<uint32_t> classes_in_order(const Lap& lap) {
  std::vector<uint32_t> order;
  std::ranges::transform(lap.requests, std::back_inserter(order), &Request::of_class);
  return order;
}

TEST(Mix, HasOneSpelling) {
  for (const char* typed : {"90% read 64, 10% write 64K", " 90 %  READ 64B ,10.0%write 64 KiB",
                            "90% read\t0x40, 10% write 65536"})
    EXPECT_EQ(normalize_mix(typed), "90% read 64, 10% write 64K");
  EXPECT_EQ(normalize_mix("100% Fetch_Add"), "fetch-add 8");
  EXPECT_EQ(normalize_mix("33.3% read, 33.3% write, 33.3% send 4100"),
            "33.3% read, 33.3% write, 33.3% send 4100");
  EXPECT_EQ(normalize_sequence("write 4096, fenced send 0"), "write 4K, send 0 fence");
}

TEST(Mix, NamesEachMistake) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"90% read 64, 20% write 64", "add up to 110%"},
      {"90% read 64, write 64", "only some entries"},
      {"50% read 64, 50% read 64", "appears twice"},
      {"0% read, 100% write", "not a valid share"},
      {"nan% read", "not a valid share"},
      {"90 read 64", "'90' is not an operation"},
      {"reed 64", "'reed' is not an operation"},
      {"read 64,", "has no operation"},
      {"read 64 write 64", "not a whole number"},
      {"fetch-add 16", "8 bytes"},
      {"write 3G", "up to 2 GiB"}};
  for (const auto& item : cases)
    EXPECT_THAT([&] { normalize_mix(item.first); }, ThrowsMessage<UsageError>(HasSubstr(item.second)))
        << item.first;
  EXPECT_THAT([] { normalize_sequence("50% write, 50% send"); },
              ThrowsMessage<UsageError>(HasSubstr("run mix")));
}

TEST(Mix, TheSharesAreExactAmongAllRequestsAndAmongTheSignalled) {
  Lap lap(params_of("90% read 64, 10% write 64K", 640));
  lap.shuffle(7, 64);
  const std::vector<uint32_t> order = classes_in_order(lap);
  EXPECT_EQ(std::ranges::count(order, 1), 64);
  int signalled_writes = 0;
  for (size_t place = 63; place < order.size(); place += 64)
    signalled_writes += static_cast<int>(order[place]);
  EXPECT_EQ(signalled_writes, 1);
  EXPECT_FALSE(lap.classes[1].is_oversampled);
}

TEST(Mix, TheSeedDecidesTheOrder) {
  const auto order_for = [](uint64_t seed) {
    Lap lap(params_of("read, write, send", 192));
    lap.shuffle(seed, 4);
    return classes_in_order(lap);
  };
  EXPECT_EQ(order_for(1), order_for(1));
  EXPECT_NE(order_for(1), order_for(2));
  EXPECT_FALSE(std::ranges::is_sorted(order_for(1)));
}

TEST(Mix, APartOfALapHasTheSharesToo) {
  Lap lap(params_of("98% read 64, 2% write 1M", 6400));
  lap.shuffle(7, 1);
  const std::vector<uint32_t> order = classes_in_order(lap);
  for (auto stretch = order.begin(); stretch != order.end(); stretch += 256)
    EXPECT_THAT(std::count(stretch, stretch + 256, 1), testing::AnyOf(5, 6));
}

TEST(Mix, ARareClassIsTimedButKeptOutOfTheTotal) {
  Lap lap(params_of("99.9% read 64, 0.1% write 64", 1024));
  lap.shuffle(7, 64);
  const std::vector<uint32_t> order = classes_in_order(lap);
  EXPECT_EQ(std::ranges::count(order, 1), 1);
  EXPECT_EQ((std::ranges::find(order, 1) - order.begin()) % 64, 63);
  EXPECT_TRUE(lap.classes[1].is_oversampled);
}

TEST(Mix, TheRequestsReachEveryRegionAndStayInsideIt) {
  for (const auto& [qps, regions, cells] :
       {std::tuple{1, 100, 7}, {5, 3, 11}, {7, 7, 2}, {3, 64, 64}, {40, 9, 4}}) {
    Params params = params_of("write 64", 128);
    params.set(axis::qps, qps);
    params.set(axis::regions, regions);
    params.set(axis::working_set, 64 * cells);
    const Layout layout(params, Lap(params));
    std::set<uint64_t> reached;
    for (int request = 0; request < 128 * qps; ++request) {
      const auto [cell, region] = layout.place_of(request % qps, request / qps);
      reached.insert(region);
      const int parts = std::min(regions, cells);
      EXPECT_EQ(std::min<uint64_t>(cell / (cells / parts), parts - 1), region % parts);
    }
    EXPECT_EQ(reached.size(), regions);
  }
}

TEST(SizeDistribution, SlicesKeepStepsAndTheMean) {
  EXPECT_THAT(SizeDistribution("a=0:0 400:100").slices(4), ElementsAre(50, 150, 250, 350));
  EXPECT_THAT(SizeDistribution("a=64:75 4096:75 4096:100").slices(4), ElementsAre(64, 64, 64, 4096));
  // One message in a million is 1 GB long, which adds 1,000 B to the mean.
  const auto sizes = SizeDistribution("a=100:99.9999 1000000100:99.9999 1000000100:100").slices(1000);
  EXPECT_NEAR(std::reduce(sizes.begin(), sizes.end(), 0.0) / 1000, 1100, 0.01);
}

class SizeFile : public Files {
 protected:
  static std::string loaded(const std::string& text) {
    put("web sizes.txt", text);
    return load_sizes("web sizes.txt");
  }
};

TEST_F(SizeFile, ReadsAsPeopleSaveIt) {
  const std::string clean = loaded("0 0\n4096 22.5\n2000000 100\n");
  EXPECT_THAT(clean, testing::MatchesRegex("web_sizes-[0-9a-f]{6}=0:0 4096:22.5 2000000:100"));
  EXPECT_EQ(normalize_sizes(clean), clean);
  for (const char* text :
       {"0\t0\n4096\t0.225\n2e+06\t1", "\xef\xbb\xbfsize,cdf\r\n0,0\r\n4096,0.225\r\n2000000,1\r\n,\r\n",
        "Sizes\n\n\"size\";\"share\"\n0;0%\n4 KiB;22,5%\n2000000;100%\n",
        "# mean\n776000.5\n  0   0\n4K, 22.5 # a page\n2000000 100\n\n"})
    EXPECT_EQ(loaded(text), clean) << text;
  EXPECT_NE(sizes_axis.label(loaded("0 0\n4096 23\n2000000 100\n")), sizes_axis.label(clean));
  EXPECT_THAT(loaded("64 0.5\n128 0.99999\n"), EndsWith(" 128:100"));
}

TEST_F(SizeFile, NamesEachMistake) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "has no rows"},
      {"6 1 0.15\n13 1 1\n", "line 1: it has 3 columns"},
      {"64 50\n128 30\n256 20\n", "line 2: the size or the share decreases"},
      {"0.5 64\n1 4096\n", "in the second column"},
      {"64 0.5\n128 0.8\n", "ends at a share of 0.8"},
      {"64,\n128,1\n", "line 2: the row before it has no share"},
      {"n/a,0.5\n128,1\n", "line 1: 'n/a' is not"},
      {"4.096;0,5\n8.192;1\n", "thousands or a fraction"},
      {"64 half\n", "'half' is not a valid share"},
      {"-64 0.5\n128 1\n", "line 1"}};
  for (const auto& item : cases)
    EXPECT_THAT([&] { loaded(item.first); }, ThrowsMessage<UsageError>(HasSubstr(item.second))) << item.first;
}

TEST_F(SizeFile, APlanCannotMakeAnAgentReadOne) {
  loaded("0 0\n64 1\n");
  EXPECT_FALSE(sizes_axis.accepts("web sizes.txt"));
}

}  // namespace
}  // namespace rdmabench::mix
