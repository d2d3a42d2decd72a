#include "harness/run/check_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "common/error.hpp"
#include "common/interrupt.hpp"
#include "common/pattern.hpp"
#include "harness/run/tally.hpp"

namespace rdmabench {
namespace {

using namespace std::chrono_literals;

// The time that one operation of the slowest flow took.
double seconds_per_operation(std::span<const Tally> flows) {
  double longest = 0;
  for (const Tally& flow : flows) {
    double seconds = flow.seconds / static_cast<double>(flow.sent.value_or(flow.operations));
    // An open loop is checked as fast as it can go.
    if (const auto quickest = flow.metrics.find("post_to_completion_min_ns"); quickest != flow.metrics.end())
      seconds = std::min(seconds, *quickest->second / 1e9);
    longest = std::max(longest, seconds);
  }
  return std::max(longest, 1e-9);
}

}  // namespace

CheckRun::CheckRun(const Order& timed, const Repetition& measured, bool is_first,
                   const std::vector<RankInfo>& ranks, uint64_t& room)
    : order_{.seed = timed.seed, .apart = timed.apart}, workload_(timed.measured()), room_(&room) {
  if (!workload_.verify || !workload_.kernel->plan_check || workload_.operation_bytes() == 0) return;
  for (FlowOrder flow : timed.flows) {
    flow.source.reads_counters = flow.target.reads_counters = false;
    if (flow.group == 0) order_.flows.push_back(std::move(flow));
  }
  checked_.resize(order_.flows.size());
  most_bytes_ = room / workload_.threads;
  // With room to spare, should all the threads' buffers be on one host.
  for (const int rank : order_.ranks()) {
    most_bytes_ = std::min(most_bytes_, ranks[rank].free_memory.value_or(UINT64_MAX) / 8 /
                                            (order_.flows.size() * workload_.threads));
  }
  if (is_first) aim(measured, workload_.params.given(param::check_messages));
  if (const auto soak = workload_.params.given(param::soak))
    soak_until_ = deadline_in(Duration(*soak) / workload_.params[param::repetitions]);
}

void CheckRun::aim(const Repetition& measured, std::optional<int64_t> asked) {
  const Tally& total = measured.total;
  const uint64_t flows = order_.flows.size();
  wanted_ = asked.value_or(total.checked_messages < usual_messages ? usual_messages : 0);
  const bool is_answered = workload_.kernel->is_answered;
  const auto sent = static_cast<double>(total.sent.value_or(total.operations));
  seen_per_sent_ = (is_answered ? 2 : 1) * std::min(static_cast<double>(total.operations) / sent, 1.0);
  if (workload_.kernel->fills_queues) {
    to_fill_queues_ = std::min<uint64_t>(
        uint64_t{workload_.threads} * destinations_of(workload_.params) * workload_.params[axis::depth],
        static_cast<uint64_t>(sent) / flows / 4);
  }
  if (asked) return;
  // Twice a message's time at 10 Gb/s, and room for a long path or a slow host. Beyond that the link is slow.
  const double allowed = usual_messages * (2 * 8 * static_cast<double>(workload_.operation_bytes()) / 10e9 +
                                           (workload_.measures_latency() ? 10e-3 : 1e-3));
  const double affordable = allowed / seconds_per_operation(std::span(measured.flows).first(flows)) *
                            static_cast<double>(flows) * (is_answered ? 2 : 1);
  is_cut_short_ = affordable < static_cast<double>(wanted_);
  if (is_cut_short_) wanted_ = static_cast<uint64_t>(std::ceil(affordable));
  // Each lost message costs a wait, which the rates do not show.
  if (!workload_.reliable()) lossy_until_ = deadline_in(5s + Duration(std::llround(4e9 * allowed)));
}

CheckRound CheckRun::round_for(uint64_t messages) const {
  return workload_.kernel->plan_check(workload_, messages, most_bytes_);
}

Params CheckRun::params_for(uint64_t messages) {
  constexpr uint64_t most_rounds = 128;
  CheckRound round = round_for(messages);
  const uint64_t rounds = std::min(divided_up(messages, round.messages), most_rounds);
  messages_ = rounds * round.messages;
  bytes_ = round.thread_bytes;
  round.params.erase(param::duration);
  round.params.erase(param::warmup_iterations);
  round.params.set(param::warmup, 0);
  round.params.set(param::check_rounds, static_cast<int64_t>(rounds));
  return round.params;
}

std::optional<Order> CheckRun::next() {
  uint64_t messages = 0;
  if (checked() < wanted_ && !(lossy_until_ && has_passed(*lossy_until_))) {
    const double to_send = static_cast<double>(wanted_ - checked()) / seen_per_sent_;
    messages = std::max(divided_up(static_cast<uint64_t>(std::ceil(to_send)), checked_.size()),
                        checked() == 0 ? to_fill_queues_ : 1);
  } else if (soak_until_ && !has_passed(*soak_until_) && !interrupted()) {
    // Steps of about a second end soon after a signal. They are longer where their set-up is.
    const Duration aim = std::min<Duration>(*soak_until_ - std::chrono::steady_clock::now(),
                                            std::max<Duration>(1s, 4 * shortest_step_.value_or(0s)));
    const double growth = std::min(to_seconds(aim) / to_seconds(step_took_ + 1ns), 8.0);
    messages = std::max<uint64_t>(std::llround(static_cast<double>(messages_) * growth), 1);
  } else {
    return std::nullopt;
  }
  step_began_ = std::chrono::steady_clock::now();
  order_.groups = {{params_for(messages).values()}};
  order_.seed = mix_bits(order_.seed);
  return order_;
}

void CheckRun::take(const std::vector<RankReport>& reports) {
  step_took_ = std::chrono::steady_clock::now() - step_began_;
  shortest_step_ = std::min(step_took_, shortest_step_.value_or(step_took_));
  const auto more = tally_check(workload_, checked_.size(), reports);
  std::ranges::transform(checked_, more, checked_.begin(), std::plus());
  const auto seen = static_cast<double>(std::reduce(more.begin(), more.end()));
  if (seen == 0 && messages_ >= usual_messages)
    throw Failure(
        fmt::format("none of the {} messages of the payload check arrived; check the path", messages_));
  seen_per_sent_ = seen > 0 ? seen / static_cast<double>(messages_ * checked_.size()) : seen_per_sent_ / 4;
}

bool CheckRun::use_less_memory() {
  if (bytes_ == 0) return false;
  most_bytes_ = bytes_ / 4;
  *room_ = std::min(*room_, most_bytes_ * workload_.threads);
  return bytes_ > round_for(messages_).thread_bytes;
}

uint64_t CheckRun::checked() const {
  return std::reduce(checked_.begin(), checked_.end());
}

void CheckRun::add_to(Measurement& measurement) const {
  if (checked_.empty()) return;
  Tally& total = measurement.repetition.total;
  std::vector<Tally>& flows = measurement.repetition.flows;
  total.checked_messages = total.checked_messages.value_or(0) + checked();
  for (size_t flow = 0; flow < checked_.size(); ++flow)
    flows[flow].checked_messages = flows[flow].checked_messages.value_or(0) + checked_[flow];
  if ((is_cut_short_ || checked() < wanted_) && checked() < usual_messages) {
    measurement.warnings.push_back(
        fmt::format("the payload check saw under {0} messages of some points, because the link is slow or "
                    "loses messages; to check that many however long it takes, give --check-messages {0}",
                    usual_messages));
  }
  if (soak_until_ && !has_passed(*soak_until_))
    measurement.warnings.emplace_back("a signal ended the soak early");
}

}  // namespace rdmabench
