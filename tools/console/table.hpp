#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/result.hpp"
#include "harness/plan/benchmark.hpp"
#include "tools/console/labels.hpp"

namespace rdmabench {

// The text of one benchmark's table. Its columns follow from the plan, so rows can be shown as points end.
class Table {
 public:
  explicit Table(Points runnable);

  // What holds for every row, and how to read the columns.
  const std::string& preamble() const { return preamble_; }

  // The point's row and its flows' rows, under a new header row if the kind of figures changes.
  std::string rows(const PointResult& point);

  // For when other output has come between two rows.
  void forget_header() { showing_latency_.reset(); }

  struct Column {
    std::string title;
    size_t width = 0;
    bool left_aligned = false;
  };

 private:
  std::vector<MetricColumn> more_columns(bool latency) const;
  std::vector<Column> columns(bool latency) const;
  std::vector<std::string> key_cells(const PointResult& point) const;

  void add_figures(std::vector<std::string>& cells, const PointResult& point,
                   std::optional<size_t> flow) const;

  std::vector<Column> axis_columns_;
  std::optional<Column> flow_column_;
  std::vector<MetricColumn> more_columns_;
  bool flows_name_devices_ = false;
  bool has_messages_;  // and so trips and payloads
  bool counts_arrivals_ = false;
  std::string preamble_;
  std::optional<bool> showing_latency_;
};

}  // namespace rdmabench
