// Units, ranges and other text that users type or read.

#include "common/text.hpp"

#include <gmock/gmock.h>

#include "common/error.hpp"
#include "common/host.hpp"
#include "common/range.hpp"
#include "common/units.hpp"

namespace rdmabench {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Units, SizesAreBinaryAndCountsDecimal) {
  for (const char* text : {"4096", "4K", "4k", "4KB", " 4 KiB ", "0x1000", "4096B"}) {
    EXPECT_EQ(parse_size(text), 4096) << text;
  }
  EXPECT_EQ(parse_size("0"), 0);
  EXPECT_EQ(parse_size("010"), 10);
  EXPECT_EQ(parse_size("1.5M"), 1'572'864);
  EXPECT_EQ(parse_size("8G"), int64_t{8} << 30);
  for (const char* text : {"5000000", "5M", "5e6", "5000k"}) EXPECT_EQ(parse_count(text), 5'000'000) << text;
  EXPECT_EQ(parse_count("1.1k"), 1100);
}

TEST(Units, TimesCarryAUnitOrAreSeconds) {
  for (const char* text : {"0.5", ".5s", "500ms", "500000us", "500000µs", "5e8ns"}) {
    EXPECT_EQ(parse_duration(text), 500ms) << text;
  }
  EXPECT_EQ(parse_duration("2min"), 120s);
  EXPECT_EQ(parse_duration("1h"), 3600s);
}

TEST(Units, RefuseWhatIsNotAQuantity) {
  for (const char* text :
       {"", " ", "-1", "+1", "K", ".", "4X", "4K4", "nan", "inf", "1e30", "1e9999", "1,5"}) {
    EXPECT_THROW(parse_size(text), UsageError) << text;
    EXPECT_THROW(parse_count(text), UsageError) << text;
    EXPECT_THROW(parse_duration(text), UsageError) << text;
  }
  EXPECT_THAT([] { parse_size("1.5"); }, ThrowsMessage<UsageError>(HasSubstr("write it like 64, 4K")));
  EXPECT_THROW(parse_count("4KiB"), UsageError);
}

TEST(Units, SizesAreShownExactly) {
  EXPECT_EQ(format_size(0), "0 B");
  EXPECT_EQ(format_size(4100), "4100 B");
  EXPECT_EQ(format_size(1536 * kibibyte), "1536 KiB");
  EXPECT_EQ(format_size(2048 * gibibyte), "2048 GiB");
  for (int64_t bytes = 1; bytes < 1024 * gibibyte; bytes *= 6)
    EXPECT_EQ(parse_size(format_size(bytes)), bytes);
}

TEST(Units, FiguresKeepThreeDigitsAcrossRounding) {
  EXPECT_EQ(format_time(9.996), "10.0 ns");
  EXPECT_EQ(format_time(99.96), "100 ns");
  EXPECT_EQ(format_time(999.4), "999 ns");
  EXPECT_EQ(format_time(999.6), "1.00 us");
  EXPECT_EQ(format_duration(20ms), "20.0 ms");
  EXPECT_EQ(format_duration(1h), "3600 s");
  EXPECT_EQ(format_rate(12.34e6, "ops/s"), "12.3 Mops/s");
  EXPECT_EQ(format_rate(999.9e6, "b/s"), "1.00 Gb/s");
}

TEST(Range, DoublesOrSteps) {
  EXPECT_THAT(expand_range("4K"), ElementsAre(4096));
  EXPECT_THAT(expand_range("0..8"), ElementsAre(0, 1, 2, 4, 8));
  EXPECT_THAT(expand_range("3..20"), ElementsAre(3, 6, 12));
  EXPECT_THAT(expand_range("5..5"), ElementsAre(5));
  EXPECT_THAT(expand_range("0..40+16"), ElementsAre(0, 16, 32));
  EXPECT_THAT(expand_range("1K..3K+1K"), ElementsAre(1024, 2048, 3072));
  EXPECT_EQ(expand_range("2..8M").size(), 23);
  EXPECT_EQ(expand_range("1..1e18").back(), int64_t{1} << 59);
}

TEST(Range, SaysWhatIsMalformed) {
  for (const auto& [text, cause] : {std::pair{"8..2", "runs backwards"},
                                    {"..8", "no valid first value"},
                                    {"1..", "no valid last value"},
                                    {"1..2..4", "no valid last value"},
                                    {"1..8+", "no valid step"},
                                    {"1..8+0", "step of 0"},
                                    {"1...8", "too many dots"},
                                    {"0..1G+1", "larger step"}}) {
    EXPECT_THAT([spelled = text] { expand_range(spelled); }, ThrowsMessage<UsageError>(HasSubstr(cause)));
  }
}

TEST(Range, CpuListsKeepTheirOrderWithoutRepeats) {
  EXPECT_THAT(expand_cpu_list("8, 0-2,1"), ElementsAre(8, 0, 1, 2));
  for (const char* text : {"", "1,", "-1", "3-1", "1-2-3", "a", "0-99999999"}) {
    EXPECT_THROW(expand_cpu_list(text), UsageError) << text;
  }
}

TEST(Text, SplitsTrimsAndReadsNumbers) {
  EXPECT_THAT(split(" a ,,b\n", ','), ElementsAre("a", "", "b"));
  EXPECT_THAT(split("", ','), ElementsAre(""));
  EXPECT_EQ(upper_case("rc") + lower_case("UD"), "RCud");
  EXPECT_EQ(to_unsigned("18446744073709551615"), UINT64_MAX);
  for (const char* text : {"", "-1", "1 ", "0x1", "18446744073709551616"})
    EXPECT_FALSE(to_unsigned(text)) << text;
}

TEST(Text, PrintableRemovesControlsAndKeepsOtherCharacters) {
  EXPECT_EQ(printable("a\n\033[2J\x7f"), "a  [2J ");
  EXPECT_EQ(printable("a\u009b2J"), "a 2J");
  EXPECT_EQ(printable("µs Û 日本"), "µs Û 日本");
}

TEST(Text, DevicesThatAreNotHardwareSaySo) {
  EXPECT_EQ(describe_device({.name = "mlx5_0", .kind = "hardware", .port = 2}), "mlx5_0 port 2");
  EXPECT_THAT(describe_device({.name = "rxe0", .kind = "software"}), HasSubstr("not hardware"));
  EXPECT_THAT(describe_device({.name = "sim0", .kind = "simulated", .profile = "ideal"}),
              HasSubstr("profile ideal: not hardware"));
}

}  // namespace
}  // namespace rdmabench
