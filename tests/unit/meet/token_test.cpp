#include "harness/control/token.hpp"

#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <latch>
#include <set>

#include "harness/control/secret_key.hpp"
#include "tests/unit/common/scratch_folder.hpp"
#include "tests/unit/meet/meeting_place.hpp"

namespace rdmabench {
namespace {

namespace fs = std::filesystem;

class Tokens : public Files {
 protected:
  Tokens() {
    setenv("HOME", home.c_str(), 1);
    unsetenv(token_variable);
    fs::create_directory(home);
  }

  std::string file_with(const std::string& text, fs::perms rights = fs::perms::owner_read) const {
    const std::string path = home / random_hex(4);
    std::ofstream(path) << text;
    fs::permissions(path, rights);
    return path;
  }

  Token find(const std::optional<std::string>& file = std::nullopt) {
    return find_token(file, place.options.notice);
  }

  const fs::path home = fs::absolute("home");
  const fs::path kept = home / ".rdmabench/token";
  MeetingPlace place{"tcp"};
};

TEST_F(Tokens, ManyThatStartAtOnceGetOnePrivateToken) {
  constexpr int ranks = 16;
  std::latch all_ready(ranks);
  std::vector<std::future<Token>> found(ranks);
  for (auto& one : found) {
    one = std::async(std::launch::async, [&] {
      all_ready.arrive_and_wait();
      return find();
    });
  }
  std::set<std::string> texts;
  for (auto& one : found) texts.insert(one.get().text());
  ASSERT_THAT(texts, testing::ElementsAre(testing::SizeIs(64)));
  EXPECT_EQ(fs::status(kept).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(fs::status(kept.parent_path()).permissions(), fs::perms::owner_all);
  EXPECT_EQ(std::distance(fs::directory_iterator(kept.parent_path()), {}), 1);
  EXPECT_THAT(place.notices(), AllOf(testing::MatchesRegex("made a token[^\n]*scp[^\n]*\n"),
                                     testing::Not(HasSubstr(*texts.begin()))));
}

TEST_F(Tokens, TheFileComesBeforeTheVariableAndThatBeforeTheHome) {
  setenv(token_variable, "the one in the variable", 1);
  EXPECT_EQ(find(file_with("\xef\xbb\xbfthe one in the file \r\n\r\n")).text(), "the one in the file");
  EXPECT_EQ(find().text(), "the one in the variable");
  EXPECT_FALSE(fs::exists(kept));
  EXPECT_EQ(place.notices(), "");
  setenv(token_variable, "", 1);
  EXPECT_EQ(find().origin(), kept);
}

TEST_F(Tokens, OneThatIsShortOrPublicGetsAWarning) {
  find(file_with("hunter2", fs::perms::owner_read | fs::perms::others_read));
  EXPECT_THAT(place.notices(),
              AllOf(HasSubstr("chmod 600"), HasSubstr("guessed"), testing::Not(HasSubstr("hunter2"))));
}

TEST_F(Tokens, WhatIsNoTokenIsRefusedAndNotQuoted) {
  for (const std::string& text :
       {std::string("\n"), std::string("hunter2\nhunter3"), "hunter2" + std::string(5000, 'x')}) {
    const std::string path = file_with(text);
    EXPECT_THAT(thrown_by<UsageError>([&] { find(path); }),
                AllOf(HasSubstr(path), HasSubstr("one line"), testing::Not(HasSubstr("hunter"))));
  }
  EXPECT_THAT(thrown_by<UsageError>([&] { find("/dev/zero"); }), HasSubstr("not UTF-8 text"));
}

TEST_F(Tokens, TheHomeMustKeepItPrivate) {
  find();
  fs::permissions(kept, fs::perms::group_read, fs::perm_options::add);
  EXPECT_THAT(thrown_by<UsageError>([&] { find(); }), HasSubstr("chmod 600"));
  setenv("HOME", file_with("not a folder").c_str(), 1);
  EXPECT_THAT(thrown_by<UsageError>([&] { find(); }), HasSubstr("set RDMABENCH_TOKEN"));
}

TEST(Sealing, HidesTheTextAndNoticesEveryChangedBit) {
  const SecretKey key(Token::random());
  const std::string sealed = key.seal("an order", "here");
  EXPECT_THAT(sealed, testing::Not(HasSubstr("order")));
  EXPECT_EQ(key.open(sealed, "here"), "an order");
  EXPECT_THROW(key.open(sealed, "there"), Forged);
  EXPECT_THROW(SecretKey(Token::random()).open(sealed, "here"), Forged);
  for (size_t bit = 0; bit < 8 * sealed.size(); ++bit) {
    std::string changed = sealed;
    changed[bit / 8] = static_cast<char>(changed[bit / 8] ^ 1 << bit % 8);
    EXPECT_THROW(key.open(changed, "here"), Forged);
    EXPECT_THROW(key.open(sealed.substr(0, bit / 8), "here"), Forged);
  }
}

TEST(Sealing, KeepsWordsApart) {
  const SecretKey key(Token::random());
  EXPECT_TRUE(key.derive({"ab", "c"}).has_signed("x", key.derive({"ab", "c"}).sign("x")));
  EXPECT_FALSE(key.derive({"ab", "c"}).has_signed("x", key.derive({"a", "bc"}).sign("x")));
}

}  // namespace
}  // namespace rdmabench
