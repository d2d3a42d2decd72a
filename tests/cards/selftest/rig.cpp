#include "tests/cards/selftest/rig.hpp"

#include <fcntl.h>

#include <chrono>
#include <numeric>
#include <thread>

namespace cards::selftest {
namespace {

ibv_context* open_card() {
  must(std::getenv("CARD_MODEL"), "running through on-card");
  ibv_device** devices = must(ibv_get_device_list(nullptr), "ibv_get_device_list");
  ibv_context* context = must(ibv_open_device(must(devices[0], "finding the card")), "ibv_open_device");
  ibv_free_device_list(devices);
  fcntl(context->async_fd, F_SETFL, O_NONBLOCK);
  return context;
}

}  // namespace

Rig::Rig(int rights) : context(open_card()), pd(must(ibv_alloc_pd(context), "ibv_alloc_pd")) {
  mr = must(ibv_reg_mr(pd, memory.data(), memory.size(), IBV_ACCESS_LOCAL_WRITE | rights), "ibv_reg_mr");
  must(ibv_query_port(context, 1, &port) == 0, "ibv_query_port");
  std::iota(memory.begin(), memory.begin() + target_at, 1);
}

Rig::~Rig() {
  ibv_close_device(context);
}

bool Rig::has_arrived(size_t length, size_t at) const {
  return std::equal(memory.begin(), memory.begin() + length, memory.begin() + at);
}

ibv_ah_attr Rig::own_address() const {
  ibv_ah_attr attributes{.grh = {.sgid_index = static_cast<uint8_t>(is_roce() ? 3 : 0), .hop_limit = 64},
                         .dlid = port.lid,
                         .is_global = port.link_layer != IBV_LINK_LAYER_INFINIBAND,
                         .port_num = 1};
  must(ibv_query_gid(context, 1, attributes.grh.sgid_index, &attributes.grh.dgid) == 0, "ibv_query_gid");
  return attributes;
}

End Rig::make(const Shape& shape) const {
  ibv_comp_channel* channel = shape.with_events ? ibv_create_comp_channel(context) : nullptr;
  ibv_cq* cq = must(ibv_create_cq(context, shape.cq_entries, nullptr, channel, 0), "ibv_create_cq");
  ibv_srq_init_attr shared{.attr = {.max_wr = 4, .max_sge = 1}};
  ibv_qp_init_attr attributes{
      .send_cq = cq,
      .recv_cq = cq,
      .srq = shape.with_srq ? must(ibv_create_srq(pd, &shared), "ibv_create_srq") : nullptr,
      .cap = {16, 16, 1, 1, 400},
      .qp_type = shape.type,
      .sq_sig_all = shape.signals_all ? 1 : 0};
  return {must(ibv_create_qp(pd, &attributes), "ibv_create_qp"), cq};
}

ibv_qp_attr Rig::route_to(uint32_t qp_number) const {
  return {.path_mtu = IBV_MTU_1024,
          .qkey = qkey,
          .dest_qp_num = qp_number,
          .qp_access_flags = remote_rights,
          .ah_attr = own_address(),
          .max_rd_atomic = 1,
          .max_dest_rd_atomic = 1,
          .min_rnr_timer = 12,
          .port_num = 1,
          .timeout = 8,
          .retry_cnt = 1,
          .rnr_retry = 1};
}

int enter(ibv_qp* qp, ibv_qp_state state, ibv_qp_attr attributes, int mask) {
  attributes.qp_state = state;
  return ibv_modify_qp(qp, &attributes, IBV_QP_STATE | mask);
}

ibv_qp_state state_of(ibv_qp* qp) {
  ibv_qp_attr attributes{};
  ibv_qp_init_attr initial{};
  must(ibv_query_qp(qp, &attributes, IBV_QP_STATE, &initial) == 0, "ibv_query_qp");
  return attributes.qp_state;
}

void connect(const End& end, ibv_qp_attr attributes) {
  const bool ud = end.qp->qp_type == IBV_QPT_UD;
  const bool rc = !ud && end.qp->qp_type != IBV_QPT_UC;
  const auto go = [&](ibv_qp_state state, int mask) {
    must(enter(end.qp, state, attributes, mask) == 0, "ibv_modify_qp");
  };
  go(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | (ud ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS));
  go(IBV_QPS_RTR, (ud ? 0 : IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN) |
                      (rc ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0));
  go(IBV_QPS_RTS,
     IBV_QP_SQ_PSN |
         (rc ? IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC : 0));
}

End Rig::looped(const Shape& shape, const std::function<void(ibv_qp_attr&)>& spoil) const {
  const End end = make(shape);
  ibv_qp_attr attributes = route_to(end.qp->qp_num);
  if (spoil) spoil(attributes);
  connect(end, attributes);
  return end;
}

void Rig::post(const End& end, ibv_wr_opcode opcode, uint32_t length,
               const std::function<void(ibv_send_wr&)>& spoil) const {
  ibv_sge segment{address(0), length, mr->lkey};
  ibv_send_wr request{.sg_list = &segment, .num_sge = 1, .opcode = opcode, .send_flags = IBV_SEND_SIGNALED};
  if (end.qp->qp_type == IBV_QPT_UD) {
    ibv_ah_attr attributes = own_address();
    request.wr.ud = {must(ibv_create_ah(pd, &attributes), "ibv_create_ah"), end.qp->qp_num, qkey};
  } else if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || opcode == IBV_WR_ATOMIC_CMP_AND_SWP) {
    request.wr.atomic = {.remote_addr = address(target_at), .rkey = mr->rkey};
  } else {
    request.wr.rdma = {address(target_at), mr->rkey};
  }
  if (spoil) spoil(request);
  ibv_send_wr* refused = nullptr;
  must(ibv_post_send(end.qp, &request, &refused) == 0, "ibv_post_send");
}

