#include "harness/control/session.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "common/error.hpp"
#include "common/interrupt.hpp"
#include "common/json.hpp"
#include "harness/control/membership.hpp"
#include "harness/control/step_record.hpp"
#include "harness/control/watchdog.hpp"
#include "harness/control/wire.hpp"

namespace rdmabench {
namespace {

using Kind = Message::Kind;
using Lock = std::unique_lock<std::mutex>;

constexpr Duration interrupt_check_interval = std::chrono::milliseconds(100);

class Session final : public Rendezvous {
 public:
  Session(RankList rank_list, std::unique_ptr<Backend> backend)
      : rank_list_(std::move(rank_list)),
        backend_(std::move(backend)),
        membership_(rank_list_),
        watchdog_(backend_->can_fall_silent() ? neighbours() : std::vector<int>{}, rank_list_.timeout),
        control_thread_([this] { control(); }) {}

  ~Session() override {
    end_everywhere(rank_list_.describe(rank()) +
                   " left before the run was over: see its output for the cause");
    leaving_ = true;
    backend_->wake();
    control_thread_.join();
  }

  int rank() const override { return rank_list_.rank; }
  int ranks() const override { return rank_list_.ranks(); }
  std::string kind() const override { return backend_->kind(); }
  Duration timeout() const override { return rank_list_.timeout; }
  Purpose purpose() const override { return rank_list_.purpose; }
  StepFlags& step_flags() override { return step_flags_; }
  std::string name_of(int other) const override {
    return rank_list_.hosts.contains(other) ? rank_list_.hosts.at(other) : rank_list_.names.at(other);
  }

  void publish(const std::string& key, const Json& value, const std::vector<int>& readers) override {
    std::string text = dump(value);
    if (text.size() > largest_value) {
      throw Failure(fmt::format("'{}' is over the {} that ranks can exchange: use fewer QPs or threads", key,
                                format_size(largest_value)));
    }
    post({.kind = Kind::value, .to = checked(readers), .key = key, .value = std::move(text)});
  }

  Json look_up(int from, const std::string& key) override {
    const StepRecord::RankAndKey name{checked({from}).front(), key};
    return read_value(name, wait_in_step([&] { return current_.values.contains(name); }));
  }

  std::optional<Json> collect(int from, const std::string& key) override {
    const StepRecord::RankAndKey name{checked({from}).front(), key};
    Lock lock = wait([&] {
      return current_.values.contains(name) || from == rank() || current_.done.contains(from) ||
             membership_.lost().contains(from);
    });
    if (!current_.values.contains(name)) return std::nullopt;
    return std::optional<Json>(std::in_place, read_value(name, std::move(lock)));
  }

  void split_step(std::vector<std::vector<int>> groups) override {
    Lock lock(mutex_);
    announce(membership_.split(std::move(groups)));
    send_announcements(std::move(lock));
  }

  std::vector<Abort> aborts() override {
    const Lock lock(mutex_);
    return current_.aborts;
  }

  std::map<int, std::string> lost() override {
    const Lock lock(mutex_);
    return membership_.lost();
  }

  // The lowest rank gathers the others and releases them, so messages grow linearly with the group.
  void barrier(const std::string& name, const std::vector<int>& group) override {
    std::vector<int> members = checked(group);
    if (!std::ranges::binary_search(members, rank())) {
      throw std::logic_error(fmt::format("rank {} is not in the group of barrier '{}'", rank(), name));
    }
    const int gatherer = members.front();
    if (rank() == gatherer) {
      members.erase(members.begin());
      step_flags_.note_progress();
      check_run();
      for (const int member : members) take_token(member, name);
      post({.kind = Kind::barrier, .to = members, .key = name});
    } else {
      post({.kind = Kind::barrier, .to = {gatherer}, .key = name});
      take_token(gatherer, name);
    }
  }

  void check() override {
    check_run();
    Lock lock(mutex_);
    if (!current_.aborts.empty()) throw StepAborted();
    check_progress(lock);
  }

  void abort_step(Status status, const std::string& cause) override {
    const Lock in_order(abort_mutex_);
    Lock lock(mutex_);
    if (current_.aborted_by(rank())) return;
    std::vector<int> group = membership_.group_of(rank());
    lock.unlock();
    post({.kind = Kind::abort, .to = std::move(group), .cause = cause, .status = status});
  }

  std::vector<Abort> end_step() override {
    if (const Lock in_order(abort_mutex_); !leads()) post({.kind = Kind::done, .to = {0}});
    Lock lock = wait([&] { return leads() ? membership_.are_all_done(current_.done) : current_.released; });
    const Message release{.kind = Kind::next, .to = neighbours(), .step = step_++};
    std::vector<Abort> heard = std::move(current_.aborts);
    membership_.end_step();
    current_ = std::exchange(following_, {});
    watchdog_.progressed();
    update_stop();
    lock.unlock();
    if (leads()) backend_->send(release);
    backend_->drop_values();
    return heard;
  }

