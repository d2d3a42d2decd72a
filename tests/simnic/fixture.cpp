#include "tests/simnic/fixture.hpp"

#include <unistd.h>

#include <chrono>
#include <fstream>
#include <sstream>
#include <thread>
#include <utility>

namespace simnic_test {

namespace fs = std::filesystem;

std::string read_file(const fs::path& path) {
  std::stringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

std::string write_temporary_file(const std::string& text) {
  static struct Folder {
    fs::path path = fs::temp_directory_path() / ("simnic-tests-" + std::to_string(getpid()));
    int files = 0;
    ~Folder() {
      std::error_code ignored;
      fs::remove_all(path, ignored);
    }
  } folder;
  fs::create_directories(folder.path);
  const fs::path path = folder.path / std::to_string(++folder.files);
  std::ofstream(path) << text;
  return path;
}

ibv_send_wr End::request(ibv_wr_opcode opcode, uint32_t length) {
  sge = {self.address, length, region->lkey};
  ibv_send_wr wr{
      .sg_list = &sge, .num_sge = length > 0 ? 1 : 0, .opcode = opcode, .send_flags = IBV_SEND_SIGNALED};
  if (settings.type == IBV_QPT_UD) {
    wr.wr.ud = {ah, peer.qp_number, qkey};
  } else if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || opcode == IBV_WR_ATOMIC_CMP_AND_SWP) {
    wr.wr.atomic = {peer.address, 1, 0, peer.rkey};
  } else {
    wr.wr.rdma = {peer.address, peer.rkey};
  }
  return wr;
}

int End::post(ibv_send_wr wr) const {
  ibv_send_wr* bad = nullptr;
  return ibv_post_send(qp, &wr, &bad);
}

int End::build(const std::vector<ibv_send_wr>& requests,
               const std::function<void(ibv_qp_ex*, size_t)>& address) const {
  ibv_qp_ex* extended = ibv_qp_to_qp_ex(qp);
  ibv_wr_start(extended);
  for (size_t index = 0; index < requests.size(); ++index) {
    const ibv_send_wr& wr = requests[index];
    extended->wr_id = index;
    extended->wr_flags = wr.send_flags;
    const auto [remote_address, rkey] = wr.wr.rdma;
    if (wr.opcode == IBV_WR_SEND) ibv_wr_send(extended);
    if (wr.opcode == IBV_WR_RDMA_READ) ibv_wr_rdma_read(extended, rkey, remote_address);
    if (wr.opcode == IBV_WR_RDMA_WRITE) ibv_wr_rdma_write(extended, rkey, remote_address);
    if (wr.opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
      ibv_wr_rdma_write_imm(extended, rkey, remote_address, wr.imm_data);
    if (wr.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
      ibv_wr_atomic_fetch_add(extended, wr.wr.atomic.rkey, wr.wr.atomic.remote_addr,
                              wr.wr.atomic.compare_add);
    address(extended, index);
    if (wr.send_flags & IBV_SEND_INLINE) {
      ibv_wr_set_inline_data(extended, reinterpret_cast<void*>(wr.sg_list->addr), wr.sg_list->length);
    } else {
      ibv_wr_set_sge_list(extended, wr.num_sge, wr.sg_list);
    }
  }
  return ibv_wr_complete(extended);
}

int End::post_receive(uint32_t length, uint64_t wr_id) {
  ibv_sge buffer{self.address, length, region->lkey};
  ibv_recv_wr wr{.wr_id = wr_id, .sg_list = &buffer, .num_sge = length > 0 ? 1 : 0};
  ibv_recv_wr* bad = nullptr;
  return settings.srq ? ibv_post_srq_recv(settings.srq, &wr, &bad) : ibv_post_recv(qp, &wr, &bad);
}

std::optional<ibv_wc> End::poll_once() const {
  ibv_wc wc{};
  return ibv_poll_cq(cq, 1, &wc) == 1 ? std::optional(wc) : std::nullopt;
}

ibv_wc End::wait() const {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
  while (std::chrono::steady_clock::now() < deadline) {
    if (const auto wc = poll_once()) return *wc;
    std::this_thread::yield();
  }
  throw std::runtime_error("no completion came");
}

ibv_wc_status End::run(const ibv_send_wr& wr) const {
  EXPECT_EQ(post(wr), 0);
  return wait().status;
}

void Simnic::open(const std::string& profile) {
  const std::string source = profile.starts_with('{') ? write_temporary_file(profile) : profile;
  setenv("RDMABENCH_SIM_PROFILE", source.c_str(), 1);
  ibv_device** devices = ibv_get_device_list(nullptr);
  if (!devices) throw std::runtime_error("no device");
  context = ibv_open_device(devices[0]);
  ibv_free_device_list(devices);
  pd = ibv_alloc_pd(context);
  // Counters last as long as the process, so each test starts from their values now.
  ibv_port_attr attributes{};
  for (uint8_t port = 1; ibv_query_port(context, port, &attributes) == 0; ++port) {
    std::error_code none_on_null;
    for (const auto& file :
         fs::directory_iterator(folder() / "ports" / std::to_string(port) / "hw_counters", none_on_null)) {
      at_open_.emplace_back(file.path(), std::stoull(read_file(file.path())));
    }
  }
}

void Simnic::destroy_ends() {
  for (const End& end : ends_) {
    if (end.qp) ibv_destroy_qp(end.qp);
  }
  for (const End& end : ends_) {
    if (end.ah) ibv_destroy_ah(end.ah);
    if (!end.settings.cq) ibv_destroy_cq(end.cq);
    if (end.region) ibv_dereg_mr(end.region);
  }
  ends_.clear();
}

void Simnic::TearDown() {
  close_device();
}

void Simnic::close_device() {
  if (!context) return;
  destroy_ends();
  EXPECT_EQ(ibv_dealloc_pd(pd), 0);
  if (!at_open_.empty()) {
    EXPECT_EQ(counter("rule_violations"), expected_violations_);
  }
  EXPECT_EQ(ibv_close_device(std::exchange(context, nullptr)), 0);
  at_open_.clear();
  expected_violations_ = 0;
}

End& Simnic::create(const Settings& settings) {
  if (!context) open();
  End& end = ends_.emplace_back(End{settings});
  end.cq = settings.cq ? settings.cq : ibv_create_cq(context, settings.cq_entries, &end, settings.channel, 0);
  end.region = ibv_reg_mr(pd, end.memory.data(), end.memory.size(), settings.region_rights);
  ibv_qp_init_attr_ex wanted{.send_cq = end.cq,
                             .recv_cq = end.cq,
                             .srq = settings.srq,
                             .cap = {settings.depth, settings.depth, 2, 2, 32},
                             .qp_type = settings.type,
                             .comp_mask = IBV_QP_INIT_ATTR_PD,
                             .pd = pd,
                             .send_ops_flags = settings.wr_operations};
  if (settings.wr_operations != 0) wanted.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
  end.qp = settings.create_qp ? settings.create_qp(wanted) : ibv_create_qp_ex(context, &wanted);
  if (!end.qp || !end.region) throw std::runtime_error("cannot create a QP and its region");
  ibv_port_attr port{};
  ibv_query_port(context, settings.port, &port);
  end.self = {end.qp->qp_num, port.lid, reinterpret_cast<uint64_t>(end.memory.data()), end.region->rkey};
  return end;
}

int Simnic::to_init(End& end) {
  ibv_qp_attr attributes{.qp_state = IBV_QPS_INIT,
                         .qkey = qkey,
                         .qp_access_flags = static_cast<unsigned>(end.settings.qp_rights),
                         .port_num = end.settings.port};
  const int rights = end.settings.type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS;
  return ibv_modify_qp(end.qp, &attributes, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | rights);
}

ibv_ah_attr Simnic::address_of(const End& end) const {
  ibv_ah_attr address{.dlid = end.peer.lid, .is_global = end.peer.lid == 0, .port_num = end.settings.port};
  ibv_query_gid(context, end.settings.port, 0, &address.grh.dgid);
  return address;
}

int Simnic::to_rtr(End& end, const std::function<void(ibv_qp_attr&)>& change) {
  ibv_qp_attr attributes{.qp_state = IBV_QPS_RTR,
                         .path_mtu = IBV_MTU_1024,
                         .dest_qp_num = end.peer.qp_number,
                         .ah_attr = address_of(end),
                         .max_dest_rd_atomic = end.settings.responder_reads,
                         .min_rnr_timer = 1};
  if (change) change(attributes);
  int mask = IBV_QP_STATE;
  if (end.settings.type == IBV_QPT_UD) {
    end.ah = ibv_create_ah(pd, &attributes.ah_attr);
  } else {
    mask |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
  }
  if (end.settings.type == IBV_QPT_RC) mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
  return ibv_modify_qp(end.qp, &attributes, mask);
}

int Simnic::to_rts(End& end) {
  ibv_qp_attr attributes{
      .qp_state = IBV_QPS_RTS, .max_rd_atomic = end.settings.reads, .rnr_retry = end.settings.rnr_retry};
  const int reliability = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
  return ibv_modify_qp(end.qp, &attributes,
                       IBV_QP_STATE | IBV_QP_SQ_PSN | (end.settings.type == IBV_QPT_RC ? reliability : 0));
}

void Simnic::connect(End& end, const Contact& peer) {
  end.peer = peer;
  if (to_init(end) != 0 || to_rtr(end) != 0 || to_rts(end) != 0) throw std::runtime_error("cannot connect");
}

void Simnic::connect_pair(const Settings& first, const Settings& second) {
  a = &create(first);
  b = &create(second);
  connect(*a, b->self);
  connect(*b, a->self);
}

uint64_t Simnic::counter(const std::string& name, uint8_t port) {
  ibv_port_attr attributes{};
  ibv_query_port(context, port, &attributes);
  const fs::path path = folder() / "ports" / std::to_string(port) / "hw_counters" / name;
  for (const auto& [file, value] : at_open_) {
    if (file == path) return std::stoull(read_file(path)) - value;
  }
  throw std::runtime_error("no counter " + name);
}

void Simnic::expect_broken(int rule, const std::function<void()>& action) {
  testing::internal::CaptureStderr();
  action();
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::StartsWith("simnic: rule " + std::to_string(rule) + " broken: "));
  EXPECT_EQ(counter("rule_violations"), ++expected_violations_);
}

}  // namespace simnic_test
