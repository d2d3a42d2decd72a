#pragma once

#include <string>
#include <string_view>

namespace rdmabench {

struct Address {
  std::string host;
  int port = 0;

  std::string text() const;  // "b:18520" or "[::1]:18520"
};

// Parses HOST, HOST:PORT, [IPV6], [IPV6]:PORT or a bare IPv6 address. Throws UsageError.
Address parse_address(std::string_view text, int default_port);

}  // namespace rdmabench
