#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/result.hpp"
#include "tools/export/scan_summary.hpp"

namespace rdmabench {

struct ExportedFile {
  std::string name;  // different for each
  Result result;
  std::optional<ScanSummary> scan;
  // By the point's name. A flow's percentiles were pooled from a histogram that the file does not keep, so
  // they cannot be computed again.
  std::map<std::string, std::vector<Estimates>> flow_figures;

  // Empty unless the point is ok.
  Estimates figures_of_flow(const PointResult& point, size_t flow) const;
};

// Throws UsageError as read_result() does.
ExportedFile read_exported_file(const std::string& name, const std::string& path);
ExportedFile exported_file_of(const std::string& name, Result result, const Json& json);

// A probe times round trips and a background flow times nothing, whatever their point does.
std::optional<std::string> latency_kind_of(const PointResult& point, const Flow& flow);

}  // namespace rdmabench
