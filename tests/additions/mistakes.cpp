// A kernel that makes the mistake which its axis names.

#include <stdexcept>

#include "harness/kernels/own_kernel.hpp"

namespace rdmabench::mistakes {
namespace {

class Careless : public Kernel {
 public:
  explicit Careless(extension::Thread& thread) : thread_(thread), mistake_(thread.point().text("mistake")) {}

  void run() override {
    if (mistake_ == "no-operation") return;
    if (mistake_ == "throws") throw std::runtime_error("out of cheese");
    if (mistake_ == "unknown-counter") thread_.count("sheep", 1);
    while (thread_.more()) {
      if (mistake_ != "posts-nothing") read();
      thread_.wait();
      if (mistake_ == "returns-early") return;
      if (mistake_ == "wrong-data") thread_.verify(false, 8);
    }
  }

 private:
  void read() {
    const extension::Connection& connection = thread_.connection();
    ibv_sge sge{reinterpret_cast<uintptr_t>(connection.buffer), 8, connection.lkey};
    ibv_send_wr request{
        .sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_RDMA_READ, .send_flags = IBV_SEND_SIGNALED};
    request.wr.rdma = {connection.remote_address + (mistake_ == "out-of-bounds" ? 64 : 0), connection.rkey};
    ibv_send_wr* bad = nullptr;
    thread_.expect_success(ibv_post_send(connection.qps[0], &request, &bad));
  }

  extension::Thread& thread_;
  std::string mistake_;
};

const RegisterKernelBenchmark benchmark({
    .name = "careless",
    .question = "What becomes of a kernel's mistakes?",
    .axes = {{.name = "mistake",
              .help = "what goes wrong",
              .words = {"none", "no-operation", "throws", "unknown-counter", "posts-nothing", "wrong-data",
                        "out-of-bounds", "returns-early"}}},
    .needs =
        [](const extension::Point&) {
          return extension::Needs{.remote_access = IBV_ACCESS_REMOTE_READ, .operation_bytes = 8};
        },
    .source = extension::make<Careless>,
});

}  // namespace
}  // namespace rdmabench::mistakes
