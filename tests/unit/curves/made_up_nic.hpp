#pragma once

#include <map>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "harness/plan/params.hpp"
#include "tools/characterize/measurer.hpp"

namespace rdmabench::characterize {

// Shaped like a real card: soft knees, a step where inlining ends, and a host whose caches overflow too.
struct NicModel {
  double one_way_ns = 900;
  double fetch_ns = 400;  // of a payload that is not inlined
  bool is_mlx5 = false;
  bool fails_direct_posting = false;
  int64_t max_inline = 828;
  int64_t inlining_pays_to = 220;
  double link_bits_per_second = 100e9;
  double payload_share = 0.93;
  double strict_ordering_share = 1;  // of the bandwidth
  double reads_of_one_qp = 1e15;     // in bits per second
  double packet_header = 0;          // in bytes, beside those that payload_share allows for
  double doorbell_ns = 100;
  double completion_ns = 40;
  double request_ns = 20;
  double most_ops_per_second = 60e6;
  double atomic_ns = 400;  // on one word
  double far_node_ns = 250;
  double qp_cache = 0;  // these three in entries; 0 for no limit
  double region_cache = 0;
  double page_cache = 0;
  double miss_ns = 800;
  double host_miss_ns = 0;  // added to each request from some thousands of QPs on

  double scatter = 0.005;
  double disturbed = 0.1;                            // the share of repetitions that are up to twice as slow
  Duration per_qp = std::chrono::microseconds(200);  // to set it up and tear it down
  std::set<std::string> failing;                     // benchmarks
  size_t interrupted_after = SIZE_MAX;               // repetitions
};

// Takes points from the real benchmarks and resolves them as the harness does, but computes their samples, on
// a clock of its own.
class MadeUpNic : public Measurer {
 public:
  MadeUpNic(NicModel model, uint64_t seed);

  Deadline now() override { return now_; }
  const Ends& ends() override { return ends_; }
  PointResult prepare(const Spec& spec, const Timing& timing) override;
  Measurement repeat(const std::string& name) override;

  Ends& ends_to_change() { return ends_; }
  // The benchmark of each repetition.
  const std::vector<std::string>& history() const { return history_; }

 private:
  struct Entry {
    PointResult point;
    Timing timing;
  };

  double miss_share(const Params& params) const;
  double host_cost(const Params& params) const;
  double latency_of(const Params& params) const;
  double cpu_time_of(const Params& params) const;
  double rate_of(const Params& params) const;
  Measurement time_requests(const Params& params, const Timing& timing, double slowdown) const;

  NicModel model_;
  std::mt19937_64 random_;
  Ends ends_;
  Deadline now_;
  std::map<std::string, Entry> entries_;
  std::vector<std::string> history_;
};

}  // namespace rdmabench::characterize
