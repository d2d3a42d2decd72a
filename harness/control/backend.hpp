#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/units.hpp"
#include "harness/control/message.hpp"
#include "harness/control/silence.hpp"

namespace rdmabench {

// A longer timeout is cut to this, which keeps deadlines from overflowing.
constexpr Duration longest_wait = std::chrono::days(7);

// Who is in a run, as one rank sees it.
struct RankList {
  int rank = 0;
  std::vector<std::string> names;  // by rank: an address, an agent's name, or empty
  Duration timeout{};
  // The leader's alone: whether the run goes on when a rank is lost, why some never came, and the hosts that
  // `names` does not tell.
  bool outlives_ranks = false;
  std::map<int, std::string> absent;
  std::map<int, std::string> hosts;
  bool is_copy = false;  // of files, and no measurement

  int ranks() const { return static_cast<int>(names.size()); }
  bool has(int other) const { return other >= 0 && other < ranks(); }
  std::vector<int> others() const;
  RankList as_seen_by(int follower) const;  // which needs no name but the leader's and its own
  std::string describe(int other) const;    // "rank 1 (b:18520)"

  // The report of a message that breaks the protocol.
  Message malformed(int from, const std::string& problem) const;
};

// Carries messages between the ranks of a run, in order between any two. Only the control thread calls
// receive(); any thread may call the rest. Nothing throws: trouble arrives as a message of kind `fault`.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string kind() const = 0;

  // False where no rank can die or freeze without the others.
  virtual bool can_fall_silent() const { return true; }

  // The control thread has timed the rank out, and nothing need wait for it any more. Never waits itself.
  virtual Silence give_up_on(int /*rank*/) { return Silence::unexplained; }

  // Never waits for the readers.
  virtual void send(const Message& message) = 0;

  // Sleeps until something arrives, the deadline passes or wake() is called. It may return early.
  virtual std::vector<Message> receive(Deadline deadline) = 0;
  virtual void wake() = 0;

  // A wait begins, so a backend that has to poll should do so often for a while.
  virtual void expect_messages() {}

  // Nobody will look up the values sent so far.
  virtual void drop_values() {}
};

}  // namespace rdmabench
