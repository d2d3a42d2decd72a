#include "harness/control/membership.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace rdmabench {

std::vector<int> Membership::present_followers() const {
  std::vector<int> ranks = rank_list_.others();
  std::erase_if(ranks, [&](int rank) { return lost_.contains(rank); });
  return ranks;
}

bool Membership::are_all_done(const std::set<int>& done) const {
  return std::ssize(done) + std::ssize(lost_) >= rank_list_.ranks() - 1 && unfinished(done).empty();
}

std::vector<int> Membership::unfinished(const std::set<int>& done) const {
  std::vector<int> ranks = present_followers();
  std::erase_if(ranks, [&](int rank) { return done.contains(rank); });
  return ranks;
}

std::vector<int> Membership::group_of(int rank) const {
  if (!groups_) {
    std::vector<int> everybody = rank_list_.others();
    everybody.push_back(rank_list_.rank);
    return everybody;
  }
  const auto found = group_index_.find(rank);
  return found == group_index_.end() ? std::vector{rank} : groups_->at(found->second);
}

Message Membership::abort_for(int rank, const std::string& cause) const {
  Message abort{.kind = Message::Kind::abort, .to = group_of(rank), .cause = cause};
  std::erase_if(abort.to, [&](int reader) { return lost_.contains(reader); });
  return abort;
}

std::vector<Message> Membership::split(std::vector<std::vector<int>> groups) {
  lost_.merge(left_);
  groups_ = std::move(groups);
  for (size_t index = 0; index < groups_->size(); ++index) {
    for (const int rank : groups_->at(index)) group_index_[rank] = index;
  }
  std::vector<Message> messages;
  for (const auto& [rank, cause] : lost_) {
    if (group_index_.contains(rank)) messages.push_back(abort_for(rank, cause));
  }
  return messages;
}

std::vector<Message> Membership::lose(int rank, const std::string& cause) {
  if (!lost_.emplace(rank, cause).second || !rank_list_.outlives_ranks) return {};
  // The lost rank is told too, in case it was only frozen and wakes up.
  std::vector<Message> messages = {
      {.kind = Message::Kind::end, .to = {rank}, .cause = "the run went on without this rank: " + cause}};
  if (group_index_.contains(rank)) messages.push_back(abort_for(rank, cause));
  return messages;
}

std::vector<Message> Membership::hear_farewell(int rank, const std::string& cause) {
  if (groups_) return lose(rank, cause);
  left_.emplace(rank, cause);
  return {};
}

std::vector<Message> Membership::watch_for_stuck(Duration without_progress, const std::set<int>& done) {
  // A benchmark loop without progress fails by itself after the timeout, with a better message, so it gets
  // time to do so first.
  const Duration grace =
      std::clamp<Duration>(rank_list_.timeout / 4, std::chrono::seconds(1), std::chrono::minutes(1));
  const bool is_due = give_up_at_ ? has_passed(*give_up_at_) : without_progress >= rank_list_.timeout + grace;
  if (!rank_list_.outlives_ranks || !groups_ || !is_due) return {};
  const std::string stuck = fmt::format("made no progress for {}", format_duration(rank_list_.timeout));
  std::vector<Message> messages;
  for (const int rank : unfinished(done)) {
    if (give_up_at_) {
      std::ranges::move(
          lose(rank, fmt::format("{} is alive but {}, and did not stop when told to: see its dmesg",
                                 rank_list_.describe(rank), stuck)),
          std::back_inserter(messages));
    } else {
      messages.push_back(abort_for(rank, "the pair " + stuck));
    }
  }
  if (!give_up_at_) give_up_at_ = deadline_in(grace);
  return messages;
}

void Membership::end_step() {
  groups_.reset();
  group_index_.clear();
  give_up_at_.reset();
}

}  // namespace rdmabench
