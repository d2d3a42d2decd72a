#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/plan/plan.hpp"
#include "harness/run/coordinator.hpp"

namespace rdmabench {

// A point, resolved for the ranks and devices of a run.
struct PreparedPoint {
  PointResult result;  // without figures; skipped if the point cannot run
  Order order;
  std::optional<Order> alone;  // without the background, if each repetition is measured both ways
  bool is_pattern = false;
  std::optional<int64_t> asked_mtu;
  std::vector<std::string> warnings;
};

// Measures one repetition of one point at a time. Which points, and in what order, is the caller's choice.
class PointRunner {
 public:
  explicit PointRunner(CoordinatorOptions options) : options_(std::move(options)) {}

  // Meets the other ranks when first called. Throws UsageError.
  Coordinator& coordinator();
  void dismiss(const std::optional<std::string>& cause);

  // The benchmark's points for the text given for each axis. Meets the other ranks only if a default
  // depends on their devices. Throws UsageError.
  std::vector<Point> plan(const Benchmark& benchmark, const std::map<std::string, std::string>& sweeps);

  // plan() then asks only this host which transports there are.
  void list_only() { lists_only_ = true; }

  // A result's launch, rendezvous and hosts, with warnings about them.
  Result describe_set_up();

  // Throws UsageError for a GPU that cannot be used.
  PreparedPoint prepare(Point point, const Settings& settings);

  void relaunch() { coordinator().relaunch(options_); }

  // Is told of each attempt at a repetition, and says whether to set it aside and make another.
  using RetryPolicy = std::function<bool(bool was_disturbed)>;

  // On fresh QPs and memory. A point's first repetition is followed by its check run. Throws Unsupported or
  // Failure for the point, and RunEnded for the run.
  Measurement repeat(const PreparedPoint& point, uint64_t seed, bool is_first,
                     const RetryPolicy& retries = {});

 private:
  int64_t max_inline(const Benchmark& benchmark, const std::map<std::string, std::string>& sweeps);
  const std::vector<Capabilities>& own_ports();
  FlowEnd describe(const EndOrder& end);
  PreparedPoint prepare_as_asked(const Point& point, const Settings& settings);
  void resolve_on_ports(const Point& point, const Settings& settings, PreparedPoint& prepared);
  Measurement measure(Order order, uint64_t seed);
  Measurement attempt(const PreparedPoint& point, uint64_t seed);
  void check_payload(Measurement& measurement, Order timed, uint64_t seed, bool is_first);

  CoordinatorOptions options_;
  uint64_t room_for_checks_ = UINT64_MAX;
  std::optional<Coordinator> coordinator_;
  bool lists_only_ = false;
  std::optional<std::vector<Capabilities>> own_ports_;
};

}  // namespace rdmabench
