// SRD, and the profile that looks like an EFA.
#include <infiniband/efadv.h>

#include "tests/simnic/forked_process.hpp"
#include "tests/simnic/timing_fixture.hpp"

namespace simnic_test {
namespace {

class Srd : public Timing {
 protected:
  ibv_qp* create_srd(ibv_qp_init_attr_ex& wanted) {
    wanted.qp_type = IBV_QPT_DRIVER;
    efadv_qp_init_attr efa{.driver_qp_type = EFADV_QP_DRIVER_TYPE_SRD};
    return efadv_create_qp_ex(context, &wanted, &efa, sizeof(efa));
  }

  // The fixture takes it through UD's transitions, which are SRD's too.
  Settings srd() {
    if (!context) open("efa");
    return {.type = IBV_QPT_UD,
            .region_rights = all_rights & ~IBV_ACCESS_REMOTE_ATOMIC,
            .wr_operations = plain_operations,
            .cq = timed_cq(),
            .create_qp = [this](ibv_qp_init_attr_ex& wanted) { return create_srd(wanted); }};
  }

  ibv_send_wr one_sided(ibv_wr_opcode opcode, uint32_t length) {
    ibv_send_wr wr = a->request(opcode, length);
    wr.wr.rdma = {a->peer.address, a->peer.rkey};
    return wr;
  }

  int build(const ibv_send_wr& wr, size_t count = 1) {
    return a->build(std::vector(count, wr),
                    [&](ibv_qp_ex* qp, size_t) { ibv_wr_set_ud_addr(qp, a->ah, a->peer.qp_number, qkey); });
  }

  ibv_wc_status run_built(const ibv_send_wr& wr) {
    EXPECT_EQ(build(wr), 0);
    return a->wait().status;
  }

  void retry_rnr(uint8_t times) {
    a = &create(srd());
    b = &create(srd());
    connect(*b, a->self);
    a->peer = b->self;
    ibv_qp_attr rts{.qp_state = IBV_QPS_RTS, .rnr_retry = times};
    ASSERT_EQ(to_init(*a) | to_rtr(*a) |
                  ibv_modify_qp(a->qp, &rts, IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_RNR_RETRY),
              0);
  }