  void end_run(const std::string& cause) noexcept override {
    end_everywhere(cause, fmt::format("{} ended the run: {}", rank_list_.describe(rank()), cause));
  }

 private:
  bool leads() const { return rank() == 0; }

  // The ranks with which this one exchanges heartbeats and `end` messages. They pass only between the leader
  // and each follower, so their number grows linearly with the ranks.
  std::vector<int> neighbours() const { return leads() ? membership_.present_followers() : std::vector{0}; }

  Json read_value(const StepRecord::RankAndKey& name, Lock lock) {
    // The reference stays valid without the lock, because only this thread removes values.
    const std::string& text = current_.values.at(name);
    lock.unlock();
    const auto& [from, key] = name;
    if (text.empty()) {
      fail(
          fmt::format("'{}' from {} was lost on the way: if they meet through memcached, give it more memory",
                      key, rank_list_.describe(from)));
    }
    try {
      return parse_untrusted(text);
    } catch (const Malformed& problem) {
      fail(rank_list_.malformed(from, problem.what()).cause);
    }
  }

  // Queues the leader's messages, to be sent once the lock has been released.
  void announce(std::vector<Message> messages) {
    for (Message& message : messages) {
      message.step = step_;
      if (std::erase(message.to, rank()) != 0) current_.add(message);
      announcements_.push_back(std::move(message));
      watchdog_.progressed();
      progress_to_report_ = true;
    }
    update_stop();
  }

  void send_announcements(Lock lock) {
    const std::vector<Message> messages = std::exchange(announcements_, {});
    lock.unlock();
    if (!messages.empty()) changed_.notify_all();
    for (const Message& message : messages) backend_->send(message);
  }

  // Records the loss of a rank. Returns the cause if the run cannot go on without that rank.
  std::optional<std::string> lose(int other, std::string cause) {
    if (other == rank()) return cause;
    watchdog_.forget(other);
    announce(membership_.lose(other, cause));
    // The end is recorded at once. Otherwise a wait for that rank could return first, as if the rank had
    // finished the step.
    if (!rank_list_.outlives_ranks && !current_.end_of_run) current_.end_of_run = cause;
    return rank_list_.outlives_ranks ? std::nullopt : std::optional(std::move(cause));
  }

  // Returns the list of ranks sorted and without duplicates.
  std::vector<int> checked(std::vector<int> list) const {
    for (const int other : list) {
      if (!rank_list_.has(other)) throw std::logic_error(fmt::format("the run has no rank {}", other));
    }
    std::ranges::sort(list);
    list.erase(std::ranges::unique(list).begin(), list.end());
    return list;
  }

  void post(Message message) {
    message.from = rank();
    {
      const Lock lock(mutex_);
      message.step = step_;
      if (std::erase(message.to, rank()) != 0) current_.add(message);
      watchdog_.progressed();
      progress_to_report_ = true;
      update_stop();
    }
    changed_.notify_all();
    if (!message.to.empty()) backend_->send(message);
  }

  void take_token(int from, const std::string& name) {
    const StepRecord::RankAndKey token{from, name};
    const Lock lock = wait_in_step([&] { return current_.barrier_tokens.contains(token); });
    current_.barrier_tokens.erase(current_.barrier_tokens.find(token));
  }

  // This wait has no deadline of its own: the control thread wakes it when one of the watchdog's passes.
  template <typename Condition>
  Lock wait(const Condition& is_met) {
    check_run();
    backend_->expect_messages();
    Lock lock(mutex_);
    changed_.wait(lock, [&] { return current_.end_of_run || is_met() || watchdog_.stalled(); });
    if (current_.end_of_run) throw RunEnded(*current_.end_of_run);
    if (!is_met()) check_progress(lock);
    return lock;
  }

  template <typename Condition>
  Lock wait_in_step(const Condition& is_met) {
    Lock lock = wait([&] { return is_met() || !current_.aborts.empty(); });
    if (!is_met()) throw StepAborted();
    return lock;
  }

  void check_run() {
    watch_for_interrupt();
    const Lock lock(mutex_);
    if (current_.end_of_run) throw RunEnded(*current_.end_of_run);
  }

  void check_progress(Lock& lock) {
    if (!watchdog_.stalled()) return;
    lock.unlock();
    fail(fmt::format("no rank has made progress for {}: if the work is that slow, raise --timeout",
                     format_duration(watchdog_.stall_limit())));
  }

  void watch_for_interrupt() {
    try {
      check_interrupt();
    } catch (const RunEnded& interrupt) {
      end_run(interrupt.what());
    }
  }

  [[noreturn]] void fail(const std::string& cause) {
    end_everywhere(cause);
    throw RunEnded(cause);
  }

  void end_everywhere(const std::string& cause) { end_everywhere(cause, cause); }

