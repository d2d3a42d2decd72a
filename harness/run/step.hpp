#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "harness/run/job_thread.hpp"
#include "harness/run/rank_options.hpp"
#include "harness/run/worker.hpp"

namespace rdmabench {

// Runs the work, and turns what it throws into this rank's abort of the step. RunEnded passes through.
void guard_step(Rendezvous& rendezvous, const std::function<void()>& work);

// One rank's part in one repetition: fresh threads, memory and QPs, a warm-up, the timed phase and its
// check. Destroy it only after the step has ended at every rank, since a peer may still be using its memory.
class Step {
 public:
  Step(Rendezvous& rendezvous, const Assignment& assignment, const std::vector<std::unique_ptr<Port>>& ports,
       CpuClaims& cpus, const RankOptions& hooks, Order order);
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;
  ~Step();

  // Whatever it throws, no worker is still running then.
  RankReport run();

 private:
  // Threads poll these words. Some Arm CPUs have lines of 128 or 256 bytes, and x86 fetches lines in pairs.
  static constexpr size_t widest_cache_line = 256;

  struct Group {
    explicit Group(const FlowGroup& group) : workload(Params(group.params)), role(group.role) {}

    Workload workload;
    FlowRole role;
    GroupAtRank here;
  };

  struct End;

  // A worker and its thread.
  struct Member {
    End* end = nullptr;
    ThreadAssignment assignment;
    std::unique_ptr<Worker> worker;
    std::atomic<bool> ready{false};
    alignas(widest_cache_line) ExpectedCount expected{count_unknown};
    std::vector<RemoteEndpoint> peers;  // until it connects
    std::vector<WorkerReport> reports;
    JobThread thread;

    bool is_source() const { return assignment.role == Role::source; }
    bool is_measured_source() const { return is_source() && !assignment.in_background; }
    const Workload& workload() const { return end->group->workload; }
  };

  // The threads at one end of a flow, or of a server's flows.
  struct End {
    const EndOrder* order = nullptr;
    Group* group = nullptr;
    const Port* port = nullptr;
    std::vector<const EndOrder*> peers;
    std::vector<Member*> members;

    bool exchanges_counts_as(Role role, bool in_background) const;
    bool meets_every_thread() const { return static_cast<bool>(group->workload.kernel->threads); }
    bool is_collective() const { return group->workload.kernel->is_collective; }
    std::vector<int> peer_ranks() const;
  };

  using Job = std::function<void(Member&)>;

  void assign_threads();
  Group& group_for(const FlowOrder& flow, const Port& port);
  void find_idle_cpus();
  void release_cpus();
  std::vector<std::string> clear_events();
  RankReport measure();
  void connect();
  void announce_connection() const;
  std::vector<std::vector<RemoteEndpoint>> find_peers(const End& end);
  void run_phase(Phase phase, const std::string& name, const std::function<void()>& while_workers_spin);
  void run_member(Member& member);
  void exchange_counts(const std::string& key, bool in_background);
  void start(Member& member, const Job& job);
  void wait_for(Member& member);
  void run_everywhere(const Job& job);
  void halt();

  Rendezvous& rendezvous_;
  const Assignment& assignment_;
  const std::vector<std::unique_ptr<Port>>& ports_;
  CpuClaims& cpus_;
  const RankOptions& hooks_;
  Order order_;
  Duration phase_took_{};
  Ticks began_at_ = 0;
  std::atomic<int64_t> sources_running_{0};  // the measured ones
  std::atomic<bool> go_{false};
  std::atomic<Ticks> ended_at_{0};
  std::atomic<bool> released_{false};
  std::map<size_t, Group> groups_;  // those that have an end at this rank
  std::deque<End> ends_;
  std::deque<Member> members_;
};

}  // namespace rdmabench
