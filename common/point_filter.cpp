#include "common/point_filter.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <map>

#include "common/error.hpp"
#include "common/text.hpp"

namespace rdmabench {
namespace {

std::string as_literal(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (std::string_view(R"(\.[()*+?{|^$)").find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

std::string one_of(const std::vector<std::string>& choices) {
  return choices.size() == 1 ? choices.front() : fmt::format("({})", fmt::join(choices, "|"));
}

// The further copies that the repeat at this position makes.
size_t copies_for(std::string_view expression, size_t at) {
  if (expression[at] != '{') return expression[at] == '+' ? 1 : 0;
  size_t most = 0;
  for (const std::string& bound : split(expression.substr(at + 1, expression.find('}', at) - at - 1), ','))
    most = std::max<size_t>(most, std::min<uint64_t>(to_unsigned(bound).value_or(0), RE_DUP_MAX));
  return most;
}

size_t end_of_brackets(std::string_view expression, size_t at) {
  // A ']' that comes first is a member.
  at += expression.substr(at).starts_with("[^") ? 2 : 1;
  for (const size_t first = at; at < expression.size() && (expression[at] != ']' || at == first); ++at) {
    const std::string_view next = expression.substr(at, 2);
    if (next == "[:" || next == "[." || next == "[=")
      at = std::min(expression.find(std::string{next[1], ']'}, at + 2), expression.size()) + 1;
  }
  return at;
}

// regcomp(3) recurses into groups and copies what is repeated, so a few characters can take gigabytes; and a
// back-reference can take it for ever.
void refuse_costly(const std::string& expression) {
  constexpr size_t deepest = 32;
  constexpr size_t most_repeated = 500;
  const auto refuse = [&](std::string_view problem) {
    return UsageError(fmt::format("the expression '{:.60}' {}; write a simpler one", expression, problem));
  };
  std::vector<size_t> group_starts;
  size_t size = 0;      // in characters, with the repeats written out
  size_t last = 0;      // of which the last character or group
  size_t repeated = 0;  // and those that repeats have added
  for (size_t at = 0; at < expression.size(); ++at) {
    const char letter = expression[at];
    if (letter == '(') {
      group_starts.push_back(size++);
      if (group_starts.size() > deepest) throw refuse(fmt::format("nests over {} deep", deepest));
    } else if (letter == ')' && !group_starts.empty()) {
      last = size - group_starts.back();
      group_starts.pop_back();
    } else if (letter == '+' || letter == '{' || letter == '*' || letter == '?') {
      const size_t added = last * copies_for(expression, at) + 1;
      size += added;
      last += added;
      repeated += added;
      if (repeated > most_repeated) throw refuse("repeats too much");
    } else {
      if (letter == '[') at = end_of_brackets(expression, at);
      if (letter == '\\' && std::isdigit(static_cast<unsigned char>(expression[++at])) != 0)
        throw refuse("has a back-reference");
      size += last = 1;
    }
  }
}

}  // namespace

PointFilter::PointFilter(std::string expression) : expression_(std::move(expression)) {
  if (expression_.empty() || expression_ == "all") return;
  refuse_costly(expression_);
  auto compiled = std::make_unique<regex_t>();
  const char* pattern = expression_.c_str() + (expression_.starts_with('-') ? 1 : 0);
  if (const int error = regcomp(compiled.get(), pattern, REG_EXTENDED | REG_NOSUB)) {
    std::array<char, 128> cause{};
    regerror(error, compiled.get(), cause.data(), cause.size());
    throw UsageError(fmt::format("'{}' is not a regular expression ({}); write it like 'op:write.*size:64$'",
                                 expression_, cause.data()));
  }
  compiled_.reset(compiled.release(), [](regex_t* done) {
    regfree(done);
    delete done;
  });
}

bool PointFilter::takes(const std::string& name) const {
  if (takes_all()) return true;
  return (regexec(compiled_.get(), name.c_str(), 0, nullptr, 0) == 0) != expression_.starts_with('-');
}

std::string expression_for(const std::vector<std::string>& names) {
  // Names that differ only in their last value share the rest.
  std::map<std::string, std::vector<std::string>> endings;
  for (const std::string& name : names) {
    const size_t last_value = name.rfind(':') + 1;
    add_once(endings[as_literal(name.substr(0, last_value))], as_literal(name.substr(last_value)));
  }
  std::vector<std::string> families;
  families.reserve(endings.size());
  for (const auto& [start, values] : endings) families.push_back(start + one_of(values));
  return "^" + one_of(families) + "$";
}

}  // namespace rdmabench
