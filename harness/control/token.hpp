#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace rdmabench {

constexpr const char* token_variable = "RDMABENCH_TOKEN";
constexpr size_t longest_token = 4096;

// The secret that an agent and its clients share.
class Token {
 public:
  // Makes the empty token. An end with it meets only ends that have none either, and keeps nobody out.
  Token() = default;

  static Token random();

  // Blanks around the text do not count. Throws UsageError, which names the origin and never quotes the text.
  static Token from_text(std::string_view text, std::string origin);

  bool is_none() const { return text_.empty(); }

  // The secret as one line. Put it only in a private file, a pipe or a child's environment, never in a
  // message or on a command line.
  const std::string& text() const { return text_; }

  // Where it came from, for messages: "RDMABENCH_TOKEN", or a file's name.
  const std::string& origin() const { return origin_; }

 private:
  std::string text_;
  std::string origin_;
};

// Reads the token from the file if one is given ("-" is the first line of stdin), else from RDMABENCH_TOKEN,
// else from ~/.rdmabench/token. That last file is made if it is missing; processes that share a home and
// start at once all get the same token. Throws UsageError.
Token find_token(const std::optional<std::string>& file,
                 const std::function<void(const std::string&)>& notice);

}  // namespace rdmabench
