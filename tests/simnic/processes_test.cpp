// Two processes: a forked peer whose bytes are checked, and unmodified verbs programs.
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <iomanip>
#include <sstream>
#include <thread>

#include "tests/simnic/fixture.hpp"
#include "tests/simnic/forked_process.hpp"

namespace simnic_test {
namespace {

using testing::HasSubstr;

class ForkedPeer : public Simnic {
 protected:
  // The peer posts one RECV, and then makes no verbs call until it is killed.
  void SetUp() override {
    a = &create();
    if (peer_.in_child()) a->memory[0] = 42;
    connect(*a, peer_.exchange(a->self));
    a->post_receive(8);
    peer_device_ = peer_.exchange(*context->device);
    if (peer_.in_child()) peer_.exit_with_parent();
  }

  void kill_peer() { peer_.end_with(SIGKILL); }

  [[nodiscard]] std::filesystem::path peer_folder() const { return peer_device_.ibdev_path; }

 private:
  ForkedProcess peer_;
  ibv_device peer_device_{};
};

TEST_F(ForkedPeer, BytesCrossToAndFromAPassiveProcess) {
  ASSERT_EQ(a->run(IBV_WR_ATOMIC_FETCH_AND_ADD, 8), IBV_WC_SUCCESS);
  EXPECT_EQ(a->memory[0], 42);
  ASSERT_EQ(a->run(IBV_WR_RDMA_READ, 8), IBV_WC_SUCCESS);
  EXPECT_EQ(a->memory[0], 43);

  std::ranges::fill(a->memory, 1);
  ASSERT_EQ(a->run(IBV_WR_RDMA_WRITE, buffer_bytes), IBV_WC_SUCCESS);
  std::ranges::fill(a->memory, 2);
  ASSERT_EQ(a->run(IBV_WR_SEND, 8), IBV_WC_SUCCESS);
  ASSERT_EQ(a->run(IBV_WR_RDMA_READ, buffer_bytes), IBV_WC_SUCCESS);
  EXPECT_EQ(std::ranges::count(a->memory, 2), 8);
  EXPECT_EQ(std::ranges::count(a->memory, 1), buffer_bytes - 8);
}

TEST_F(ForkedPeer, AWriteToAKilledPeerExceedsItsRetries) {
  kill_peer();
  EXPECT_EQ(a->run(IBV_WR_RDMA_WRITE, 8), IBV_WC_RETRY_EXC_ERR);
}

TEST_F(ForkedPeer, EndlessRnrRetriesEndWithThePeer) {
  ASSERT_EQ(a->run(IBV_WR_SEND, 8), IBV_WC_SUCCESS);
  kill_peer();
  EXPECT_EQ(a->run(IBV_WR_SEND, 8), IBV_WC_RETRY_EXC_ERR);
}

class Program {
 public:
  Program(const std::string& profile, const std::string& command)
      : log_(write_temporary_file("")),
        shell_line_("exec timeout 120 env RDMABENCH_SIM_PROFILE=" + profile +
                    " LD_PRELOAD='" SIMNIC_LIBRARY "' " + command + " >'" + log_ + "' 2>&1"),
        pid_(fork()) {
    if (pid_ != 0) return;
    execl("/bin/sh", "sh", "-c", shell_line_.c_str(), nullptr);
    _exit(127);
  }

  bool running() {
    if (pid_ > 0 && waitpid(pid_, &status_, WNOHANG) == pid_) pid_ = 0;
    return pid_ > 0;
  }

  // Fails the test unless it ends well, with no word from the NIC.
  std::string output() {
    if (running()) waitpid(std::exchange(pid_, 0), &status_, 0);
    std::string text = read_file(log_);
    EXPECT_EQ(status_, 0) << shell_line_ << "\n" << text;
    EXPECT_THAT(text, testing::Not(HasSubstr("simnic:")));
    return text;
  }

 private:
  std::string log_;
  std::string shell_line_;
  pid_t pid_;
  int status_ = -1;
};

TEST_F(ForkedPeer, TheNextProcessClearsUpAfterAKilledOne) {
  const std::filesystem::path marker = peer_folder() / "marker";
  ASSERT_TRUE(std::filesystem::create_directory(marker));
  kill_peer();
  Program("ideal", "ibv_devices").output();
  EXPECT_FALSE(std::filesystem::exists(marker));
  EXPECT_TRUE(std::filesystem::exists(folder()));
}

uint16_t free_port() {
  const int fd = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t length = sizeof(address);
  EXPECT_EQ(bind(fd, reinterpret_cast<sockaddr*>(&address), length), 0);
  getsockname(fd, reinterpret_cast<sockaddr*>(&address), &length);
  close(fd);
  return ntohs(address.sin_port);
}

// Connecting to find out would use up the server's one accept.
bool is_listening(uint16_t port) {
  std::ostringstream entry;
  entry << ':' << std::hex << std::uppercase << std::setw(4) << std::setfill('0') << port << " 00000000";
  return (read_file("/proc/net/tcp") + read_file("/proc/net/tcp6")).find(entry.str()) != std::string::npos;
}

class UnmodifiedPair : public testing::TestWithParam<std::pair<const char*, const char*>> {};

TEST_P(UnmodifiedPair, Runs) {
  const auto [profile, program] = GetParam();
  const uint16_t port = free_port();
  const std::string command = std::string(program) + " -n 100 -p " + std::to_string(port);
  Program server(profile, command);
  while (server.running() && !is_listening(port)) std::this_thread::sleep_for(std::chrono::milliseconds(5));
  EXPECT_THAT(Program(profile, command + " 127.0.0.1").output(),
              testing::ContainsRegex("#iterations|100 iters"));
  server.output();
}

INSTANTIATE_TEST_SUITE_P(
    , UnmodifiedPair,
    testing::Values(std::pair("ideal", "ib_write_bw -F"), std::pair("ideal", "ib_write_lat -F"),
                    std::pair("ideal", "ib_read_lat -F"), std::pair("ideal", "ib_send_lat -F"),
                    std::pair("ideal", "ib_send_lat -F -c UD"), std::pair("ideal", "ibv_rc_pingpong"),
                    std::pair("connectx-ib", "ibv_rc_pingpong -e -N"),
                    std::pair("connectx-roce", "ib_send_lat -F -c UD"), std::pair("null", "ib_write_bw -F"),
                    std::pair("null", "ib_send_bw -F")));

TEST(UnmodifiedProgram, DevinfoDescribesTheDevice) {
  const std::string output = Program("connectx-roce", "ibv_devinfo -v").output();
  for (const char* fact : {"sim0", "16.27.2008", "SIMULATED", "PORT_ACTIVE", "::ffff:192.0.2.1, RoCE v2"}) {
    EXPECT_THAT(output, HasSubstr(fact));
  }
}

}  // namespace
}  // namespace simnic_test
