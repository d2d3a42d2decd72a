// XRC on the emulated ConnectX.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

#include "tests/cards/selftest/rig.hpp"

namespace cards::selftest {
namespace {

ibv_xrcd* open_domain(const Rig& rig, int descriptor = -1, int flags = O_CREAT) {
  ibv_xrcd_init_attr attributes{
      .comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, .fd = descriptor, .oflags = flags};
  return ibv_open_xrcd(rig.context, &attributes);
}

ibv_qp* open_receiving_qp(ibv_xrcd* domain, uint32_t number) {
  ibv_qp_open_attr attributes{
      .comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE,
      .qp_num = number,
      .xrcd = domain,
      .qp_type = IBV_QPT_XRC_RECV};
  return ibv_open_qp(domain->context, &attributes);
}

// An SRQ with a CQ of its own, in its rig's PD.
struct Receiver {
  Receiver(const Rig& own, ibv_xrcd* domain)
      : rig(own), end{nullptr, ibv_create_cq(rig.context, 4, nullptr, nullptr, 0)} {
    ibv_srq_init_attr_ex attributes{.attr = {.max_wr = 4, .max_sge = 1},
                                    .comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
                                                 IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
                                    .srq_type = IBV_SRQT_XRC,
                                    .pd = rig.pd,
                                    .xrcd = domain,
                                    .cq = end.cq};
    srq = must(ibv_create_srq_ex(rig.context, &attributes), "ibv_create_srq_ex");
    must(ibv_get_srq_num(srq, &number) == 0, "ibv_get_srq_num");
  }

  void post_receive() const {
    ibv_sge segment{rig.address(target_at), 64, rig.mr->lkey};
    ibv_recv_wr request{.wr_id = number, .sg_list = &segment, .num_sge = 1};
    ibv_recv_wr* refused = nullptr;
    must(ibv_post_srq_recv(srq, &request, &refused) == 0, "ibv_post_srq_recv");
  }

  const Rig& rig;
  End end;
  ibv_srq* srq = nullptr;
  uint32_t number = 0;
};

// They are connected with RC's masks, of which the kernel ignores the other half's.
struct XrcPair {
  XrcPair(const Rig& own, ibv_xrcd* domain) : rig(own) {
    ibv_qp_init_attr_ex sending{.send_cq = ibv_create_cq(rig.context, 16, nullptr, nullptr, 0),
                                .cap = {16, 0, 1, 0, 0},
                                .qp_type = IBV_QPT_XRC_SEND,
                                .comp_mask = IBV_QP_INIT_ATTR_PD,
                                .pd = rig.pd};
    ibv_qp_init_attr_ex taking{
        .qp_type = IBV_QPT_XRC_RECV, .comp_mask = IBV_QP_INIT_ATTR_XRCD, .xrcd = domain};
    sender = {must(ibv_create_qp_ex(rig.context, &sending), "creating XRC_SEND"), sending.send_cq};
    receiving = must(ibv_create_qp_ex(rig.context, &taking), "creating XRC_RECV");
    connect(sender, rig.route_to(receiving->qp_num));
    connect({receiving, nullptr}, rig.route_to(sender.qp->qp_num));
  }

  // `owner` has the memory that a WRITE goes to.
  ibv_wc_status outcome(ibv_wr_opcode opcode, uint32_t srq_number, const Rig* owner = nullptr) const {
    rig.post(sender, opcode, 64, [&](ibv_send_wr& wr) {
      wr.qp_type.xrc.remote_srqn = srq_number;
      if (owner != nullptr) wr.wr.rdma = {owner->address(target_at), owner->mr->rkey};
    });
    return next_status(sender);
  }

  const Rig& rig;
  End sender{};
  ibv_qp* receiving = nullptr;
};

class Xrc : public CardTest {
 protected:
  ~Xrc() override { close(file); }

