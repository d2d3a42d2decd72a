#include "tools/import/plain_lines.hpp"

#include <algorithm>
#include <cctype>

#include "common/text.hpp"
#include "tools/import/table.hpp"

namespace rdmabench::perftest {
namespace {

// Of the mark that begins or ends emphasis here; 0 if none does.
size_t length_of_emphasis(std::string_view line, size_t at) {
  for (const std::string_view mark : {"__", "<b>", "</b>", "<strong>", "</strong>", "<code>", "</code>"}) {
    if (line.substr(at).starts_with(mark)) return mark.size();
  }
  const auto is_in_word = [&](size_t index) {
    return index < line.size() && std::isalnum(static_cast<unsigned char>(line[index])) != 0;
  };
  return line[at] == '_' && is_in_word(at - 1) != is_in_word(at + 1) ? 1 : 0;
}

// Without colours, no-break spaces, a table's bars, and the marks of bold, code and escapes.
std::string plain_line(std::string_view line) {
  const bool is_table = trim(line).starts_with('|') || std::ranges::count(line, '|') >= 4;
  std::string plain;
  for (size_t at = 0; at < line.size(); ++at) {
    const std::string_view rest = line.substr(at);
    if (rest.starts_with("\x1b[")) {
      for (at += 2; at < line.size() && line[at] < '@';) ++at;
    } else if (rest.starts_with("\xc2\xa0") || rest.starts_with("&nbsp;")) {
      plain += ' ';
      at += rest.front() == '&' ? 5 : 1;
    } else if (const size_t mark = length_of_emphasis(line, at)) {
      at += mark - 1;
    } else if (rest.front() == '\\' && rest.size() > 1 &&
               std::ispunct(static_cast<unsigned char>(rest[1])) != 0) {
      continue;
    } else if (rest.front() != '*' && rest.front() != '`') {
      plain += rest.front() == '|' && is_table ? ' ' : rest.front();
    }
  }
  return plain;
}

std::string_view without_quote_marks(std::string_view line) {
  return line.substr(std::min(line.find_first_not_of("> \t"), line.size()));
}

// Titles end in a unit, and have no figure but the percentiles'.
bool continues_header(const std::string& header, std::string_view next) {
  const auto words = words_of(without_quote_marks(next));
  const bool has_title = std::ranges::any_of(
      words, [](const std::string& word) { return word.ends_with(']') || word.ends_with("average"); });
  return has_title && !start_of_header(words) &&
         std::ranges::none_of(words,
                              [](const std::string& word) {
                                return to_number(word).has_value() || word.find(':') != std::string::npos;
                              }) &&
         start_of_header(words_of(header));
}

// A mail wraps a line without a backslash.
bool continues_command(const std::string& command, std::string_view next) {
  next = without_quote_marks(next);
  const size_t dashes = std::min(next.find_first_not_of('-'), next.size() - 1);
  return next.starts_with('-') && dashes <= 2 &&
         std::isalpha(static_cast<unsigned char>(next[dashes])) != 0 && parse_command(words_of(command));
}

}  // namespace

std::vector<PlainLine> plain_lines(std::string_view text) {
  constexpr size_t longest_joined = 4096;
  std::vector<PlainLine> lines;
  size_t number = 0;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find('\n', start), text.size());
    PlainLine line{++number, plain_line(text.substr(start, end - start)),
                   end == text.size() && std::isspace(static_cast<unsigned char>(text.back())) == 0};
    start = end + 1;
    if (trim(line.text).empty()) continue;
    std::string* last =
        lines.empty() || lines.back().text.size() > longest_joined ? nullptr : &lines.back().text;
    if (last != nullptr && trim(*last).ends_with('\\')) {
      last->replace(last->rfind('\\'), std::string::npos, ' ' + std::string(without_quote_marks(line.text)));
    } else if (last != nullptr &&
               (continues_header(*last, line.text) || continues_command(*last, line.text))) {
      *last += ' ' + std::string(without_quote_marks(line.text));
    } else {
      lines.push_back(std::move(line));
    }
  }
  return lines;
}

}  // namespace rdmabench::perftest
