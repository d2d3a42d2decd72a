#include <fcntl.h>
#include <gmock/gmock.h>

#include "common/error.hpp"
#include "tests/unit/common/scratch_folder.hpp"
#include "tools/copy/copy_result.hpp"
#include "tools/copy/store.hpp"

namespace rdmabench {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// An Outbox and a Store, with no network between them.
class Copying : public Files {
 protected:
  struct Parcel {
    ChunkLabel label;
    std::vector<std::byte> bytes;
  };

  Copying() { fs::create_directories("root"); }

  // `meanwhile` runs after each chunk is read.
  std::vector<Parcel> read(
      const std::vector<std::string>& paths, const std::function<void()>& meanwhile = [] {}) {
    sources = scan_sources(paths, true, note_trouble);
    Outbox outbox(sources, {.chunk_bytes = 4096, .checksums = checksums, .trouble = note_trouble}, stop);
    std::vector<Parcel> parcels;
    std::vector<std::byte> buffer(label_room);
    while (const auto chunk = outbox.next(buffer.data(), times)) {
      std::vector bytes(buffer.begin(), buffer.begin() + static_cast<int64_t>(chunk->bytes));
      parcels.push_back(
          {read_label({buffer.data(), write_label(chunk->label, buffer.data())}), std::move(bytes)});
      meanwhile();
    }
    copied = outbox.copied();
    return parcels;
  }

  void store(const std::vector<Parcel>& parcels) {
    const Root root("root");
    Store store(&root, checksums, stop);
    for (const Parcel& parcel : parcels) store.put(parcel.label, parcel.bytes, times);
    store.end_input();
    store.commit_all();
  }

  static std::vector<std::string> listing(const std::string& folder) {
    std::vector<std::string> names;
    for (const auto& entry : fs::recursive_directory_iterator(folder)) names.push_back(entry.path());
    std::ranges::sort(names);
    return names;
  }

