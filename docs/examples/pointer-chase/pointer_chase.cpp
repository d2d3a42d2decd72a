// pointer-chase run pointer-chase --peer B
// Each READ fetches the place of the next, as in a linked list or a tree. B runs a plain 'rdmabench serve'.

#include <rdmabench/kernel.hpp>

namespace {

using namespace rdmabench::extension;

constexpr uint64_t nodes = 4096;
constexpr uint64_t node_bytes = 64;
constexpr Needs needs{.source_bytes = nodes * node_bytes,
                      .target_bytes = nodes * node_bytes,
                      .remote_access = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE};

// Visits every node before it repeats one.
uint64_t successor(uint64_t node) {
  return (node * 1029 + 7) % nodes;
}

class Chase : public Kernel {
 public:
  explicit Chase(Thread& thread) : thread_(thread), hops_(thread.point().number("hops")) {
    for (uint64_t node = 0; node < nodes; ++node) local_[node * node_bytes / 8] = successor(node);
    transfer(IBV_WR_RDMA_WRITE, 0, nodes * node_bytes);
  }

  void run() override {
    while (thread_.more()) {
      const int64_t start = thread_.now();
      for (int64_t hop = 0; hop < hops_; ++hop) {
        transfer(IBV_WR_RDMA_READ, node_ * node_bytes, node_bytes);
        thread_.verify(*local_ == successor(node_), node_bytes);
        node_ = *local_ % nodes;
      }
      thread_.record(thread_.now() - start);
    }
  }

 private:
  void transfer(ibv_wr_opcode opcode, uint64_t offset, uint32_t bytes) {
    ibv_sge sge{reinterpret_cast<uintptr_t>(local_), bytes, connection_.lkey};
    ibv_send_wr request{.sg_list = &sge, .num_sge = 1, .opcode = opcode, .send_flags = IBV_SEND_SIGNALED};
    request.wr.rdma = {connection_.remote_address + offset, connection_.rkey};
    ibv_send_wr* bad = nullptr;
    thread_.expect_success(ibv_post_send(connection_.qps[0], &request, &bad));
    thread_.wait();
  }

  Thread& thread_;
  const Connection& connection_ = thread_.connection();
  uint64_t* local_ = reinterpret_cast<uint64_t*>(connection_.buffer);
  int64_t hops_;
  uint64_t node_ = 0;
};

}  // namespace

int main(int count, char** words) {
  const KernelBenchmark chase{
      .name = "pointer-chase",
      .question = "What does a lookup of several dependent READs cost?",
      .measure = Measure::latency,
      .axes = {{.name = "hops", .help = "dependent READs in a lookup", .fallback = 1, .min = 1, .max = 1024}},
      .sweep = {{"hops", "1..16"}},
      .needs = [](const Point&) { return needs; },
      .source = make<Chase>};
  return run_kernels({chase}, count, words);
}
