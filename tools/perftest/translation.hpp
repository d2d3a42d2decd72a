#pragma once

#include <string>
#include <vector>

#include "harness/plan/plan.hpp"
#include "harness/plan/suite.hpp"
#include "harness/run/order.hpp"
#include "tools/perftest/end.hpp"

namespace rdmabench::stand_in {

// Throws UsageError unless the two command lines name one test, and its messages fit the receiver's buffers.
void check_ends_agree(const CommandLine& client, const CommandLine& server);

// A test of perftest's in the harness's terms. A point's name has what differs from perftest's defaults, as
// that of an imported log has.
class Translation {
 public:
  // The ports are those of both ends, and `are_hardware` says whether they are NICs.
  Translation(const End& client, const End& server, std::vector<Capabilities> ports, bool are_hardware);
  Translation(const Translation&) = delete;
  Translation& operator=(const Translation&) = delete;

  const Benchmark& benchmark() const { return benchmark_; }
  const Sweeps& sweeps() const { return sweeps_; }
  Settings settings() const;
  bool is_endless() const { return sender_.has("run_infinitely"); }
  // Where the two ends' flags, or the ports, leave no way to do just as one says.
  const std::vector<std::string>& warnings() const { return warnings_; }

  // These two add what no axis says.
  void complete_name(PointResult& point) const;
  void complete_order(Order& order) const;

 private:
  int64_t lowest(int64_t Capabilities::* limit) const;
  std::optional<int64_t> of_both(const char* name);
  std::optional<int64_t> lower_of_both(const char* name, int64_t most);
  bool either_has(const char* name) const { return client_.line.has(name) || server_.line.has(name); }
  void ask(const std::string& axis, std::optional<int64_t> value);

  void require_of_ports() const;
  void translate_size(int64_t most);
  void translate_path();
  void translate_queues();
  void translate_memory();
  void translate_rate();
  void warn_of_unused_flags();
  int64_t usual_signal_interval(int64_t size) const;
  bool shares_recvs() const;
  int64_t usual_rx_depth() const;
  int64_t usual_inline(const Params& params) const;
  void set_defaults(Params& params) const;

  const End& client_;
  const End& server_;
  const CommandLine& sender_;
  const CommandLine& receiver_;
  const Transport& transport_;
  std::vector<Capabilities> ports_;
  bool are_hardware_;
  bool is_latency_;
  int64_t depth_ = 0;
  Benchmark benchmark_;
  Sweeps sweeps_;
  Params extras_;
  std::vector<std::string> warnings_;
};

}  // namespace rdmabench::stand_in
