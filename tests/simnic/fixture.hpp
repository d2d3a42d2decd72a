// A device with a chosen profile, and QPs on it, with every setting open to the test.
#pragma once

#include <gmock/gmock.h>
#include <infiniband/verbs.h>

#include <deque>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace simnic_test {

constexpr int all_rights =
    IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
constexpr uint64_t plain_operations = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_RDMA_WRITE |
                                      IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM | IBV_QP_EX_WITH_RDMA_READ;
constexpr uint32_t qkey = 0x1234;
constexpr uint32_t buffer_bytes = 1 << 16;

struct Settings {
  ibv_qp_type type = IBV_QPT_RC;
  uint32_t depth = 16;
  int cq_entries = 64;
  uint8_t port = 1;
  int qp_rights = all_rights;
  int region_rights = all_rights;
  uint8_t reads = 4;
  uint8_t responder_reads = 4;
  uint8_t rnr_retry = 7;
  uint64_t wr_operations = 0;
  ibv_srq* srq = nullptr;
  ibv_cq* cq = nullptr;
  ibv_comp_channel* channel = nullptr;
  std::function<ibv_qp*(ibv_qp_init_attr_ex&)> create_qp;  // in place of ibv_create_qp_ex
};

// What one end tells the other.
struct Contact {
  uint32_t qp_number;
  uint16_t lid;
  uint64_t address;
  uint32_t rkey;
};

struct End {
  Settings settings;
  ibv_cq* cq = nullptr;
  ibv_qp* qp = nullptr;
  ibv_mr* region = nullptr;
  ibv_ah* ah = nullptr;
  std::vector<uint8_t> memory = std::vector<uint8_t>(buffer_bytes);
  Contact self{};
  Contact peer{};
  ibv_sge sge{};

  // Signalled, from the start of this end's memory to the start of the peer's.
  ibv_send_wr request(ibv_wr_opcode opcode, uint32_t length);
  [[nodiscard]] int post(ibv_send_wr wr) const;
  // Posts through ibv_wr_*. `address` gives each request its destination.
  int build(const std::vector<ibv_send_wr>& requests,
            const std::function<void(ibv_qp_ex*, size_t)>& address) const;
  int post_receive(uint32_t length, uint64_t wr_id = 0);
  [[nodiscard]] std::optional<ibv_wc> poll_once() const;
  // Fails the test if nothing comes.
  [[nodiscard]] ibv_wc wait() const;
  [[nodiscard]] ibv_wc_status run(const ibv_send_wr& wr) const;
  ibv_wc_status run(ibv_wr_opcode opcode, uint32_t length) { return run(request(opcode, length)); }
};

std::string read_file(const std::filesystem::path& path);
// A file of this process's own, removed at exit.
std::string write_temporary_file(const std::string& text);

class Simnic : public testing::Test {
 protected:
  // A built-in name, or JSON text.
  void open(const std::string& profile = "ideal");
  void TearDown() override;

  // Closes the device, so that another profile can be opened.
  void close_device();

  End& create(const Settings& settings = {});
  static int to_init(End& end);
  int to_rtr(End& end, const std::function<void(ibv_qp_attr&)>& change = {});
  static int to_rts(End& end);
  void connect(End& end, const Contact& peer);
  // Makes `a` and `b`, on the ideal profile unless one is open.
  void connect_pair(const Settings& first, const Settings& second);
  void connect_pair(const Settings& both = {}) { connect_pair(both, both); }
  void destroy_ends();
  ibv_ah_attr address_of(const End& end) const;

  uint64_t counter(const std::string& name, uint8_t port = 1);
  // The action must break that rule once. Any other broken rule fails the test at its end.
  void expect_broken(int rule, const std::function<void()>& action);
  [[nodiscard]] std::filesystem::path folder() const { return context->device->ibdev_path; }

  ibv_context* context = nullptr;
  ibv_pd* pd = nullptr;
  End* a = nullptr;
  End* b = nullptr;

 private:
  std::deque<End> ends_;
  uint64_t expected_violations_ = 0;
  std::vector<std::pair<std::filesystem::path, uint64_t>> at_open_;
};

}  // namespace simnic_test
