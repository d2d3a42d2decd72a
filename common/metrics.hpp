#pragma once

#include <span>
#include <string>
#include <string_view>

namespace rdmabench {

// The table of metrics. Its rows are in plots/rdmabench_plots/metrics.json, which the plots read too.

enum class Better { higher, lower, neither };

enum class MetricUnit {
  ops_per_second,
  bits_per_second,
  files_per_second,
  ns,
  seconds,
  ns_per_byte,
  ratio,
  bytes,
  count
};

struct Metric {
  std::string name;        // the key in a result's "metrics"
  std::string short_name;  // also accepted from users; may be empty
  std::string title;
  MetricUnit unit = MetricUnit::count;
  Better better = Better::neither;
  std::string heading;     // of its column in a run's table
  std::string prometheus;  // its name in seconds and bytes, without "rdmabench_"
  std::string help;
};

std::span<const Metric> all_metrics();

// The metric that a counter of a user's kernel gives. The table has a row for any such name.
std::string metric_of_counter(const std::string& counter);
// A class of a mix, counted from 0, has this name in params. Its metrics are that, an underscore, and a name
// in the table.
std::string name_of_class(size_t index);
// Whether it is one of those two kinds.
bool is_derived(std::string_view metric);

// Null for a name from a later release, which readers must still carry.
const Metric* find_metric(std::string_view name);

// By its name or short name as a user typed it. Throws UsageError, with the nearest valid name.
const Metric& metric_named(std::string_view typed);

// "12.3 Gb/s", "2.50 us". A metric that the table lacks gives a bare number.
std::string format_metric(std::string_view name, double value, int decimals_of_ratio = 3);

}  // namespace rdmabench
