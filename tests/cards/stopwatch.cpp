#include "tests/cards/stopwatch.hpp"

#include <x86intrin.h>

#include <atomic>
#include <utility>

#include "tests/cards/requester.hpp"

namespace cards {
namespace {

constexpr uint64_t requests_per_stretch = 4096;

uint64_t fenced_ticks() {
  _mm_lfence();
  const uint64_t ticks = __rdtsc();
  _mm_lfence();
  return ticks;
}

struct Stopwatch {
  Nanoseconds started = monotonic_time();
  uint64_t started_ticks = fenced_ticks();
  std::vector<double> ticks_per_request;  // of each stretch; the card's lock guards it
  std::atomic<decltype(ibv_context_ops::poll_cq)> provider_poll = nullptr;
};

struct Stretch {
  int thread = 0;
  uint64_t resumed_at = 0;
  int64_t ticks = 0;
  uint64_t requests = 0;
};

constinit std::atomic<Stopwatch*> stopwatch = nullptr;
[[gnu::tls_model("initial-exec")]] constinit thread_local Stretch stretch;

// A low percentile leaves out the stretches in which the thread was interrupted.
void report_time() {
  Stopwatch& watch = *stopwatch;
  const CardLock lock(Card::get());
  std::vector<double>& stretches = watch.ticks_per_request;
  if (stretches.empty()) return;
  std::ranges::sort(stretches);
  const double ns_per_tick = static_cast<double>((monotonic_time() - watch.started).count()) /
                             static_cast<double>(fenced_ticks() - watch.started_ticks);
  say("time nanoseconds={:.2f} stretches={}", stretches[stretches.size() / 10] * ns_per_tick,
      stretches.size());
}

int poll_or_run_card(ibv_cq* cq, int most, ibv_wc* completions) {
  const auto poll = stopwatch.load()->provider_poll.load();
  const int count = poll(cq, most, completions);
  return count == 0 && run_card_off_the_clock() ? poll(cq, most, completions) : count;
}

uint64_t serve_own_qps(uint64_t paused_at) {
  Card& card = Card::get();
  const CardLock lock(card);
  if (stretch.thread == 0) stretch.thread = this_thread_id();
  uint64_t requests = 0;
  for (const auto& [number, qp] : card.qps.all()) {
    if (qp->creating_thread != stretch.thread || !qp->sends) continue;
    qp->sends->assume_doorbell();
    requests += serve(card, *qp);
  }
  if (requests == 0 || stretch.resumed_at == 0) return requests;
  stretch.ticks += static_cast<int64_t>(paused_at - stretch.resumed_at);
  stretch.requests += requests;
  if (stretch.requests >= requests_per_stretch) {
    stopwatch.load()->ticks_per_request.push_back(static_cast<double>(std::exchange(stretch.ticks, 0)) /
                                                  static_cast<double>(std::exchange(stretch.requests, 0)));
  }
  return requests;
}

}  // namespace

void start_stopwatch() {
  stopwatch = new Stopwatch;
  std::atexit(report_time);
}

void watch_empty_polls(ibv_context& context) {
  if (Stopwatch* watch = stopwatch)
    watch->provider_poll = std::exchange(context.ops.poll_cq, poll_or_run_card);
}

bool run_card_off_the_clock() {
  if (stopwatch == nullptr) return false;
  if (serve_own_qps(fenced_ticks()) == 0) return false;
  // The card's own stores must drain first, and the cost of one reading is not the program's either.
  _mm_mfence();
  const uint64_t first = fenced_ticks();
  const uint64_t second = fenced_ticks();
  stretch.resumed_at = second + (second - first);
  return true;
}

}  // namespace cards
