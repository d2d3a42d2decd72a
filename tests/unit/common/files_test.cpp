// Output files, and sysfs.

#include "common/files.hpp"

#include <gmock/gmock.h>

#include <filesystem>

#include "common/error.hpp"
#include "common/sysfs.hpp"
#include "tests/unit/common/scratch_folder.hpp"

namespace rdmabench {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST_F(Files, CheckWritableChangesNothingAndNamesTheFlag) {
  put("old", "baseline");
  for (const char* path : {"old", "new", "/dev/null"}) EXPECT_NO_THROW(check_writable(path, "-o")) << path;
  for (const char* path : {"", ".", "missing/file", "old/file"}) {
    EXPECT_THAT([&] { check_writable(path, "-o"); }, ThrowsMessage<UsageError>(HasSubstr("give -o"))) << path;
  }
  EXPECT_THAT(list_folder("."), ElementsAre("old"));
  EXPECT_EQ(contents("old"), "baseline");
}

TEST_F(Files, BackupsNeverOverwrite) {
  EXPECT_FALSE(keep_backup("result"));
  for (const std::string number : {"1", "2"}) {
    put("result", number);
    EXPECT_EQ(keep_backup("result"), "result." + number);
  }
  EXPECT_THAT(list_folder("."), ElementsAre("result.1", "result.2"));
  EXPECT_EQ(contents("result.1"), "1");
}

TEST_F(Files, AFailedReplacementLeavesTheOldContents) {
  replace_file("result", [](OutputFile& file) { file.write("old"); });
  const auto write_half = [](OutputFile& file) {
    file.write("ne");
    throw RunEnded("stopped");
  };
  EXPECT_THROW(replace_file("result", write_half), RunEnded);
  EXPECT_EQ(contents("result"), "old");
  EXPECT_THAT(list_folder("."), ElementsAre("result"));
  EXPECT_THAT([] { OutputFile("/dev/full").write("x"); },
              ThrowsMessage<RunEnded>(HasSubstr("free some space")));
}

TEST_F(Files, SysfsValuesAreOptional) {
  put("speed", " 16 GT/s\n");
  put("blank", "\n");
  put("info", "model : 1\nmodel name\t: A: B\n");
  fs::create_symlink("../drivers/mlx5_core", "driver");
  EXPECT_EQ(read_text("speed"), "16 GT/s");
  EXPECT_EQ(read_number("speed"), 16);
  EXPECT_EQ(read_field("info", "model name"), "A: B");
  EXPECT_EQ(read_link_name("driver"), "mlx5_core");
  EXPECT_FALSE(read_text("blank") || read_text("missing") || read_text(".") || read_number("info") ||
               read_link_name("speed") || read_field("info", "name"));
  EXPECT_THAT(list_folder("missing"), ElementsAre());
}

}  // namespace
}  // namespace rdmabench
