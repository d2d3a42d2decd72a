#pragma once

#include <array>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "common/result.hpp"

namespace rdmabench::gate {

struct Launch {
  std::string file;
  Result result;

  // perftest's command line has no repetitions, whether its log was imported or rdmabench stood in for it.
  bool is_of_perftest() const { return is_imported() || result.sections.contains("perftest"); }
  bool is_imported() const { return result.sections.contains("imported"); }
  // Whether a device is the host's own kernel, as Soft-RoCE and siw are.
  bool has_software_device() const;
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
std::array<std::vector<Launch>, 2> read_sides(const std::vector<std::string>& baseline,
                                              const std::vector<std::string>& candidate,
                                              std::vector<std::string>& notes);

Occurrences with_status(const Occurrences& all, Status status);

}  // namespace rdmabench::gate
