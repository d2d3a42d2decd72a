#include "tools/import/log.hpp"

#include <fmt/format.h>

#include <array>
#include <cctype>
#include <charconv>

namespace rdmabench::perftest {

std::string Run::field(const std::string& key) const {
  const auto found = fields.find(key);
  return found == fields.end() ? "" : found->second;
}

// A unit may follow, as in "4096[B]".
std::optional<int64_t> Run::number(const std::string& key) const {
  const std::string text = field(key);
  int value = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc() || value < 0)
    return std::nullopt;
  return value;
}

std::string key_of(std::string_view text) {
  std::string key;
  for (const unsigned char letter : text) {
    if (std::isalnum(letter) != 0) key += static_cast<char>(std::tolower(letter));
  }
  return key;
}

std::vector<std::string> words_of(std::string_view line) {
  std::vector<std::string> words;
  for (size_t start = 0; (start = line.find_first_not_of(" \t", start)) != std::string_view::npos;) {
    words.emplace_back(line.substr(start, line.find_first_of(" \t", start) - start));
    start += words.back().size();
  }
  return words;
}

std::optional<double> to_number(std::string_view word) {
  double value = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), value);
  if (error != std::errc() || end != word.end()) return std::nullopt;
  return value;
}

std::string place_of(const std::string& file, size_t line) {
  return fmt::format("{}:{}", file, line);
}

std::optional<Test> parse_title(std::string_view text) {
  static constexpr std::array<std::pair<std::string_view, const char*>, 8> verbs = {
      {{"rdmawrite", "write"},
       {"rdmawriteimm", "write-imm"},
       {"rdmaread", "read"},
       {"send", "send"},
       {"sendimm", "send-imm"},
       {"atomicfetchandadd", "fetch-add"},
       {"atomiccmpandswap", "compare-swap"},
       {"atomic", "atomic"}}};
  if (text.find("Test") == std::string_view::npos) return std::nullopt;
  std::string key = key_of(text);
  const auto take = [&](std::string_view word) {
    const bool found = key.ends_with(word);
    if (found) key.resize(key.size() - word.size());
    return found;
  };
  if (!take("test")) return std::nullopt;
  Test test;
  for (const std::string word : {"multicast", "forwarding", "latency", "bw", "postlist", "bidirectional"}) {
    if (!take(word)) continue;
    if (word == "latency" || word == "bw")
      test.kind = word;
    else
      test.traits.insert(word);
  }
  for (const auto& [verb, op] : verbs) {
    if (key.ends_with(verb)) test.op = op;
    if (!test.op.empty()) return test;
  }
  return std::nullopt;
}

}  // namespace rdmabench::perftest
