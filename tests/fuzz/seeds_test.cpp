#include <filesystem>

#include "tests/fuzz/targets.hpp"
#include "tests/unit/common/scratch_folder.hpp"

namespace rdmabench {
namespace {

// Those named found-* once broke a parser. The others are where fuzzing starts, so they must be valid.
TEST(FuzzSeeds, AreAcceptedOrRefusedCleanly) {
  for (const auto& [name, target] : fuzz_targets()) {
    for (const auto& seed : std::filesystem::directory_iterator(std::filesystem::path(SEEDS_FOLDER) / name)) {
      SCOPED_TRACE(seed.path().string());
      const bool is_valid = target(contents(seed.path()));
      EXPECT_TRUE(is_valid || seed.path().filename().string().starts_with("found-"));
    }
  }
}

}  // namespace
}  // namespace rdmabench
