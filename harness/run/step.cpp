#include "harness/run/step.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <set>

#include "benchmarks/stream/relay_buffer.hpp"
#include "common/cpu_load.hpp"
#include "common/error.hpp"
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

// The change in a port's counters over the timed window.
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
  // Twice the lifespan, because the kernel counts it in ticks.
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
               "rdmabench: a call into the RDMA driver has not returned for %s; see dmesg. "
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
           const std::vector<std::unique_ptr<Port>>& ports, CpuClaims& cpus, Order order)
    : rendezvous_(rendezvous),
      assignment_(assignment),
      ports_(ports),
      cpus_(cpus),
      order_(std::move(order)),
      workload_(Params(order_.params)),
      group_(order_.barrier) {
  if (!order_.background_params.items.empty()) background_.emplace(Params(order_.background_params));
  if (!order_.probe_params.items.empty()) probe_.emplace(Params(order_.probe_params));
}

Step::~Step() {
  for (Member& member : members_) member.thread.start([&member] { member.worker.reset(); });
  for (Member& member : members_)
    wait_or_leave(member.thread, rendezvous_.step_flags(), rendezvous_.timeout());
}

RankReport Step::run() {
  try {
    seat_members();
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

std::vector<int> Step::End::peer_ranks() const {
  std::set<int> ranks;
  for (const EndOrder* peer : peers) ranks.insert(peer->rank);
  return {ranks.begin(), ranks.end()};
}

void Step::seat_members() {
  for (const FlowOrder& flow : order_.flows) {
    for (const Role role : {Role::source, Role::target}) {
      const EndOrder& order = flow.end(role);
      if (order.rank != rendezvous_.rank()) continue;
      if (order.cpus.empty())
        throw Failure("the plan has an end with no thread; run the same version at both ends");
      const auto known = std::ranges::find(ends_, order.id, [](const End& end) { return end.order->id; });
      End& end = known == ends_.end() ? ends_.emplace_back() : *known;
      end.peers.push_back(&flow.end(other(role)));
      if (end.order != nullptr) continue;
      end.order = &order;
      end.workload = flow.probe ? &probe_.value() : flow.background ? &background_.value() : &workload_;
      end.port = ports_.at(order.port_index).get();
      for (uint32_t thread = 0; thread < order.cpus.size(); ++thread) {
        Member& member = members_.emplace_back();
        member.end = &end;
        member.seat = {flow.index, role, thread, order_.seed, order, flow.background, &end.counter};
        end.members.push_back(&member);
      }
    }
  }
  find_idle_cpus();
  if (workload_.loop != Loop::relay || members_.size() != 2) return;
  relay_buffer_ = std::make_unique<RelayBuffer>(workload_, members_.front().seat.end.memory_node);
  for (Member& member : members_) member.seat.relay_buffer = relay_buffer_.get();
}

void Step::find_idle_cpus() {
  const Topology& topology = Topology::get();
  const std::set<int> busy = busy_cpus();
  for (const bool polls : {true, false}) {
    for (Member& member : members_) {
      if (member.end->workload->is_busy(member.seat.role) != polls) continue;
      EndOrder& end = member.seat.end;
      int& cpu = end.cpus[member.seat.thread];
      const Leeway leeway = end.crowded ? Leeway::none : end.leeway;
      const auto [found, is_shared] =
          polls ? cpus_.claim(cpu, leeway, busy)
                : CpuClaims::Choice{cpus_.place_unclaimed(cpu, leeway, busy), false};
      const int node = topology.node_of(found).value_or(0);
      if (node != topology.node_of(cpu) && topology.has_memory_on(node)) end.memory_node = node;
      end.crowded |= is_shared;
      cpu = found;
    }
  }
}

void Step::release_cpus() {
  cpus_.release_all();
  for (const Member& member : members_) {
    const auto descheduled = member.reports.empty() ? std::nullopt : member.reports.front().descheduled;
    note_own_use(member.seat.end.cpus[member.seat.thread],
                 descheduled && was_held_up(*descheduled, to_seconds(window_took_)));
  }
}

void Step::start(Member& member, const Job& job) {
  member.thread.start([this, &member, job] {
    guard_step(rendezvous_, [&] {
      const ClockHold hold;
      const std::string& device = member.end->port->capabilities().name;
      try {
        job(member);
      } catch (const Unsupported& reason) {
        throw Unsupported(fmt::format("{}: {}", device, reason.what()));
      } catch (const Failure& failure) {
        ibv_context* context = member.worker ? member.worker->context() : member.end->port->context();
        throw Failure(
            fmt::format("{} (rank {}, {}): {}", device, rendezvous_.rank(),
                        member.seat.background ? "background" : to_text(member.seat.role),
                        explain_failure(failure, context, *member.end->port, *member.end->workload)));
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
  if (*workload_.warmup.duration > Duration::zero()) {
    run_window(Phase::warm_up, "warm-up", [] {});
    run_everywhere([](Member& member) { member.worker->clear_destinations(); });
  }
  // A check run's last round is treated like a timed window, and its report counts the others too.
  for (uint32_t round = 1; round < workload_.check_rounds; ++round) {
    run_window(Phase::timed, fmt::format("round-{}", round), [] {});
    run_everywhere([](Member& member) {
      member.worker->check_and_report();
      member.worker->clear_destinations();
    });
  }
  // Reading counters can take a NIC's firmware milliseconds, in which a sleeping core would go cold.
  const Deadline began = std::chrono::steady_clock::now();
  run_window(Phase::timed, "timed", [&] {
    for (CounterWatch& watch : counters) watch.begin();
  });
  window_took_ = std::chrono::steady_clock::now() - began;

  RankReport report;
  for (CounterWatch& watch : counters) report.counters.push_back(watch.end(rendezvous_.rank()));
  run_everywhere([](Member& member) { member.reports = member.worker->check_and_report(); });
  for (Member& member : members_) std::ranges::move(member.reports, std::back_inserter(report.workers));
  for (WorkerReport& worker : report.workers)
    worker.warnings.insert(worker.warnings.end(), earlier_events.begin(), earlier_events.end());
  return report;
}

void Step::connect() {
  run_everywhere([this](Member& member) {
    member.worker = make_worker(*member.end->workload, *member.end->port, member.seat, rendezvous_);
  });
  for (const End& end : ends_) {
    EndpointInfos offers;
    for (const Member* member : end.members) offers.push_back(member->worker->offers());
    publish(rendezvous_, key_of("qps", *end.order), offers, end.peer_ranks());
  }
  for (const End& end : ends_) {
    const auto partners = find_partners(end);
    for (Member* member : end.members) {
      start(*member, [own = partners[member->seat.thread]](Member& self) { self.worker->connect(own); });
    }
  }
  for (Member& member : members_) wait_for(member);
}

// By thread. With a server each thread meets every thread of its peers, and otherwise only its own
// counterpart.
std::vector<std::vector<RemoteEndpoint>> Step::find_partners(const End& end) {
  std::vector<std::vector<RemoteEndpoint>> partners(end.members.size());
  for (const EndOrder* peer : end.peers) {
    const PortChoice* port = &assignment_.ports.at(peer->rank).at(peer->port_index);
    const auto offers = look_up<EndpointInfos>(rendezvous_, peer->rank, key_of("qps", *peer));
    for (size_t thread = 0; thread < partners.size(); ++thread) {
      if (!has_server(end.workload->loop)) {
        partners[thread].push_back({port, offers.at(thread).at(0)});
        continue;
      }
      for (const auto& of_one_thread : offers)
        partners[thread].push_back({port, of_one_thread.at(end.order->first_thread + thread)});
    }
  }
  return partners;
}

void Step::run_window(Phase phase, const std::string& name, const std::function<void()>& while_workers_spin) {
  go_ = ended_ = released_ = false;
  for (Member& member : members_) {
    member.announced = not_announced;
    member.ready = !member.end->workload->is_busy(member.seat.role);
    if (member.ready) continue;
    start(member, [this, phase](Member& self) {
      self.worker->run_watched(phase, {self.ready, go_, self.announced, ended_, released_});
    });
  }
  for (const Member& member : members_) {
    for (; !member.ready; rendezvous_.check()) std::this_thread::sleep_for(20us);
  }
  while_workers_spin();
  // Past this, every QP is connected, every RECV is posted, every target is listening and the background
  // runs.
  rendezvous_.barrier(name + "-ready", group_);
  {
    // On a driven clock every source starts at the same instant.
    const ClockHold hold;
    // Ranks that waited long at that barrier may be slow to leave it. Nobody waits long at a second.
    if (phase == Phase::timed && order_.all_flows > 1) rendezvous_.barrier(name + "-start", group_);
    go_ = true;
  }

  for (Member& member : members_) {
    if (!member.is_source() || member.seat.background) continue;
    wait_for(member);
    if (!workload_.reliable()) start(member, [this](Member& self) { self.worker->linger(released_); });
  }
  // A probe must not go on into the quiet, in which its samples would come much faster.
  if (probe_) ended_ = true;
  announce(phase, name + "-sent");
  ended_ = true;
  for (Member& member : members_) {
    if (!member.is_source()) wait_for(member);
  }
  rendezvous_.barrier(name + "-end", group_);
  released_ = true;
  for (Member& member : members_) wait_for(member);
}

// Tells each target what its sources sent.
void Step::announce(Phase phase, const std::string& key) {
  for (const End& end : ends_) {
    if (end.seat().role != Role::source || end.seat().background) continue;
    std::vector<SentCounts> statements;
    statements.reserve(end.members.size());
    for (const Member* member : end.members) statements.push_back(member->worker->statement());
    publish(rendezvous_, key_of(key, *end.order), statements, end.peer_ranks());
  }
  for (const End& end : ends_) {
    if (end.seat().role != Role::target || end.seat().background) continue;
    std::vector<SentCounts> heard;
    for (const EndOrder* peer : end.peers)
      std::ranges::move(look_up<std::vector<SentCounts>>(rendezvous_, peer->rank, key_of(key, *peer)),
                        std::back_inserter(heard));
    for (Member* member : end.members) {
      const uint64_t expected = member->worker->learn(
          has_server(workload_.loop) ? heard : std::vector{heard.at(member->seat.thread)});
      member->announced.store(expected, std::memory_order_release);
      if (workload_.reliable() || workload_.is_busy(Role::target)) continue;
      start(*member, [phase](Member& self) { self.worker->await_unreliable_writes(phase); });
    }
  }
}

}  // namespace rdmabench
