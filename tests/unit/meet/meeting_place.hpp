#pragma once

#include <gmock/gmock.h>

#include <future>
#include <mutex>
#include <thread>

#include "common/error.hpp"
#include "harness/control/meet.hpp"
#include "tests/unit/meet/processes.hpp"

namespace rdmabench {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;

using Ranks = std::vector<std::unique_ptr<Rendezvous>>;

// Where the ranks of a test meet: "loopback", "tcp" or "memcached".
class MeetingPlace {
 public:
  explicit MeetingPlace(const std::string& kind);

  MeetOptions options;
  std::optional<Memcached> memcached;

  // What a client calls an agent that has no listener yet.
  std::string new_agent();
  std::unique_ptr<Listener> open_listener(const std::string& agent);

  Ranks meet(int ranks);
  Ranks meet(const std::vector<std::string>& agents, const std::vector<Listener*>& listeners) const;

  // The clients' and the agents', a line each.
  std::string notices();

 private:
  std::string kind_;
  int agents_ = 0;
  std::mutex mutex_;
  std::string notices_;
};

std::future<std::unique_ptr<Rendezvous>> serve_one(Listener& listener);

// Runs the work at every rank at once.
void at_every_rank(const Ranks& ranks, const std::function<void(Rendezvous&)>& work);

// Ends a step at every rank, which shows that they can talk.
void expect_working(const Ranks& ranks);

bool eventually(const std::function<bool()>& condition);

// The text of the error that the action throws.
template <typename Error>
std::string thrown_by(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

// Waits for a value that never comes.
std::string end_of_run(Rendezvous& rank);

}  // namespace rdmabench
