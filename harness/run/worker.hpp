#pragma once

#include <atomic>
#include <initializer_list>
#include <memory>
#include <vector>

#include "common/descheduling.hpp"
#include "harness/kernels/loops.hpp"
#include "harness/run/messages.hpp"

namespace rdmabench {

class RelayBuffer;

enum class Phase { warm_up, timed };

// How a rank's control thread and one of its workers keep step through a window.
struct SyncFlags {
  std::atomic<bool>& ready;           // the worker spins
  const std::atomic<bool>& go;        // the sources may start
  const Announcement& announced;      // they have stopped, and this many messages are for this worker
  const std::atomic<bool>& ended;     // they have stopped
  const std::atomic<bool>& released;  // every rank is through the window
};

struct ThreadAssignment {
  size_t flow = 0;  // the first that its end is in
  Role role = Role::source;
  uint32_t thread = 0;
  uint64_t seed = 0;
  EndOrder end;
  bool background = false;
  std::atomic<uint64_t>* counter = nullptr;  // that the threads of its end share
  RelayBuffer* relay_buffer = nullptr;       // at a relay
};

// One thread's part in one repetition. All but statement() and learn() run on that thread, in the order
// declared.
class Worker {
 public:
  Worker(const Workload& workload, const Port& port, ThreadAssignment seat, Rendezvous& rendezvous);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  virtual ~Worker() = default;

  ibv_context* context() const { return domain_.context(); }

  // One for each partner.
  virtual std::vector<EndpointInfo> offers() const = 0;
  virtual void connect(std::vector<RemoteEndpoint> partners) = 0;

  // Runs the window, and notes the host's speed and for how long the thread was kept from running.
  void run_watched(Phase phase, const SyncFlags& cues);

  // What a source did in the last window. A target learns its partners', and says how many messages to
  // expect.
  virtual SentCounts statement() const = 0;
  virtual uint64_t learn(std::vector<SentCounts> statements) = 0;

  // Keeps polling for a provider that sends UC and UD messages only from within the program's calls.
  void linger(const std::atomic<bool>& released);
  // Nothing tells the target of a UC WRITE when it has landed, but its memory.
  virtual void await_unreliable_writes(Phase /*phase*/) {}

  virtual void clear_destinations() = 0;
  // One for each flow that it is in.
  virtual std::vector<WorkerReport> check_and_report() = 0;

 protected:
  // A target returns when the window has been announced and has arrived.
  virtual void run_window(Phase phase, const SyncFlags& cues) = 0;
  virtual bool poll_sends() = 0;
  virtual PollGuard make_watch() const { return watch_on(nullptr, nullptr); }

  void keep_going() const;
  PollGuard watch_on(ibv_cq* cq, ibv_comp_channel* channel) const;
  // This thread's share of its flow's.
  Limit own_limit(Phase phase) const;
  // Says that it is ready, spins until it may go, and notes when that was.
  void await_start(const SyncFlags& cues);
  void note_write_order(ibv_qp* qp, uint64_t size);
  // Adds where the thread and those regions are, and what the device has reported.
  void finish_report(std::initializer_list<const Region*> regions);

  const Workload& workload_;
  ThreadAssignment seat_;
  StepFlags& step_flags_;
  ThreadContext domain_;
  WorkerReport report_;

 private:
  std::optional<DeschedulingWatch> descheduling_;
};

// Pins this thread, and makes the worker that the loop needs.
std::unique_ptr<Worker> make_worker(const Workload& workload, const Port& port, const ThreadAssignment& seat,
                                    Rendezvous& rendezvous);

// Those that it chooses from.
std::unique_ptr<Worker> make_pair_worker(const Workload& workload, const Port& port,
                                         const ThreadAssignment& seat, Rendezvous& rendezvous);
std::unique_ptr<Worker> make_service_worker(const Workload& workload, const Port& port,
                                            const ThreadAssignment& seat, Rendezvous& rendezvous);
std::unique_ptr<Worker> make_ring_worker(const Workload& workload, const Port& port,
                                         const ThreadAssignment& seat, Rendezvous& rendezvous);
std::unique_ptr<Worker> make_set_up_worker(const Workload& workload, const Port& port,
                                           const ThreadAssignment& seat, Rendezvous& rendezvous);

}  // namespace rdmabench
