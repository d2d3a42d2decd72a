#include "harness/control/backend.hpp"

#include <fmt/format.h>

#include "common/error.hpp"

namespace rdmabench {

std::vector<int> RankList::others() const {
  std::vector<int> list;
  for (int other = 0; other < ranks(); ++other) {
    if (other != rank) list.push_back(other);
  }
  return list;
}

RankList RankList::as_seen_by(int follower) const {
  RankList seen{.rank = follower,
                .names = std::vector<std::string>(names.size()),
                .timeout = timeout,
                .purpose = purpose};
  for (const int known : {0, follower}) seen.names.at(known) = names.at(known);
  return seen;
}

std::string RankList::describe(int other) const {
  if (!has(other) || names[other].empty()) return fmt::format("rank {}", other);
  return fmt::format("rank {} ({})", other, printable(names[other]));
}

Message RankList::malformed(int from, const std::string& problem) const {
  return {
      .kind = Message::Kind::fault,
      .from = from,
      .cause = fmt::format("{} sent a malformed message ({}): run the same rdmabench version at both ends",
                           describe(from), problem)};
}

}  // namespace rdmabench
