#include "harness/control/address.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "common/error.hpp"
#include "common/text.hpp"

namespace rdmabench {
namespace {

bool is_host_name(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_';
  });
}

// A link-local address names its interface after a '%'.
bool is_ipv6(std::string_view text) {
  const size_t percent = text.find('%');
  if (percent != std::string_view::npos && !is_host_name(text.substr(percent + 1))) return false;
  in6_addr unused{};
  return inet_pton(AF_INET6, std::string(text.substr(0, percent)).c_str(), &unused) == 1;
}

}  // namespace

std::string Address::text() const {
  if (host.find(':') != std::string::npos) return fmt::format("[{}]:{}", host, port);
  return fmt::format("{}:{}", host, port);
}

Address parse_address(std::string_view text, int default_port) {
  text = trim(text);
  const auto refuse = [&](std::string_view problem) {
    return UsageError(fmt::format("'{}' is not an address, as {}: write HOST, HOST:PORT or [IPV6]:PORT",
                                  printable(std::string(text)), problem));
  };
  if (is_ipv6(text)) return {std::string(text), default_port};

  std::string_view host = text.substr(0, text.find(':'));
  std::string_view rest = text.substr(host.size());
  if (text.starts_with('[')) {
    const size_t bracket = text.find(']');
    if (bracket == std::string_view::npos) throw refuse("its bracket is not closed");
    host = text.substr(1, bracket - 1);
    rest = text.substr(bracket + 1);
    if (!is_ipv6(host)) throw refuse("the brackets hold no IPv6 address");
  } else if (!is_host_name(host)) {
    throw refuse("it does not start with a host name");
  }
  if (rest.empty()) return {std::string(host), default_port};

  const auto port = rest.starts_with(':') ? to_unsigned(rest.substr(1)) : std::nullopt;
  if (!port || *port < 1 || *port > 65535) throw refuse("its port is not a number from 1 to 65535");
  return {std::string(host), static_cast<int>(*port)};
}

}  // namespace rdmabench
