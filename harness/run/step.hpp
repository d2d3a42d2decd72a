#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "harness/run/job_thread.hpp"
#include "harness/run/worker.hpp"

namespace rdmabench {

// Runs the work, and turns what it throws into this rank's abort of the step. RunEnded passes through.
void guard_step(Rendezvous& rendezvous, const std::function<void()>& work);

// One rank's part in one repetition: fresh threads, memory and QPs, a warm-up, the timed window and its
// check. Destroy it only after the step has ended at every rank, since a peer may still be using its memory.
class Step {
 public:
  Step(Rendezvous& rendezvous, const Assignment& assignment, const std::vector<std::unique_ptr<Port>>& ports,
       CpuClaims& cpus, Order order);
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;
  ~Step();

  // Whatever it throws, no worker is still running then.
  RankReport run();

 private:
  // Threads poll these words. Some Arm CPUs have lines of 128 or 256 bytes, and x86 fetches lines in pairs.
  static constexpr size_t widest_cache_line = 256;

  struct End;

  struct Member {
    End* end = nullptr;
    ThreadAssignment seat;
    std::unique_ptr<Worker> worker;
    std::atomic<bool> ready{false};
    alignas(widest_cache_line) Announcement announced{not_announced};
    std::vector<WorkerReport> reports;
    JobThread thread;

    bool is_source() const { return seat.role == Role::source; }
  };

  // The threads at one end of a flow, or of a server's flows.
  struct End {
    const EndOrder* order = nullptr;
    const Workload* workload = nullptr;
    const Port* port = nullptr;
    std::vector<const EndOrder*> peers;
    std::vector<Member*> members;
    alignas(widest_cache_line) std::atomic<uint64_t> counter{0};

    const ThreadAssignment& seat() const { return members.front()->seat; }
    std::vector<int> peer_ranks() const;
  };

  using Job = std::function<void(Member&)>;

  void seat_members();
  void find_idle_cpus();
  void release_cpus();
  std::vector<std::string> clear_events();
  RankReport measure();
  void connect();
  void run_window(Phase phase, const std::string& name, const std::function<void()>& while_workers_spin);
  void announce(Phase phase, const std::string& key);
  void start(Member& member, const Job& job);
  void wait_for(Member& member);
  void run_everywhere(const Job& job);
  void halt();
  std::vector<std::vector<RemoteEndpoint>> find_partners(const End& end);

  Rendezvous& rendezvous_;
  const Assignment& assignment_;
  const std::vector<std::unique_ptr<Port>>& ports_;
  CpuClaims& cpus_;
  Order order_;
  Workload workload_;
  std::optional<Workload> background_;
  std::optional<Workload> probe_;
  std::vector<int> group_;
  Duration window_took_{};
  std::atomic<bool> go_{false};
  std::atomic<bool> ended_{false};
  std::atomic<bool> released_{false};
  std::unique_ptr<RelayBuffer> relay_buffer_;
  std::deque<End> ends_;
  std::deque<Member> members_;
};

}  // namespace rdmabench
