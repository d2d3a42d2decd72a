#include "tests/unit/meet/processes.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <stdexcept>
#include <thread>

#include "common/error.hpp"
#include "harness/control/sockets.hpp"

namespace rdmabench {
namespace {

using namespace std::chrono_literals;

constexpr int patience_ms = 30'000;

std::string read_line(const Descriptor& source) {
  std::string line;
  char c = 0;
  while (wait_for(source.get(), POLLIN, patience_ms) && read(source.get(), &c, 1) == 1) {
    if (c == '\n') return line;
    line += c;
  }
  throw std::runtime_error("no line came");
}

Descriptor try_to_call(const std::string& address) {
  int error_number = 0;
  return connect_to(resolve(parse_address(address, 0)).front(), deadline_in(10s), error_number);
}

}  // namespace

Child::Child(const std::function<void(const Say&)>& work) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::runtime_error("cannot make a pipe");
  output_ = Descriptor(ends[0]);
  const Descriptor input(ends[1]);
  pid_ = fork();
  if (pid_ < 0) throw std::runtime_error("cannot fork");
  if (pid_ > 0) return;

  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const Say say = [&](const std::string& line) { write_all(input, line + '\n'); };
  try {
    work(say);
  } catch (const std::exception& error) {
    say(error.what());
  }
  _exit(0);
}

Child::~Child() {
  signal(SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Child::signal(int number) const {
  kill(pid_, number);
}

void Child::freeze() const {
  signal(SIGSTOP);
  siginfo_t unused{};
  waitid(P_PID, pid_, &unused, WSTOPPED | WEXITED | WNOWAIT);
}

std::string Child::next_line() const {
  return read_line(output_);
}

int free_port() {
  return local_address(listen_on("127.0.0.1", 0)).port;
}

void Memcached::start() {
  server_.emplace([&](const Child::Say&) {
    // -u matters only to root. Staying root keeps the signal that ends it with the test. Without the LRU
    // maintainer no key moves while keys() lists them.
    execlp("memcached", "memcached", "-l", "127.0.0.1", "-p", std::to_string(port_).c_str(), "-U", "0", "-t",
           "1", "-u", "root", "-o", "no_lru_maintainer", "-c", std::to_string(most_connections_).c_str(),
           nullptr);
    throw std::runtime_error("cannot run memcached: install it with ci/install");
  });
  for (const Deadline deadline = deadline_in(20s); !try_to_call(address());
       std::this_thread::sleep_for(10ms)) {
    if (has_passed(deadline)) throw std::runtime_error(server_->next_line());
  }
}

std::string Memcached::address() const {
  return Address{"127.0.0.1", port_}.text();
}

std::vector<std::string> Memcached::keys() const {
  const Descriptor socket = call(address());
  std::vector<std::string> lines;
  // The dump is refused while the server's own crawler is at work.
  for (const Deadline deadline = deadline_in(20s); !has_passed(deadline); std::this_thread::sleep_for(10ms)) {
    write_all(socket, "lru_crawler metadump hash\r\n");
    std::string line = read_line(socket);
    if (line.starts_with("BUSY")) continue;
    for (; line.starts_with("key="); line = read_line(socket)) lines.push_back(line);
    if (line.starts_with("END")) return lines;
  }
  throw std::runtime_error("memcached did not list its keys");
}

Descriptor call(const std::string& address) {
  Descriptor socket = try_to_call(address);
  if (!socket) throw std::runtime_error("nothing listens on " + address);
  return socket;
}

void write_all(const Descriptor& socket, const std::string& bytes) {
  if (write(socket.get(), bytes.data(), bytes.size()) != std::ssize(bytes))
    throw std::runtime_error("a short write");
}

}  // namespace rdmabench
