#pragma once

// The common kernels, over which most benchmarks are only sweeps. Each is in the file of its name.

#include "harness/plan/benchmark.hpp"

namespace rdmabench {

extern const RegisteredKernel window_kernel;     // keeps each send queue full: a rate
extern const RegisteredKernel ping_pong_kernel;  // the target answers each message: half a round trip
extern const RegisteredKernel batch_kernel;      // posts requests and waits for the last: a round trip
extern const RegisteredKernel open_loop_kernel;  // posts each request when it is due

namespace axis {
inline const Axis<std::string> measure(
    {.name = "measure", .words = {"rate", "latency"}, .help = "what is measured", .only_where_listed = true});
}

// As in perftest, a READ or an atomic is timed to its completion, and any other operation by a ping-pong.
inline const KernelType& latency_kernel_for(const Params& point) {
  return fetches(point[axis::op]) ? batch_kernel : ping_pong_kernel;
}

inline KernelChoice latency_kernels() {
  return {{&ping_pong_kernel, &batch_kernel}, latency_kernel_for};
}

// For a benchmark that lists the axis `measure`.
inline KernelChoice rate_or_latency_kernels() {
  return {{&window_kernel, &ping_pong_kernel, &batch_kernel}, [](const Params& point) -> const KernelType& {
            return point[axis::measure] == "rate" ? window_kernel : latency_kernel_for(point);
          }};
}

}  // namespace rdmabench
