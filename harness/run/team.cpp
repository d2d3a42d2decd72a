#include "harness/run/team.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "common/clock.hpp"
#include "common/error.hpp"
#include "common/text.hpp"
#include "harness/run/step.hpp"

namespace rdmabench {
namespace {

// What a skip makes go wrong elsewhere is of no interest. A failure may show differently at each end.
void throw_for(const std::vector<Abort>& aborts) {
  if (aborts.empty()) return;
  if (aborts.front().status == Status::skipped) throw Unsupported(printable(aborts.front().cause));
  std::vector<std::string> causes;
  for (const Abort& abort : aborts) add_once(causes, printable(abort.cause));
  throw Failure(fmt::format("{}", fmt::join(causes, ". Also, ")));
}

void follow_locally(Rendezvous& rendezvous) {
  try {
    follow(rendezvous, {});
  } catch (const std::exception& error) {
    rendezvous.end_run(error.what());
  }
}

}  // namespace

int TeamOptions::ranks() const {
  return launched ? launched->ranks() : peers.empty() ? local_ranks : static_cast<int>(peers.size()) + 1;
}

Team::Team(const TeamOptions& options) {
  // Both are measured once, and not beside other threads.
  Topology::get();
  Clock::get();
  raise_resource_limits();
  if (options.launched) {
    rendezvous_.push_back(options.launched);
  } else if (options.peers.empty()) {
    std::ranges::move(meet_locally(options.local_ranks, options.meet), std::back_inserter(rendezvous_));
  } else {
    // A mistake in this end's flags is reported without waiting for the agents.
    if (!options.chooser) choose_ports({{.host = "this host", .survey = survey_ports()}}, options.own, {});
    rendezvous_.push_back(meet_agents(options.peers, options.meet));
  }
  everyone_.resize(leader().ranks());
  std::iota(everyone_.begin(), everyone_.end(), 0);
  rank_.emplace(leader());
  for (size_t rank = 1; rank < rendezvous_.size(); ++rank)
    followers_.emplace_back(follow_locally, std::ref(*rendezvous_[rank]));
  try {
    std::vector<Candidates> candidates;
    in_opening_step(options, [&] { candidates = hear_introductions(options); });
    in_opening_step(options, [&] { assign_ports(candidates, options); });
  } catch (const std::exception& error) {
    dismiss(error.what());
    if (dynamic_cast<const RunEnded*>(&error) != nullptr) throw;
    throw UsageError(error.what());
  }
}

Team::~Team() {
  dismiss("the leader stopped");
}

void Team::in_opening_step(const TeamOptions& options, const std::function<void()>& work) {
  leader().split_step({});
  work();
  const std::vector<Abort> aborts = leader().end_step();
  if (!options.meet.outlives_ranks) throw_for(aborts);
  for (const Abort& abort : aborts) unready_.emplace(abort.rank, printable(abort.cause));
}

std::vector<Candidates> Team::hear_introductions(const TeamOptions& options) {
  rank_->introduce({});
  std::vector<Candidates> candidates;
  for (const int rank : everyone_) {
    auto heard = collect<Introduction>(leader(), rank, "introduction");
    if (heard && (heard->topology.cpus.empty() || heard->topology.memory_nodes.empty()))
      throw Failure(fmt::format("rank {} has no CPUs or memory", rank));
    Introduction them =
        heard ? std::move(*heard) : Introduction{.host = {.hostname = leader().name_of(rank)}};
    const bool local = static_cast<size_t>(rank) < rendezvous_.size();
    them.host.rank = rank;
    candidates.push_back({them.host.hostname, local, std::move(them.survey), them.offered});
    ranks_.push_back({them.host, them.machine, them.topology, them.free_memory, local});
    ranks_.back().launched = options.launched != nullptr;
  }
  return candidates;
}

void Team::assign_ports(const std::vector<Candidates>& candidates, const TeamOptions& options) {
  ports_ = options.chooser ? options.chooser(candidates, ranks_)
                           : choose_ports(candidates, options.own, options.peer);
  for (const int rank : everyone_) {
    publish(leader(), "assignment", Assignment{{{rank, ports_.at(rank)}}, options.rdma_cm}, {rank});
    told_of_.push_back({rank});
  }
  guard_step(leader(), [&] { rank_->open_ports(); });
  for (const int rank : everyone_) {
    if (auto lanes = collect<std::vector<OpenPort>>(leader(), rank, "ports"))
      take_lanes(rank, std::move(*lanes));
  }
}

void Team::take_lanes(int rank, std::vector<OpenPort> lanes) {
  if (lanes.size() != ports_[rank].size())
    throw Failure(fmt::format("rank {} opened other ports than it was asked to", rank));
  Teammate& mate = ranks_[rank];
  mate.lanes = std::move(lanes);
  for (const OpenPort& lane : mate.lanes) {
    const auto is_same = [&](const DeviceInfo& known) {
      return known.name == lane.info.name && known.port == lane.info.port;
    };
    if (std::ranges::none_of(mate.host.devices, is_same)) mate.host.devices.push_back(lane.info);
    if (lane.info.kind == "simulated" && mate.machine != ranks_.front().machine)
      throw Failure("simulated NICs reach each other only within one machine; run the agent on this one");
  }
}

std::map<int, std::string> Team::dropouts() {
  std::map<int, std::string> all = unready_;
  all.merge(leader().lost());
  return all;
}

void Team::send_orders(std::map<int, Order> parts, const Order& for_the_idle) {
  for (auto& [rank, part] : parts) {
    for (const int partner : part.group()) {
      if (told_of_.at(rank).insert(partner).second) part.new_ports[partner] = ports_.at(partner);
    }
    publish(leader(), "order", part, {rank});
  }
  std::vector<int> idle = everyone_;
  std::erase_if(idle, [&](int rank) { return parts.contains(rank); });
  publish(leader(), "order", for_the_idle, idle);
}

std::vector<RankReport> Team::run(const Order& order) {
  send_orders(order.parts(), {});
  std::vector<RankReport> reports(everyone_.size());
  const auto hear_reports = [&] {
    for (const int rank : order.group()) reports[rank] = look_up<RankReport>(leader(), rank, "report");
  };
  throw_for(rank_->take_part(hear_reports).aborts);
  return reports;
}

std::vector<GroupOutcome> Team::run_apart(const std::vector<Order>& orders) {
  std::vector<std::vector<int>> groups;
  std::map<int, Order> parts;
  for (const Order& order : orders) {
    groups.push_back(order.group());
    parts.merge(order.parts());
  }
  for (auto& [rank, part] : parts) part.apart = true;
  leader().split_step(groups);
  send_orders(std::move(parts), {});
  std::vector<GroupOutcome> outcomes;
  rank_->take_part([&] {
    for (const auto& group : groups) outcomes.push_back(collect_outcome(group));
  });
  return outcomes;
}

GroupOutcome Team::collect_outcome(const std::vector<int>& group) {
  GroupOutcome outcome;
  try {
    std::vector<Abort> aborts;
    for (const int rank : group) {
      if (auto report = collect<RankReport>(leader(), rank, "report"))
        outcome.reports.push_back(std::move(*report));
      if (const auto heard = collect<std::vector<Abort>>(leader(), rank, "aborts"))
        aborts.insert(aborts.end(), heard->begin(), heard->end());
    }
    throw_for(aborts);
    if (outcome.reports.size() < group.size()) throw Failure("an end was lost before it could report");
  } catch (const Unsupported& reason) {
    return {.status = Status::skipped, .cause = reason.what()};
  } catch (const Failure& failure) {
    return {.status = Status::failed, .cause = failure.what()};
  }
  return outcome;
}

void Team::dismiss(const std::optional<std::string>& cause) noexcept {
  if (std::exchange(dismissed_, true)) return;
  if (cause) return leader().end_run(*cause);
  try {
    leader().split_step({});
    send_orders({}, {.ends_run = true});
    rank_->take_part([] {});
  } catch (const std::exception& error) {
    // Everything has been measured, so a rank that leaves now spoils nothing.
    leader().end_run(error.what());
  }
}

}  // namespace rdmabench
