#include "benchmarks/setup_cost/timing.hpp"

#include <benchmark/benchmark.h>

#include <cmath>
#include <exception>
#include <mutex>

#include "common/clock.hpp"

namespace rdmabench {
namespace {

// The library's own figure would include the release of each object.
class SilentReporter : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& /*runs*/) override {}
};

// The library runs this again with more iterations until it is long enough, and the last run counts.
CallTimes run_iterations(benchmark::State& state, TimedCall& call, const std::function<void()>& keep_going) {
  const Clock& clock = Clock::get();
  const auto making = std::make_unique<HistogramRecorder>();
  const auto releasing = std::make_unique<HistogramRecorder>();
  const Ticks first = clock.now();
  while (state.KeepRunning()) {
    keep_going();
    call.prepare();
    const Ticks start = clock.now();
    call.make();
    const Ticks made = clock.now();
    call.release();
    releasing->record(std::llround(clock.nanoseconds(clock.now() - made)));
    making->record(std::llround(clock.nanoseconds(made - start)));
  }
  return {making->take(), releasing->take(),
          Duration(std::llround(clock.nanoseconds(clock.now() - first)) + 1)};
}

}  // namespace

CallTimes time_calls(TimedCall& call, const Limit& limit, const std::function<void()>& keep_going) {
  // Its registry is global, so the ports of a run take turns.
  static std::mutex library;
  const std::lock_guard lock(library);
  CallTimes times;
  std::exception_ptr problem;
  // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the registry owns it
  auto* registered = benchmark::RegisterBenchmark("call", [&](benchmark::State& state) {
    try {
      times = run_iterations(state, call, keep_going);
    } catch (...) {
      problem = std::current_exception();
      state.SkipWithError("see the exception");
    }
  });
  registered->UseRealTime()->Repetitions(1);
  if (limit.duration) {
    // A warm-up has both limits, and a count alone could take minutes.
    registered->MinTime(to_seconds(*limit.duration));
  } else {
    registered->Iterations(static_cast<benchmark::IterationCount>(*limit.operations));
  }
  SilentReporter reporter;
  benchmark::RunSpecifiedBenchmarks(&reporter, "all");
  benchmark::ClearRegisteredBenchmarks();
  if (problem) std::rethrow_exception(problem);
  return times;
}

}  // namespace rdmabench
