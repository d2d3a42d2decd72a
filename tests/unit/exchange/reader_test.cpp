// Files as people save them, and results read back.

#include <gmock/gmock.h>

#include "common/error.hpp"
#include "common/json.hpp"
#include "common/result_file.hpp"
#include "common/result_reader.hpp"
#include "common/user_file.hpp"
#include "tests/unit/common/scratch_folder.hpp"
#include "tests/unit/report/made_up_results.hpp"

namespace rdmabench {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

const std::string stored_sample = FORMATS_FOLDER "/result-1.json";

template <typename Unit>
std::string wide_bytes(std::basic_string_view<Unit> text, bool big_endian) {
  std::string bytes;
  for (const Unit unit : text) {
    for (size_t index = 0; index < sizeof(Unit); ++index)
      bytes += static_cast<char>(unit >> (8 * (big_endian ? sizeof(Unit) - 1 - index : index)));
  }
  return bytes;
}

class Reader : public Files {
 protected:
  // Point 1 has rates and point 2 latencies.
  static Json small_result() {
    Result result = header_with("simulated");
    result.points = {with_rates(planned_point("rate", {{"size", 8}}), {1e6, 2e6}),
                     with_latencies(planned_point("latency", {}), {200, 300}, 50)};
    write_result("result", result);
    return Json::parse(contents("result"));
  }