  std::vector<uint64_t> order_with_seed(int seed) {
    close_device();
    open(R"({"like": "efa", "srd_jitter_ns": 100000, "seed": )" + std::to_string(seed) + "}");
    connect_pair(srd());
    EXPECT_EQ(build(one_sided(IBV_WR_RDMA_WRITE, 8), 16), 0);
    std::vector<uint64_t> order(16);
    for (uint64_t& wr_id : order) wr_id = a->wait().wr_id;
    return order;
  }
};

TEST_F(Srd, TheEfaProfileLooksLikeAnEfa) {
  open("efa");
  ibv_port_attr port{};
  ibv_device_attr device{};
  ASSERT_EQ(ibv_query_port(context, 1, &port) | ibv_query_device(context, &device), 0);
  EXPECT_EQ(port.link_layer, IBV_LINK_LAYER_UNSPECIFIED);
  EXPECT_EQ(port.lid, 0);
  EXPECT_EQ(port.max_msg_sz, 8928);
  EXPECT_EQ(device.vendor_id, 0x1d0f);
  EXPECT_EQ(device.max_sge, 2);
  ibv_ah_attr by_lid{.dlid = 1, .port_num = 1};
  expect_broken(44, [&] { EXPECT_EQ(ibv_create_ah(pd, &by_lid), nullptr); });

  efadv_device_attr efa{.max_rdma_size = 5};
  EXPECT_EQ(efadv_query_device(context, &efa, 8), EINVAL);
  ASSERT_EQ(efadv_query_device(context, &efa, offsetof(efadv_device_attr, max_rdma_size)), 0);
  EXPECT_EQ(efa.max_rdma_size, 5);
  ASSERT_EQ(efadv_query_device(context, &efa, sizeof(efa)), 0);
  EXPECT_EQ(efa.max_rdma_size, 1U << 30);
  EXPECT_EQ(efa.max_sq_wr, 4096);
  EXPECT_EQ(efa.inline_buf_size, 32);
  EXPECT_EQ(efa.device_caps, 0b1011);
}

TEST_F(Srd, OtherProfilesLackIt) {
  open();
  efadv_device_attr efa{};
  EXPECT_EQ(efadv_query_device(context, &efa, sizeof(efa)), EOPNOTSUPP);
  ibv_qp_init_attr wanted{.qp_type = IBV_QPT_DRIVER};
  EXPECT_EQ(efadv_create_driver_qp(pd, &wanted, EFADV_QP_DRIVER_TYPE_SRD), nullptr);
  EXPECT_EQ(errno, EOPNOTSUPP);
}

TEST_F(Srd, AProfileCanTakeAwayReadOrWrite) {
  for (const bool reads : {false, true}) {
    close_device();
    open(reads ? R"({"like": "efa", "srd_write": false})" : R"({"like": "efa", "srd_read": false})");
    efadv_device_attr efa{};
    ASSERT_EQ(efadv_query_device(context, &efa, sizeof(efa)), 0);
    EXPECT_EQ(efa.device_caps, reads ? 0b0011 : 0b1010);
    Settings settings = srd();
    settings.region_rights =
        IBV_ACCESS_LOCAL_WRITE | (reads ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE);
    settings.wr_operations = reads ? IBV_QP_EX_WITH_RDMA_READ : IBV_QP_EX_WITH_RDMA_WRITE;
    End& end = create(settings);
    ibv_qp_init_attr_ex wanted{.send_cq = end.cq,
                               .recv_cq = end.cq,
                               .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
                               .pd = pd,
                               .send_ops_flags = plain_operations};
    EXPECT_EQ(create_srd(wanted), nullptr);
    EXPECT_EQ(errno, EOPNOTSUPP);
    expect_broken(31, [&] { EXPECT_EQ(ibv_reg_mr(pd, end.memory.data(), 8, srd().region_rights), nullptr); });
  }
}

TEST_F(Srd, MovesDataWithNoHeader) {
  connect_pair(srd());
  a->memory[0] = 7;
  ASSERT_EQ(b->post_receive(8928), 0);
  ASSERT_EQ(a->run(IBV_WR_SEND, 8928), IBV_WC_SUCCESS);
  const ibv_wc received = b->wait();
  EXPECT_EQ(received.byte_len, 8928);
  EXPECT_EQ(received.src_qp, a->qp->qp_num);
  EXPECT_EQ(b->memory[0], 7);
  a->memory.back() = 8;
  ASSERT_EQ(run_built(one_sided(IBV_WR_RDMA_WRITE, buffer_bytes)), IBV_WC_SUCCESS);
  EXPECT_EQ(b->memory.back(), 8);
  b->memory.back() = 9;
  ASSERT_EQ(run_built(one_sided(IBV_WR_RDMA_READ, buffer_bytes)), IBV_WC_SUCCESS);
  EXPECT_EQ(a->memory.back(), 9);
  EXPECT_EQ(ibv_query_qp_data_in_order(a->qp, IBV_WR_RDMA_WRITE, 0), 0);
  expect_broken(34, [&] { EXPECT_EQ(a->run(IBV_WR_SEND, 8929), IBV_WC_LOC_LEN_ERR); });
  EXPECT_EQ(a->run(IBV_WR_SEND, 8), IBV_WC_WR_FLUSH_ERR);
}

TEST_F(Srd, RefusesWhatAnEfaRefuses) {
  open(R"({"like": "efa", "signal_all_required": false})");
  connect_pair(srd());
  ibv_send_wr wr = one_sided(IBV_WR_RDMA_WRITE, 8);
  expect_broken(26, [&] { EXPECT_EQ(a->post(wr), EINVAL); });
  expect_broken(44, [&] { EXPECT_EQ(a->build({wr}, [](ibv_qp_ex*, size_t) {}), EINVAL); });
  wr.send_flags = 0;
  EXPECT_EQ(build(wr), EINVAL);
  wr.send_flags = IBV_SEND_SIGNALED | IBV_SEND_FENCE;
  expect_broken(10, [&] { EXPECT_EQ(build(wr), EINVAL); });
  wr.send_flags = IBV_SEND_SIGNALED | IBV_SEND_INLINE;
  expect_broken(13, [&] { EXPECT_EQ(build(wr), EINVAL); });
  std::array pieces{a->sge, a->sge};
  wr = {.sg_list = pieces.data(), .num_sge = 2, .opcode = IBV_WR_RDMA_READ, .send_flags = IBV_SEND_SIGNALED};
  expect_broken(4, [&] { EXPECT_EQ(build(wr), EINVAL); });
  ibv_qp_attr rights{};
  expect_broken(29, [&] { EXPECT_EQ(ibv_modify_qp(a->qp, &rights, IBV_QP_ACCESS_FLAGS), EOPNOTSUPP); });
}

TEST_F(Srd, RemoteErrorsHaveEfasStatusesAndLeaveBothQpsWorking) {
  retry_rnr(0);
  expect_broken(36, [&] { EXPECT_EQ(a->run(IBV_WR_SEND, 8), IBV_WC_RNR_RETRY_EXC_ERR); });
  ASSERT_EQ(b->post_receive(4), 0);
  expect_broken(41, [&] { EXPECT_EQ(a->run(IBV_WR_SEND, 8), IBV_WC_REM_INV_REQ_ERR); });
  ibv_send_wr wr = a->request(IBV_WR_SEND, 8);
  wr.wr.ud.remote_qpn |= 0x7fff;
  EXPECT_EQ(a->run(wr), IBV_WC_REM_INV_RD_REQ_ERR);
  wr.wr.ud.remote_qpn = 1;
  EXPECT_EQ(a->run(wr), IBV_WC_RESP_TIMEOUT_ERR);
  wr.wr.ud = {a->ah, b->qp->qp_num, qkey + 1};
  expect_broken(42, [&] { EXPECT_EQ(a->run(wr), IBV_WC_REM_INV_RD_REQ_ERR); });
  EXPECT_EQ(run_built(one_sided(IBV_WR_RDMA_WRITE, 8)), IBV_WC_SUCCESS);
}

TEST_F(Srd, TheTargetOfAWriteNeedsAnAddressHandleForTheInitiator) {
  ForkedProcess other;
  a = &create(srd());
  ibv_gid gid{};
  ibv_query_gid(context, 1, 0, &gid);
  const ibv_gid peer_gid = other.exchange(gid);
  a->peer = other.exchange(a->self);
  ASSERT_EQ(to_init(*a) | to_rtr(*a, [&](ibv_qp_attr& rtr) { rtr.ah_attr.grh.dgid = peer_gid; }) | to_rts(*a),
            0);
  other.exchange(0);
  if (other.in_child()) {
    other.exchange(0);
    other.exchange(ibv_destroy_ah(a->ah));
    other.exit_with_parent();
  }
  EXPECT_EQ(run_built(one_sided(IBV_WR_RDMA_WRITE, 8)), IBV_WC_SUCCESS);
  other.exchange(0);
  other.exchange(0);
  expect_broken(44, [&] { EXPECT_EQ(run_built(one_sided(IBV_WR_RDMA_WRITE, 8)), IBV_WC_REM_OP_ERR); });
}

TEST_F(Srd, AMessageThatWaitsForARecvIsOvertakenAndKeepsItsSlot) {
  retry_rnr(7);
  ASSERT_EQ(a->post(a->request(IBV_WR_SEND, 8)), 0);
  const ibv_send_wr write = one_sided(IBV_WR_RDMA_WRITE, 8);
  ASSERT_EQ(build(write), 0);
  EXPECT_EQ(a->wait().opcode, IBV_WC_RDMA_WRITE);
  expect_broken(1, [&] { EXPECT_EQ(build(write, 16), ENOMEM); });
  ASSERT_EQ(b->post_receive(8), 0);
  EXPECT_EQ(a->wait().opcode, IBV_WC_SEND);
  EXPECT_EQ(build(write, 16), 0);
}

TEST_F(Srd, WithoutJitterItsTimesAreThoseOfRc) {
  open_timed(R"({"transports": ["srd"], "latency_ns": 1000000, "request_ns": 5000})");
  connect_pair(srd());
  for (const ibv_wr_opcode opcode : {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ}) {
    post_timed([&] { return build(one_sided(opcode, 8), 3); });
    expect_completions(2'005'000, {5000, 5000});
  }
}

TEST_F(Srd, JitterSpreadsArrivalsOverItsLength) {
  open_timed(R"({"transports": ["srd"], "srd_jitter_ns": 1000000})");
  connect_pair(srd());
  for (const ibv_wr_opcode opcode : {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ}) {
    ASSERT_EQ(build(one_sided(opcode, 8), 16), 0);
    std::vector<uint64_t> times(16);
    for (uint64_t& time : times) time = next_timestamp();
    EXPECT_TRUE(std::ranges::is_sorted(times));
    EXPECT_THAT(times.back() - times.front(), testing::AllOf(testing::Gt(500'000), testing::Le(1'000'001)));
  }
}

TEST_F(Srd, TheSeedSetsTheOrder) {
  const std::vector<uint64_t> first = order_with_seed(1);
  EXPECT_FALSE(std::ranges::is_sorted(first));
  EXPECT_EQ(order_with_seed(1), first);
  const std::vector<uint64_t> second = order_with_seed(2);
  EXPECT_NE(second, first);
  EXPECT_TRUE(std::ranges::is_permutation(second, first));
}

}  // namespace
}  // namespace simnic_test