  const std::string long_text = std::string(10'000, 'x') + "end";
  bool checksums = true;
  std::atomic<bool> stop{false};
  StreamTimes times;
  Sources sources;
  std::vector<bool> copied;
  std::vector<std::string> troubles;
  Trouble note_trouble = [this](const std::string& text) { troubles.push_back(text); };
};

TEST_F(Copying, WithoutAChecksumChunksMayComeInAnyOrder) {
  checksums = false;
  fs::create_directories("tree/sub");
  put("tree/sub/a", long_text);
  auto parcels = read({"tree"});
  std::ranges::reverse(parcels);
  store(parcels);
  EXPECT_EQ(contents("root/tree/sub/a"), long_text);
  EXPECT_EQ(fs::last_write_time("root/tree/sub"), fs::last_write_time("tree/sub"));
}

TEST_F(Copying, ADamagedChunkLeavesTheOldFileAndNoDebris) {
  put("a", long_text);
  put("root/a", "old");
  auto parcels = read({"a"});
  parcels[1].bytes[7] = std::byte{0};
  EXPECT_THAT([&] { store(parcels); }, testing::ThrowsMessage<Failure>(HasSubstr("checksum of 'a'")));
  EXPECT_THAT(listing("root"), ElementsAre("root/a"));
  EXPECT_EQ(contents("root/a"), "old");
}

TEST_F(Copying, AnUnfinishedCopyTakesItsFoldersAway) {
  fs::create_directories("tree/sub");
  put("tree/sub/a", long_text);
  auto parcels = read({"tree"});
  parcels.pop_back();
  EXPECT_THROW(store(parcels), Failure);
  EXPECT_THAT(listing("root"), IsEmpty());
}

TEST_F(Copying, NoPathLeadsOutOfTheRoot) {
  fs::create_directories("outside");
  put("outside/kept", "old");
  fs::create_symlink("../outside", "root/door");
  fs::create_symlink("../outside/kept", "root/alias");
  put("a", "new");
  auto parcels = read({"a"});
  for (const std::string& path :
       {std::string("../outside/a"), std::string("b/../../a"), fs::absolute("outside/a").string(),
        std::string("door/a"), std::string("door/new/a"), std::string("."), std::string("a\0b", 3)}) {
    parcels[0].label.path = path;
    EXPECT_THROW(store(parcels), std::runtime_error) << path;
  }
  parcels[0].label.path = "alias";
  store(parcels);
  EXPECT_FALSE(fs::is_symlink("root/alias"));
  EXPECT_THAT(listing("outside"), ElementsAre("outside/kept"));
  EXPECT_EQ(contents("outside/kept"), "old");
}

TEST_F(Copying, AFileThatChangesAsItIsReadIsNeitherKeptNorRemoved) {
  for (const size_t new_size : {size_t{5}, long_text.size(), size_t{20'000}}) {
    put("a", long_text);
    troubles.clear();
    store(read({"a"}, [&] { put("a", std::string(new_size, 'y')); }));
    EXPECT_THAT(troubles, ElementsAre(HasSubstr("changed while it was read")));
    EXPECT_THAT(listing("root"), IsEmpty());
    EXPECT_EQ(delete_sources(sources, copied, note_trouble), 0);
  }
}

TEST_F(Copying, OnlyWhatIsUnchangedIsRemoved) {
  fs::create_directories("tree/gone");
  fs::create_directories("tree/grown");
  for (const char* name : {"tree/gone/a", "tree/edited", "tree/grown/b"}) put(name, "old");
  fs::create_hard_link("tree/gone/a", "tree/gone/twin");
  store(read({"tree"}));
  const auto time = fs::last_write_time("tree/edited");
  put("tree/edited", "new");
  fs::last_write_time("tree/edited", time);
  put("tree/grown/late", "new");
  EXPECT_EQ(delete_sources(sources, copied, note_trouble), 4);
  EXPECT_THAT(listing("tree"), ElementsAre("tree/edited", "tree/grown", "tree/grown/late"));
  EXPECT_THAT(troubles, testing::Contains(HasSubstr("'tree/edited' has changed")));
}

TEST_F(Copying, AHiddenPartialFileIsPublishedOrRemoved) {
  const Root root("root");
  for (const bool publishes : {false, true}) {
    {
      PartialFile file(root.find_folder({}), {"a"}, 3, PartialFile::Naming::hidden);
      file.write(0, std::as_bytes(std::span("new", 3)));
      sweep_abandoned(root.find_folder({}));
      EXPECT_THAT(listing("root"), ElementsAre(HasSubstr(".rdmabench-partial-")));
      if (publishes) file.publish(root.find_folder({}));
    }
    EXPECT_EQ(listing("root").size(), publishes ? 1 : 0);
  }
  EXPECT_EQ(contents("root/a"), "new");
}

TEST_F(Copying, OnlyAbandonedPartialFilesAreSwept) {
  const Root root("root");
  PartialFile live(root.find_folder({}), {"a"}, 0, PartialFile::Naming::hidden);
  live.complete({.mode = 0644});
  put("root/other", "");
  const auto kept = listing("root");
  put("root/.rdmabench-partial-1", "");
  for (const std::string& name : listing("root")) fs::last_write_time(name, fs::last_write_time(name) - 1h);
  sweep_abandoned(root.find_folder({}));
  EXPECT_EQ(listing("root"), kept);
}

TEST(RemotePath, ThePortIsOptional) {
  const std::vector<std::array<std::string, 3>> cases = {{"b:", "b", ""},
                                                         {"b:7:x:y", "b:7", "x:y"},
                                                         {"b:x:y", "b", "x:y"},
                                                         {"[::1]:7:.", "[::1]:7", "."},
                                                         {"[::1]:a..b", "[::1]", "a..b"}};
  for (const auto& [text, agent, path] : cases) {
    EXPECT_EQ(parse_remote_path(text).agent, agent);
    EXPECT_EQ(parse_remote_path(text).path, path);
  }
  for (const char* text : {"b", ":x", "./a:b", "b:7", "[::1", "b:/etc", "b:a/../.."})
    EXPECT_THROW(parse_remote_path(text), UsageError) << text;
}

// One stream of four buffers, for ten seconds.
TEST(TimeSplit, TheLimitIsWhereTheBuffersPileUp) {
  const auto limit = [](StreamTimes client, StreamTimes agent) {
    client.lasted = 10s;
    const TimeSplit split = split_time({.sending = 10s, .lasted = 11s, .client = client, .agent = agent},
                                       {.streams = 1, .depth = 4});
    EXPECT_NEAR(split[0].seconds + split[1].seconds + split[2].seconds + split[3].seconds, 11, 1e-9);
    return std::string(limit_of(split));
  };
  EXPECT_EQ(limit({.disk = 10s, .slots = 10s}, {.disk = 6s, .slots = 6s}), "reading");
  EXPECT_EQ(limit({.disk = 6s, .slots = 34s}, {.disk = 6s, .slots = 6s}), "network");
  EXPECT_EQ(limit({.disk = 1s, .checksum = 9s, .slots = 10s}, {.disk = 1s, .checksum = 7s, .slots = 8s}),
            "checksum");
  EXPECT_EQ(limit({.disk = 6s, .slots = 34s}, {.disk = 10s, .slots = 28s}), "writing");
}

}  // namespace
}  // namespace rdmabench
