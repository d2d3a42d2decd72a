#pragma once

#include <atomic>
#include <stdexcept>

namespace rdmabench {

// Ends a wait in a step that some rank has aborted. The rendezvous has the cause.
struct StepAborted : std::runtime_error {
  StepAborted() : std::runtime_error("the step was aborted") {}
};

// The flags that a rank's worker threads share with its control thread. Workers look at them between polls,
// never for each operation.
struct StepFlags {
  // Set when this step is aborted or the run ends, at any rank; cleared for the next step.
  std::atomic<bool> stop{false};
  // Set by workers and cleared by the control thread. Progress at any rank keeps every rank's waits alive.
  std::atomic<bool> progressed{false};

  void note_progress() {
    if (!progressed.load(std::memory_order_relaxed)) progressed.store(true, std::memory_order_relaxed);
  }

  // Long work outside a polling loop calls this now and then. Throws StepAborted.
  void keep_going() {
    if (stop) throw StepAborted();
    note_progress();
  }
};

}  // namespace rdmabench
