#pragma once

#include <random>
#include <string>
#include <vector>

#include "common/json.hpp"
#include "tools/search/findings.hpp"

namespace rdmabench::search {

// The arithmetic of the simulated NIC, in no time. It reads the same profile, and these keys of its own:
//   noise                the deviation of each repetition's time, as a share
//   disturbed_share      of repetitions, in which the host takes a thread away for most of the time
//   cpu_ns, read_ns      what a thread needs for each SGE; and what a READ takes the NIC beyond a WRITE
//   pcie_gbps
//   in an anomaly: "stalls", "retransmits", "tail_ns"; and "recv_miss_ns", a fixed cost for each request
class ModelNic : public Measurer {
 public:
  ModelNic(Json profile, uint64_t seed) : profile_(std::move(profile)), random_(seed) {}

  Space space() const;
  Deadline now() override { return now_; }
  Reading measure(const Load& load, int64_t requests) override;

  int repetitions = 0;
  int ends_after = -1;  // repetitions, as if by Ctrl-C

 private:
  double number(const char* key) const { return profile_.value(key, 0.0); }
  double healthy_ns(const Load& load, int64_t requests, double extra_ns) const;

  Json profile_;
  std::mt19937_64 random_;
  Deadline now_;
};

bool meets(const Load& load, const Json& conditions);

// A search of a model, whose points are as long as in a budget of two minutes.
struct ModelSearch {
  ModelSearch(const Json& profile, uint64_t seed, size_t points = 300);

  // Returns the result's "anomalies" and "search".
  Json run(Explorer& explorer);
  Json run();

  ModelNic nic;
  Ledger ledger;
  uint64_t seed;
};

}  // namespace rdmabench::search
