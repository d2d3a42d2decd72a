#include "tests/unit/meet/meeting_place.hpp"

#include "common/json.hpp"

namespace rdmabench {

MeetingPlace::MeetingPlace(const std::string& kind) : kind_(kind) {
  options.launch_id = "7f3a9c";
  options.token = Token::random();
  options.notice = [this](const std::string& text) {
    const std::lock_guard lock(mutex_);
    notices_ += text + '\n';
  };
  if (kind == "memcached") options.registry = memcached.emplace().address();
}

std::string MeetingPlace::new_agent() {
  // Each on an address of its own, as the kernel may hand out one free port twice.
  const std::string number = std::to_string(++agents_);
  return memcached ? "agent-" + number : "127.0.1." + number + ':' + std::to_string(free_port());
}

std::unique_ptr<Listener> MeetingPlace::open_listener(const std::string& agent) {
  if (memcached) return open_registry_listener(*options.registry, agent, options.token, options.notice);
  return open_tcp_listener(agent, 0, options.token, options.notice);
}

Ranks MeetingPlace::meet(int ranks) {
  if (kind_ == "loopback") return meet_locally(ranks, options);
  std::vector<std::string> agents;
  std::vector<std::unique_ptr<Listener>> owners;
  std::vector<Listener*> listeners;
  for (int rank = 1; rank < ranks; ++rank) {
    agents.push_back(new_agent());
    listeners.push_back(owners.emplace_back(open_listener(agents.back())).get());
  }
  return meet(agents, listeners);
}

Ranks MeetingPlace::meet(const std::vector<std::string>& agents,
                         const std::vector<Listener*>& listeners) const {
  std::vector<std::future<std::unique_ptr<Rendezvous>>> followers;
  followers.reserve(listeners.size());
  for (Listener* listener : listeners) followers.push_back(serve_one(*listener));
  Ranks ranks;
  try {
    ranks.push_back(meet_agents(agents, options));
  } catch (const UsageError& error) {
    ADD_FAILURE() << error.what();
    // Unwinding would wait for the listeners for ever.
    std::abort();
  }
  for (auto& follower : followers) ranks.push_back(follower.get());
  return ranks;
}

std::string MeetingPlace::notices() {
  const std::lock_guard lock(mutex_);
  return notices_;
}

std::future<std::unique_ptr<Rendezvous>> serve_one(Listener& listener) {
  return std::async(std::launch::async, [&listener] { return listener.wait_for_run(); });
}

void at_every_rank(const Ranks& ranks, const std::function<void(Rendezvous&)>& work) {
  std::vector<std::future<void>> threads;
  for (const auto& rank : ranks) threads.push_back(std::async(std::launch::async, work, std::ref(*rank)));
  for (auto& thread : threads) thread.get();
}

void expect_working(const Ranks& ranks) {
  at_every_rank(ranks, [](Rendezvous& rank) { EXPECT_TRUE(rank.end_step().empty()); });
}

bool eventually(const std::function<bool()>& condition) {
  for (const Deadline deadline = deadline_in(30s); !condition(); std::this_thread::sleep_for(2ms)) {
    if (has_passed(deadline)) return false;
  }
  return true;
}

std::string end_of_run(Rendezvous& rank) {
  return thrown_by<RunEnded>([&] { rank.look_up(0, "never published"); });
}

}  // namespace rdmabench
