#include "harness/run/step.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <set>

#include "common/cpu_load.hpp"
#include "common/error.hpp"
#include "common/text.hpp"
#include "harness/run/tally.hpp"
#include "harness/verbs/counters.hpp"
#include "harness/verbs/events.hpp"

namespace rdmabench {
namespace {

using namespace std::chrono_literals;

std::string key_of(const std::string& what, const EndOrder& end) {
  return fmt::format("{}-{}", what, end.id);
}

Role other(Role role) {
  return role == Role::source ? Role::target : Role::source;
}

// "WRITE of 32 B on RC".
std::string describe_operation(const Workload& workload) {
  const Params& params = workload.params;
  const std::string what =
      params.has(axis::op) && params.given(axis::size)
          ? fmt::format("{} of {}", upper_case(params.word(axis::op)), format_size(params[axis::size]))
          : fmt::format("that of the kernel '{}'", printable(params[param::kernel]));
  return what + " on " + workload.transport->title();
}

// The change in a port's counters over the timed phase.
class CounterWatch {
 public:
  explicit CounterWatch(const Port& port) : port_(port), fresh_at_(next_refresh()) {}

  void begin() { before_ = read(); }

  PortCounters end(int rank) {
    const CounterReading after = read();
    return {{.rank = rank, .device = port_.info().name, .port = port_.number()},
            changes_between(before_.port, after.port),
            changes_between(before_.hardware, after.hardware)};
  }

 private:
  // The kernel caches counters for their lifespan, which it counts in ticks, so this waits twice as long.
  Deadline next_refresh() const { return deadline_in(2 * counter_lifespan(port_)); }

  CounterReading read() {
    std::this_thread::sleep_until(fresh_at_);
    CounterReading reading = read_counters(port_);
    fresh_at_ = next_refresh();
    return reading;
  }

