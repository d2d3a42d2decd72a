#include "harness/run/coordinator.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include <ranges>
#include "common/clock.hpp"
#include "common/error.hpp"
#include "common/text.hpp"
#include "harness/plan/kernel_type.hpp"
#include "harness/run/path_trial.hpp"
#include "harness/run/step.hpp"
#include "harness/verbs/network.hpp"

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

// -d is for this end, like the rest of it, but a scan's is for every host.
void apply_exclusions(std::vector<Candidates>& ranks, const CoordinatorOptions& options) {
  std::set<std::string> found;
  for (Candidates& rank : ranks) {
    const bool is_leader = &rank == &ranks.front();
    std::vector<std::string> names = is_leader ? std::vector<std::string>{} : options.peer.excluded;
    if (is_leader || options.peer.devices.empty()) {
      std::ranges::copy(rank.offered.excluded, std::back_inserter(names));
      if (rank.local || !options.paths) std::ranges::copy(options.own.excluded, std::back_inserter(names));
    }
    for (std::string& name : exclude_devices(rank.survey, names)) found.insert(std::move(name));
  }
  for (const PortRequest* request : {&options.own, &options.peer}) {
    for (const std::string& name : request->excluded) {
      if (found.contains(name)) continue;
      throw UsageError(
          fmt::format("there is no device '{}' to leave out; 'rdmabench list devices' shows a host's", name));
    }
  }
}

void record_gpus(RankInfo& rank_info) {
  HostInfo& host = rank_info.host;
  for (const auto& [request, offer] : rank_info.gpus) {
    if (!offer.problem.empty()) continue;
    if (std::ranges::count(host.gpus, offer.info.memory, &GpuInfo::memory) == 0)
      host.gpus.push_back(offer.info);
    const DeviceInfo& port = rank_info.ports.at(request.port_index).info;
    for (DeviceInfo& device : host.devices) {
      if (device.name == port.name && device.port == port.port) add_once(device.choices, offer.choice);
    }
  }
}

void follow_locally(Rendezvous& rendezvous) {
  try {
    follow(rendezvous, {});
  } catch (const std::exception& error) {
    rendezvous.end_run(error.what());
  }
}

}  // namespace

int CoordinatorOptions::ranks() const {
  return launched ? launched->ranks() : peers.empty() ? local_ranks : static_cast<int>(peers.size()) + 1;
}

Coordinator::Coordinator(const CoordinatorOptions& options) {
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
    if (!options.chooser) {
      Survey own = survey_ports();
      exclude_devices(own, options.own.excluded);
      choose_ports({{.host = "this host", .survey = own}}, options.own, {});
    }
    rendezvous_.push_back(meet_agents(options.peers, options.meet));
  }
  everyone_.resize(leader().ranks());
  std::iota(everyone_.begin(), everyone_.end(), 0);
  rank_.emplace(leader(), options.leader);
  for (size_t rank = 1; rank < rendezvous_.size(); ++rank)
    followers_.emplace_back(follow_locally, std::ref(*rendezvous_[rank]));
  try {
    std::vector<Candidates> candidates;
    in_opening_step(options, [&] { candidates = hear_introductions(options); });
    settle_ports(std::move(candidates), options);
  } catch (const std::exception& error) {
    dismiss(error.what());
    if (dynamic_cast<const RunEnded*>(&error) != nullptr) throw;
    throw UsageError(error.what());
  }
}

Coordinator::~Coordinator() {
  dismiss("the leader stopped");
}

void Coordinator::in_opening_step(const CoordinatorOptions& options, const std::function<void()>& work) {
  leader().split_step({});
  work();
  const std::vector<Abort> aborts = leader().end_step();
  if (!options.meet.outlives_ranks) throw_for(aborts);
  for (const Abort& abort : aborts) unready_.emplace(abort.rank, printable(abort.cause));
}

