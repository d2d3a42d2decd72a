#include "harness/control/lifelines.hpp"

#include <algorithm>
#include <cerrno>

#include "common/error.hpp"
#include "harness/control/registry_stats.hpp"
#include "harness/control/sockets.hpp"

namespace rdmabench {
namespace {

using namespace std::chrono_literals;

constexpr Duration overdue_after = 500ms;  // two heartbeats
constexpr Duration listing_interval = 200ms;
constexpr Duration longest_knock = 200ms;

// Nothing listens on a lifeline's port, so a host that is up refuses at once.
Silence knock_at(const std::string& lifeline) {
  try {
    const Address address = parse_address(lifeline, 0);
    // That rank is on the registry's host, which has just answered.
    if (address.host.starts_with("127.") || address.host == "::1") return Silence::frozen;
    int error = 0;
    connect_to(resolve(address).front(), deadline_in(longest_knock), error);
    return error == 0 || error == ECONNREFUSED ? Silence::frozen : Silence::cut_off;
  } catch (const UsageError&) {
    return Silence::unexplained;
  }
}

}  // namespace

Lifelines::Lifelines(const Address& registry, std::vector<int> to_watch)
    : socket_(call_registry(registry)), unknown_(std::move(to_watch)) {
  const auto listed = open_connections();
  if (listed && listed->contains(local_address(socket_).text())) own_ = local_address(socket_).text();
}

std::vector<int> Lifelines::to_look_for() {
  if (unknown_.empty() || !has_passed(next_search_)) return {};
  next_search_ = deadline_in(listing_interval);
  return unknown_;
}

void Lifelines::watch(int rank, const std::string& lifeline) {
  std::erase(unknown_, rank);
  ranks_[rank] = {lifeline, deadline_in(overdue_after)};
}

void Lifelines::heard(int rank) {
  if (!ranks_.contains(rank)) return;
  Watched& watched = ranks_.at(rank);
  watched.overdue_at = deadline_in(overdue_after);
  watched.silence = Silence::unexplained;
}

std::vector<int> Lifelines::check() {
  const auto is_overdue = [](const auto& entry) {
    return !entry.second.lifeline.empty() && has_passed(entry.second.overdue_at);
  };
  if (own_.empty() || !has_passed(next_check_) || std::ranges::none_of(ranks_, is_overdue)) return {};
  const auto listed = open_connections();
  std::vector<int> dead;
  bool has_knocked = false;
  for (auto& entry : ranks_) {
    auto& [rank, watched] = entry;
    if (!listed || !is_overdue(entry)) continue;
    if (!listed->contains(watched.lifeline)) {
      dead.push_back(rank);
      watched.lifeline.clear();
    } else if (watched.silence != Silence::frozen && !std::exchange(has_knocked, true)) {
      // One knock a check, in turns, so that this rank's own heartbeats stay on time.
      watched.silence = knock_at(watched.lifeline);
      watched.overdue_at = deadline_in(overdue_after);
    }
  }
  next_check_ = deadline_in(listing_interval);
  return dead;
}

Silence Lifelines::silence_of(int rank) const {
  return ranks_.contains(rank) ? ranks_.at(rank).silence : Silence::unexplained;
}

std::optional<std::set<std::string>> Lifelines::open_connections() {
  const auto listed = list_connections(socket_);
  if (!listed) {
    // The socket stays open for the others to see, but a late answer must not be taken for the next.
    own_.clear();
    return std::nullopt;
  }
  std::set<std::string> addresses;
  for (const auto& [descriptor, address] : *listed) addresses.insert(address);
  return addresses;
}

}  // namespace rdmabench