  const Port& port_;
  Deadline fresh_at_;
  CounterReading before_;
};

// A thread inside a driver cannot be stopped, nor can its memory be freed under it.
void wait_or_leave(JobThread& thread, StepFlags& step_flags, Duration timeout) {
  const Duration patience = std::max<Duration>(3 * timeout, 30s);
  // Thousands of QPs can take longer than that to destroy.
  const auto progress = [&] {
    step_flags.note_progress();
    return verbs_objects_released.load();
  };
  if (thread.wait_while_progressing(patience, progress)) return;
  std::fprintf(stderr,
               "rdmabench: a call into the RDMA driver has not returned for %s, or a kernel of your own "
               "loops without calling idle(); see dmesg. "
               "'rdmabench recover' rebuilds the result from its journal.\n",
               format_duration(patience).c_str());
  _exit(1);
}

}  // namespace

void guard_step(Rendezvous& rendezvous, const std::function<void()>& work) {
  try {
    work();
  } catch (const RunEnded&) {
    throw;
  } catch (const StepAborted&) {  // NOLINT(bugprone-empty-catch): the rank that aborted gives the cause
  } catch (const Unsupported& reason) {
    rendezvous.abort_step(Status::skipped, reason.what());
  } catch (const std::bad_alloc&) {
    rendezvous.abort_step(Status::failed, "out of memory; use fewer --qps, or a smaller --depth");
  } catch (const std::exception& error) {
    rendezvous.abort_step(Status::failed, error.what());
  }
}

Step::Step(Rendezvous& rendezvous, const Assignment& assignment,
           const std::vector<std::unique_ptr<Port>>& ports, CpuClaims& cpus, const RankOptions& hooks,
           Order order)
    : rendezvous_(rendezvous),
      assignment_(assignment),
      ports_(ports),
      cpus_(cpus),
      hooks_(hooks),
      order_(std::move(order)) {}

Step::~Step() {
  for (Member& member : members_) member.thread.start([&member] { member.worker.reset(); });
  for (Member& member : members_)
    wait_or_leave(member.thread, rendezvous_.step_flags(), rendezvous_.timeout());
}

RankReport Step::run() {
  try {
    assign_threads();
    RankReport report = members_.empty() ? RankReport{} : measure();
    release_cpus();
    return report;
  } catch (...) {
    halt();
    release_cpus();
    for (const End& end : ends_) {
      // A scan goes on with the other pairs.
      if (end.port != nullptr && !order_.apart) end.port->require_link();
    }
    throw;
  }
}

void Step::halt() {
  rendezvous_.step_flags().stop = true;
  for (Member& member : members_)
    wait_or_leave(member.thread, rendezvous_.step_flags(), rendezvous_.timeout());
}

bool Step::End::exchanges_counts_as(Role role, bool in_background) const {
  const ThreadAssignment& first = members.front()->assignment;
  return first.role == role && first.in_background == in_background && !is_collective();
}

std::vector<int> Step::End::peer_ranks() const {
  std::set<int> ranks;
  for (const EndOrder* peer : peers) ranks.insert(peer->rank);
  return {ranks.begin(), ranks.end()};
}

Step::Group& Step::group_for(const FlowOrder& flow, const Port& port) {
  try {
    return groups_.try_emplace(flow.group, order_.groups.at(flow.group)).first->second;
  } catch (const Unsupported& reason) {
    throw Unsupported(fmt::format("{}: {}", port.capabilities().name, reason.what()));
  }
}

void Step::assign_threads() {
  for (const FlowOrder& flow : order_.flows) {
    for (const Role role : {Role::source, Role::target}) {
      const EndOrder& order = flow.end(role);
      if (order.rank != rendezvous_.rank()) continue;
      if (order.cpus.empty())
        throw Failure("the plan has an end with no thread; run the same version at both ends");
      const Port& port = *ports_.at(order.port_index);
      if (role == Role::target && group_for(flow, port).workload.kernel->is_collective) continue;
      const auto known = std::ranges::find(ends_, order.id, [](const End& end) { return end.order->id; });
      if (known != ends_.end()) {
        known->peers.push_back(&flow.end(other(role)));
        for (Member* member : known->members) ++member->assignment.flows;
        continue;
      }
      End& end = ends_.emplace_back(End{&order, &group_for(flow, port), &port, {&flow.end(other(role))}});
      for (uint32_t thread = 0; thread < order.cpus.size(); ++thread) {
        Member& member = members_.emplace_back();
        member.end = &end;
        member.assignment = {
            flow.index, 1, role, thread, order_.seed, order, order_.groups[flow.group].is_in_background()};
        end.members.push_back(&member);
        end.group->here.threads.push_back(&member.assignment);
      }
    }
  }
  find_idle_cpus();
}

void Step::find_idle_cpus() {
  const Topology& topology = Topology::get();
  const std::set<int> busy = busy_cpus();
  for (const bool polls : {true, false}) {
    for (Member& member : members_) {
      if (member.workload().runs(member.assignment.role) != polls) continue;
      EndOrder& end = member.assignment.end;
      int& cpu = end.cpus[member.assignment.thread];
      const Leeway leeway = end.crowded ? Leeway::none : end.leeway;
      const auto [found, is_shared] =
          polls ? cpus_.claim(cpu, leeway, busy)
                : CpuClaims::Choice{cpus_.place_unclaimed(cpu, leeway, busy), false};
      const int node = topology.node_of(found).value_or(0);
      if (node != topology.node_of(cpu) && topology.suits_policy(node)) end.memory_node = node;
      end.crowded |= is_shared;
      cpu = found;
    }
  }
}

void Step::release_cpus() {
  cpus_.release_all();
  for (const Member& member : members_) {
    const auto descheduled = member.reports.empty() ? std::nullopt : member.reports.front().descheduled;
    note_own_use(member.assignment.end.cpus[member.assignment.thread],
                 descheduled && was_held_up(*descheduled, to_seconds(phase_took_)));
  }
}

void Step::start(Member& member, const Job& job) {
  member.thread.start([this, &member, job] {
    guard_step(rendezvous_, [&] {
      const ClockHold hold;
      const Port& port = *member.end->port;
      try {
        job(member);
      } catch (const Unsupported& reason) {
        throw Unsupported(fmt::format("{}: {}", port.capabilities().name, reason.what()));
      } catch (const Failure& failure) {
        ibv_context* context = member.worker ? member.worker->context().device() : port.context();
        throw Failure(
            fmt::format("{} (rank {}, {}): {}", port.capabilities().name, rendezvous_.rank(),
                        member.assignment.in_background ? "background" : to_text(member.assignment.role),
                        explain_failure(failure, context, port, describe_operation(member.workload()))));
      }
    });
  });
}

void Step::wait_for(Member& member) {
  while (!member.thread.wait(100ms)) rendezvous_.check();
  rendezvous_.check();
}

void Step::run_everywhere(const Job& job) {
  for (Member& member : members_) start(member, job);
  for (Member& member : members_) wait_for(member);
}

std::vector<std::string> Step::clear_events() {
  std::vector<std::string> warnings;
  for (const End& end : ends_) {
    const std::vector<std::string> earlier = take_earlier_events(*end.port);
    // Traffic within a host may flow on a port that went down and stayed so.
    if (!earlier.empty() && !order_.apart) end.port->require_link();
    warnings.insert(warnings.end(), earlier.begin(), earlier.end());
  }
  return warnings;
}

RankReport Step::measure() {
  const std::vector<std::string> earlier_events = clear_events();
  std::vector<CounterWatch> counters;
  for (const End& end : ends_) {
    if (end.order->reads_counters) counters.emplace_back(*end.port);
  }
  connect();
  // All the groups of an order have the same phases.
  const Workload& workload = members_.front().workload();
  const bool warms_up = *workload.warmup.duration > Duration::zero();
  const bool announces_phase = hooks_.timed_phase && !workload.is_check_run();
  if (hooks_.connected && !workload.is_check_run()) announce_connection();
  if (warms_up) run_phase(Phase::warm_up, "warm-up", [] {});
  // A check run's last round is treated like a timed phase, and its report counts the other rounds too.
  for (uint32_t round = 1; round < workload.check_rounds; ++round) {
    run_phase(Phase::timed, fmt::format("round-{}", round), [] {});
    run_everywhere([](Member& member) { member.worker->check_and_report(); });
  }
  // Reading counters can take a NIC's firmware milliseconds, in which a sleeping core would go cold.
  run_phase(Phase::timed, "timed", [&] {
    for (CounterWatch& watch : counters) watch.begin();
    if (announces_phase) hooks_.timed_phase(true);
  });
  if (announces_phase) hooks_.timed_phase(false);

  RankReport report;
  for (CounterWatch& watch : counters) report.counters.push_back(watch.end(rendezvous_.rank()));
  run_everywhere([](Member& member) { member.reports = member.worker->check_and_report(); });
  for (const Member& member : members_) std::ranges::copy(member.reports, std::back_inserter(report.workers));
  for (WorkerReport& worker : report.workers)
    worker.warnings.insert(worker.warnings.end(), earlier_events.begin(), earlier_events.end());
  if (warms_up && workload.params.is(param::cools_down, true)) run_phase(Phase::warm_up, "cool-down", [] {});
  return report;
}

void Step::announce_connection() const {
  std::vector<const Worker*> firsts;
  firsts.reserve(ends_.size());
  for (const End& end : ends_) firsts.push_back(end.members.front()->worker.get());
  hooks_.connected(firsts);
}

// Queues are weighed by what the process's memory gains, so then its threads and ranks take turns.
void Step::connect() {
  static std::mutex turns;
  const bool weighs = weighs_queues(Params(order_.groups.front().params));
  const auto take_turn = [weighs] {
    return weighs ? std::unique_lock(turns) : std::unique_lock<std::mutex>();
  };
  if (weighs) rendezvous_.barrier("cleared", order_.barrier);
  run_everywhere([this, take_turn](Member& member) {
    pin_this_thread(member.assignment.end.cpus.at(member.assignment.thread));
    const auto turn = take_turn();
    member.worker = std::make_unique<Worker>(
        Worker::Surroundings{member.workload(), *member.end->port, member.assignment, member.end->group->here,
                             SyncFlags{member.ready, go_, member.expected, ended_at_, released_},
                             rendezvous_.step_flags(), rendezvous_.timeout()});
  });
  if (weighs) rendezvous_.barrier("made", order_.barrier);
  for (const End& end : ends_) {
    EndpointInfos infos;
    for (const Member* member : end.members) infos.push_back(member->worker->endpoint().infos());
    publish(rendezvous_, key_of("qps", *end.order), infos, end.peer_ranks());
  }
  for (const End& end : ends_) {
    auto peers = find_peers(end);
    for (Member* member : end.members) member->peers = std::move(peers[member->assignment.thread]);
  }
  if (weighs) rendezvous_.barrier("met", order_.barrier);
  run_everywhere([take_turn](Member& member) {
    const auto turn = take_turn();
    member.worker->connect(std::move(member.peers));
  });
  if (order_.connects_first || weighs) rendezvous_.barrier("connected", order_.barrier);
}

// The remote endpoints of each of the end's threads.
std::vector<std::vector<RemoteEndpoint>> Step::find_peers(const End& end) {
  std::vector<std::vector<RemoteEndpoint>> peers(end.members.size());
  for (const EndOrder* peer : end.peers) {
    const PortChoice* port = &assignment_.ports.at(peer->rank).at(peer->port_index);
    const auto infos = look_up<EndpointInfos>(rendezvous_, peer->rank, key_of("qps", *peer));
    for (size_t thread = 0; thread < peers.size(); ++thread) {
      if (!end.meets_every_thread()) {
        peers[thread].push_back({port, infos.at(thread).at(0)});
        continue;
      }
      // A rank of a collective is not among its own peers.
      const size_t passed_over = end.is_collective() && peer->rank < end.order->rank ? 1 : 0;
      for (const auto& of_one_thread : infos)
        peers[thread].push_back({port, of_one_thread.at(end.order->first_thread + thread - passed_over)});
    }
  }
  return peers;
}

void Step::run_phase(Phase phase, const std::string& name, const std::function<void()>& while_workers_spin) {
  go_ = released_ = false;
  ended_at_ = 0;
  sources_running_ = std::ranges::count_if(members_, &Member::is_measured_source);
  for (Member& member : members_) member.expected = count_unknown;
  run_everywhere([phase](Member& member) { member.worker->begin(phase); });
  // The load starts before the next barrier, and its targets must have poisoned their buffers by then.
  const bool has_load = std::ranges::count(order_.groups, FlowRole::load, &FlowGroup::role) > 0;
  if (has_load) rendezvous_.barrier(name + "-begun", order_.barrier);
  const Deadline began = std::chrono::steady_clock::now();
  for (Member& member : members_) {
    member.ready = !member.workload().runs(member.assignment.role);
    if (!member.ready) start(member, [this](Member& self) { run_member(self); });
  }
  for (const Member& member : members_) {
    for (; !member.ready; rendezvous_.check()) std::this_thread::sleep_for(20us);
  }
  while_workers_spin();
  // Past this, every QP is connected, every RECV is posted, every target is listening and the background
  // runs.
  rendezvous_.barrier(name + "-ready", order_.barrier);
  {
    // On a driven clock every source starts at the same instant.
    const ClockHold hold;
    // Ranks that waited long at that barrier may be slow to leave it. Nobody waits long at a second one.
    if (phase == Phase::timed && order_.all_flows > 1) rendezvous_.barrier(name + "-start", order_.barrier);
    began_at_ = Clock::get().now();
    go_ = true;
  }

  for (Member& member : members_) {
    if (!member.is_measured_source()) continue;
    wait_for(member);
    if (!member.workload().reliable() && member.worker->poll_late_sends)
      start(member, [](Member& self) { self.worker->linger(); });
  }
  exchange_counts(name + "-sent", false);
  for (Member& member : members_) {
    if (!member.is_source() && !member.assignment.in_background) wait_for(member);
  }
  rendezvous_.barrier(name + "-end", order_.barrier);
  released_ = true;
  for (Member& member : members_) {
    if (member.is_source()) wait_for(member);
  }
  if (has_load) exchange_counts(name + "-loaded", true);
  for (Member& member : members_) wait_for(member);
  if (phase == Phase::timed) phase_took_ = std::chrono::steady_clock::now() - began;
}

// The last source notes the end itself. The control thread can take milliseconds to wake, in which a probe
// or a load would have the NIC to itself.
void Step::run_member(Member& member) {
  member.worker->run_phase();
  if (member.is_measured_source() && --sources_running_ == 0) ended_at_ = Clock::get().now();
}

// Tells each target what its sources sent, and for how long.
void Step::exchange_counts(const std::string& key, bool in_background) {
  const Clock& clock = Clock::get();
  // Two hosts' clocks are never compared, so the end travels as the time since the start.
  const Duration lasted = duration_of(std::max(ended_at_.load(), began_at_) - began_at_);
  for (const End& end : ends_) {
    if (!end.exchanges_counts_as(Role::source, in_background)) continue;
    std::vector<SentCounts> counts;
    counts.reserve(end.members.size());
    for (const Member* member : end.members) counts.emplace_back(member->worker->sent_counts).lasted = lasted;
    publish(rendezvous_, key_of(key, *end.order), counts, end.peer_ranks());
  }
  for (const End& end : ends_) {
    if (!end.exchanges_counts_as(Role::target, in_background)) continue;
    std::vector<SentCounts> heard;
    for (const EndOrder* peer : end.peers)
      std::ranges::move(look_up<std::vector<SentCounts>>(rendezvous_, peer->rank, key_of(key, *peer)),
                        std::back_inserter(heard));
    for (const SentCounts& counts : heard)
      ended_at_ = std::max(ended_at_.load(), began_at_ + clock.ticks(counts.lasted));
    for (Member* member : end.members) {
      const uint64_t expected = member->worker->set_peer_counts(
          end.meets_every_thread() ? heard : std::vector{heard.at(member->assignment.thread)});
      member->expected.store(expected, std::memory_order_release);
      if (member->worker->await_late_writes)
        start(*member, [](Member& self) { self.worker->await_late_writes(); });
    }
  }
}

}  // namespace rdmabench
