#include <array>

#include "simnic/profile.hpp"
#include "simnic/simnic.hpp"

namespace simnic {

std::span<const BuiltinProfile> builtin_profiles() {
  static constexpr auto profiles = std::to_array<BuiltinProfile>({
      {"null", "completes every request at once and moves no data, to show a program's own cost", "{}"},
      {"ideal", "RC, UC and UD with every feature, and no delay or rate limit; the default", "{}"},
      {"connectx-ib", "the limits of a ConnectX-6 on InfiniBand, with DC and XRC", R"({
        "firmware": "20.29.2002", "vendor_id": 713, "vendor_part_id": 4123,
        "max_inline": 828, "max_qp_wr": 8192, "max_rd_atomic": 16,
        "transports": ["rc", "uc", "ud", "dc", "xrc"], "dci_streams": 16, "dc_reconnect_ns": 600,
        "latency_ns": 900, "link_gbps": 200, "doorbell_ns": 120, "request_ns": 10,
        "qp_cache_entries": 512, "qp_cache_miss_ns": 400})"},
      {"connectx-roce", "the limits of a ConnectX-5 on RoCE, with holes in its GID table",
       R"({
        "firmware": "16.27.2008", "vendor_id": 713, "link_layer": "ethernet", "mtu": 1024,
        "max_inline": 828, "max_qp_wr": 8192, "max_rd_atomic": 16,
        "gids": [{"index": 0, "gid": "fe80::ff:fe00:1", "type": "v1", "netdev": "simeth0"},
                 {"index": 1, "gid": "fe80::ff:fe00:1", "type": "v2", "netdev": "simeth0"},
                 {"index": 4, "gid": "::ffff:192.0.2.1", "type": "v1", "netdev": "simeth0"},
                 {"index": 5, "gid": "::ffff:192.0.2.1", "type": "v2", "netdev": "simeth0"}],
        "latency_ns": 1300, "link_gbps": 100, "doorbell_ns": 120, "request_ns": 15,
        "qp_cache_entries": 256, "qp_cache_miss_ns": 500})"},
      {"e810", "the limits of an Intel E810: no UC, atomics, SRQ or ibv_wr_*, and 101 B inline",
       R"({
        "firmware": "1.54", "link_layer": "ethernet", "mtu": 1024, "transports": ["rc", "ud"],
        "max_inline": 101, "max_qp_wr": 4063, "max_cqe": 1048574, "max_rd_atomic": 127,
        "atomics": false, "srq": false, "wr_api": false, "thread_domains": false, "timestamps": false,
        "gids": [{"index": 0, "gid": "fe80::ff:fe00:1", "type": "v2", "netdev": "simeth0"},
                 {"index": 1, "gid": "::ffff:192.0.2.1", "type": "v2", "netdev": "simeth0"}],
        "latency_ns": 3000, "link_gbps": 100, "doorbell_ns": 200, "request_ns": 40})"},
      {"broadcom", "the limits of a Broadcom RoCE NIC: no UC or extended verbs, and 96 B inline", R"({
        "link_layer": "ethernet", "mtu": 1024, "transports": ["rc", "ud"], "max_inline": 96,
        "wr_api": false, "thread_domains": false, "extended_cq": false, "timestamps": false,
        "latency_ns": 2500, "link_gbps": 100, "doorbell_ns": 200, "request_ns": 30})"},
      {"efa", "the limits of an AWS EFA: only UD and SRD, every request signalled, and 32 B inline", R"({
        "vendor_id": 7439, "vendor_part_id": 61345, "link_layer": "unspecified", "max_msg_sz": 8928, "max_sge": 2,
        "transports": ["ud", "srd"], "signal_all_required": true, "max_inline": 32, "max_qp_wr": 4096,
        "max_rd_atomic": 0, "atomics": false, "srq": false, "thread_domains": false, "timestamps": false,
        "rdma_cm": false, "latency_ns": 8000, "link_gbps": 100, "doorbell_ns": 300, "request_ns": 100,
        "srd_jitter_ns": 500})"},
      {"server-paired", "a made-up server of 8 ports and 8 GPUs, with a PCIe switch for each pair", R"({
        "max_inline": 828, "max_qp_wr": 8192, "max_rd_atomic": 16,
        "latency_ns": 900, "link_gbps": 400, "doorbell_ns": 120, "request_ns": 10,
        "server": {
          "socket 0": {"holds": ["switch 0", "switch 1", "switch 2", "switch 3"]},
          "socket 1": {"holds": ["switch 4", "switch 5", "switch 6", "switch 7"]},
          "switch 0": {"holds": ["port 1", "gpu 0"]},
          "switch 1": {"holds": ["port 2", "gpu 1"]},
          "switch 2": {"holds": ["port 3", "gpu 2"]},
          "switch 3": {"holds": ["port 4", "gpu 3"]},
          "switch 4": {"holds": ["port 5", "gpu 4"]},
          "switch 5": {"holds": ["port 6", "gpu 5"]},
          "switch 6": {"holds": ["port 7", "gpu 6"]},
          "switch 7": {"holds": ["port 8", "gpu 7"]}}})"},
      {"server-shared", "a made-up server of 8 ports and 8 GPUs, with two of each behind one PCIe uplink",
       R"({
        "max_inline": 828, "max_qp_wr": 8192, "max_rd_atomic": 16,
        "latency_ns": 900, "link_gbps": 200, "doorbell_ns": 120, "request_ns": 10,
        "server": {
          "socket 0": {"holds": ["switch 0", "switch 1"],
                       "max_speed": 16, "memory_gbps": 1600, "link_gbps": 180, "peer_gbps": 150},
          "socket 1": {"holds": ["switch 2", "switch 3"],
                       "max_speed": 16, "memory_gbps": 1600, "link_gbps": 180, "peer_gbps": 150},
          "switch 0": {"holds": ["gpu 0", "gpu 1", "port 3", "port 4"]},
          "switch 1": {"holds": ["gpu 2", "gpu 3", "port 1", "port 2"]},
          "switch 2": {"holds": ["gpu 4", "gpu 5", "port 7", "port 8"]},
          "switch 3": {"holds": ["gpu 6", "gpu 7", "port 5", "port 6"]}}})"},
  });
  return profiles;
}

}  // namespace simnic

const char* rdmabench_simnic_profiles() {
  static const std::string lines = [] {
    std::string text;
    for (const auto& profile : simnic::builtin_profiles()) {
      text.append(profile.name).append("\t").append(profile.description).append("\n");
    }
    return text;
  }();
  return lines.c_str();
}
