#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "common/quota.hpp"
#include "harness/control/message.hpp"
#include "harness/control/rendezvous.hpp"

namespace rdmabench {

// What a rank has heard about one step.
struct StepRecord {
  using RankAndKey = std::pair<int, std::string>;

  std::map<RankAndKey, std::string> values;
  std::multiset<RankAndKey> barrier_tokens;  // a barrier removes its tokens, so its name can be reused
  std::vector<Abort> aborts;
  std::set<int> done;
  bool released = false;
  std::optional<std::string> end_of_run;
  std::vector<Quota> memory;  // counts values and tokens against --max-memory

  void add(Message message);
  bool aborted_by(int rank) const;
};

}  // namespace rdmabench
