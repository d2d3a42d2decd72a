#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <rdmabench/kernel.hpp>
#include <typeindex>
#include <vector>

#include "common/descheduling.hpp"
#include "harness/plan/extension_point.hpp"
#include "harness/plan/kernel_type.hpp"
#include "harness/run/order.hpp"
#include "harness/run/phase.hpp"
#include "harness/run/worker_report.hpp"
#include "harness/verbs/endpoint.hpp"
#include "harness/verbs/poll_guard.hpp"

namespace rdmabench {

struct ThreadAssignment {
  size_t flow = 0;   // the first flow that its end is in
  size_t flows = 1;  // a server's end is in several, which follow each other
  Role role = Role::source;
  uint32_t thread = 0;  // within its end
  uint64_t seed = 0;    // the same at every rank, and new for each repetition
  EndOrder end;
  bool in_background = false;  // a source's loop then sets SyncFlags::ready itself, and runs until released
};

// The threads that one flow group has at one rank, and the objects that they share.
class GroupAtRank {
 public:
  std::vector<const ThreadAssignment*> threads;

  // The first call for a type and key makes the object, which outlives the threads' kernels.
  template <typename T, typename... Args>
  T& shared(size_t key, Args&&... args) {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<void>& object = objects_[{typeid(T), key}];
    if (!object) object = std::make_shared<T>(std::forward<Args>(args)...);
    return *static_cast<T*>(object.get());
  }

 private:
  std::mutex mutex_;
  std::map<std::pair<std::type_index, size_t>, std::shared_ptr<void>> objects_;
};

// One thread in one repetition: its endpoint, its kernel and its reports. A kernel from outside the tree sees
// it as a Thread, and a built-in one sees the second group of members too.
class Worker final : public extension::Thread {
 public:
  struct Surroundings {
    const Workload& workload;
    const Port& port;
    const ThreadAssignment& assignment;
    GroupAtRank& group;
    SyncFlags sync;
    StepFlags& step_flags;
    Duration timeout;
  };

  // Step calls these in this order, on the worker's thread, except for set_peer_counts().

  explicit Worker(const Surroundings& surroundings);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() = default;

  void connect(std::vector<RemoteEndpoint> peers);
  // Makes the kernel if there is none yet, and resets it.
  void begin(Phase phase);
  void run_phase();
  // Gives a target its sources' counts, and returns how many messages it should expect.
  uint64_t set_peer_counts(std::vector<SentCounts> counts);
  // Calls `poll_late_sends` until the phase is released.
  void linger();
  // One report for each flow that the thread is in.
  std::vector<WorkerReport> check_and_report();

  // For built-in kernels.

  const Workload& workload() const { return workload_; }
  const ThreadAssignment& assignment() const { return assignment_; }
  bool is_source() const { return assignment_.role == Role::source; }
  GroupAtRank& group() const { return group_; }
  const SyncFlags& sync() const { return sync_; }
  StepFlags& step_flags() const { return step_flags_; }
  const ThreadContext& context() const { return context_; }
  const Endpoint& endpoint() const { return *endpoint_; }

  Phase phase() const { return phase_; }
  const Limit& limit() const { return limit_; }  // this thread's share of its flows'
  PollGuard& guard() { return *guard_; }
  void keep_going() const { step_flags_.keep_going(); }

  HistogramRecorder& latencies() { return *latencies_; }  // only at the source of a latency kernel
  std::vector<WorkerReport>& reports() { return reports_; }
  WorkerReport& report() { return reports_.front(); }
  void report_phase(const PhaseResult& result, uint64_t sent);
  // For a loop that polls the last byte of WRITEs: records whether the device promises that it lands last.
  void note_write_order(ibv_qp* qp, uint64_t size, const std::string& remedy);
  const std::vector<SentCounts>& peer_counts() const { return peer_counts_; }

  SentCounts sent_counts;  // a source fills them in before it leaves run()
  // Some providers send UC and UD messages only from within the program's calls. So a source polls on through
  // this, which says whether anything completed, until its targets have finished.
  std::function<bool()> poll_late_sends;
  // Only its memory tells a target that does not run when UC WRITEs have landed. This waits for them.
  std::function<void()> await_late_writes;

  // For every kernel; rdmabench/kernel.hpp describes them.

  const extension::Point& point() const override { return point_; }
  uint32_t index() const override { return assignment_.end.first_thread + assignment_.thread; }
  const extension::Connection& connection() const override { return connection_; }
  std::optional<ibv_wc> wait() override;
  void idle() override;
  void pause(int64_t nanoseconds) override;
  void expect_success(int result) override;
  void expect_success(const ibv_wc& completion) override;
  int64_t now() const override;
  void record(int64_t nanoseconds) override;
  void count(const std::string& counter, uint64_t amount) override;
  void verify(bool is_right, uint64_t bytes) override;

 private:
  // How more() hands out operations: in stretches of some 50 us, with a look at the clock between them.
  struct Grants {
    uint64_t total = 0;
    uint64_t stretch = 1;
    Ticks last = 0;
    Ticks deadline = UINT64_MAX;
    uint64_t most = UINT64_MAX;
    bool in_run = false;
    bool are_over = false;
    std::optional<Ticks> source_finished;  // when a target noticed it
  };

  bool grant_more() override;
  void note_completion();
  bool look_while_idle();
  bool source_has_finished();
  uint32_t least_backlog() const;
  void restart_guard();
  void await_start();
  void run_kernel();
  void report_placement();

  const Workload& workload_;
  const ThreadAssignment& assignment_;
  GroupAtRank& group_;
  SyncFlags sync_;
  StepFlags& step_flags_;
  Params params_;
  ExtensionPoint point_{params_};
  const Clock& clock_ = Clock::get();
  Ticks made_at_ = clock_.now();

  Phase phase_ = Phase::warm_up;
  Limit limit_;
  Grants grants_;
  std::optional<PollGuard> guard_;
  std::optional<DeschedulingWatch> descheduling_;
  std::unique_ptr<HistogramRecorder> latencies_;
  std::vector<WorkerReport> reports_;
  std::vector<SentCounts> peer_counts_;

  ThreadContext context_;
  std::optional<Endpoint> endpoint_;
  extension::Connection connection_;
  bool has_begun_ = false;
  std::unique_ptr<Kernel> kernel_;
};

// Fails the point as one whose data was damaged.
[[noreturn, gnu::cold]] void fail_check(const std::string& what_was_found);

}  // namespace rdmabench
