#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tools/import/log.hpp"

namespace rdmabench::perftest {

// The columns are taken from the header, so one that a later version adds does no harm.
struct Header {
  size_t prefix_words = 0;  // a timestamp or a host's name, which the rows then have too
  std::vector<std::string> columns;
  std::string unit;

  std::string kind() const;  // as in Test
};

std::optional<size_t> start_of_header(std::span<const std::string> words);
std::optional<Header> parse_header(const std::vector<std::string>& words);

// Two ends that share a terminal can put a row each on one line, beside a prompt or a warning.
std::vector<Row> parse_rows(const Header& header, std::span<const std::string> words);

// Whether the line starts as a row does.
bool resembles_row(std::span<const std::string> words);

// Whether a row's last figure has fewer decimals than perftest prints.
bool lacks_decimals(const Header& header, const std::string& last_word);

}  // namespace rdmabench::perftest
