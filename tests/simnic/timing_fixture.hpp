// A device whose QPs complete on one CQ with timestamps.
#pragma once

#include "tests/simnic/fixture.hpp"

namespace simnic_test {

class Timing : public Simnic {
 protected:
  void open_timed(const std::string& profile) {
    open(profile);
    ibv_cq_init_attr_ex wanted{.cqe = 64, .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP};
    cq_ = ibv_create_cq_ex(context, &wanted);
  }

  // nullptr unless open_timed made it.
  ibv_cq* timed_cq() { return ibv_cq_ex_to_cq(cq_); }

  void start(const std::string& profile, Settings settings = {}, uint8_t target_port = 1) {
    open_timed(profile);
    settings.cq = timed_cq();
    Settings target = settings;
    target.port = target_port;
    connect_pair(settings, target);
  }

  void TearDown() override {
    destroy_ends();
    if (cq_) ibv_destroy_cq(timed_cq());
    Simnic::TearDown();
  }

  uint64_t nic_clock() {
    ibv_values_ex values{.comp_mask = IBV_VALUES_MASK_RAW_CLOCK};
    ibv_query_rt_values_ex(context, &values);
    return values.raw_clock.tv_nsec;
  }

  void post_chain(ibv_wr_opcode opcode, uint32_t length, size_t count) {
    post_chain(std::vector<ibv_send_wr>(count, a->request(opcode, length)));
  }

  void post_chain(std::vector<ibv_send_wr> chain) {
    for (size_t index = 1; index < chain.size(); ++index) chain[index - 1].next = &chain[index];
    post_timed([&] { return a->post(chain[0]); });
  }

  void post_timed(const std::function<int()>& post) {
    before_post_ = nic_clock();
    ASSERT_EQ(post(), 0);
    after_post_ = nic_clock();
  }

  ibv_send_wr write_to(uint64_t offset, uint32_t rkey) {
    ibv_send_wr wr = a->request(IBV_WR_RDMA_WRITE, 8);
    wr.wr.rdma = {a->peer.address + offset, rkey};
    return wr;
  }

  // The first completion comes `first_ns` after the post, and the rest at these gaps.
  void expect_completions(uint64_t first_ns, const std::vector<uint64_t>& gaps_ns) {
    uint64_t last = next_timestamp();
    EXPECT_GE(last, before_post_ + first_ns);
    EXPECT_LE(last, after_post_ + first_ns + 1);
    for (const uint64_t gap : gaps_ns) {
      const uint64_t next = next_timestamp();
      EXPECT_NEAR(next - last, gap, 1);
      last = next;
    }
  }

  uint64_t next_timestamp() {
    ibv_poll_cq_attr attributes{};
    while (ibv_start_poll(cq_, &attributes) == ENOENT) {
    }
    EXPECT_EQ(cq_->status, IBV_WC_SUCCESS);
    const uint64_t timestamp = ibv_wc_read_completion_ts(cq_);
    ibv_end_poll(cq_);
    EXPECT_GE(nic_clock(), timestamp) << "polled before its time";
    return timestamp;
  }

 private:
  ibv_cq_ex* cq_ = nullptr;
  uint64_t before_post_ = 0;
  uint64_t after_post_ = 0;
};

}  // namespace simnic_test
