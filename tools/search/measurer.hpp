#pragma once

#include <optional>
#include <string>

#include "common/units.hpp"
#include "tools/search/load.hpp"

namespace rdmabench::search {

// What one repetition of a load showed. Counts are of both directions together.
struct Reading {
  enum class Outcome { ok, skipped, failure, damage, stall };

  Outcome outcome = Outcome::ok;
  std::string cause;  // of any other outcome
  double operations = 0;
  double bytes = 0;
  double seconds = 0;
  double descheduled_seconds = 0;
  // The host set the pace: a thread hardly waited, RECVs ran out, or the CPU is the device.
  bool is_cpu_bound = false;
  double pause_frames = 0;
  double retransmissions = 0;
  std::optional<double> median_seconds;  // of the signalled requests
  std::optional<double> p99_seconds;
  int64_t read_depth = 1;

  bool has_rate() const { return outcome == Outcome::ok && operations > 0 && seconds > 0; }
};

// Runs loads and tells the time. Tests put a model of a NIC behind this interface.
class Measurer {
 public:
  virtual ~Measurer() = default;

  virtual Deadline now() = 0;
  // One repetition, of so many requests in each direction. Throws RunEnded if the run cannot go on.
  virtual Reading measure(const Load& load, int64_t requests) = 0;
};

}  // namespace rdmabench::search
