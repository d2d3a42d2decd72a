// The headers and rows are those of perftest 6.06, to the byte. Its "MB" is 2^20 bytes.

#include "tools/perftest/row.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "common/clock.hpp"
#include "common/error.hpp"

namespace rdmabench::stand_in {
namespace {

std::string member(const char* key, double value, int decimals = 2) {
  return fmt::format("\"{}\": {:.{}f}", key, value, decimals);
}

std::vector<std::string> members_after_counts(int64_t size, uint64_t iterations,
                                              std::vector<std::string> figures) {
  figures.insert(figures.begin(),
                 {fmt::format("\"MsgSize\": {}", size), fmt::format("\"n_iterations\": {}", iterations)});
  return figures;
}

void set_bare(Row& row, const CommandLine& line, const char* key, double value) {
  row.bare = fmt::format("{:.6f}", value);
  if (line.has("output")) row.json_members = {member(key, value, 6)};
}

struct Rates {
  uint64_t operations = 0;
  double peak = 0;
  double average = 0;
  double messages = 0;  // in millions
};

Rates sum_of_flows(const CommandLine& line, const Repetition& repetition,
                   const std::function<bool(size_t)>& counts) {
  const double unit = line.has("report_gbits") ? 1e9 : 8 * static_cast<double>(mebibyte);
  Rates sum;
  for (size_t flow = 0; flow < repetition.flows.size(); ++flow) {
    if (!counts(flow)) continue;
    const Tally& tally = repetition.flows[flow];
    const auto metric = [&](const char* name) {
      return tally.metrics.contains(name) ? tally.metrics.at(name).value_or(0) : 0;
    };
    sum.operations += tally.operations;
    sum.peak += metric("peak_bits_per_second") / unit;
    sum.average += metric("bits_per_second") / unit;
    sum.messages += metric("ops_per_second") / 1e6;
  }
  return sum;
}

// A histogram's samples by their ranks from 0. All but the first and the last are known to 0.4%.
class SortedSamples {
 public:
  explicit SortedSamples(const Histogram& histogram) : histogram_(histogram) {}

  double at(uint64_t rank) const {
    if (rank == 0) return static_cast<double>(histogram_.min);
    if (rank + 1 >= histogram_.count) return static_cast<double>(histogram_.max);
    return histogram_.sample_quantile((static_cast<double>(rank) + 0.5) /
                                      static_cast<double>(histogram_.count));
  }

  // Gives the value and the number of each run of equal ones among the first so many.
  void for_runs(uint64_t first, const std::function<void(double, uint64_t)>& take) const {
    for (const auto& [bucket, samples] : histogram_.buckets) {
      const uint64_t count = std::min(samples, first);
      take(histogram_.value_of(bucket), count);
      first -= count;
    }
  }

