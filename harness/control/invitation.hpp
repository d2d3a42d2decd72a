#pragma once

#include <set>
#include <string>
#include <vector>

#include "harness/control/greeting.hpp"
#include "harness/control/meet.hpp"

namespace rdmabench {

// What a client tells the agents of one run, and how long it waits for them, whichever way they meet.
class Invitation {
 public:
  // Throws UsageError if an agent is named twice.
  Invitation(const std::vector<std::string>& agents, const MeetOptions& options);

  const std::string& run() const { return run_; }
  const RankList& rank_list() const { return rank_list_; }
  const Token& token() const { return token_; }
  Greeting hello(int rank) const;

  // The ranks of the agents that are not absent, sorted by the agents' names. All clients reserve in this
  // order, so two clients cannot deadlock by each holding an agent that the other wants.
  std::vector<int> reservation_order() const;

  // Tells the user, once for each agent, that the client is waiting for it. Throws UsageError once the time
  // is up.
  void keep_waiting_for(int rank, const std::string& trouble, const std::string& remedy);

  // Goes on without that agent if the run outlives its ranks, and else throws UsageError.
  void do_without(int rank, const std::string& cause);

  // Throws UsageError unless the agent's answer is in the expected phase.
  void check_answer(int rank, const Greeting& answer, Greeting::Phase expected) const;
  [[noreturn]] void refuse_other_token(int rank) const;

 private:
  std::string run_;
  Token token_;
  RankList rank_list_;
  Duration patience_;
  Deadline deadline_;
  Notice notice_;
  std::set<int> noticed_;
};

// An agent that is up and free answers within this time, so a client waits this long before it prints a
// notice.
constexpr Duration time_to_answer = std::chrono::seconds(1);

// The launch id with a random suffix, so that no two runs have the same id.
std::string new_run_id(const MeetOptions& options);

// Throws UsageError.
Duration checked_timeout(const MeetOptions& options);

std::string named_twice(const std::string& agent);

}  // namespace rdmabench