  const int file = memfd_create("domain", MFD_CLOEXEC);
  ibv_xrcd* const domain = must(open_domain(rig, file), "ibv_open_xrcd");
  const XrcPair pair{rig, domain};
  const Receiver receiver{rig, domain};
};

TEST_F(Xrc, OnePairReachesEachSrqOfTheDomainWithThatSrqsKeys) {
  const Rig other;
  const Receiver second(other, open_domain(other, file, 0));
  for (const Receiver* each : {&receiver, &second}) {
    each->post_receive();
    EXPECT_EQ(pair.outcome(IBV_WR_SEND, each->number), IBV_WC_SUCCESS);
    const ibv_wc arrival = next_completion(each->end);
    EXPECT_EQ(arrival.wr_id, each->number);
    EXPECT_EQ(arrival.qp_num, pair.receiving->qp_num);
    EXPECT_TRUE(each->rig.has_arrived(64));
  }
  EXPECT_EQ(pair.outcome(IBV_WR_RDMA_READ, second.number, &other), IBV_WC_SUCCESS);
  EXPECT_EQ(pair.outcome(IBV_WR_RDMA_WRITE, receiver.number, &other), IBV_WC_REM_ACCESS_ERR);
  expect_broken_rule("a bad rkey");
}

TEST_F(Xrc, ThousandsOfPairsAndSrqs) {
  for (int each = 0; each < 2000; ++each)
    ASSERT_EQ(XrcPair(rig, domain).outcome(IBV_WR_RDMA_WRITE, Receiver(rig, domain).number), IBV_WC_SUCCESS);
}

TEST_F(Xrc, WrongOrForeignSrqEndsBothQps) {
  EXPECT_EQ(pair.outcome(IBV_WR_RDMA_WRITE, receiver.number ^ 0x10000), IBV_WC_REM_INV_REQ_ERR);
  expect_broken_rule("which does not exist");
  EXPECT_EQ(state_of(pair.receiving), IBV_QPS_ERR);
  EXPECT_THAT(rig.take_events(), testing::ElementsAre(IBV_EVENT_QP_REQ_ERR));
  const XrcPair private_pair(rig, open_domain(rig));
  EXPECT_EQ(private_pair.outcome(IBV_WR_RDMA_WRITE, Receiver(rig, open_domain(rig)).number),
            IBV_WC_REM_INV_REQ_ERR);
  expect_broken_rule("is not in its XRC domain");
  const XrcPair forgetful(rig, domain);
  EXPECT_EQ(forgetful.outcome(IBV_WR_RDMA_WRITE, 0), IBV_WC_REM_INV_REQ_ERR);
  EXPECT_EQ(state_of(forgetful.receiving), IBV_QPS_ERR);
}

TEST_F(Xrc, SendWithoutAReceiveRunsOutOfRetries) {
  EXPECT_EQ(pair.outcome(IBV_WR_SEND, receiver.number), IBV_WC_RNR_RETRY_EXC_ERR);
}

TEST_F(Xrc, ReceivingQpLivesUntilItsLastHandleGoes) {
  const uint32_t number = pair.receiving->qp_num;
  {
    // The mlx5 provider crashes as it destroys a QP that it has only opened, so its device is closed instead.
    const Rig other;
    EXPECT_EQ(open_receiving_qp(open_domain(other), number), nullptr);
    EXPECT_NE(open_receiving_qp(open_domain(other, file), number), nullptr);
    EXPECT_EQ(ibv_destroy_qp(pair.receiving), 0);
    EXPECT_EQ(pair.outcome(IBV_WR_RDMA_WRITE, receiver.number), IBV_WC_SUCCESS);
  }
  EXPECT_EQ(pair.outcome(IBV_WR_RDMA_WRITE, receiver.number), IBV_WC_RETRY_EXC_ERR);
}

TEST_F(Xrc, DomainFollowsItsFlagsAndStaysWhileInUse) {
  EXPECT_EQ(open_domain(rig, file, O_CREAT | O_EXCL), nullptr);
  const int another_file = memfd_create("another", MFD_CLOEXEC);
  EXPECT_EQ(open_domain(rig, another_file, 0), nullptr);
  EXPECT_EQ(errno, EAGAIN);
  close(another_file);
  EXPECT_EQ(ibv_close_xrcd(domain), EBUSY);
  expect_broken_rule("while it has 2 users");
  ibv_qp_init_attr attributes{.send_cq = receiver.end.cq,
                              .recv_cq = receiver.end.cq,
                              .srq = receiver.srq,
                              .cap = {1, 0, 1, 0, 0},
                              .qp_type = IBV_QPT_RC};
  EXPECT_EQ(ibv_create_qp(rig.pd, &attributes), nullptr);
  expect_broken_rule("is given an XRC SRQ");
}

TEST_F(Xrc, AnotherProcessSharesTheDomainByItsFile) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const auto receive_once = [&] {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const Rig own;
    ibv_xrcd* shared = must(open_domain(own, file, 0), "ibv_open_xrcd");
    must(open_receiving_qp(shared, pair.receiving->qp_num), "ibv_open_qp");
    const Receiver far(own, shared);
    far.post_receive();
    must(write(ends[1], &far.number, sizeof far.number) > 0, "write");
    std::exit(next_status(far.end) == IBV_WC_SUCCESS && own.has_arrived(64) ? 0 : 1);
  };
  const pid_t child = fork();
  if (child == 0) {
    try {
      receive_once();
    } catch (const std::exception&) {
      _exit(1);
    }
  }
  close(ends[1]);
  uint32_t far_number = 0;
  ASSERT_EQ(read(ends[0], &far_number, sizeof far_number), sizeof far_number);
  close(ends[0]);
  EXPECT_EQ(pair.outcome(IBV_WR_SEND, far_number), IBV_WC_SUCCESS);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  // The receiving QP's PSN has kept in step.
  EXPECT_EQ(pair.outcome(IBV_WR_RDMA_WRITE, receiver.number), IBV_WC_SUCCESS);
  EXPECT_EQ(pair.outcome(IBV_WR_SEND, far_number), IBV_WC_REM_INV_REQ_ERR);
}

TEST(XrcSetting, AnOlderCardLacksIt) {
  expect_with_setting("CARD_LACKS", "xrc", [] {
    const Rig rig;
    ibv_device_attr attributes{};
    EXPECT_EQ(ibv_query_device(rig.context, &attributes), 0);
    EXPECT_EQ(attributes.device_cap_flags & IBV_DEVICE_XRC, 0);
    EXPECT_EQ(open_domain(rig), nullptr);
    EXPECT_EQ(errno, EOPNOTSUPP);
  });
}

}  // namespace
}  // namespace cards::selftest
