#include "harness/run/rank.hpp"

#include <malloc.h>

#include "common/error.hpp"
#include "common/meminfo.hpp"
#include "harness/health/checks.hpp"
#include "harness/run/step.hpp"

namespace rdmabench {

void Rank::introduce() {
  const Introduction introduction{describe_this_host(), machine_id(),   Topology::get(),
                                  available_memory(),   survey_ports(), options_.offered,
                                  registered_names(),   options_.terms};
  hostname_ = introduction.host.hostname;
  gpus_.know_ports(introduction.survey);
  publish(rendezvous_, "introduction", introduction, {0});
}

void Rank::open_ports() {
  assignment_ = collect<Assignment>(rendezvous_, 0, "assignment").value();
  if (options_.admit_ports) options_.admit_ports(assignment_);
  constexpr size_t most_ports = 256;
  if (assignment_.ports.at(rendezvous_.rank()).size() > most_ports)
    throw Failure("a rank can open at most " + std::to_string(most_ports) + " ports; name fewer devices");
  // Nothing of an earlier launch is left: no device context, choice of cores or page of the heap.
  if (!ports_.empty()) {
    ports_.clear();
    cpus_.reset();
    malloc_trim(0);
  }
  std::vector<OpenPort> opened;
  for (const PortChoice& choice : assignment_.ports.at(rendezvous_.rank())) {
    const Port& port = *ports_.emplace_back(std::make_unique<Port>(choice, hostname_, assignment_.rdma_cm));
    opened.push_back({port.info(), port.capabilities(), quick_checks(port.info())});
    rendezvous_.step_flags().note_progress();
  }
  publish(rendezvous_, "ports", opened, {0});
}

void Rank::offer_gpus(const std::vector<GpuRequest>& requests) {
  const auto keep_going = [this] { rendezvous_.step_flags().note_progress(); };
  std::vector<GpuOffer> offers;
  for (const GpuRequest& request : requests) {
    offers.push_back(gpus_.offer(*ports_.at(request.port_index), request.memory, keep_going));
    keep_going();
    rendezvous_.check();
  }
  publish(rendezvous_, "gpus", offers, {0});
}

Rank::Outcome Rank::take_part(const std::function<void()>& afterwards) {
  Outcome outcome;
  std::optional<Step> step;
  bool apart = false;
  guard_step(rendezvous_, [&] {
    // A partner may have aborted already, and the order still has ports that it will not tell of again.
    Order order = collect<Order>(rendezvous_, 0, "order").value();
    assignment_.ports.merge(order.new_ports);
    outcome.was_last = order.ends_run;
    outcome.reassigns = order.reassigns;
    apart = order.apart;
    if (apart && rendezvous_.rank() != 0) rendezvous_.split_step({order.barrier});
    if (options_.admit_order) options_.admit_order(order);
    if (options_.hear && !order.note.empty()) options_.hear(order.note);
    if (!order.gpus.empty()) offer_gpus(order.gpus);
    if (order.flows.empty()) return;
    if (!cpus_) cpus_.emplace(Topology::get(), ports_.at(0)->choice().run_mark);
    step.emplace(rendezvous_, assignment_, ports_, *cpus_, options_, std::move(order));
    publish(rendezvous_, "report", step->run(), {0});
  });
  if (const auto aborts = rendezvous_.aborts(); apart && !aborts.empty())
    publish(rendezvous_, "aborts", aborts, {0});
  guard_step(rendezvous_, afterwards);
  outcome.aborts = rendezvous_.end_step();
  return outcome;
}

void Rank::in_a_step_with_the_leader(const std::function<void()>& work) {
  rendezvous_.split_step({{0, rendezvous_.rank()}});
  guard_step(rendezvous_, work);
  rendezvous_.end_step();
}

Rank::Outcome Rank::take_orders() {
  Outcome outcome;
  while (!outcome.was_last) outcome = take_part([] {});
  return outcome;
}

void Rank::take_assignment() {
  do {
    in_a_step_with_the_leader([&] { open_ports(); });
  } while (assignment_.on_trial && take_orders().reassigns);
}

void Rank::join() {
  in_a_step_with_the_leader([&] { introduce(); });
  take_assignment();
}

void follow(Rendezvous& rendezvous, RankOptions options) {
  Rank rank(rendezvous, std::move(options));
  rank.join();
  while (rank.take_orders().reassigns) rank.take_assignment();
}

}  // namespace rdmabench
