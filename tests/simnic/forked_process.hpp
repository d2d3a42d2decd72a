// A fork of the test, and a socket over which its two halves swap values.
#pragma once

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>

namespace simnic_test {

class ForkedProcess {
 public:
  ForkedProcess() {
    std::array<int, 2> sockets{};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets.data()) == 0) child_ = fork();
    if (child_ < 0) throw std::system_error(errno, std::generic_category(), "cannot fork the test");
    socket_ = sockets[in_child() ? 1 : 0];
    // So that the death of one half ends the other's wait.
    close(sockets[in_child() ? 0 : 1]);
  }
  ForkedProcess(const ForkedProcess&) = delete;
  ForkedProcess& operator=(const ForkedProcess&) = delete;
  ~ForkedProcess() {
    end_with(SIGKILL);
    close(socket_);
  }

  [[nodiscard]] bool in_child() const { return child_ == 0; }

  template <class T>
  T exchange(T value) {
    send(socket_, &value, sizeof(value), 0);
    recv(socket_, &value, sizeof(value), 0);
    return value;
  }

  [[noreturn]] void exit_with_parent() const {
    char never_sent = 0;
    _exit(static_cast<int>(recv(socket_, &never_sent, 1, 0)));
  }

  // False if the child ends instead.
  [[nodiscard]] bool wait_until_stopped() const {
    siginfo_t change{};
    waitid(P_PID, static_cast<id_t>(child_), &change, WSTOPPED | WEXITED | WNOWAIT);
    return change.si_code == CLD_STOPPED;
  }

  // Gives the child's exit status, or -1 if it has none.
  int end_with(int signal_number) {
    if (child_ <= 0) return -1;
    int status = 0;
    kill(child_, signal_number);
    waitpid(child_, &status, 0);
    child_ = -1;
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

 private:
  pid_t child_ = -1;
  int socket_ = -1;
};

}  // namespace simnic_test
