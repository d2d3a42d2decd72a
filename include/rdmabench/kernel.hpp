#pragma once

// A timed loop of your own, in a program that has all of rdmabench's commands. You say which QPs and memory
// it needs, are handed them connected, and write verbs calls. docs/own-benchmarks.md has two examples.

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <rdmabench/extension.hpp>
#include <string>
#include <vector>

namespace rdmabench::extension {

// What one thread does in one repetition. It is made on that thread, once the thread is pinned and its QPs
// are connected. An exception from any of its functions fails the point, with what() as the reason.
class Kernel {
 public:
  virtual ~Kernel() = default;

  // These two are called for the warm-up, and again for the timed phase. Only run() is timed.
  virtual void reset() {}
  virtual void run() = 0;
  // Called after the timed phase, when every thread at both ends has left run().
  virtual void check() {}
};

// One thread's verbs objects. They are RC QPs that share one CQ.
struct Connection {
  std::vector<ibv_qp*> qps;
  ibv_cq* cq = nullptr;
  std::byte* buffer = nullptr;  // zeroed at first
  uint32_t lkey = 0;
  uint64_t remote_address = 0;  // of the other end's buffer
  uint32_t rkey = 0;
};

// What the harness gives a kernel. more(), wait(), idle() and pause() throw when the run is stopped, or when
// no operation has begun for --timeout. Let those exceptions pass.
class Thread {
 public:
  virtual const Point& point() const = 0;
  virtual uint32_t index() const = 0;  // among the threads at this end of the flow, from 0
  virtual const Connection& connection() const = 0;

  // At a source: whether to begin another operation, which it then counts. Return from run() once it says no
  // and your operations have completed. At a target: whether the source is still running.
  bool more() { return --granted_left_ >= 0 || grant_more(); }

  // Polls the CQ for the next completion, and fails the point if that has an error status. It returns none
  // only at a target, when the source has finished.
  virtual std::optional<ibv_wc> wait() = 0;
  // A loop that polls the CQ or memory by itself calls this each time that it finds nothing.
  virtual void idle() = 0;
  virtual void pause(int64_t nanoseconds) = 0;

  // These fail the point, with the cause, for the result of a failed post or for an error completion.
  virtual void expect_success(int result) = 0;
  virtual void expect_success(const ibv_wc& completion) = 0;

  // Nanoseconds since the thread began.
  virtual int64_t now() const = 0;
  // Adds a sample to a source's latencies.
  virtual void record(int64_t nanoseconds) = 0;
  // Adds to one of the benchmark's counters. It looks the name up, so call it after the loop.
  virtual void count(const std::string& counter, uint64_t amount) = 0;
  // Counts one message of so many bytes as checked, or fails the payload check. --no-verify turns it off.
  // Like record() and count(), it counts nothing of the warm-up.
  virtual void verify(bool is_right, uint64_t bytes) = 0;

 protected:
  ~Thread() = default;

  virtual bool grant_more() = 0;

  int64_t granted_left_ = 0;
};

// The QPs and memory of each thread.
struct Needs {
  uint32_t qps = 1;
  uint32_t send_depth = 16;
  uint32_t recv_depth = 0;
  uint32_t inline_bytes = 0;
  uint64_t source_bytes = 64;  // of the one registered buffer at each end
  uint64_t target_bytes = 64;
  unsigned remote_access = 0;    // the IBV_ACCESS_REMOTE_* flags of both buffers
  uint64_t operation_bytes = 0;  // of payload, for bits_per_second
};

// An axis of the kernel's own. Its flag is its name with dashes for underscores.
struct NewAxis {
  std::string name;
  std::string help;
  int64_t fallback = 0;
  int64_t min = 0;
  int64_t max = INT64_MAX;
  std::vector<std::string>
      words;  // if there are any, it takes these and no numbers; the first is the default
};

using MakeKernel = std::function<std::unique_ptr<Kernel>(Thread&)>;

// For a class whose constructor takes a Thread&.
template <typename Loop>
std::unique_ptr<Kernel> make(Thread& thread) {
  return std::make_unique<Loop>(thread);
}

struct KernelBenchmark {
  std::string name;
  std::string question;
  Measure measure = Measure::rate;  // `latency` reports the recorded samples as well as the rate
  std::vector<NewAxis> axes;
  // These may also name built-in axes, such as "size", for the kernel to read.
  std::vector<Axis> sweep;            // part of every point's name, in this order
  std::vector<Axis> defaults;         // one value each
  std::vector<std::string> counters;  // each gives the metric NAME_per_operation, for which lower is better
  std::function<Needs(const Point&)> needs;
  MakeKernel source;
  // Without one, all the source's threads share one buffer at the target, and `rdmabench serve` can be that
  // end. With one, each source thread meets one target thread, and the agent must be this program.
  MakeKernel target;
};

// Call it from main(), and return its exit status.
[[gnu::visibility("default")]] int run_kernels(const std::vector<KernelBenchmark>& benchmarks, int count,
                                               char** words);

}  // namespace rdmabench::extension
