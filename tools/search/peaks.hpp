#pragma once

#include <array>
#include <map>
#include <vector>

#include "tools/search/measurer.hpp"
#include "tools/search/space.hpp"

namespace rdmabench::search {

// The best that the NIC has done at each thing that bounds a rate. Every point counts, so a peak that was
// first measured inside an anomaly rises as soon as another point beats it.
class Peaks {
 public:
  explicit Peaks(const Space& space) : mtu_(space.mtu), directions_(space.is_one_port ? 1 : 2) {}

  void add(const Load& load, const Reading& reading);

  bool are_known() const { return bytes_per_second(false) > 0; }
  double bytes_per_second(bool bidirectional) const;
  // The least time from one request to the next, however small they are.
  double request_seconds(int64_t postlist, bool bidirectional) const;
  double round_trip_seconds() const { return round_trip_seconds_; }
  // It changes whenever a peak does.
  uint64_t version() const { return version_; }

  // The time for which one request holds the link.
  double link_seconds(const Load& load) const;
  // The time for a reading's requests, by the link, the request rate or the window, whichever is slowest.
  double expected_seconds(const Load& load, const Reading& reading) const;

 private:
  struct Sample {
    Load load;
    double seconds = 0;  // for each request
    int64_t read_depth = 0;
  };

  double extra_packets(const Load& load) const;
  double least_round_trip() const;
  double least_header() const;

  int64_t mtu_;
  double directions_;                                         // that have a link to themselves
  std::array<double, 2> bytes_per_second_{};                  // one way, and both ways
  std::array<std::map<int64_t, double>, 2> request_seconds_;  // the same, by postlist
  std::vector<Sample> of_small_requests_;
  std::vector<Sample> of_small_mtus_;
  double round_trip_seconds_ = 0;
  double header_bytes_ = 0;
  uint64_t version_ = 0;
};

}  // namespace rdmabench::search
