#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rdmabench::perftest {

struct PlainLine {
  size_t number = 0;  // of its start in the file
  std::string text;
  bool is_cut_off = false;  // by the end of the file
};

// The lines as perftest or its user wrote them, without what a terminal, a mail or Markdown has added, and
// with wrapped headers and continued commands whole again.
std::vector<PlainLine> plain_lines(std::string_view text);

}  // namespace rdmabench::perftest