std::vector<Candidates> Coordinator::hear_introductions(const CoordinatorOptions& options) {
  rank_->introduce();
  const std::vector<std::string> registered = registered_names();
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
    ranks_.back().terms = them.terms;
    ranks_.back().launched = options.launched != nullptr;
    for (const std::string& name : registered) {
      if (heard && std::ranges::count(them.registered, name) == 0) ranks_.back().lacks.push_back(name);
    }
  }
  candidates.front().routes = Network().routes();
  apply_exclusions(candidates, options);
  return candidates;
}

std::vector<std::vector<PortChoice>> Coordinator::choose(const std::vector<Candidates>& candidates,
                                                         const CoordinatorOptions& options) const {
  return options.chooser ? options.chooser(candidates, ranks_)
                         : choose_ports(candidates, options.own, options.peer);
}

// Addresses cannot tell whether two ports reach each other, so where there is a choice it is tried.
void Coordinator::settle_ports(std::vector<Candidates> candidates, const CoordinatorOptions& options) {
  constexpr size_t most_trials = 64;
  const auto first_choice = ports_ = choose(candidates, options);
  bool on_trial = options.paths && std::ranges::any_of(std::views::join(ports_), &PortChoice::has_rivals);
  std::vector<std::string> dead_paths;
  for (;;) {
    in_opening_step(options, [&] { assign_ports(options, on_trial); });
    if (!on_trial) break;
    const auto dead = find_dead_path(*this, options);
    end_orders(dead.has_value());
    if (!dead) break;
    const EndOrder& from = dead->flow.source;
    const EndOrder& to = dead->flow.target;
    const auto pair_in_use = [&] {
      return PortPair(
          name_of_port(ports_[from.rank][std::min(from.port_index, ports_[from.rank].size() - 1)].info),
          name_of_port(ports_[to.rank][to.port_index].info));
    };
    std::vector<PortPair>& unreachable = candidates[to.rank].unreachable;
    const PortPair failed = unreachable.emplace_back(pair_in_use());
    dead_paths.push_back(fmt::format("{} on {} did not reach {} on {}", failed.first,
                                     candidates[from.rank].host, failed.second, candidates[to.rank].host));
    if (dead_paths.size() == 1) dead_paths.back() += fmt::format(" ({})", dead->cause);
    if (options.meet.notice) options.meet.notice(dead_paths.back() + "; trying other ports");
    try {
      ports_ = choose(candidates, options);
      on_trial = std::ranges::count(unreachable, pair_in_use()) == 0 && dead_paths.size() < most_trials;
    } catch (const UsageError&) {
      // The pairs that are left have no kind of address in common.
      on_trial = false;
    }
    // The points will then say what is wrong with the likeliest pair.
    if (!on_trial) ports_ = first_choice;
  }
  if (!dead_paths.empty()) {
    warnings_.push_back(fmt::format("{}. {}", fmt::join(dead_paths, "; "),
                                    on_trial ? "So other ports are used, which may be slower; to choose the "
                                               "ports yourself, give -d and --peer-device"
                                             : "No other pair did better, so the first is used"));
  }
  for (const PortChoice& port : std::views::join(ports_)) {
    if (port.warning) add_once(warnings_, *port.warning);
  }
}

void Coordinator::end_orders(bool reassigns) {
  send_orders({}, {.ends_run = true, .reassigns = reassigns});
  rank_->take_part([] {});
}

void Coordinator::relaunch(const CoordinatorOptions& options) {
  end_orders(true);
  try {
    in_opening_step(options, [&] { assign_ports(options, false); });
  } catch (const RunEnded&) {
    throw;
  } catch (const std::exception& error) {
    throw RunEnded(fmt::format("the devices could not be opened for a new launch: {}", error.what()));
  }
}

void Coordinator::assign_ports(const CoordinatorOptions& options, bool on_trial) {
  told_of_.clear();
  for (const int rank : everyone_) {
    publish(leader(), "assignment", Assignment{{{rank, ports_.at(rank)}}, options.rdma_cm, on_trial}, {rank});
    told_of_.push_back({rank});
  }
  guard_step(leader(), [&] { rank_->open_ports(); });
  for (const int rank : everyone_) {
    if (auto ports = collect<std::vector<OpenPort>>(leader(), rank, "ports"))
      take_ports(rank, std::move(*ports));
  }
}

