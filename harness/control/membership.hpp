#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "harness/control/backend.hpp"

namespace rdmabench {

// Which ranks a run has lost, and which work together in a step that is split into groups.
class Membership {
 public:
  explicit Membership(const RankList& rank_list) : rank_list_(rank_list), lost_(rank_list.absent) {}

  const std::map<int, std::string>& lost() const { return lost_; }
  std::vector<int> present_followers() const;
  bool are_all_done(const std::set<int>& done) const;

  // These four functions return the messages that the leader must send. The caller fills in the step number.
  std::vector<Message> split(std::vector<std::vector<int>> groups);
  std::vector<Message> lose(int rank, const std::string& cause);
  // Records that a rank has left. Between steps it counts as lost only once another step begins, because
  // every rank leaves after the last step.
  std::vector<Message> hear_farewell(int rank, const std::string& cause);
  // A stuck rank holds up its whole group, and nothing shows which rank it is. So the group's step is
  // aborted, and any rank that still does not finish the step is lost.
  std::vector<Message> watch_for_stuck(Duration without_progress, const std::set<int>& done);

  // The ranks that must be told if this rank aborts, itself included.
  std::vector<int> group_of(int rank) const;
  void end_step();

 private:
  Message abort_for(int rank, const std::string& cause) const;
  std::vector<int> unfinished(const std::set<int>& done) const;

  const RankList& rank_list_;
  std::map<int, std::string> lost_;
  std::map<int, std::string> left_;
  std::optional<std::vector<std::vector<int>>> groups_;
  std::map<int, size_t> group_index_;
  std::optional<Deadline> give_up_at_;
};

}  // namespace rdmabench
