// A thread that times set-up calls. Its flow's target has nothing to do.

#include "benchmarks/setup_cost/timing.hpp"
#include "harness/run/worker.hpp"

namespace rdmabench {
namespace {

class SetUpWorker : public Worker {
 public:
  using Worker::Worker;

  std::vector<EndpointInfo> offers() const override { return {EndpointInfo{}}; }

  void connect(std::vector<RemoteEndpoint> /*partners*/) override {
    if (seat_.role == Role::source) call_ = make_timed_call(domain_, seat_.seed);
  }

  void run_window(Phase phase, const SyncFlags& cues) override {
    await_start(cues);
    CallTimes times = time_calls(*call_, own_limit(phase), [this] { keep_going(); });
    report_.operations = report_.sent = times.making.count;
    report_.lasted = times.lasted;
    report_.latencies = std::move(times.making);
    report_.other_times["release"] = std::move(times.releasing);
  }

  SentCounts statement() const override { return {}; }
  uint64_t learn(std::vector<SentCounts> /*statements*/) override { return 0; }
  void clear_destinations() override {}

  std::vector<WorkerReport> check_and_report() override {
    finish_report({});
    if (call_) report_.placement->page_bytes = call_->page_bytes();
    return {report_};
  }

 private:
  bool poll_sends() override { return false; }

  std::unique_ptr<TimedCall> call_;
};

}  // namespace

std::unique_ptr<Worker> make_set_up_worker(const Workload& workload, const Port& port,
                                           const ThreadAssignment& seat, Rendezvous& rendezvous) {
  return std::make_unique<SetUpWorker>(workload, port, seat, rendezvous);
}

}  // namespace rdmabench