void Coordinator::take_ports(int rank, std::vector<OpenPort> ports) {
  if (ports.size() != ports_[rank].size())
    throw Failure(fmt::format("rank {} opened other ports than it was asked to", rank));
  RankInfo& rank_info = ranks_[rank];
  rank_info.ports = std::move(ports);
  rank_info.host.devices.clear();
  for (const OpenPort& port : rank_info.ports) {
    const auto is_same = [&](const DeviceInfo& known) {
      return known.name == port.info.name && known.port == port.info.port;
    };
    if (std::ranges::none_of(rank_info.host.devices, is_same)) rank_info.host.devices.push_back(port.info);
    if (port.info.kind == "simulated" && rank_info.machine != ranks_.front().machine)
      throw Failure("simulated NICs reach each other only within one machine; run the agent on this one");
  }
  record_gpus(rank_info);
}

std::map<int, std::string> Coordinator::dropouts() {
  std::map<int, std::string> all = unready_;
  all.merge(leader().lost());
  return all;
}

void Coordinator::send_orders(std::map<int, Order> parts, const Order& for_the_idle) {
  for (auto& [rank, part] : parts) {
    for (const int partner : part.ranks()) {
      if (told_of_.at(rank).insert(partner).second) part.new_ports[partner] = ports_.at(partner);
    }
    publish(leader(), "order", part, {rank});
  }
  std::vector<int> idle = everyone_;
  std::erase_if(idle, [&](int rank) { return parts.contains(rank); });
  publish(leader(), "order", for_the_idle, idle);
}

std::vector<RankReport> Coordinator::run(const Order& order) {
  send_orders(order.parts(), {});
  std::vector<RankReport> reports(everyone_.size());
  const auto hear_reports = [&] {
    for (const int rank : order.ranks()) reports[rank] = look_up<RankReport>(leader(), rank, "report");
  };
  throw_for(rank_->take_part(hear_reports).aborts);
  return reports;
}

void Coordinator::tell(const std::string& note) {
  send_orders({}, {.note = note});
  throw_for(rank_->take_part([] {}).aborts);
}

std::vector<GroupOutcome> Coordinator::run_apart(const std::vector<Order>& orders) {
  std::vector<std::vector<int>> groups;
  std::map<int, Order> parts;
  for (const Order& order : orders) {
    groups.push_back(order.ranks());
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

void Coordinator::open_gpus(const std::map<int, std::set<GpuRequest>>& requests) {
  std::map<int, Order> parts;
  std::vector<std::vector<int>> groups;
  for (const auto& [rank, wanted] : requests) {
    Order part{.barrier = {rank}, .apart = true};
    for (const GpuRequest& request : wanted) {
      if (!ranks_.at(rank).gpus.contains(request)) part.gpus.push_back(request);
    }
    if (part.gpus.empty()) continue;
    groups.push_back({rank});
    parts[rank] = std::move(part);
  }
  if (parts.empty()) return;
  // It stands for any answer that does not come.
  for (const auto& [rank, part] : parts) {
    for (const GpuRequest& request : part.gpus)
      ranks_[rank].gpus[request].problem = "the rank was lost while it opened the GPU; see dmesg there";
  }
  leader().split_step(groups);
  send_orders(parts, {});
  rank_->take_part([&] {
    for (const auto& [rank, part] : parts) {
      const auto offers = collect<std::vector<GpuOffer>>(leader(), rank, "gpus");
      if (!offers || offers->size() != part.gpus.size()) continue;
      for (size_t index = 0; index < offers->size(); ++index)
        ranks_[rank].gpus[part.gpus[index]] = (*offers)[index];
      record_gpus(ranks_[rank]);
    }
  });
}

GroupOutcome Coordinator::collect_outcome(const std::vector<int>& group) {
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

void Coordinator::dismiss(const std::optional<std::string>& cause) noexcept {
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
