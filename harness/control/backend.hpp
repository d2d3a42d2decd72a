#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/units.hpp"
#include "harness/control/message.hpp"
#include "harness/control/rendezvous.hpp"
#include "harness/control/silence.hpp"

namespace rdmabench {

// A longer timeout is cut to this, which keeps deadlines from overflowing.
constexpr Duration longest_wait = std::chrono::days(7);

// The ranks of a run, as one of them sees it. Rank 0 is the leader, and the others are its followers.
struct RankList {
  int rank = 0;
  std::vector<std::string> names;  // by rank: an address, an agent's name, or empty
  Duration timeout{};
  // Only the leader has the next three: whether the run goes on when a rank is lost, why each absent rank
  // never joined, and the host names that `names` does not give.
  bool outlives_ranks = false;
  std::map<int, std::string> absent;
  std::map<int, std::string> hosts;
  Purpose purpose = Purpose::measure;

  int ranks() const { return static_cast<int>(names.size()); }
  bool has(int other) const { return other >= 0 && other < ranks(); }
  std::vector<int> others() const;
  RankList as_seen_by(int follower) const;  // keeps only the leader's name and the follower's
  std::string describe(int other) const;    // "rank 1 (b:18520)"

  // Makes the `fault` message for a rank that broke the protocol.
  Message malformed(int from, const std::string& problem) const;
};

// Carries messages between the ranks of a run, in order between any two. Only the control thread calls
// receive(); any thread may call the rest. Nothing throws: trouble arrives as a message of kind `fault`.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string kind() const = 0;

  // Whether one rank can die or freeze while the others run on. Ranks in one process cannot.
  virtual bool can_fall_silent() const { return true; }

  // Called when the rank has timed out, so that the backend stops waiting for it. Returns what the backend
  // knows of the reason, and never blocks.
  virtual Silence give_up_on(int /*rank*/) { return Silence::unexplained; }

  // Returns without waiting for the recipients to read the message.
  virtual void send(const Message& message) = 0;

  // Sleeps until something arrives, the deadline passes or wake() is called. It may return early.
  virtual std::vector<Message> receive(Deadline deadline) = 0;
  virtual void wake() = 0;

  // Called when a thread starts to wait for a message. A backend that polls should then poll more often.
  virtual void expect_messages() {}

  // Called at the end of a step, when nobody will look up the values sent so far.
  virtual void drop_values() {}
};

}  // namespace rdmabench