void Rig::post_receive(const End& end, uint32_t length) const {
  ibv_sge segment{address(target_at), length, mr->lkey};
  ibv_recv_wr request{.sg_list = &segment, .num_sge = 1};
  ibv_recv_wr* refused = nullptr;
  must((end.qp->srq != nullptr ? ibv_post_srq_recv(end.qp->srq, &request, &refused)
                               : ibv_post_recv(end.qp, &request, &refused)) == 0,
       "posting a RECV");
}

std::vector<ibv_event_type> Rig::take_events() const {
  std::vector<ibv_event_type> types;
  for (ibv_async_event event{}; ibv_get_async_event(context, &event) == 0; ibv_ack_async_event(&event))
    types.push_back(event.event_type);
  return types;
}

ibv_wc next_completion(const End& end) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  ibv_wc completion{};
  while (ibv_poll_cq(end.cq, 1, &completion) != 1) {
    must(std::chrono::steady_clock::now() < deadline, "waiting for a completion");
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
  return completion;
}

ibv_wc_status next_status(const End& end) {
  return next_completion(end).status;
}

bool is_empty(const End& end) {
  ibv_wc completion{};
  return ibv_poll_cq(end.cq, 1, &completion) == 0;
}

CardTest::CardTest(int rights) : rig(rights) {
  testing::internal::CaptureStderr();
}

CardTest::~CardTest() {
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

std::string CardTest::take_messages() {
  std::string messages = testing::internal::GetCapturedStderr();
  testing::internal::CaptureStderr();
  return messages;
}

void CardTest::expect_broken_rule(const std::string& text) {
  EXPECT_THAT(take_messages(),
              testing::AllOf(testing::StartsWith("emulated card: broken rule: "), testing::HasSubstr(text)));
}

void expect_with_setting(const char* name, const char* value, const std::function<void()>& body,
                         const char* pattern) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run = [&] {
    setenv(name, value, 1);
    body();
    // GoogleTest prints no failure in such a process.
    const testing::TestResult& result = *testing::UnitTest::GetInstance()->current_test_info()->result();
    for (int part = 0; part < result.total_part_count(); ++part) std::cerr << result.GetTestPartResult(part);
    std::exit(result.Failed() ? 1 : 0);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), pattern);
}

}  // namespace cards::selftest
