#include "simnic/shared_mutex.hpp"

#include <linux/futex.h>

#include <cerrno>
#include <fstream>
#include <string>

#include "simnic/clock.hpp"

namespace simnic {

void SharedMutex::initialize() {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&mutex_, &attributes);
  pthread_mutexattr_destroy(&attributes);
}

SharedMutex::Lock SharedMutex::lock_unless_frozen() {
  constexpr uint64_t ns_between_looks = 5'000'000;
  int error = pthread_mutex_trylock(&mutex_);
  while (error == EBUSY || error == ETIMEDOUT) {
    if (error == ETIMEDOUT && is_holder_frozen()) return {};
    timespec until{};
    clock_gettime(CLOCK_REALTIME, &until);
    const uint64_t ns = until.tv_nsec + ns_between_looks;
    until.tv_sec += static_cast<time_t>(ns / ns_per_second);
    until.tv_nsec = static_cast<long>(ns % ns_per_second);
    error = pthread_mutex_timedlock(&mutex_, &until);
  }
  if (error == EOWNERDEAD) pthread_mutex_consistent(&mutex_);
  return {*this, std::adopt_lock};
}

bool SharedMutex::is_holder_frozen() const {
  // The kernel requires a robust futex to hold its owner's thread id.
  const auto holder = [&] {
    return __atomic_load_n(&mutex_.__data.__lock, __ATOMIC_ACQUIRE) & FUTEX_TID_MASK;
  };
  const int thread = holder();
  std::string status;
  std::getline(std::ifstream("/proc/" + std::to_string(thread) + "/stat"), status, '\0');
  // The state follows the program's name, which may itself hold brackets.
  status.erase(0, status.rfind(')'));
  return (status.starts_with(") T") || status.starts_with(") t")) && holder() == thread;
}

}  // namespace simnic
