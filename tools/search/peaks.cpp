#include "tools/search/peaks.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace rdmabench::search {
namespace {

constexpr double no_bound = HUGE_VAL;

// A postlist shares one doorbell, so the time is linear in 1 / postlist, and no measured point lies below it.
double least_time_at(const std::map<int64_t, double>& times, int64_t postlist) {
  const auto inverse = [](int64_t count) { return 1 / static_cast<double>(count); };
  double least = no_bound;
  for (const auto& [shorter, its_time] : times) {
    if (shorter > postlist) {
      least = std::min(least, its_time * inverse(postlist) / inverse(shorter));
      continue;
    }
    least = std::min(least, its_time);
    for (auto longer = times.upper_bound(postlist); longer != times.end(); ++longer) {
      const double way = (inverse(shorter) - inverse(postlist)) / (inverse(shorter) - inverse(longer->first));
      least = std::min(least, std::lerp(its_time, longer->second, way));
    }
  }
  return least;
}

}  // namespace

void Peaks::add(const Load& load, const Reading& reading) {
  if (!reading.has_rate()) return;
  const auto peaks = [&] {
    return std::tuple(bytes_per_second_, request_seconds_, round_trip_seconds_, header_bytes_);
  };
  const auto before = peaks();
  const size_t ways = load[Dim::bidirectional];
  const double each = reading.seconds / reading.operations;
  bytes_per_second_.at(ways) = std::max(bytes_per_second_.at(ways), reading.bytes / reading.seconds);
  double& least = request_seconds_.at(ways).try_emplace(load[Dim::postlist], each).first->second;
  least = std::min(least, each);
  if (load[Dim::transport] == rc && load[Dim::size] <= kibibyte)
    of_small_requests_.push_back({load, each, reading.read_depth});
  // With fewer packets, noise would pass for headers.
  if (ways == 0 && load[Dim::mixed_sizes] == 0 && extra_packets(load) > load.mean_size() / 512)
    of_small_mtus_.push_back({load, each});
  round_trip_seconds_ = least_round_trip();
  header_bytes_ = least_header();
  if (peaks() != before) ++version_;
}

// Between two ports each direction has its own link. So both together are held to twice what one does, and an
// anomaly that slows all such loads cannot pass for their peak.
double Peaks::bytes_per_second(bool bidirectional) const {
  const double one_way = std::max(bytes_per_second_[0], bytes_per_second_[1] / 2);
  return bidirectional ? std::max(directions_ * one_way, bytes_per_second_[1]) : one_way;
}

double Peaks::request_seconds(int64_t postlist, bool bidirectional) const {
  return std::min(least_time_at(request_seconds_[0], postlist),
                  least_time_at(request_seconds_[1], postlist) * (bidirectional ? 1 : 2));
}

// By Little's law, which gives too much for a point that anything but its window holds back.
double Peaks::least_round_trip() const {
  double least = no_bound;
  const double posting = request_seconds(1, false);
  for (const auto& [load, each, read_depth] : of_small_requests_) {
    const double of_each_qp = each * static_cast<double>(load.flows() * load[Dim::qps]);
    const double link = load.mean_size() / bytes_per_second(false);
    if (load[Dim::postlist] == 1)
      least = std::min(least, of_each_qp * static_cast<double>(load[Dim::depth]) - link - posting);
    if (load[Dim::op] == read_op)
      least = std::min(least, of_each_qp * static_cast<double>(read_depth) - link);
  }
  return least == no_bound ? 0 : std::max(least, 0.0);
}

double Peaks::extra_packets(const Load& load) const {
  const auto packets = [&](int64_t mtu) { return std::ceil(load.mean_size() / static_cast<double>(mtu)); };
  return packets(load[Dim::mtu]) - packets(mtu_);
}

// What a further packet was seen to cost, if headers can account for that.
double Peaks::least_header() const {
  constexpr double longest_headers = 110;
  double least = no_bound;
  for (const auto& [load, each, read_depth] : of_small_mtus_)
    least = std::min(least, (each * bytes_per_second(false) - load.mean_size()) / extra_packets(load));
  return least <= longest_headers ? std::max(least, 0.0) : 0;
}

double Peaks::link_seconds(const Load& load) const {
  return (load.mean_size() + extra_packets(load) * header_bytes_) /
         bytes_per_second(load[Dim::bidirectional] != 0);
}

double Peaks::expected_seconds(const Load& load, const Reading& reading) const {
  const double requests = reading.operations;
  // A short run of a mix may be off its shares.
  const double link = link_seconds(load) * reading.bytes / requests / load.mean_size();
  const double request = request_seconds(load[Dim::postlist], load[Dim::bidirectional] != 0);
  const auto postlist = static_cast<double>(load[Dim::postlist]);
  const auto qps = static_cast<double>(load.flows() * load[Dim::qps]);
  // No acknowledgement is awaited on UC and UD, but a WRITE may complete only as it lands.
  const double delay = round_trip_seconds() * (load[Dim::transport] == rc  ? 1
                                               : load[Dim::op] == write_op ? 0.5
                                                                           : 0);
  // In a mix the link carries large messages while small ones are posted, unless each size comes in a burst.
  const auto alone = [&](int64_t size) {
    return std::max(link * static_cast<double>(size) / load.mean_size(), request);
  };
  const double in_bursts = (alone(load[Dim::size]) + 3 * alone(load.small_size())) / 4;
  const double each = (std::max(link, request) + in_bursts) / 2;
  // Every window but the last takes a turnaround, and the last must also pass the slowest stage.
  const auto in_windows = [&](int64_t window, double batch, double turnaround) {
    const double in_flight = qps * static_cast<double>(window);
    const double full_windows = std::ceil(requests / in_flight) - 1;
    return (full_windows + 1) * turnaround +
           std::max(requests - full_windows * in_flight - batch, 0.0) * each;
  };
  const double of_postlist = std::max(postlist * request + link, request_seconds(1, false) + postlist * link);
  const int64_t window = load[Dim::depth] - load[Dim::depth] % load[Dim::postlist];
  return std::max({requests * each + delay, in_windows(window, postlist, delay + of_postlist),
                   load[Dim::op] == read_op ? in_windows(reading.read_depth, 1, delay + link) : 0});
}

}  // namespace rdmabench::search
