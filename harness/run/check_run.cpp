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

uint64_t divided_up(uint64_t total, uint64_t parts) {
  return (total + parts - 1) / parts;
}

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
    : order_{.seed = timed.seed}, timed_(timed.params), workload_(timed_), room_(&room) {
  if (!workload_.verify || has_ring(workload_.loop) || workload_.bytes_per_operation() == 0) return;
  for (FlowOrder flow : timed.flows) {
    flow.source.reads_counters = flow.target.reads_counters = false;
    if (!flow.background) order_.flows.push_back(std::move(flow));
  }
  checked_.resize(order_.flows.size());
  most_bytes_ = std::max(uint64_t{64} * mebibyte, workload_.stride * workload_.qps * workload_.postlist);
  most_bytes_ = std::min(most_bytes_, room / workload_.threads);
  // With room to spare, should all the threads' buffers be on one host.
  for (const int rank : order_.group()) {
    most_bytes_ = std::min(most_bytes_, ranks[rank].free_memory.value_or(UINT64_MAX) / 8 /
                                            (order_.flows.size() * workload_.threads));
  }
  if (is_first) aim(measured, timed_.given("check_messages"));
  if (const auto soak = timed_.given("soak_ns"))
    soak_until_ = deadline_in(Duration(*soak) / timed_.number("repetitions"));
}

void CheckRun::aim(const Repetition& measured, std::optional<int64_t> asked) {
  const Tally& total = measured.total;
  const uint64_t flows = order_.flows.size();
  wanted_ = asked.value_or(total.checked_messages < usual_messages ? usual_messages : 0);
  const bool is_answered = workload_.loop == Loop::ping_pong || workload_.loop == Loop::request_reply ||
                           workload_.loop == Loop::sequencer;
  const auto sent = static_cast<double>(total.sent.value_or(total.operations));
  seen_per_sent_ = (is_answered ? 2 : 1) * std::min(static_cast<double>(total.operations) / sent, 1.0);
  if (!measures_latency(workload_.loop) || workload_.loop == Loop::open) {
    to_fill_queues_ = std::min<uint64_t>(uint64_t{workload_.threads} * workload_.qps * workload_.depth,
                                         static_cast<uint64_t>(sent) / flows / 4);
  }
  if (asked) return;
  // Twice a message's time at 10 Gb/s, and room for a long path or a slow host. Beyond that the link is slow.
  const double allowed =
      usual_messages * (2 * 8 * static_cast<double>(workload_.bytes_per_operation()) / 10e9 +
                        (measures_latency(workload_.loop) ? 10e-3 : 1e-3));
  const double affordable = allowed / seconds_per_operation(std::span(measured.flows).first(flows)) *
                            static_cast<double>(flows) * (is_answered ? 2 : 1);
  is_cut_short_ = affordable < static_cast<double>(wanted_);
  if (is_cut_short_) wanted_ = static_cast<uint64_t>(std::ceil(affordable));
  // Each lost message costs a wait, which the rates do not show.
  if (!workload_.reliable()) lossy_until_ = deadline_in(5s + Duration(std::llround(4e9 * allowed)));
}

// Enough to fill each send queue, and more while they are small, since each round ends in a barrier.
uint64_t CheckRun::slots_for(uint64_t messages) const {
  const uint64_t per_slot = workload_.stride * workload_.qps;
  const uint64_t all = divided_up(messages, uint64_t{workload_.threads} * workload_.qps);
  const bool is_stream = workload_.loop == Loop::stream || workload_.loop == Loop::open;
  const uint64_t roomy = std::max<uint64_t>(is_stream ? workload_.depth : 1, 4 * mebibyte / per_slot);
  const uint64_t slots = round_up(std::min({all, roomy, most_bytes_ / per_slot}), workload_.batch);
  return std::max(round_up(slots, workload_.regions), workload_.slots);
}

Params CheckRun::params_for(uint64_t messages) {
  constexpr uint64_t most_rounds = 128;
  Params params = timed_;
  for (const char* name : {"duration_ns", "warmup_iterations", "samples_arrivals"}) params.erase(name);
  params.set("warmup_ns", int64_t{0});
  if (workload_.loop == Loop::open) params.set("loop", to_text(Loop::stream));
  uint64_t per_round = messages;
  if (!workload_.polls_memory() && !has_server(workload_.loop)) {
    slots_ = slots_for(messages);
    params.set("working_set", static_cast<int64_t>(slots_ * workload_.stride * workload_.qps));
    uint64_t per_qp = slots_ - slots_ % workload_.batch;
    // Nothing holds back a UC or UD sender, so a round must fit the RECVs that are posted.
    if (!workload_.reliable() && consumes_receive(workload_.op)) {
      const uint64_t posted = workload_.rx_depth + 1 - workload_.rx_postlist;
      if (workload_.loop == Loop::stream)
        per_qp = std::min(per_qp, posted / (workload_.srq ? workload_.qps : 1));
    }
    per_round = std::min(messages, std::max<uint64_t>(per_qp, 1) * workload_.qps * workload_.threads);
  }
  const uint64_t rounds = std::min(divided_up(messages, per_round), most_rounds);
  messages_ = rounds * per_round;
  params.set("iterations", static_cast<int64_t>(divided_up(per_round, workload_.batch)));
  params.set("check_rounds", static_cast<int64_t>(rounds));
  return params;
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
  order_.params = params_for(messages).values();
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
  most_bytes_ = slots_ * workload_.stride * workload_.qps / 4;
  *room_ = std::min(*room_, most_bytes_ * workload_.threads);
  return slots_ > slots_for(messages_);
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
        fmt::format("the link is slow or loses messages, so to save time the payload check saw under {0} "
                    "messages of some points, "
                    "and may miss rare damage; give --check-messages {0} to wait for them",
                    usual_messages));
  }
  if (soak_until_ && !has_passed(*soak_until_))
    measurement.warnings.emplace_back("a signal ended the soak early");
}

}  // namespace rdmabench
