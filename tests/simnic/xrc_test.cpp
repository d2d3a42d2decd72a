// XRC: one connection that reaches every SRQ of a domain.
#include <fcntl.h>

#include "tests/simnic/fixture.hpp"

namespace simnic_test {
namespace {

class Xrc : public Simnic {
 protected:
  // `a` sends, and `b` is the receive QP. Its memory and CQ serve the SRQs.
  void SetUp() override {
    open("connectx-ib");
    domain = open_domain();
    a = &create({.type = IBV_QPT_XRC_SEND, .wr_operations = plain_operations});
    b = &create({.create_qp = [this](ibv_qp_init_attr_ex&) {
      ibv_qp_init_attr_ex wanted{
          .qp_type = IBV_QPT_XRC_RECV, .comp_mask = IBV_QP_INIT_ATTR_XRCD, .xrcd = domain};
      return ibv_create_qp_ex(context, &wanted);
    }});
    // RC's masks serve both kinds.
    a->settings.type = IBV_QPT_RC;
    connect(*a, b->self);
    connect(*b, a->self);
  }

  void TearDown() override {
    for (ibv_srq* srq : srqs) EXPECT_EQ(ibv_destroy_srq(srq), 0);
    destroy_ends();
    for (ibv_xrcd* each : domains) EXPECT_EQ(ibv_close_xrcd(each), 0);
    Simnic::TearDown();
  }

  ibv_xrcd* open_domain() {
    ibv_xrcd_init_attr wanted{IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, -1, O_CREAT};
    ibv_xrcd* opened = ibv_open_xrcd(context, &wanted);
    if (opened) domains.push_back(opened);
    return opened;
  }

  // Gives its number, and has `b` post its RECVs there.
  uint32_t add_srq(ibv_xrcd* xrcd, ibv_cq* cq, ibv_pd* srq_pd) {
    ibv_srq_init_attr_ex wanted{.attr = {1, 1},
                                .comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
                                             IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
                                .srq_type = IBV_SRQT_XRC,
                                .pd = srq_pd,
                                .xrcd = xrcd,
                                .cq = cq};
    b->settings.srq = srqs.emplace_back(ibv_create_srq_ex(context, &wanted));
    uint32_t number = 0;
    EXPECT_EQ(ibv_get_srq_num(srqs.back(), &number), 0);
    return number;
  }

  ibv_wc_status run_to(uint32_t srq, ibv_wr_opcode opcode) {
    ibv_send_wr wr = a->request(opcode, 8);
    wr.qp_type.xrc.remote_srqn = srq;
    return a->run(wr);
  }

  void destroy_newest_srq() {
    EXPECT_EQ(ibv_destroy_srq(srqs.back()), 0);
    srqs.pop_back();
  }

  ibv_xrcd* domain = nullptr;
  std::vector<ibv_xrcd*> domains;
  std::vector<ibv_srq*> srqs;
};

TEST_F(Xrc, OneQpReachesThousandsOfSrqs) {
  std::vector<uint32_t> numbers;
  for (uint64_t index = 0; index < 3000; ++index) {
    numbers.push_back(add_srq(domain, b->cq, pd));
    ASSERT_EQ(b->post_receive(8, index), 0);
  }
  for (size_t index = numbers.size(); index-- > 0;) {
    ASSERT_EQ(run_to(numbers[index], IBV_WR_SEND), IBV_WC_SUCCESS);
    const ibv_wc received = b->wait();
    ASSERT_EQ(received.wr_id, index);
    ASSERT_EQ(received.qp_num, b->qp->qp_num);
  }
  EXPECT_EQ(b->post_receive(8), 0) << "polling frees the SRQ's one slot";
  EXPECT_EQ(counter("qp_cache_misses"), 1);
}

TEST_F(Xrc, AReceiveCompletesOnItsSrqsCq) {
  const End& elsewhere = create();
  add_srq(domain, b->cq, pd);
  const uint32_t srq = add_srq(domain, elsewhere.cq, pd);
  ASSERT_EQ(b->post_receive(0), 0);
  a->memory[0] = 7;
  ASSERT_EQ(a->build({a->request(IBV_WR_RDMA_WRITE_WITH_IMM, 8)},
                     [&](ibv_qp_ex* qp, size_t) { ibv_wr_set_xrc_srqn(qp, srq); }),
            0);
  EXPECT_EQ(a->wait().status, IBV_WC_SUCCESS);
  EXPECT_EQ(elsewhere.wait().opcode, IBV_WC_RECV_RDMA_WITH_IMM);
  ASSERT_EQ(run_to(srq, IBV_WR_ATOMIC_FETCH_AND_ADD), IBV_WC_SUCCESS);
  ASSERT_EQ(run_to(srq, IBV_WR_RDMA_READ), IBV_WC_SUCCESS);
  EXPECT_EQ(a->memory[0], 8);
}

TEST_F(Xrc, AnSrqOfAnotherDomainIsOutOfReach) {
  const uint32_t srq = add_srq(open_domain(), b->cq, pd);
  expect_broken(39, [&] { EXPECT_EQ(run_to(srq, IBV_WR_RDMA_WRITE), IBV_WC_REM_INV_REQ_ERR); });
}

TEST_F(Xrc, ADestroyedSrqIsOutOfReach) {
  const uint32_t srq = add_srq(domain, b->cq, pd);
  destroy_newest_srq();
  expect_broken(39, [&] { EXPECT_EQ(run_to(srq, IBV_WR_SEND), IBV_WC_REM_INV_REQ_ERR); });
}

TEST_F(Xrc, AnRkeyMustBelongToTheSrqsPd) {
  ibv_pd* other = ibv_alloc_pd(context);
  const uint32_t srq = add_srq(domain, b->cq, other);
  expect_broken(31, [&] { EXPECT_EQ(run_to(srq, IBV_WR_RDMA_WRITE), IBV_WC_REM_ACCESS_ERR); });
  destroy_newest_srq();
  EXPECT_EQ(ibv_dealloc_pd(other), 0);
}

TEST_F(Xrc, RequestsGoOneWayAndTheDomainGoesLast) {
  expect_broken(10, [&] { EXPECT_EQ(b->post(b->request(IBV_WR_SEND, 8)), EINVAL); });
  expect_broken(39, [&] { EXPECT_EQ(b->post_receive(8), EINVAL); });
  expect_broken(70, [&] { EXPECT_EQ(ibv_close_xrcd(domain), EBUSY); });
  ibv_xrcd* second = open_domain();
  add_srq(second, b->cq, pd);
  expect_broken(70, [&] { EXPECT_EQ(ibv_close_xrcd(second), EBUSY); });
}

TEST_F(Xrc, OnlyAProfileWithItHasTheFlagAndDomains) {
  ibv_device_attr device{};
  ibv_query_device(context, &device);
  EXPECT_TRUE(device.device_cap_flags & IBV_DEVICE_XRC);
  TearDown();
  domains.clear();
  open();
  ibv_query_device(context, &device);
  EXPECT_FALSE(device.device_cap_flags & IBV_DEVICE_XRC);
  EXPECT_EQ(open_domain(), nullptr);
  EXPECT_EQ(errno, EOPNOTSUPP);
}

}  // namespace
}  // namespace simnic_test
