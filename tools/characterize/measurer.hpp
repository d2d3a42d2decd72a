#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/result.hpp"
#include "common/text.hpp"
#include "common/units.hpp"
#include "harness/plan/bulk_verb.hpp"
#include "harness/plan/plan.hpp"
#include "harness/verbs/capabilities.hpp"

namespace rdmabench::characterize {

// One point of an ordinary benchmark, as its flags would give it.
struct Spec {
  std::string benchmark;
  std::map<std::string, std::string> axes;  // a single value for each key axis, and for any other

  Spec with(const std::string& axis, const std::string& value) const {
    Spec changed = *this;
    changed.axes[axis] = value;
    return changed;
  }
  Spec with(const std::string& axis, int64_t value) const { return with(axis, std::to_string(value)); }
};

// Names leave out "--relaxed-ordering off", but a study has that point beside the default one.
inline Point with_name_of(const Spec& spec, Point point) {
  if (!spec.axes.contains("relaxed_ordering") || spec.axes.at("relaxed_ordering") != "off") return point;
  point.name += "/relaxed_ordering:off";
  point.axes.items.emplace_back("relaxed_ordering", false);
  return point;
}

// The length of each repetition.
struct Timing {
  Duration warmup{};
  Duration window{};
  std::optional<int64_t> iterations;  // if given, a count ends both, and the times are estimates
};

// What the two ends say of themselves before anything is measured.
struct Ends {
  DeviceInfo device;  // this end's
  DeviceInfo peer_device;
  Capabilities own;
  Capabilities peer;
  bool loopback = false;
  int64_t cpus = 1;             // how many CPUs each end can have to itself
  std::vector<int> numa_nodes;  // of this end, with both CPUs and memory

  int64_t lowest(int64_t Capabilities::* limit) const { return std::min(own.*limit, peer.*limit); }

  bool have(const std::string& transport) const {
    return own.max_inline.contains(transport) && peer.max_inline.contains(transport);
  }
  // RC, or what takes its place; UD if the ends do not share that.
  const Transport& transport() const {
    return have(own.usual_transport().name) ? own.usual_transport() : find_transport("ud");
  }

  // These are on that transport.
  bool can_read() const { return own.can(transport(), Op::read) && peer.can(transport(), Op::read); }
  Op main_op() const { return transport().reliable ? best_bulk_op({own, peer}, transport()) : Op::send; }
  // One whose payload can be inlined, and whose latency can be measured as it is.
  Op inlining_op() const { return transport().rdma_has_one_sge ? Op::send : main_op(); }
  int64_t longest_message(Op op) const {
    if (transport().single_packet) return lowest(&Capabilities::mtu);
    return std::min(own.longest_message(transport(), op), peer.longest_message(transport(), op));
  }
  std::string verb(Op op) const { return transport().title() + ' ' + upper_case(to_text(op)); }  // "RC WRITE"
};

// Runs points and tells the time. Tests put a model of a NIC behind this interface.
class Measurer {
 public:
  virtual ~Measurer() = default;

  virtual Deadline now() = 0;
  virtual const Ends& ends() = 0;

  // Returns the point's result without samples, marked skipped if it cannot run. A point keeps the timing
  // that it was first given.
  virtual PointResult prepare(const Spec& spec, const Timing& timing) = 0;

  // Runs one repetition of a prepared point. Throws Unsupported or Failure if the point cannot go on, and
  // RunEnded if the run cannot.
  virtual Measurement repeat(const std::string& name) = 0;
};

}  // namespace rdmabench::characterize