  // Ends the run at every rank. If this rank knows of an earlier cause it sends that, so that the others
  // report the original fault and not a consequence.
  void end_everywhere(const std::string& cause_here, const std::string& cause_elsewhere) {
    Lock lock(mutex_);
    if (std::exchange(announced_end_, true)) return;
    const Message farewell{.kind = Kind::end,
                           .from = rank(),
                           .to = leads() ? rank_list_.others() : std::vector{0},
                           .step = step_,
                           .cause = current_.end_of_run.value_or(cause_elsewhere)};
    if (!current_.end_of_run) current_.end_of_run = cause_here;
    update_stop();
    lock.unlock();
    changed_.notify_all();
    backend_->send(farewell);
  }

  void update_stop() { step_flags_.stop = current_.end_of_run || !current_.aborts.empty(); }

  void control() {
    try {
      for (Deadline next_heartbeat{}; !leaving_;) {
        if (has_passed(next_heartbeat)) {
          send_heartbeat();
          next_heartbeat = deadline_in(watchdog_.heartbeat_interval());
        }
        auto messages = backend_->receive(std::min(next_heartbeat, deadline_in(interrupt_check_interval)));
        // Ctrl-C is checked first, so that ranks in one process each see the signal, and do not blame each
        // other for it.
        watch_for_interrupt();
        if (const auto trouble = digest(std::move(messages))) end_everywhere(*trouble);
      }
    } catch (const std::exception& error) {
      end_run(error.what());
    }
  }

  void send_heartbeat() {
    Message heartbeat{.kind = Kind::heartbeat, .from = rank()};
    {
      const Lock lock(mutex_);
      heartbeat.to = neighbours();
      heartbeat.progressed = std::exchange(progress_to_report_, false);
    }
    backend_->send(heartbeat);
  }

  // Handles the messages that have arrived, and checks the timeouts. Returns the cause if the run has to end.
  std::optional<std::string> digest(std::vector<Message> messages) {
    Lock lock(mutex_);
    watchdog_.advance(std::chrono::steady_clock::now());
    if (step_flags_.progressed.load() && step_flags_.progressed.exchange(false)) {
      watchdog_.progressed();
      progress_to_report_ = true;
    }
    std::optional<std::string> trouble;
    bool has_news = false;
    for (Message& message : messages) {
      has_news |= message.kind != Kind::heartbeat;
      if (!trouble) trouble = file(std::move(message));
    }
    if (const auto silent = watchdog_.silent_rank(); silent && !trouble && !departed_.contains(*silent)) {
      const Silence silence = backend_->give_up_on(*silent);
      trouble = lose(*silent, describe_silence(rank_list_.describe(*silent), timeout(), silence));
    }
    announce(membership_.watch_for_stuck(watchdog_.without_progress(), current_.done));
    has_news |= watchdog_.stalled();
    send_announcements(std::move(lock));
    if (has_news) changed_.notify_all();
    return trouble;
  }

  std::optional<std::string> file(Message message) {
    if (membership_.lost().contains(message.from)) return std::nullopt;
    if (message.kind == Kind::fault) {
      if (departed_.contains(message.from)) return std::nullopt;
      return lose(message.from, std::move(message.cause));
    }
    if (!rank_list_.has(message.from) || message.from == rank() || message.step > step_ + 1) {
      return rank_list_.malformed(message.from, "an impossible rank or step").cause;
    }
    watchdog_.heard(message.from);
    if (message.kind != Kind::heartbeat || message.progressed) {
      watchdog_.progressed();
      // Only the leader passes on news of progress. If followers echoed it, it would circulate for ever.
      progress_to_report_ |= leads();
    }
    if (message.kind == Kind::end) {
      departed_.insert(message.from);
      watchdog_.forget(message.from);
      if (rank_list_.outlives_ranks) {
        announce(membership_.hear_farewell(message.from, message.cause));
        return std::nullopt;
      }
      // The leader ends the run with this cause, which tells the other followers.
      if (leads()) return std::move(message.cause);
    }
    // A rank that leaves after the last step sends `end` with the next step's number, so this rank's
    // end_step() still succeeds.
    if (message.step > step_) {
      following_.add(std::move(message));
    } else if (message.step == step_ || message.kind == Kind::end) {
      current_.add(std::move(message));
    }
    return std::nullopt;
  }

  const RankList rank_list_;
  const std::unique_ptr<Backend> backend_;
  StepFlags step_flags_;
  std::atomic<bool> leaving_{false};
  std::mutex abort_mutex_;  // keeps `done` behind an abort that another thread is sending

  std::mutex mutex_;  // guards all below; never held in a backend call that can block
  std::condition_variable changed_;
  uint64_t step_ = 0;
  StepRecord current_;
  StepRecord following_;
  std::set<int> departed_;
  Membership membership_;
  std::vector<Message> announcements_;
  Watchdog watchdog_;
  bool progress_to_report_ = false;
  bool announced_end_ = false;

  std::thread control_thread_;
};

}  // namespace

std::unique_ptr<Rendezvous> start_session(RankList rank_list, std::unique_ptr<Backend> backend) {
  return std::make_unique<Session>(std::move(rank_list), std::move(backend));
}

}  // namespace rdmabench
