#pragma once

#include "harness/health/checks.hpp"
#include "harness/verbs/counters.hpp"

namespace rdmabench::doctor {

// Watches a port's counters of errors and congestion from its making until symptoms() is called.
class IdleCounters {
 public:
  IdleCounters(const HostView& host, const DeviceInfo& port);

  // A warning for each that rose or is stuck, and a note on the errors from earlier.
  Diagnostics diagnostics() const;

 private:
  CounterValues read() const;

  std::string folder_;
  DeviceInfo port_;
  std::string subject_;
  CounterValues before_;
};

}  // namespace rdmabench::doctor
