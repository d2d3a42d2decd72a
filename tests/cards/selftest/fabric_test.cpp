// Requests to another process, which lives, exits, is stopped or dies.

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>

#include "tests/cards/selftest/rig.hpp"

namespace {

std::atomic<bool> sends_late = false;

}  // namespace

// Replaces the C library's, so that a target's card can be held between delivering and answering.
extern "C" [[gnu::visibility("default")]] ssize_t sendmsg(int fd, const msghdr* message, int flags) {
  if (sends_late) usleep(200'000);
  return syscall(SYS_sendmsg, fd, message, flags);
}

namespace cards::selftest {
namespace {

class OtherProcess : public CardTest {
 protected:
  void SetUp() override {
    std::array<int, 2> ends{};
    ASSERT_EQ(pipe(ends.data()), 0);
    child_ = fork();
    if (child_ == 0) be_target(ends[1]);
    ASSERT_GT(child_, 0);
    close(ends[1]);
    pollfd pipe_end{.fd = ends[0], .events = POLLIN};
    ASSERT_EQ(poll(&pipe_end, 1, 30'000), 1);
    ASSERT_EQ(read(ends[0], &target_, sizeof target_), sizeof target_);
    close(ends[0]);
    connect(end, rig.route_to(target_.qp_number));
  }

  void TearDown() override {
    if (child_ > 0) signal_child(SIGKILL);
  }

  void signal_child(int number) {
    kill(child_, number);
    waitpid(child_, nullptr, WUNTRACED);
    if (number == SIGKILL) child_ = 0;
  }

  ibv_wc_status transfer(ibv_wr_opcode opcode, uint32_t length) const {
    rig.post(end, opcode, length, [&](ibv_send_wr& wr) { wr.wr.rdma = {target_.address, target_.key}; });
    return next_status(end);
  }

  // What the other process does before requests can come, and after.
  virtual void prepare_target(const Rig& /*own*/, const End& /*own_end*/) const {}
  virtual void act_as_target(const End& /*own_end*/) const { sleep(120); }

  const End end = rig.make();

 private:
  struct Target {
    uint64_t address;
    uint32_t key;
    uint32_t qp_number;
  };

  [[noreturn]] void be_target(int pipe_end) const try {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const Rig own;
    const End own_end = own.make();
    connect(own_end, own.route_to(end.qp->qp_num));
    prepare_target(own, own_end);
    const Target target{own.address(target_at), own.mr->rkey, own_end.qp->qp_num};
    if (write(pipe_end, &target, sizeof target) > 0) act_as_target(own_end);
    _exit(1);
  } catch (const std::exception&) {
    _exit(1);
  }

  pid_t child_ = 0;
  Target target_{};
};

TEST_F(OtherProcess, KeepsWhatIsWrittenToIt) {
  const auto sent = rig.memory;
  EXPECT_EQ(transfer(IBV_WR_RDMA_WRITE, target_at), IBV_WC_SUCCESS);
  EXPECT_EQ(rig.memory, sent);
  rig.memory.fill(0);
  EXPECT_EQ(transfer(IBV_WR_RDMA_READ, target_at), IBV_WC_SUCCESS);
  EXPECT_EQ(rig.memory, sent);
}

TEST_F(OtherProcess, ThatIsKilledExhaustsTheRetries) {
  EXPECT_EQ(transfer(IBV_WR_RDMA_WRITE, 8), IBV_WC_SUCCESS);
  signal_child(SIGKILL);
  EXPECT_EQ(transfer(IBV_WR_RDMA_WRITE, 8), IBV_WC_RETRY_EXC_ERR);
}

TEST_F(OtherProcess, ThatIsStoppedExhaustsTheRetries) {
  EXPECT_EQ(transfer(IBV_WR_RDMA_WRITE, 8), IBV_WC_SUCCESS);
  signal_child(SIGSTOP);
  EXPECT_EQ(transfer(IBV_WR_RDMA_WRITE, 8), IBV_WC_RETRY_EXC_ERR);
}

class HastyProcess : public OtherProcess {
  void prepare_target(const Rig& own, const End& own_end) const override {
    sends_late = true;
    own.post_receive(own_end, 8);
  }

  void act_as_target(const End& own_end) const override {
    next_completion(own_end);
    std::exit(0);
  }
};

TEST_F(HastyProcess, AcknowledgesItsLastMessage) {
  EXPECT_EQ(transfer(IBV_WR_SEND, 8), IBV_WC_SUCCESS);
}

TEST_F(HastyProcess, RefusesItsLastMessageWithTheCause) {
  EXPECT_EQ(transfer(IBV_WR_SEND, 9), IBV_WC_REM_INV_REQ_ERR);
  expect_broken_rule("cannot take 9 B");
}

}  // namespace
}  // namespace cards::selftest
