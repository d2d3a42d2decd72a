#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <string>
#include <vector>

#include "tools/import/import.hpp"

namespace rdmabench::perftest {

inline const std::string rule = "------------------------------------------------\n";
inline const std::string greeting = "* Waiting for client to connect... *\n";
inline const std::string in_mebibytes =
    " #bytes  #iterations  BW peak[MB/sec]  BW average[MB/sec]  MsgRate[Mpps]\n";
inline const std::string in_gigabits =
    " #bytes  #iterations  BW peak[Gb/sec]  BW average[Gb/sec]  MsgRate[Mpps]\n";
inline const std::string latency_header =
    " #bytes #iterations  t_min[usec]  t_max[usec]  t_typical[usec]  t_avg[usec]  t_stdev[usec]  "
    "99% percentile[usec]  99.9% percentile[usec] \n";

// 1,000 and 2,000 MiB/s.
inline const std::string row_1k = " 1024  5000  1100.00  1000.00\t\t 1.024000\n";
inline const std::string row_2k = " 2048  5000  2200.00  2000.00\t\t 1.024000\n";
inline const std::string other_row_1k = " 1024  5000  600.00  500.00\t\t 0.512000\n";

struct Banner {
  std::string title = "RDMA_Write BW Test";
  std::string device = "nic0";
  std::string transport = "RC";
  std::string transport_type = "IB";
  std::string link = "Ethernet";
  int qps = 1;
  int mtu = 4096;
  std::string more = " TX depth        : 128\n CQ Moderation   : 100\n Max inline data : 0[B]\n";

  std::string text() const {
    return fmt::format(
        "{}          {}\n Dual-port       : OFF\t\tDevice         : {}\n Number of qps   : {}\t\tTransport "
        "type : {}\n"
        " Connection type : {}\t\tUsing SRQ      : OFF\n{} Mtu             : {}[B]\n Link type       : "
        "{}\n{}",
        rule, title, device, qps, transport_type, transport, more, mtu, link, rule);
  }
};

inline std::string addresses(int local, int remote) {
  return fmt::format(
      " local address: LID {0:#x} QPN 0x1 PSN {0:#x}\n remote address: LID {1:#x} QPN 0x2 PSN {1:#x}\n",
      local, remote);
}

inline Result imported(const std::string& text, const Hints& hints = {}) {
  return import_logs({{"log", text}}, hints);
}

inline std::vector<std::string> names_in(const Result& result) {
  std::vector<std::string> names;
  names.reserve(result.points.size());
  for (const PointResult& point : result.points) names.push_back(point.name);
  return names;
}

inline Metrics metrics_in(const Result& result, size_t point = 0) {
  return result.points.at(point).repetitions.at(0).total.metrics;
}

inline std::string warnings_in(const Result& result) {
  return fmt::format("{}", fmt::join(result.warnings, "\n"));
}

}  // namespace rdmabench::perftest
