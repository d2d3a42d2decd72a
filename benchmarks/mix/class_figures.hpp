#pragma once

// What each class of a mix did: as a thread counts it, and as the leader adds it up.

#include "benchmarks/mix/draw.hpp"

namespace rdmabench::mix {

struct Amount {
  uint64_t messages = 0;
  uint64_t bytes = 0;
};

// One for each class. `what` is "posted" or "arrived".
void report_amounts(WorkerReport& report, const std::string& what, const std::vector<Amount>& amounts);

// What a source knows of its classes.
class ClassFigures {
 public:
  ClassFigures(const Draw& draw, const PairShape& shape);

  // The recorder of each signalled request in a lap, and then null.
  HistogramRecorder* const* of_signalled() const { return of_signalled_.data(); }

  void clear() {
    for (HistogramRecorder& recorder : recorders_) recorder.take();
  }

  void report(Worker& worker);

 private:
  bool has_the_shares(const std::vector<Amount>& posted, uint64_t all) const;

  const Draw& draw_;
  QuotaVector<HistogramRecorder> recorders_;
  std::vector<HistogramRecorder*> of_signalled_;
};

// The rates of the classes and the true bit rate.
void add_class_metrics(const Workload& workload, Reports reports, Tally& tally);

}  // namespace rdmabench::mix
