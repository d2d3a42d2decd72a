#include "harness/control/invitation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "common/error.hpp"
#include "common/host.hpp"
#include "common/host_name.hpp"

namespace rdmabench {

Invitation::Invitation(const std::vector<std::string>& agents, const MeetOptions& options)
    : run_(new_run_id(options)),
      token_(options.token),
      rank_list_{.names = {this_host_name()},
                 .timeout = checked_timeout(options),
                 .outlives_ranks = options.outlives_ranks,
                 .absent = options.absent,
                 .hosts = options.hosts,
                 .purpose = options.purpose},
      patience_(std::clamp(options.wait_for_agents, Duration::zero(), longest_wait)),
      deadline_(deadline_in(patience_)),
      notice_(options.notice) {
  std::set<std::string> seen;
  for (const std::string& agent : agents) {
    if (!rank_list_.absent.contains(rank_list_.ranks()) && !seen.insert(agent).second)
      throw UsageError(named_twice(agent));
    rank_list_.names.push_back(agent);
  }
}

Greeting Invitation::hello(int rank) const {
  Greeting hello{.tool = tool_version(),
                 .has_token = !token_.is_none(),
                 .run = run_,
                 .rank_list = rank_list_.as_seen_by(rank),
                 .patience = patience_};
  // Each agent that is down may cost the client one more connection attempt after the deadline.
  if (rank_list_.outlives_ranks)
    hello.patience = std::min(patience_ + rank_list_.ranks() * 4 * time_to_answer, longest_wait);
  return hello;
}

std::vector<int> Invitation::reservation_order() const {
  std::vector<int> ranks = rank_list_.others();
  std::erase_if(ranks, [&](int rank) { return rank_list_.absent.contains(rank); });
  std::ranges::sort(ranks, [&](int a, int b) { return rank_list_.names[a] < rank_list_.names[b]; });
  return ranks;
}

void Invitation::keep_waiting_for(int rank, const std::string& trouble, const std::string& remedy) {
  const std::string agent = printable(rank_list_.names.at(rank));
  if (has_passed(deadline_)) {
    throw UsageError(fmt::format("gave up on the agent {} after {} ({}): {}", agent,
                                 format_duration(patience_), trouble, remedy));
  }
  if (noticed_.insert(rank).second && notice_) {
    notice_(
        fmt::format("waiting up to {} for the agent {} ({})", format_duration(patience_), agent, trouble));
  }
}

void Invitation::do_without(int rank, const std::string& cause) {
  if (!rank_list_.outlives_ranks) throw UsageError(cause);
  rank_list_.absent[rank] = cause;
}

void Invitation::check_answer(int rank, const Greeting& answer, Greeting::Phase expected) const {
  if (const auto objection = objection_in(answer, expected)) {
    throw UsageError(
        fmt::format("cannot use the agent {}: {}", printable(rank_list_.names.at(rank)), *objection));
  }
}

void Invitation::refuse_other_token(int rank) const {
  throw UsageError(fmt::format(
      "cannot use the agent {}: it does not have this end's token, which is from {}. Copy the agent's "
      "~/.rdmabench/token here, or give both ends the same RDMABENCH_TOKEN or --token-file",
      printable(rank_list_.names.at(rank)), token_.origin()));
}

std::string new_run_id(const MeetOptions& options) {
  // The id keeps only plain characters, because it has to pass through JSON unchanged.
  std::string launch = options.launch_id.substr(0, 32);
  std::erase_if(launch, [](unsigned char c) { return c >= 0x80 || std::isalnum(c) == 0; });
  return launch.empty() ? unique_id() : launch + '-' + unique_id();
}

Duration checked_timeout(const MeetOptions& options) {
  if (options.timeout <= Duration::zero()) throw UsageError("the timeout must be above 0: try --timeout 10s");
  return std::min(options.timeout, longest_wait);
}

std::string named_twice(const std::string& agent) {
  return fmt::format(
      "the agent {} is named twice, but serves one rank at a time: start another for each rank",
      printable(agent));
}

}  // namespace rdmabench
