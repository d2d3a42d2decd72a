// A thread of a server, or of its clients.

#include "harness/kernels/client_server.hpp"
#include "harness/run/worker.hpp"

namespace rdmabench {
namespace {

class ServiceWorker : public Worker {
 public:
  ServiceWorker(const Workload& workload, const Port& port, const ThreadAssignment& seat,
                Rendezvous& rendezvous)
      : Worker(workload, port, seat, rendezvous),
        thread_(seat.end.first_thread + seat.thread),
        key_(mix_bits(seat.seed + seat.end.port_index)),
        endpoint_(domain_, workload.is_server(seat.role), thread_, key_) {}

  std::vector<EndpointInfo> offers() const override { return endpoint_.offers(); }

  void connect(std::vector<RemoteEndpoint> partners) override {
    endpoint_.connect(std::move(partners));
    part_ = make_part({workload_, endpoint_, thread_, key_, *seat_.counter, [this] { keep_going(); }});
    part_->clear();
    if (const auto mtu = endpoint_.negotiated_mtu()) report_.params.items.emplace_back("mtu", *mtu);
    const Outfit& outfit = endpoint_.outfit();
    if (outfit.receives == Delivery::polled_write)
      note_write_order(endpoint_.qps_of(outfit.receives).front(), outfit.receive_bytes);
  }

  void run_window(Phase phase, const SyncFlags& cues) override {
    if (seat_.role == Role::source) await_start(cues);
    PollGuard watch = make_watch();
    watch.set_patient(seat_.role == Role::target);
    cues.ready = true;
    part_->run(watch, own_limit(phase), cues.announced);
  }

  SentCounts statement() const override { return part_->statement(); }

  uint64_t learn(std::vector<SentCounts> statements) override {
    heard_ = std::move(statements);
    uint64_t messages = 0;
    for (const SentCounts& statement : heard_) messages += statement.messages.at(thread_).count;
    return messages;
  }

  void clear_destinations() override { part_->clear(); }

  // A lane's flows follow each other, in the order of the clients' ranks.
  std::vector<WorkerReport> check_and_report() override {
    std::vector<WorkerReport> reports(
        endpoint_.outfit().is_server ? workload_.service.client_groups.back().rank + 1 : 1, report_);
    finish_report({endpoint_.outbox(), endpoint_.inbox()});
    reports.front() = report_;
    for (size_t rank = 0; rank < reports.size(); ++rank) reports[rank].flow += rank;
    part_->check_and_report(heard_, reports);
    return reports;
  }

 private:
  bool poll_sends() override { return part_->poll_sends(); }

  uint32_t thread_;
  uint64_t key_;
  ServiceEndpoint endpoint_;
  std::unique_ptr<Part> part_;
  std::vector<SentCounts> heard_;
};

}  // namespace

std::unique_ptr<Worker> make_service_worker(const Workload& workload, const Port& port,
                                            const ThreadAssignment& seat, Rendezvous& rendezvous) {
  return std::make_unique<ServiceWorker>(workload, port, seat, rendezvous);
}

}  // namespace rdmabench
