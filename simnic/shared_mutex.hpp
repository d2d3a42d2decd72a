#pragma once

#include <pthread.h>

#include <mutex>

namespace simnic {

// A lock between processes. It survives the death of its holder, and nobody waits for a holder that is
// frozen, as by SIGSTOP: on a real NIC one host cannot hold up another's verbs calls.
//
// A sender that is frozen in mid-delivery still holds up other senders to that QP, CQ or SRQ, and if it is in
// an atomic, all atomics to that process. Changing or destroying the QP then cuts it off for good, without
// flushing its RECVs. A freeze by cgroup is not recognised.
class SharedMutex {
 public:
  using Lock = std::unique_lock<SharedMutex>;

  void initialize();
  // Waits while the holder runs. The lock is empty if it is frozen.
  [[nodiscard]] Lock lock_unless_frozen();
  void unlock() { pthread_mutex_unlock(&mutex_); }

 private:
  [[nodiscard]] bool is_holder_frozen() const;

  pthread_mutex_t mutex_;
};

}  // namespace simnic
