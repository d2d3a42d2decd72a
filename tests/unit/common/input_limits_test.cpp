#include <gmock/gmock.h>

#include "common/error.hpp"
#include "common/json.hpp"
#include "common/json_shape.hpp"
#include "common/point_filter.hpp"
#include "common/quota.hpp"
#include "common/range.hpp"
#include "common/result_file.hpp"
#include "common/units.hpp"
#include "common/user_file.hpp"
#include "tests/unit/common/scratch_folder.hpp"

namespace rdmabench {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::ThrowsMessage;

auto is_refused_with(const std::string& words) {
  return ThrowsMessage<UsageError>(HasSubstr(words));
}

std::string nested(size_t depth) {
  return std::string(depth, '[') + std::string(depth, ']');
}

std::string object_of(size_t members) {
  std::string text = R"({"first":0)";
  for (size_t member = 1; member < members; ++member) text += ",\"" + std::to_string(member) + "\":0";
  return text + '}';
}

TEST(JsonShapes, AreRefusedJustPastTheLimits) {
  EXPECT_FALSE(JsonShape(nested(deepest_nesting)).excess);
  EXPECT_EQ(JsonShape(nested(deepest_nesting + 1)).excess, "nests over 64 deep");
  EXPECT_FALSE(JsonShape('[' + object_of(most_members) + ',' + object_of(most_members) + ']').excess);
  EXPECT_EQ(JsonShape(object_of(most_members + 1)).excess, "has an object of over 4096 members");
}

TEST(JsonIntegers, ThatDoNotFitAreRefusedAndNeverWrapped) {
  EXPECT_EQ(Json::parse("2147483647").get<int>(), INT32_MAX);
  EXPECT_EQ(Json::parse("-2147483648.0").get<int>(), INT32_MIN);
  EXPECT_EQ(Json::parse("18446744073709551615").get<uint64_t>(), UINT64_MAX);
  for (const char* text : {"2147483648", "4294967297", "-2147483649", "2147483648.0", "1e126"})
    EXPECT_THROW(Json::parse(text).get<int>(), Json::out_of_range) << text;
  for (const char* text : {"-1", "-1.0", "18446744073709551616"})
    EXPECT_THROW(Json::parse(text).get<uint64_t>(), Json::out_of_range) << text;
  EXPECT_THROW(Json::parse("[256]").get<std::vector<uint8_t>>(), Json::out_of_range);
  EXPECT_THROW(Json("7").get<int>(), Json::type_error);
}

TEST(JsonShapes, LeaveOutStringsAndComments) {
  const std::string deep(100, '[');
  EXPECT_FALSE(JsonShape("[\"\\\"" + deep + "\", /*" + deep + "*/ 1] //" + deep).excess);
  for (const char* hiding : {"/* \" */", "// \"\n", "// \"\r", R"("\\")"})
    EXPECT_TRUE(JsonShape(hiding + deep).excess) << hiding;
}

TEST_F(Files, ThatAreTooLargeAreRefusedUnread) {
  put("sparse", "{");
  std::filesystem::resize_file("sparse", largest_user_file + 1);
  EXPECT_THAT([] { read_user_text("sparse"); }, is_refused_with("is over 2 GiB"));
  EXPECT_THAT([] { read_user_text("/dev/zero"); }, is_refused_with("not UTF-8 text"));
  EXPECT_THAT([] { read_user_text("/dev/urandom", mebibyte); }, is_refused_with("is over 1 MiB"));
  put("exact", "1234");
  EXPECT_EQ(read_user_text("exact", 4), "1234");
}

TEST_F(Files, AJournalHasTheSameLimits) {
  put("deep", "{\"run\":" + nested(100'000) + "}\n");
  EXPECT_THAT([] { read_journal("deep"); }, is_refused_with("not a journal"));
  const std::string label(200'000, 'x');
  const ResultFile run("r.json", {.label = label});
  EXPECT_EQ(read_journal("r.json.journal").label, label);
  put("later", contents("r.json.journal") + nested(100'000) + '\n');
  EXPECT_THAT([] { read_journal("later"); }, is_refused_with("line 2 of 'later' is damaged (it nests"));
}

TEST(PointFilters, ThatWouldExplodeAreRefused) {
  for (const std::string& expression :
       {std::string("((a{200}){200}){200}"), std::string("([)]{99}[[:alpha:])]){99}"),
        std::string(100'000, '('), std::string(R"(()\1\1+)")}) {
    EXPECT_THAT([&] { PointFilter{expression}; }, is_refused_with("not a regular expression"))
        << expression.substr(0, 40);
  }
  EXPECT_THAT([] { PointFilter(std::string(mebibyte + 1, 'a')); }, is_refused_with("simpler"));
}

TEST(PointFilters, ThatOnlyLookCostlyWork) {
  EXPECT_TRUE(PointFilter('a' + std::string(40, '+')).takes("latency"));
  EXPECT_FALSE(PointFilter("(a*)*(a|aa)+b").takes(std::string(10'000, 'a')));
  std::vector<std::string> names;
  names.reserve(5000);
  for (int qps = 0; qps < 5000; ++qps) names.push_back("bandwidth/qps:" + std::to_string(qps) + "/size:64");
  EXPECT_TRUE(PointFilter(expression_for(names)).takes(names.back()));
}

TEST(PointFilters, HaveThePosixSyntax) {
  for (const char* expression :
       {"size:[[:digit:]]{2}$", "[]z]e", "^(|x)lat", R"(\bsize:\w+)", R"(y\/s)", "-[^a-z/:0-9]"})
    EXPECT_TRUE(PointFilter(expression).takes("latency/size:64")) << expression;
  EXPECT_TRUE(PointFilter(R"(^(latency|inline)/.*size:[0-9]{2,4}(/[a-z_]+:[^/]+)*\+?$)")
                  .takes("latency/size:64/qps:2"));
}

TEST(Spellings, ThatAreOrdinaryWork) {
  for (const char* text : {"4k", "4K", "4 KiB", "4kb", "4Ki", " 4096 bytes\r", "0x1000", "4.096e3"})
    EXPECT_EQ(parse_size(text), 4096) << text;
  for (const char* text :
       {"120", "2min", "2 minutes", "120 Seconds", "120000 msec", "1.2e8\u03bcs", "1.2e8\u00b5s"})
    EXPECT_EQ(parse_duration(text), 2min) << text;
  EXPECT_EQ(parse_size("1T"), 1024 * gibibyte);
  EXPECT_EQ(expand_cpu_list("0-65535,0-65535").size(), 65'536);
  EXPECT_THAT([] { parse_size(std::string("4\0k", 3)); }, testing::Throws<UsageError>());
}

}  // namespace
}  // namespace rdmabench
