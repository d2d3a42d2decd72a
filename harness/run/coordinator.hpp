#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "harness/control/meet.hpp"
#include "harness/plan/benchmark.hpp"
#include "harness/run/rank.hpp"

namespace rdmabench {

struct RankInfo;

// For each rank, the ports that it has open. A rank that is lost has no machine.
using PortChooser = std::function<std::vector<std::vector<PortChoice>>(const std::vector<Candidates>&,
                                                                       const std::vector<RankInfo>&)>;

struct CoordinatorOptions {
  std::vector<std::string> peers;  // none for a run within this process
  int local_ranks = 2;
  MeetOptions meet;
  PortRequest own;
  PortRequest peer;
  bool rdma_cm = false;
  std::shared_ptr<Rendezvous>
      launched;         // the leader's, if a launcher has started the ranks and they have met
  PortChooser chooser;  // in place of choose_ports()
  // The flows that are tried where there is a choice of ports; none for a scan, which takes every port.
  std::optional<Traffic> paths = Traffic::to_peers;
  NamedValues path_axes;  // such as the partition, without which a good path may look dead
  RankOptions leader;

  int ranks() const;
};

// How one of several orders that ran at once came out.
struct GroupOutcome {
  std::vector<RankReport> reports;  // of its ranks, in order; none if it was aborted
  Status status = Status::ok;
  std::string cause;
};

// What the leader knows of a rank.
struct RankInfo {
  HostInfo host;
  std::string machine;
  Topology topology;
  std::optional<uint64_t> free_memory;
  bool local = false;
  std::vector<OpenPort> ports;
  bool launched = false;           // with the leader, and so with its flags
  std::vector<std::string> lacks;  // of the leader's registered_names()
  std::map<GpuRequest, GpuOffer> gpus;
  std::string terms;
};

// The ranks of a run, as its leader sees them.
class Coordinator {
 public:
  // Meets the ranks, and has each open the ports chosen for it. Throws UsageError.
  explicit Coordinator(const CoordinatorOptions& options);
  Coordinator(const Coordinator&) = delete;
  Coordinator& operator=(const Coordinator&) = delete;
  ~Coordinator();

  const std::vector<RankInfo>& ranks() const { return ranks_; }
  // About the choice of ports.
  const std::vector<std::string>& warnings() const { return warnings_; }
  std::string rendezvous_kind() const { return rendezvous_.front()->kind(); }

  // Keeps the other ranks waiting while the leader works between steps.
  void note_progress() { leader().step_flags().note_progress(); }

  // Each rank's report on one repetition. Throws Unsupported or Failure, with the cause from whichever rank
  // had it, or RunEnded.
  std::vector<RankReport> run(const Order& order);

  // Has the ranks open those of these GPUs that they have not yet. Their answers, which may be problems, go
  // into ranks(). Throws RunEnded.
  void open_gpus(const std::map<int, std::set<GpuRequest>>& requests);

  // Gives every rank's program a note. Throws Failure or RunEnded.
  void tell(const std::string& note);

  // Has every rank close its devices and open them anew. Throws RunEnded.
  void relaunch(const CoordinatorOptions& options);

  // Runs orders of one or two ranks each at once. What goes wrong in one leaves the others alone.
  std::vector<GroupOutcome> run_apart(const std::vector<Order>& orders);

  // The ranks that take no part any more, with the causes. Only a run that outlives its ranks has any.
  std::map<int, std::string> dropouts();

  // For a step that is no measurement.
  Rendezvous& leader() { return *rendezvous_.front(); }
  const Port& own_port() const { return rank_->first_port(); }
  const PortChoice& port_of(int rank) const { return ports_.at(rank).at(0); }

  // Lets the other ranks go: in good order, or with the cause of an early end.
  void dismiss(const std::optional<std::string>& cause) noexcept;

 private:
  std::vector<Candidates> hear_introductions(const CoordinatorOptions& options);
  std::vector<std::vector<PortChoice>> choose(const std::vector<Candidates>& candidates,
                                              const CoordinatorOptions& options) const;
  void settle_ports(std::vector<Candidates> candidates, const CoordinatorOptions& options);
  void assign_ports(const CoordinatorOptions& options, bool on_trial);
  void end_orders(bool reassigns);
  void take_ports(int rank, std::vector<OpenPort> ports);
  void in_opening_step(const CoordinatorOptions& options, const std::function<void()>& work);
  void send_orders(std::map<int, Order> parts, const Order& for_the_idle);
  GroupOutcome collect_outcome(const std::vector<int>& group);

  std::vector<std::shared_ptr<Rendezvous>> rendezvous_;  // of the ranks in this process
  std::vector<int> everyone_;
  std::optional<Rank> rank_;
  std::vector<std::jthread> followers_;
  std::vector<RankInfo> ranks_;
  std::vector<std::vector<PortChoice>> ports_;  // by rank, then port_index
  std::vector<std::set<int>> told_of_;          // whose ports each rank knows
  std::map<int, std::string> unready_;
  std::vector<std::string> warnings_;
  bool dismissed_ = false;
};

}  // namespace rdmabench
