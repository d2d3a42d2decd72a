// A two-sided kernel: the target answers each number with the next one.

#include "harness/kernels/own_kernel.hpp"

namespace rdmabench::echo {
namespace {

class End : public Kernel {
 protected:
  explicit End(extension::Thread& thread) : thread_(thread) { post_receive(); }

  uint64_t& received() const { return reinterpret_cast<uint64_t*>(connection_.buffer)[0]; }

  void post_receive() {
    ibv_sge sge{reinterpret_cast<uintptr_t>(&received()), 8, connection_.lkey};
    ibv_recv_wr request{.sg_list = &sge, .num_sge = 1};
    ibv_recv_wr* bad = nullptr;
    thread_.expect_success(ibv_post_recv(connection_.qps[0], &request, &bad));
  }

  void send(uint64_t number) {
    ibv_sge sge{reinterpret_cast<uintptr_t>(&number), 8, 0};
    ibv_send_wr request{.sg_list = &sge,
                        .num_sge = 1,
                        .opcode = IBV_WR_SEND,
                        .send_flags = IBV_SEND_SIGNALED | IBV_SEND_INLINE};
    ibv_send_wr* bad = nullptr;
    thread_.expect_success(ibv_post_send(connection_.qps[0], &request, &bad));
  }

  // Returns false when the source has finished.
  bool receive() {
    while (const auto completion = thread_.wait()) {
      if (completion->opcode != IBV_WC_RECV) continue;
      post_receive();
      return true;
    }
    return false;
  }

  extension::Thread& thread_;
  const extension::Connection& connection_ = thread_.connection();
};

struct Source : End {
  explicit Source(extension::Thread& thread) : End(thread) {}

  void run() override {
    for (uint64_t number = 0; thread_.more(); number += 2) {
      const int64_t start = thread_.now();
      send(number);
      receive();
      thread_.record(thread_.now() - start);
      thread_.verify(received() == number + 1, 8);
    }
  }
};

struct Target : End {
  explicit Target(extension::Thread& thread) : End(thread) {}

  void run() override {
    uint64_t answers = 0;
    for (; receive(); ++answers) send(received() + 1);
    thread_.count("answers", answers);
    const std::string lingers = thread_.point().text("lingers");
    while (lingers != "no") lingers == "idle" ? thread_.idle() : thread_.pause(100);
  }
};

const RegisterKernelBenchmark benchmark({
    .name = "echo",
    .question = "How long does an answer take?",
    .measure = extension::Measure::latency,
    .axes = {{.name = "lingers", .help = "how the target fails to return", .words = {"no", "idle", "pause"}}},
    .counters = {"answers"},
    .needs =
        [](const extension::Point&) {
          return extension::Needs{.recv_depth = 2, .inline_bytes = 8, .operation_bytes = 8};
        },
    .source = extension::make<Source>,
    .target = extension::make<Target>,
});

}  // namespace
}  // namespace rdmabench::echo
