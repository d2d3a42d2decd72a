#include "common/point_filter.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <map>

#include "common/error.hpp"
#include "common/text.hpp"
#include "common/units.hpp"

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

// POSIX extended syntax on bytes, with the classes such as \w and \b that grep -E takes too.
RE2::Options options_for(const std::string& expression) {
  RE2::Options options(RE2::Latin1);
  options.set_posix_syntax(true);
  options.set_perl_classes(true);
  options.set_word_boundary(true);
  options.set_one_line(true);
  options.set_never_capture(true);
  options.set_log_errors(false);
  // A stored result may hold many expressions, so each gets memory in proportion to its length.
  options.set_max_mem(static_cast<int64_t>(128 * kibibyte + 64 * expression.size()));
  return options;
}

}  // namespace

PointFilter::PointFilter(std::string expression) : expression_(std::move(expression)) {
  if (expression_.empty() || expression_ == "all") return;
  if (expression_.size() > mebibyte)
    throw UsageError(fmt::format("the expression '{:.60}' is over 1 MiB; write a simpler one", expression_));
  compiled_ = std::make_shared<const RE2>(expression_.substr(expression_.starts_with('-') ? 1 : 0),
                                          options_for(expression_));
  if (!compiled_->ok()) {
    throw UsageError(
        fmt::format("'{:.200}' is not a regular expression ({:.80}); write it like 'op:write.*size:64$'",
                    expression_, compiled_->error()));
  }
}

bool PointFilter::takes(const std::string& name) const {
  if (takes_all()) return true;
  return RE2::PartialMatch(name, *compiled_) != expression_.starts_with('-');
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
