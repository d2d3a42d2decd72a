#include "tests/cards/settings.hpp"

#include <charconv>
#include <map>
#include <sstream>
#include <string_view>
#include <vector>

#include "tests/cards/messages.hpp"

namespace cards {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

[[noreturn]] void reject_variable(const char* name, std::string_view forms) {
  say("{}={} is not {}", name, variable(name), forms);
  _exit(2);
}

bool is_on(const char* name, bool by_default = false) {
  const std::string value = variable(name);
  if (!value.empty() && value != "0" && value != "1") reject_variable(name, "0 or 1");
  return value.empty() ? by_default : value == "1";
}

uint64_t read_number(const char* name, uint64_t by_default) {
  const std::string text = variable(name);
  if (text.empty()) return by_default;
  uint64_t number = 0;
  const char* end = text.data() + text.size();
  const auto [next, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc{} || next != end || number >> 62 != 0) reject_variable(name, "a number below 2^62");
  return number;
}

std::set<Feature> read_lacking() {
  using enum Feature;
  const std::map<std::string, Feature> features{
      {"read", read}, {"write", write}, {"dc", dc}, {"streams", streams}, {"xrc", xrc}};
  std::set<Feature> lacking;
  std::istringstream words(variable("CARD_LACKS"));
  for (std::string word; std::getline(words, word, ',');) {
    if (!features.contains(word)) reject_variable("CARD_LACKS", "a list of read, write, dc, streams and xrc");
    lacking.insert(features.at(word));
  }
  return lacking;
}

// WORD:NUMBER,NUMBER... It has no numbers if any is malformed.
struct Phrase {
  explicit Phrase(const std::string& text) : word(text.substr(0, text.find(':'))) {
    const char* end = text.data() + text.size();
    for (const char* at = text.data() + word.size(); at != end;) {
      const auto [next, error] = std::from_chars(at + 1, end, numbers.emplace_back());
      if (error != std::errc{} || (next != end && *next != ',')) {
        numbers.clear();
        return;
      }
      at = next;
    }
  }

  std::string word;
  std::vector<uint64_t> numbers;
};

Fault read_fault() {
  using enum Fault::Kind;
  const std::string text = variable("CARD_FAULT");
  if (text.empty()) return {};
  const std::map<std::string, Fault::Kind> kinds{
      {"damage", damage}, {"error", error}, {"stall", stall}, {"pace", pace}};
  const Phrase phrase(text);
  if (!kinds.contains(phrase.word) || phrase.numbers.size() != 1 ||
      (phrase.numbers[0] == 0 && phrase.word != "stall"))
    reject_variable("CARD_FAULT", "damage:N, error:N or pace:NS with a number from 1 up, or stall:N");
  return {kinds.at(phrase.word), phrase.numbers[0]};
}

std::optional<CountOrder> read_count() {
  using enum CountOrder::Unit;
  const std::string text = variable("CARD_COUNT");
  if (text.empty()) return std::nullopt;
  const std::map<std::string, CountOrder::Unit> units{
      {"sends", sends}, {"turns", turns}, {"receives", receives}};
  Phrase phrase(text);
  if (phrase.numbers.size() == 2) phrase.numbers.push_back(1);
  if (!units.contains(phrase.word) || phrase.numbers.size() != 3 || phrase.numbers[1] == 0 ||
      phrase.numbers[2] == 0)
    reject_variable("CARD_COUNT", "UNIT:SKIP,SPAN[,THREAD], where UNIT is sends, turns or receives");
  return CountOrder{units.at(phrase.word), phrase.numbers[0], phrase.numbers[1], phrase.numbers[2]};
}

}  // namespace

const Settings& settings() {
  // Never destroyed, since the card's threads outlive main().
  static const Settings& all = *new Settings{.model = variable("CARD_MODEL"),
                                             .fabric = variable("CARD_FABRIC"),
                                             .sites_file = variable("CARD_SITES"),
                                             .data_direct = variable("CARD_DATA_DIRECT"),
                                             .dma_buf = is_on("CARD_DMA_BUF", true),
                                             .log = is_on("CARD_LOG"),
                                             .lossless = is_on("CARD_LOSSLESS"),
                                             .timed = is_on("CARD_TIME"),
                                             .reorder = is_on("CARD_REORDER", true),
                                             .seed = read_number("CARD_SEED", 1),
                                             .hold = read_number("CARD_HOLD", 500'000),
                                             .lacking = read_lacking(),
                                             .fault = read_fault(),
                                             .count = read_count()};
  return all;
}

}  // namespace cards
