#include "tools/import/row_values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "common/error.hpp"
#include "common/units.hpp"

namespace rdmabench::perftest {
namespace {

enum class Quantity { bandwidth, millions, time, percent, plain };

struct Meaning {
  const char* column;
  const char* metric;
  Quantity quantity;
};

// t_stdev is left out: since 2022 perftest counts every deviation under 1 us as none.
constexpr std::array<Meaning, 21> meanings = {{
    {"bwaverage", "bits_per_second", Quantity::bandwidth},
    {"bwpeak", "peak_bits_per_second", Quantity::bandwidth},
    {"bwmin", "min_bits_per_second", Quantity::bandwidth},
    {"bwport1", "port1_bits_per_second", Quantity::bandwidth},
    {"bwport2", "port2_bits_per_second", Quantity::bandwidth},
    {"msgrate", "ops_per_second", Quantity::millions},
    {"msgrateport1", "port1_ops_per_second", Quantity::millions},
    {"msgrateport2", "port2_ops_per_second", Quantity::millions},
    {"tmin", "latency_min_ns", Quantity::time},
    {"tmax", "latency_max_ns", Quantity::time},
    {"ttypical", "latency_p50_ns", Quantity::time},
    {"tavg", "latency_mean_ns", Quantity::time},
    {"99percentile", "latency_p99_ns", Quantity::time},
    {"999percentile", "latency_p999_ns", Quantity::time},
    {"tpsaverage", "ops_per_second", Quantity::plain},
    {"fsmintime", "latency_min_ns", Quantity::time},
    {"fsmaxtime", "latency_max_ns", Quantity::time},
    {"fstypicaltime", "latency_p50_ns", Quantity::time},
    {"fsavgtime", "latency_mean_ns", Quantity::time},
    {"fps", "ops_per_second", Quantity::plain},
    {"cpuutil", "cpu_utilization_ratio", Quantity::percent},
}};

constexpr double bits_in_mebibyte = 8.0 * mebibyte;
constexpr double bits_in_gigabit = 1e9;

// perftest prints 0 for what it did not measure, and nan or inf where it divided by that.
std::optional<double> measured(const Row& row, const std::string& column) {
  constexpr double largest = 1e18;
  const auto found = row.values.find(column);
  if (found != row.values.end() && found->second > 0 && found->second < largest) return found->second;
  return std::nullopt;
}

// Gives the one figure of --output its column, and the unit that its command implies.
Row with_column(const Run& run, const Row& row, const Hints& hints) {
  if (!row.values.contains("number")) return row;
  const std::string output = run.field("output");
  if (output.empty() && !hints.unit) {
    throw UsageError(
        "a bare number, as --output prints, has no unit; give --unit MiB/s, Gb/s, Mpps, us or cycles");
  }
  Row named{.line = row.line};
  std::string column = "tavg";
  if (output == "bandwidth") {
    column = "bwaverage";
    // That a flag is not there proves less than the user's word, and nothing in a command that is not all
    // there.
    const bool is_open = run.fields.contains("partial") || hints.unit == Unit::gigabits;
    named.unit = run.fields.contains("gbits") ? "Gb/sec" : is_open ? "" : "MiB/sec";
  } else if (output == "latency") {
    const bool is_open = run.fields.contains("partial") || hints.unit == Unit::cycles;
    named.unit = run.field("clock") == "cycles" ? "cycles" : is_open ? "" : "usec";
  } else if (output == "message_rate" || hints.unit == Unit::mpps) {
    column = "msgrate";
  } else if (hints.unit == Unit::mebibytes || hints.unit == Unit::gigabits) {
    column = "bwaverage";
  }
  named.values[column] = row.values.at("number");
  return named;
}

std::optional<int64_t> size_in_command(const Run& run, size_t row) {
  constexpr size_t sizes_in_sweep = 23;
  if (!run.fields.contains("command")) return std::nullopt;
  if (run.test->op == "fetch-add" || run.test->op == "compare-swap") return 8;
  if (run.fields.contains("all"))
    return row < sizes_in_sweep ? std::optional(int64_t{2} << row) : std::nullopt;
  // Other transports cut the size down to the MTU.
  if (run.field("connectiontype") != "RC" && run.field("connectiontype") != "UC") return std::nullopt;
  if (!run.fields.contains("size") && run.fields.contains("partial")) return std::nullopt;
  if (!run.fields.contains("size")) return run.test->kind == "bw" ? 64 * kibibyte : 2;
  try {
    return parse_size(run.field("size"));
  } catch (const UsageError&) {
    return std::nullopt;  // a shell variable, perhaps
  }
}

int64_t size_of(const Run& run, size_t row, const Hints& hints) {
  constexpr double largest = 1e15;
  const auto& values = run.rows[row].values;
  if (const auto bytes = values.find("bytes"); bytes != values.end()) {
    if (bytes->second >= 0 && bytes->second < largest) return static_cast<int64_t>(bytes->second);
    throw UsageError("this row is left out: its size is damaged");
  }
  if (const auto size = size_in_command(run, row)) return *size;
  if (hints.size) return *hints.size;
  throw UsageError("perftest's --output prints no message size; give --size");
}

// The bandwidth is the size times the message rate, and the two units are a factor of 119 apart.
bool agrees_with_rate(const Row& row, double bits_in_unit) {
  const double units_per_mpps = *measured(row, "bytes") * 8e6 / bits_in_unit;
  const double expected = *measured(row, "msgrate") * units_per_mpps;
  const double rounding = 0.005 + 0.5e-6 * units_per_mpps;
  return std::abs(*measured(row, "bwaverage") - expected) <= rounding + 0.02 * expected;
}

double bits_per_unit(const Row& row, const Hints& hints, std::vector<std::string>& warnings) {
  std::optional<double> stated;
  if (row.unit == "MB/sec" || row.unit == "MiB/sec") stated = bits_in_mebibyte;
  if (row.unit == "Gb/sec") stated = bits_in_gigabit;
  if (measured(row, "bytes") && measured(row, "msgrate") && measured(row, "bwaverage")) {
    const bool in_mebibytes = agrees_with_rate(row, bits_in_mebibyte);
    const bool in_gigabits = agrees_with_rate(row, bits_in_gigabit);
    if (in_mebibytes != in_gigabits) {
      const double proven = in_gigabits ? bits_in_gigabit : bits_in_mebibyte;
      // A server prints its client's numbers under its own header.
      if (stated && stated != proven) {
        warnings.push_back(fmt::format("the header says {}, but the size and message rate show that it is {}",
                                       row.unit, in_gigabits ? "Gb/sec" : "MiB/sec"));
      }
      return proven;
    }
    if (!in_mebibytes) warnings.emplace_back("the bandwidth is not the size times the message rate");
  }
  if (stated) return *stated;
  if (hints.unit == Unit::mebibytes) return bits_in_mebibyte;
  if (hints.unit == Unit::gigabits) return bits_in_gigabit;
  throw UsageError(
      "nothing shows the bandwidth's unit; give --unit Gb/s if perftest ran with --report_gbits, else "
      "--unit MiB/s");
}

// A sample is a whole number of cycles, which a ping-pong halves.
bool has_whole_cycles(const Row& row) {
  return measured(row, "tmin") &&
         std::ranges::all_of(
             std::array{"tmin", "tmax", "99percentile", "999percentile"},
             [&](const char* column) { return std::fmod(measured(row, column).value_or(0), 0.5) == 0; });
}

// With -C the header still says usec. Nothing where the log leaves it open.
std::optional<Unit> time_unit_of(const Run& run, const Row& row, const Hints& hints) {
  if (row.unit == "cycles") return Unit::cycles;
  if (!row.unit.empty() && row.unit != "usec") return std::nullopt;
  if (!row.values.contains("tmin")) {
    // -C does not apply to -D.
    const bool is_known = !row.unit.empty() || row.values.contains("iterations");
    return is_known ? std::optional(Unit::microseconds) : std::nullopt;
  }
  if (!has_whole_cycles(row) || run.field("clock") == "usec") return Unit::microseconds;
  if (run.field("clock") == "cycles" || hints.unit == Unit::cycles) return Unit::cycles;
  // No NIC answers within a few ticks, and it takes more to doubt a header.
  const double fewest_cycles = row.unit.empty() ? 10 : 100;
  if (row.values.at("tmin") < fewest_cycles || !std::ranges::all_of(run.rows, has_whole_cycles))
    return Unit::microseconds;
  return std::nullopt;
}

double nanoseconds_per_unit(const Run& run, const Row& row, const Hints& hints) {
  std::optional<Unit> unit = time_unit_of(run, row, hints);
  if (!unit) unit = hints.unit;
  if (unit == Unit::microseconds) return 1e3;
  if (unit != Unit::cycles) {
    throw UsageError(
        "these times may be microseconds or cycles; give --unit us or, if perftest ran with -C, --unit "
        "cycles "
        "and --cpu-mhz");
  }
  if (!hints.cpu_mhz)
    throw UsageError("these times are in cycles (-C); give that clock's rate with --cpu-mhz");
  return 1e3 / *hints.cpu_mhz;
}

}  // namespace

RowValues values_of_row(const Run& run, size_t index, const Hints& hints) {
  const Row row = with_column(run, run.rows[index], hints);
  RowValues row_values{.iterations = static_cast<uint64_t>(measured(row, "iterations").value_or(0))};
  std::map<Quantity, double> factors = {
      {Quantity::millions, 1e6}, {Quantity::percent, 0.01}, {Quantity::plain, 1}};
  for (const auto& [column, metric, quantity] : meanings) {
    const auto value = measured(row, column);
    if (!value) continue;
    if (!factors.contains(quantity)) {
      factors[quantity] = quantity == Quantity::time ? nanoseconds_per_unit(run, row, hints)
                                                     : bits_per_unit(row, hints, row_values.warnings);
    }
    // By way of whole millionths, so that 2.42 us is 2420 ns to the last digit.
    row_values.metrics[metric] = std::round(*value * 1e6) * factors[quantity] / 1e6;
  }
  const bool is_latency = factors.contains(Quantity::time);
  if (!is_latency && !measured(row, "bwaverage") && !measured(row, "msgrate"))
    throw UsageError("this row is left out: it measured nothing");
  row_values.benchmark = row.values.contains("flows") ? "flow-steering"
                         : is_latency                 ? "latency"
                                                      : "bandwidth";
  if (!row.values.contains("flows")) row_values.size = size_of(run, index, hints);
  return row_values;
}

}  // namespace rdmabench::perftest
