#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "harness/kernels/varied_messages.hpp"
#include "harness/run/worker.hpp"

namespace rdmabench {

// What the common kernels share: the warm-up, the payload and its check, and a target that only receives.
class PairKernel : public Kernel {
 public:
  explicit PairKernel(Worker& worker) : PairKernel(worker, PairShape(worker.workload()), nullptr) {}
  PairKernel(Worker& worker, PairShape shape, std::shared_ptr<const VariedMessages> varied);

  void reset() override;
  void run() final;
  void check() override;

 protected:
  // The timed phase is one call of each. The warm-up is several, with short limits.
  virtual void prepare_source(const Limit& /*limit*/) {}
  virtual PhaseResult run_source(const Limit& limit) = 0;
  // Returns how many messages arrived, once the expected ones have or, on UC and UD, have stopped arriving.
  virtual uint64_t run_target();
  // For a flow group whose role is load or probe.
  virtual PhaseResult run_in_background();

  // For a kernel that times completions.
  void warn_if_completions_come_early();

  Worker& worker_;
  PairShape shape_;
  uint64_t key_;
  std::shared_ptr<const VariedMessages> varied_;
  Payload payload_;
  std::unique_ptr<CreditMailbox> mailbox_;
  PairQueues queues_;

 private:
  ConnectionInfo connection_info() const;
  void warn_if_doorbells_are_locked();
  bool checks_on_arrival() const { return worker_.workload().is_check_run() && shape_.polls_memory(); }
  const SentCounts& source_counts() const;
  const std::vector<Messages>& sent_by_source() const { return source_counts().messages; }
  PayloadCheck check_payload() const;
  void report_counts(const PhaseResult& result);
  void run_as_source();
  void await_late_writes();
  void count_arrivals();

  std::optional<PayloadCheck> settled_;
  std::vector<Messages> posted_;
  std::vector<Messages> received_;
};

// It is the same at both ends, and new for each seed, flow and thread.
uint64_t pair_key(const Worker& worker);

// Runs phases of 1, 2, 4... operations, so that a slow link is never handed more than the time allows.
void warm_up(const Limit& limit, const std::function<void(const Limit&)>& run);

// The two loops that the ceiling is measured with, and the preparation that the first needs. An operation is
// so many requests.
void prepare_window(PairQueues& queues, const Limit& limit, uint64_t requests = 1);
PhaseResult keep_window(PairQueues& queues, PollGuard& guard, const Limit& limit);
PhaseResult time_batches(PairQueues& queues, PollGuard& guard, const Limit& limit,
                         HistogramRecorder& latencies);

}  // namespace rdmabench
