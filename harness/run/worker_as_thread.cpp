// The part of Worker that rdmabench/kernel.hpp shows.

#include <fmt/format.h>

#include <algorithm>

#include "common/error.hpp"
#include "harness/run/worker.hpp"
#include "harness/verbs/events.hpp"

namespace rdmabench {
namespace {

// A kernel's own mistake is likelier than the causes that the built-in loops give for these.
const char* likely_mistake(ibv_wc_status status) {
  switch (status) {
    case IBV_WC_REM_ACCESS_ERR:
      return "check the remote address against Needs::target_bytes, and Needs::remote_access";
    case IBV_WC_LOC_PROT_ERR:
      return "check that each SGE has the lkey, and lies within the bytes that Needs asks for";
    case IBV_WC_REM_INV_REQ_ERR:
    case IBV_WC_LOC_LEN_ERR:
      return "check that the RECV is as long as the SEND, that an atomic is aligned, and "
             "Needs::remote_access";
    default:
      return nullptr;
  }
}

}  // namespace

// A target's deadline is its source's for as long as that runs. Afterwards it has --timeout to return.
bool Worker::source_has_finished() {
  if (is_source() || !is_known(sync_.expected)) return false;
  const Ticks now = clock_.now();
  if (!grants_.source_finished) grants_.source_finished = now;
  const Ticks since = now - *grants_.source_finished;
  if (since > clock_.ticks(context_.options().timeout)) {
    throw Failure(fmt::format(
        "the target's kernel has gone on for {} after its source; return from run() when more() is false",
        format_duration(context_.options().timeout)));
  }
  // On iWARP the source's last messages may still be on their way through TCP.
  return !context_.port().is_iwarp() ||
         since > clock_.ticks(std::min(late_message_wait(true), context_.options().timeout / 2));
}

bool Worker::look_while_idle() {
  try {
    return guard_->idle();
  } catch (const Failure& failure) {
    throw Failure(
        fmt::format("{}. But first check that the kernel signals what it waits for, and has RECVs posted",
                    failure.what()));
  }
}

bool Worker::grant_more() {
  constexpr Duration stretch_time = std::chrono::microseconds(50);
  constexpr uint64_t longest_stretch = 1024;
  granted_left_ = 0;
  keep_going();
  if (!is_source()) return !source_has_finished();
  guard_->busy();
  const Ticks now = clock_.now();
  const Ticks elapsed = now - std::exchange(grants_.last, now);
  if (grants_.total == grants_.most || (grants_.total > 0 && now >= grants_.deadline)) {
    grants_.are_over = true;
    return false;
  }
  if (grants_.total > 0 && elapsed < clock_.ticks(stretch_time) && clock_.driver == nullptr) {
    grants_.stretch = std::min(2 * grants_.stretch, longest_stretch);
  } else if (elapsed > clock_.ticks(4 * stretch_time)) {
    grants_.stretch = std::max<uint64_t>(grants_.stretch / 4, 1);
  }
  const uint64_t granted = std::min(grants_.stretch, grants_.most - grants_.total);
  grants_.total += granted;
  granted_left_ = static_cast<int64_t>(granted) - 1;
  return true;
}

// Completions alone are no progress: a loop that retries for ever must time out too. The operations left in a
// stretch are taken back at each look at the clock, so that more() soon notes the time again.
void Worker::note_completion() {
  if (!guard_->busy()) return;
  if (!is_source() && grants_.in_run) {
    source_has_finished();
    return;
  }
  const Ticks now = guard_->now();
  if (granted_left_ > 0) {
    grants_.total -= std::exchange(granted_left_, 0);
    grants_.last = std::max(grants_.last, now);
  } else if (now > grants_.last + clock_.ticks(context_.options().timeout)) {
    throw Failure(
        fmt::format("one operation of the kernel has gone on for {}; raise --timeout if it needs longer",
                    format_duration(context_.options().timeout)));
  }
}

std::optional<ibv_wc> Worker::wait() {
  const PollCq poll = endpoint_->calls().poll;
  ibv_wc completion{};
  for (bool source_had_finished = false;;) {
    const int count = poll(connection_.cq, 1, &completion);
    if (count > 0) break;
    if (count < 0) fail_poll();
    if (source_had_finished) return std::nullopt;
    // The source's last message may have come since the poll, so there is one more.
    source_had_finished = look_while_idle() && source_has_finished();
  }
  expect_success(completion);
  note_completion();
  return completion;
}

void Worker::idle() {
  if (look_while_idle()) source_has_finished();
}

void Worker::pause(int64_t nanoseconds) {
  const Ticks end = clock_.now() + clock_.ticks(Duration(std::max<int64_t>(nanoseconds, 0)));
  do {
    note_completion();
    guard_->rest(end);
  } while (clock_.now() < end);
}

void Worker::expect_success(int result) {
  if (result == 0) return;
  throw DeviceFault(fmt::format(
      "a verbs call of the kernel failed: {}; {}", verb_error(result),
      std::abs(result) == ENOMEM
          ? "a queue is full: check send_depth and recv_depth, and that some requests are signalled"
          : "check the request against the kernel's needs"));
}

void Worker::expect_success(const ibv_wc& completion) {
  if (completion.status == IBV_WC_SUCCESS) return;
  if (const char* mistake = likely_mistake(completion.status)) {
    throw DeviceFault(fmt::format("a request of the kernel completed with '{}'; {}",
                                  ibv_wc_status_str(completion.status), mistake));
  }
  // The kernel's own wr_id has no Tag in it.
  ibv_wc failed = completion;
  failed.wr_id = make_id(nullptr, Tag::send);
  fail_completion(failed);
}

int64_t Worker::now() const {
  return static_cast<int64_t>(nearest_nanosecond(clock_.now() - made_at_, clock_.ns_per_tick));
}

void Worker::record(int64_t nanoseconds) {
  if (!latencies_ || nanoseconds < 0) {
    throw Failure(nanoseconds < 0
                      ? "the kernel recorded a negative time"
                      : "the kernel recorded a time, which only the source of Measure::latency may do");
  }
  latencies_->record(nanoseconds);
}

void Worker::count(const std::string& counter, uint64_t amount) {
  report().counts[counter] += amount;
}

void Worker::verify(bool is_right, uint64_t bytes) {
  if (!workload_.verify) return;
  if (!is_right) {
    throw Failure(
        fmt::format("payload check failed: the kernel's verify() was false for a message of {} B; if the "
                    "kernel is right, suspect the NIC",
                    bytes));
  }
  if (phase_ == Phase::timed) report().count_checked(bytes);
}

}  // namespace rdmabench
