#include "harness/control/sockets.hpp"

#include <fmt/format.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <memory>

#include "common/error.hpp"
#include "common/interrupt.hpp"
#include "common/text.hpp"

namespace rdmabench {
namespace {

constexpr int socket_flags = SOCK_NONBLOCK | SOCK_CLOEXEC;

void set_option(const Descriptor& socket, int level, int option, int value) {
  setsockopt(socket.get(), level, option, &value, sizeof value);
}

Descriptor open_socket(const SocketAddress& address) {
  return Descriptor(socket(address.storage.ss_family, SOCK_STREAM | socket_flags, 0));
}

Descriptor try_to_listen(const SocketAddress& address, int& error_number) {
  Descriptor listener = open_socket(address);
  if (listener) {
    set_option(listener, SOL_SOCKET, SO_REUSEADDR, 1);
    if (address.storage.ss_family == AF_INET6) set_option(listener, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    if (bind(listener.get(), address.get(), address.length) == 0 && listen(listener.get(), SOMAXCONN) == 0) {
      return listener;
    }
  }
  error_number = errno;
  return {};
}

const char* listening_remedy(int error_number) {
  if (error_number == EADDRINUSE) return "stop the agent that is there, or choose another port with -p";
  if (error_number == EACCES) return "choose a port above 1023 with -p";
  return "give --listen an address of this host";
}

int finish_connecting(const Descriptor& socket, Deadline deadline) {
  while (!wait_for(socket.get(), POLLOUT, 100)) {
    if (has_passed(deadline) || interrupted()) return ETIMEDOUT;
  }
  int error_number = 0;
  socklen_t length = sizeof error_number;
  getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error_number, &length);
  return error_number;
}

}  // namespace

Address SocketAddress::numeric() const {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getnameinfo(get(), length, host.data(), host.size(), port.data(), port.size(),
              NI_NUMERICHOST | NI_NUMERICSERV);
  std::string_view name = host.data();
  constexpr std::string_view mapped_ipv4 = "::ffff:";
  if (name.starts_with(mapped_ipv4) && name.find('.') != std::string_view::npos) {
    name.remove_prefix(mapped_ipv4.size());
  }
  return {std::string(name), static_cast<int>(to_unsigned(port.data()).value_or(0))};
}

std::vector<SocketAddress> resolve(const Address& address) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error =
          getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &first)) {
    throw UsageError(fmt::format("cannot find the host '{}' ({}): check the name, or give its IP address",
                                 address.host, gai_strerror(error)));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);
  std::vector<SocketAddress> found;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    SocketAddress& one = found.emplace_back();
    std::memcpy(&one.storage, entry->ai_addr, entry->ai_addrlen);
    one.length = entry->ai_addrlen;
  }
  return found;
}

Descriptor listen_on(const std::optional<std::string>& host, int port) {
  std::vector<SocketAddress> choices = resolve({host.value_or("::"), port});
  // The IPv4 wildcard is the second choice, for a kernel without IPv6.
  if (!host) choices.push_back(resolve({"0.0.0.0", port}).front());
  int error_number = 0;
  for (const SocketAddress& choice : choices) {
    if (Descriptor listener = try_to_listen(choice, error_number)) return listener;
    if (error_number == EADDRINUSE) break;
  }
  throw UsageError(fmt::format("cannot listen on {} ({}): {}",
                               host ? Address{*host, port}.text() : fmt::format("port {}", port),
                               error_text(error_number), listening_remedy(error_number)));
}

Address local_address(const Descriptor& socket) {
  SocketAddress address;
  getsockname(socket.get(), address.get(), &address.length);
  return address.numeric();
}

Descriptor accept_from(const Descriptor& listener, SocketAddress& caller) {
  Descriptor socket(accept4(listener.get(), caller.get(), &caller.length, socket_flags));
  if (socket) set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  return socket;
}

Descriptor connect_to(const SocketAddress& address, Deadline deadline, int& error_number,
                      const std::optional<std::string>& source) {
  Descriptor socket = open_socket(address);
  if (source) {
    const SocketAddress own = resolve({*source, 0}).front();
    error_number = EAFNOSUPPORT;
    if (own.storage.ss_family != address.storage.ss_family) return {};
    if (socket && bind(socket.get(), own.get(), own.length) != 0) {
      throw UsageError(
          fmt::format("cannot call from {} ({}): give an address of this host", *source, error_text(errno)));
    }
  }
  error_number = socket && connect(socket.get(), address.get(), address.length) == 0 ? 0 : errno;
  if (error_number == EINPROGRESS) error_number = finish_connecting(socket, deadline);
  // Calling a free local port again and again can end with TCP connecting the socket to itself.
  if (error_number == 0 && local_address(socket).text() == address.numeric().text())
    error_number = ECONNREFUSED;
  if (error_number != 0) return {};
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  return socket;
}

void poll_until(std::span<pollfd> requests, Deadline deadline) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
  poll(requests.data(), requests.size(), static_cast<int>(std::clamp<int64_t>(left.count(), 0, 60'000)));
}

}  // namespace rdmabench
