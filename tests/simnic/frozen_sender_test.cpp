// A forked sender that stops just before it copies its message, when it holds the most.
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "tests/simnic/fixture.hpp"
#include "tests/simnic/forked_process.hpp"

namespace {
bool freezes_before_copying = false;
}

// The simulated NIC calls this in place of the C library's.
extern "C" [[gnu::visibility("default")]] ssize_t process_vm_writev(pid_t pid, const iovec* lvec,
                                                                    unsigned long liovcnt, const iovec* rvec,
                                                                    unsigned long riovcnt,
                                                                    unsigned long flags) noexcept {
  if (std::exchange(freezes_before_copying, false)) raise(SIGSTOP);
  return syscall(SYS_process_vm_writev, pid, lvec, liovcnt, rvec, riovcnt, flags);
}

namespace simnic_test {
namespace {

class FrozenSender : public Simnic {
 protected:
  // Leaves `a` as its target.
  void freeze_in(ibv_wr_opcode opcode, const Settings& settings = {}) {
    a = &create(settings);
    connect(*a, sender_.exchange(a->self));
    a->post_receive(64);
    a->post_receive(64);
    sender_.exchange(true);
    if (sender_.in_child()) {
      std::ranges::fill(a->memory, 7);
      freezes_before_copying = true;
      _exit(a->run(opcode, 8));
    }
    ASSERT_TRUE(sender_.wait_until_stopped());
    // A call that waits for the sender would never return.
    alarm(60);
  }

  // Gives the status of its request.
  int thaw() { return sender_.end_with(SIGCONT); }

  void TearDown() override {
    sender_.end_with(SIGKILL);
    alarm(0);
    Simnic::TearDown();
  }

  // Its request is left waiting.
  End& post_from_another_qp(ibv_wr_opcode opcode, End& target) {
    End& other = create(target.settings);
    connect(other, target.self);
    if (&target != a) connect(target, other.self);
    EXPECT_EQ(other.post(other.request(opcode, 8)), 0);
    EXPECT_FALSE(other.poll_once());
    return other;
  }

 private:
  ForkedProcess sender_;
};

TEST_F(FrozenSender, ItsMessageLandsWhenItWakes) {
  freeze_in(IBV_WR_SEND);
  EXPECT_FALSE(a->poll_once());
  EXPECT_EQ(thaw(), IBV_WC_SUCCESS);
  EXPECT_EQ(a->wait().status, IBV_WC_SUCCESS);
  EXPECT_EQ(std::ranges::count(a->memory, 7), 8);
}

TEST_F(FrozenSender, AnotherSenderToItsQpKeepsPollingAndGoesNext) {
  freeze_in(IBV_WR_SEND, {.type = IBV_QPT_UD});
  const End& other = post_from_another_qp(IBV_WR_SEND, *a);
  EXPECT_EQ(thaw(), IBV_WC_SUCCESS);
  EXPECT_EQ(other.wait().status, IBV_WC_SUCCESS);
  EXPECT_EQ(a->wait().src_qp, a->peer.qp_number);
  EXPECT_EQ(a->wait().src_qp, other.self.qp_number);
}

TEST_F(FrozenSender, AnotherAtomicKeepsPollingAndGoesNext) {
  freeze_in(IBV_WR_ATOMIC_FETCH_AND_ADD);
  b = &create();
  const End& other = post_from_another_qp(IBV_WR_ATOMIC_FETCH_AND_ADD, *b);
  EXPECT_EQ(thaw(), IBV_WC_SUCCESS);
  EXPECT_EQ(other.wait().status, IBV_WC_SUCCESS);
  EXPECT_EQ(b->memory[0], 1);
}

TEST_F(FrozenSender, ItsTargetCanBeMovedToTheErrorState) {
  freeze_in(IBV_WR_RDMA_WRITE);
  ibv_qp_attr attributes{.qp_state = IBV_QPS_ERR};
  EXPECT_EQ(ibv_modify_qp(a->qp, &attributes, IBV_QP_STATE), 0);
  EXPECT_EQ(a->run(IBV_WR_RDMA_WRITE, 8), IBV_WC_WR_FLUSH_ERR);
  EXPECT_EQ(thaw(), IBV_WC_RETRY_EXC_ERR);
  EXPECT_EQ(a->memory[0], 0);
}

class FrozenRequest : public FrozenSender, public testing::WithParamInterface<ibv_wr_opcode> {};

TEST_P(FrozenRequest, NeitherHoldsUpTheEndOfItsTargetNorLandsAfterwards) {
  freeze_in(GetParam());
  EXPECT_EQ(ibv_destroy_qp(std::exchange(a->qp, nullptr)), 0);
  EXPECT_EQ(thaw(), IBV_WC_RETRY_EXC_ERR);
  EXPECT_EQ(std::ranges::count(a->memory, 0), buffer_bytes);
  EXPECT_FALSE(a->poll_once());
}

INSTANTIATE_TEST_SUITE_P(, FrozenRequest,
                         testing::Values(IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_SEND,
                                         IBV_WR_ATOMIC_FETCH_AND_ADD));

}  // namespace
}  // namespace simnic_test
