#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "analysis/compare/change.hpp"
#include "common/result.hpp"

namespace rdmabench::gate {

struct Launch {
  std::string file;
  Result result;

  bool is_imported() const { return result.sections.contains("imported"); }
};

// A point as one file has it.
struct Occurrence {
  const Launch* launch;
  const PointResult* point;
};
using Occurrences = std::vector<Occurrence>;

// The baseline, or the candidate.
class Side {
 public:
  // Throws UsageError for a file that has a name twice, or a negative figure.
  explicit Side(std::vector<Launch> launches = {});
  Side(Side&&) = default;
  Side(const Side&) = delete;

  const std::vector<Launch>& launches() const { return launches_; }
  const std::vector<std::string>& point_names() const { return names_; }
  bool is_of_scans() const;
  const Occurrences& find(const std::string& name) const;

 private:
  std::vector<Launch> launches_;
  std::vector<std::string> names_;
  std::unordered_map<std::string, Occurrences> points_;
};

// Each path is a result or a folder of them. What a folder holds besides is named in `notes`. Fleet scans are
// regrouped by node. Throws UsageError.
std::pair<Side, Side> read_sides(const std::vector<std::string>& baseline,
                                 const std::vector<std::string>& candidate, std::vector<std::string>& notes);

Occurrences with_status(const Occurrences& all, Status status);

// Whether the point measures it, even if it had too few samples for a value.
bool has_metric(const PointResult& point, const std::string& metric);

// What one replicate is. Weakest first.
enum class Replication { none, repetition, file };

struct Replicates {
  std::vector<double> values;
  Replication level = Replication::none;
  LogEstimate estimate;
  bool imported = false;

  // The geometric mean.
  double centre() const;
  bool is_lone_import() const { return imported && values.size() == 1; }
};

// A value for each file if there are several, and else for each repetition. Nothing unless all have the
// metric: those with enough samples for a percentile are the faster ones.
std::optional<Replicates> replicates_of(const Occurrences& measured, const std::string& metric);

// The same, but a percentile that only a file's pooled samples give is taken as one value.
std::optional<Replicates> replicates_or_pooled(const Occurrences& measured, const std::string& metric);

}  // namespace rdmabench::gate