 private:
  const Histogram& histogram_;
};

}  // namespace

Row bandwidth_row(const CommandLine& line, int64_t size, const Repetition& repetition,
                  const std::function<bool(size_t flow)>& counts) {
  const bool goes_both_ways = line.has("bidirectional");
  const size_t own_direction = line.sends() ? 0 : 1;
  Rates rates = sum_of_flows(line, repetition, counts);
  // Of both directions perftest shows this end's count, and an end that only takes RECVs shows no peak.
  const uint64_t own = sum_of_flows(line, repetition, [&](size_t flow) {
                         return counts(flow) && flow % 2 == own_direction;
                       }).operations;
  const uint64_t iterations = goes_both_ways && own > 0 ? own : rates.operations;
  if (line.has("noPeak") || (consumes_receive(line.op()) && !line.sends() && !goes_both_ways)) rates.peak = 0;

  const char* unit = line.has("report_gbits") ? "Gb/sec" : "MB/sec";
  const bool needs_digits = line.has("report_gbits") && rates.average < 0.1;
  Row row{.header =
              fmt::format(" #bytes     #iterations    BW peak[{0}]    BW average[{0}]   MsgRate[Mpps]", unit),
          .json_members = members_after_counts(size, iterations,
                                               {member("BW_peak", rates.peak, needs_digits ? 6 : 2),
                                                member("BW_average", rates.average, needs_digits ? 6 : 2),
                                                member("MsgRate", rates.messages, 6)}),
          .average = rates.average,
          .message_rate = rates.messages};
  if (line.has("report-per-port")) {
    const auto of_port = [&](size_t port) {
      return sum_of_flows(line, repetition, [&](size_t flow) {
        return counts(flow) && 2 * flow / repetition.flows.size() == port;
      });
    };
    row.header +=
        fmt::format("   BW Port1[{0}]   MsgRate Port1[Mpps]   BW Port2[{0}]   MsgRate Port2[Mpps]", unit);
    row.text = fmt::format(
        " {:<7}    {:<10}     {:<7.2f}            {:<7.2f}\t\t   {:.6f}"
        "        {:<7.2f}            {:.6f}              {:<7.2f}            {:.6f}",
        size, iterations, rates.peak, rates.average, rates.messages, of_port(0).average, of_port(0).messages,
        of_port(1).average, of_port(1).messages);
  } else if (needs_digits) {
    row.text = fmt::format(" {:<7}    {}           {:.6f}            {:.6f}            {:.6f}", size,
                           iterations, rates.peak, rates.average, rates.messages);
  } else {
    row.text = fmt::format(" {:<7}    {:<10}       {:<7.2f}            {:<7.2f}\t\t   {:.6f}", size,
                           iterations, rates.peak, rates.average, rates.messages);
  }
  const bool shows_rate = line.text("output") == "message_rate";
  set_bare(row, line, shows_rate ? "msgRate_avg" : "bw_avg", shows_rate ? rates.messages : rates.average);
  return row;
}

// perftest leaves the two largest samples out, but for t_max, which is the smaller of them.
Row latency_row(const CommandLine& line, int64_t size, const Histogram& samples) {
  if (samples.count < 3) throw Failure("fewer than three messages were answered; check the path");
  const double unit = line.has("report-cycles") ? Clock::get().ns_per_tick : 1000;
  const SortedSamples sorted(samples);
  const uint64_t kept = samples.count - 2;
  const double least = sorted.at(0);
  const double most = sorted.at(kept);
  const double mean =
      std::clamp((static_cast<double>(samples.sum - samples.max) - most) / static_cast<double>(kept), least,
                 std::max(least, most));
  double squares = 0;
  sorted.for_runs(kept, [&](double value, uint64_t count) {
    squares += static_cast<double>(count) * (value - mean) * (value - mean);
  });
  const auto percentile = [&](uint64_t per_thousand) {
    return sorted.at(divided_up<uint64_t>(kept * per_thousand, 1000)) / unit;
  };
  const double median = (sorted.at((kept - 1) / 2) + sorted.at(kept / 2)) / 2 / unit;
  const double deviation = std::sqrt(squares / static_cast<double>(kept)) / unit;

  Row row{
      .header =
          " #bytes #iterations    t_min[usec]    t_max[usec]  t_typical[usec]    t_avg[usec]    "
          "t_stdev[usec]   99% percentile[usec]   99.9% percentile[usec] ",
      .text = fmt::format(" {:<7} {}          {:<7.2f}        {:<7.2f}      {:<7.2f}  \t       {:<7.2f}     "
                          "\t{:<7.2f}\t\t{:<7.2f} \t\t{:<7.2f}",
                          size, samples.count, least / unit, most / unit, median, mean / unit, deviation,
                          percentile(990), percentile(999)),
      .json_members = members_after_counts(
          size, samples.count,
          {member("t_min", least / unit), member("t_max", most / unit), member("t_typical", median),
           member("t_avg", mean / unit), member("t_stdev", deviation),
           member("percentile_99", percentile(990)), member("percentile_99.9", percentile(999))})};
  set_bare(row, line, "avg_lat", mean / unit);
  if (!line.has("report-histogram")) return row;
  row.before = fmt::format("#, {}\n", line.has("report-cycles") ? "cycles" : "usec");
  uint64_t index = 0;
  // perftest has one sample fewer. A server goes by its own -n too, whatever the client says that it
  // measured.
  sorted.for_runs(std::min<uint64_t>(kept - 1, line.iterations()), [&](double value, uint64_t count) {
    for (; count > 0; --count) row.before += fmt::format("{}, {:g}\n", ++index, value / unit);
  });
  return row;
}

Row mean_latency_row(const CommandLine& line, int64_t size, const Tally& tally) {
  const double per_second = static_cast<double>(tally.operations) / tally.seconds;
  const double unit = line.has("report-cycles") ? Clock::get().ns_per_tick : 1000;
  const double mean = 1e9 / per_second / (fetches(line.op()) ? 1 : 2) / unit;
  Row row{.header = " #bytes        #iterations       t_avg[usec]    tps average",
          .text = fmt::format(" {:<7}       {}            {:<7.2f}        {:<7.2f}", size, tally.operations,
                              mean, per_second),
          .json_members = members_after_counts(size, tally.operations,
                                               {member("t_avg", mean), member("tps_average", per_second)})};
  set_bare(row, line, "t_avg", mean);
  return row;
}

}  // namespace rdmabench::stand_in
