// cas-lock run cas-lock --peer B
// Threads take and release one lock in the memory of B, which runs a plain 'rdmabench serve'.

#include <algorithm>
#include <rdmabench/kernel.hpp>

namespace {

using namespace rdmabench::extension;

class Locker : public Kernel {
 public:
  explicit Locker(Thread& thread) : thread_(thread), longest_pause_(thread.point().number("backoff")) {}

  void run() override {
    uint64_t retries = 0;
    while (thread_.more()) {
      const int64_t start = thread_.now();
      for (int64_t pause = 250; swap(unlocked, owner_) != unlocked; ++retries) {
        pause = std::min(2 * pause, longest_pause_);
        thread_.pause(pause);
      }
      thread_.record(thread_.now() - start);
      // Any other value means that two threads held the lock at once.
      thread_.verify(swap(owner_, unlocked) == owner_, 8);
    }
    thread_.count("retries", retries);
  }

 private:
  // Returns what the lock held before.
  uint64_t swap(uint64_t expected, uint64_t desired) {
    ibv_sge sge{reinterpret_cast<uintptr_t>(connection_.buffer), 8, connection_.lkey};
    ibv_send_wr request{
        .sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_ATOMIC_CMP_AND_SWP, .send_flags = IBV_SEND_SIGNALED};
    request.wr.atomic = {connection_.remote_address, expected, desired, connection_.rkey};
    ibv_send_wr* bad = nullptr;
    thread_.expect_success(ibv_post_send(connection_.qps[0], &request, &bad));
    thread_.wait();
    return *reinterpret_cast<const uint64_t*>(connection_.buffer);
  }

  static constexpr uint64_t unlocked = 0;
  Thread& thread_;
  const Connection& connection_ = thread_.connection();
  uint64_t owner_ = thread_.index() + 1;
  int64_t longest_pause_;
};

}  // namespace

int main(int count, char** words) {
  const KernelBenchmark lock{
      .name = "cas-lock",
      .question = "How long does it take to get a contended lock, and what does backoff buy?",
      .measure = Measure::latency,
      .axes = {{.name = "backoff",
                .help = "the longest pause after a failed try, in ns",
                .max = 100'000'000}},
      .sweep = {{"threads", "1,2,4"}, {"backoff", "0,4000,64000"}},
      .counters = {"retries"},
      .needs = [](const Point&) { return Needs{.remote_access = IBV_ACCESS_REMOTE_ATOMIC}; },
      .source = make<Locker>};
  return run_kernels({lock}, count, words);
}