  static void expect_refusal(const std::string& bytes, const std::string& cause) {
    put("given", bytes);
    EXPECT_THAT([] { read_result("given"); },
                ThrowsMessage<UsageError>(AllOf(HasSubstr("'given'"), HasSubstr(cause))))
        << bytes.substr(0, 60);
  }
};

TEST_F(Reader, AMarkAndEveryLineEndGiveTheSameText) {
  for (const std::string bytes : {"a 5 µs\n😀\n", "\ufeffa 5 µs\r\n😀\r\n", "a 5 µs\r😀\r"}) {
    put("text", bytes);
    EXPECT_EQ(read_user_text("text"), "a 5 µs\n😀\n");
    EXPECT_EQ(contents("text"), bytes);
  }
}

TEST_F(Reader, WhatIsNotUtf8GetsOneMessage) {
  std::vector<std::string> files = {"a 5 \xb5s\n", "\x1f\x8b\x08", "\x28\xb5\x2f\xfd",
                                    std::string("PK\3\4\x14\0\0\0\x08", 9)};
  for (const bool big_endian : {false, true}) {
    files.push_back(wide_bytes<char16_t>(u"\ufeffa 5 µs\r\n😀\r\n", big_endian));
    files.push_back(wide_bytes<char16_t>(u"a 5 us\r\n", big_endian));
    files.push_back(wide_bytes<char32_t>(U"\ufeffa 5 µs\n😀\n", big_endian));
  }
  for (const std::string& bytes : files)
    expect_refusal(bytes, "is not UTF-8 text; save it as UTF-8, and unpack it first if it is compressed");
}

TEST_F(Reader, TheStoredSampleOpensWhole) {
  const Json stored = Json::parse(contents(stored_sample));
  const Result result = read_result(stored_sample);
  ASSERT_EQ(result.points.size(), stored["points"].size());
  write_result("again", result);
  // Later releases may add more. A flow's percentiles come from its own histogram, which no file keeps.
  const Json again = Json::parse(contents("again")).flatten();
  const Json before = stored.flatten();
  for (const auto& [place, value] : before.items()) {
    if (testing::Value(place, testing::ContainsRegex("^/points/[0-9]+/flows/[0-9]+/metrics/latency")))
      continue;
    EXPECT_EQ(again.value(place, Json()), value) << place;
  }
}

TEST_F(Reader, EveryCutIsCalledTruncated) {
  const std::string text = dump(small_result());
  for (size_t length = 1; length < text.size(); length += 23) {
    for (const std::string& tail : {std::string(), std::string("\n"), std::string(3, '\0')})
      expect_refusal(text.substr(0, length) + tail, "truncated");
  }
  expect_refusal("{\"label\": \"\xc2", "truncated");
}

TEST_F(Reader, ForeignFilesAreNamedForWhatTheyAre) {
  expect_refusal("", "empty");
  expect_refusal("\x1f\x8b\x08", "compressed");
  expect_refusal(" #bytes #iterations\n", "rdmabench import");
  expect_refusal("{\"run\":{}}\n{\"point\":{}}\n", "rdmabench recover");
  expect_refusal("{\"a\": 1]", "not JSON");
  expect_refusal(std::string(100'000, '[') + std::string(100'000, ']'), "nests");
  for (const char* json :
       {"[]", "7", "null", R"({"benchmarks": []})", R"({"format": "rdmabench-comparison"})"})
    expect_refusal(json, "not an rdmabench result");
  expect_refusal(R"({"format": "rdmabench-result", "format_version": 2, "points": 0})", "use a newer one");
  for (const char* path : {"missing", "."})
    EXPECT_THAT([&] { read_result(path); }, ThrowsMessage<UsageError>(HasSubstr("cannot read")));
}

TEST_F(Reader, DamageIsRefusedWithItsPlace) {
  const Json good = small_result();
  const std::vector<std::tuple<std::string, Json, std::string>> damages = {
      {"/format_version", "1", "its heading"},
      {"/format_version", 0, "its heading"},
      {"/hosts", {1}, "'hosts' is not a list"},
      {"/complete", "yes", "its heading"},
      {"/points", Json::object(), "'points' is not a list"},
      {"/points/0/name", "", "no name"},
      {"/points/1/name", "rate/size:8", "the same name"},
      {"/points/0/status", "fine", "none of ok"},
      {"/points/0/params", 3, "'params' is not an object"},
      {"/points/0/repetitions", Json::array(), "point 1 (rate/size:8): it is ok, but has no repetitions"},
      {"/points/0/repetitions/1", 5, "'repetitions' is not a list"},
      {"/points/0/repetitions/1", Json::object(), "has no metrics"},
      {"/points/0/repetitions/1/operations", -5, "'operations' cannot be -5"},
      {"/points/0/repetitions/1/metrics/ops_per_second", -0.5, "'ops_per_second' cannot be -0.5"},
      {"/points/0/repetitions/1/metrics/ops_per_second", 1e300, "'ops_per_second' cannot be"},
      {"/points/0/repetitions/1/metrics/ops_per_second", "fast", "must be number"},
      {"/points/0/repetitions/1/metrics/ops_per_second", true, "must be number"},
      {"/points/1/histogram/count", 7, "does not add up"},
      {"/points/1/histogram/min_ns", 900, "does not add up"},
      {"/points/1/histogram/buckets/0", {1}, "point 2"},
  };
  for (const auto& [place, value, cause] : damages) {
    Json json = good;
    json[Json::json_pointer(place)] = value;
    expect_refusal(dump(json), cause);
  }
  Json json = good;
  json["points"][0].erase("repetitions");
  expect_refusal(dump(json), "no repetitions");
  json.erase("points");
  expect_refusal(dump(json), "no 'points'");
}

TEST_F(Reader, WhatOtherProgramsAndLaterReleasesWriteIsAccepted) {
  Json json = small_result();
  json["novelty"] = {{"a", 1}};
  json["hosts"][1].erase("rank");
  json["points"][0]["novelty"] = {-1};
  json["points"][0]["params"] = {{"size", 8.0}, {"share", 0.5}, {"unset", nullptr}};
  put("given", dump(json));
  const Result result = read_result("given");
  EXPECT_EQ(result.sections.at("novelty"), R"({"a":1})");
  EXPECT_EQ(result.hosts[1].rank, 1);
  EXPECT_EQ(result.points[0].params.items, (Items{{"size", 8}, {"share", "0.5"}}));
}

TEST_F(Reader, TheHistogramCountsThoughTheFirstFlowIsBackground) {
  Json json = small_result();
  Json& flows = json["points"][1]["flows"];
  flows.push_back(Json(flows[0]));
  flows[0]["role"] = "background";
  put("given", dump(json));
  EXPECT_EQ(read_result("given").points[1].pooled_latency().count, 100);
}

}  // namespace
}  // namespace rdmabench
