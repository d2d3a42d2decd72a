// What the simulated NIC offers, how fast it is and how it fails.
#pragma once

#include <infiniband/verbs.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "abi/verbs.hpp"
#include "simnic/anomaly.hpp"
#include "simnic/server.hpp"

namespace simnic {

using verbs_abi::GidType;

constexpr uint32_t gid_table_length = 256;
constexpr uint32_t max_sges = 4;
constexpr uint32_t max_message_bytes = 1U << 30;

struct GidEntry {
  uint32_t index = 0;
  ibv_gid gid{};
  GidType type = GidType::roce_v2;
  std::string netdev;
};

// The defaults are the `ideal` profile.
struct Profile {
  std::string source;  // the built-in name or the path
  bool moves_data = true;

  std::string firmware = "1.0.0";
  std::string board_id = "SIMULATED";
  uint8_t link_layer = IBV_LINK_LAYER_INFINIBAND;
  uint32_t ports = 1;
  uint32_t mtu = 4096;
  uint32_t vendor_id = 0;
  uint32_t vendor_part_id = 0;
  uint32_t max_msg_sz = max_message_bytes;
  uint32_t max_sge = max_sges;
  uint32_t max_inline = 1024;
  uint32_t max_qp_wr = 32768;
  uint32_t max_cqe = 4194303;
  uint32_t max_rd_atomic = 128;
  std::vector<Transport> transports = {Transport::rc, Transport::uc, Transport::ud};
  uint32_t dci_streams = 1;
  bool srd_read = true;
  bool srd_write = true;
  bool atomics = true;
  bool srq = true;
  bool wr_api = true;
  bool thread_domains = true;
  bool extended_cq = true;
  bool timestamps = true;
  bool dma_buf = true;
  bool rdma_cm = true;
  bool signal_all_required = false;
  bool relaxed_ordering_required = false;
  bool ignores_inline = false;
  bool reports_max_msg_sz = true;
  bool copy_payloads = true;
  bool memlock = false;
  std::optional<uint64_t> memlock_bytes;
  std::optional<std::vector<GidEntry>> gids;
  Server server;

  double latency_ns = 0;
  double link_gbps = 0;           // 0: no limit
  std::vector<double> port_gbps;  // in its place, where each port has its own
  double doorbell_ns = 0;
  double request_ns = 0;
  double srd_jitter_ns = 0;
  double dc_reconnect_ns = 0;
  double launch_spread = 0;
  double rate_spread = 0;
  uint32_t qp_cache_entries = 0;  // 0: every QP fits
  double qp_cache_miss_ns = 0;
  uint32_t region_cache_entries = 0;
  double region_cache_miss_ns = 0;
  uint32_t page_cache_entries = 0;
  double page_cache_miss_ns = 0;
  uint64_t stall_every = 0;  // requests; 0: never
  double stall_ns = 0;
  std::vector<Anomaly> anomalies;

  double loss = 0;
  double corrupt = 0;
  double lost_updates = 0;
  std::optional<uint64_t> fail_after;
  std::optional<uint64_t> event_after;
  uint64_t seed = 1;

  [[nodiscard]] bool ethernet() const { return link_layer == IBV_LINK_LAYER_ETHERNET; }
  [[nodiscard]] bool infiniband() const { return link_layer == IBV_LINK_LAYER_INFINIBAND; }
  [[nodiscard]] bool offers(Transport transport) const {
    return std::ranges::count(transports, transport) > 0;
  }
  // Then the device as a whole has SRD's limits on READ and WRITE.
  [[nodiscard]] bool has_rdma_only_on_srd() const {
    return offers(Transport::srd) && std::ranges::all_of(transports, has_qkey);
  }
  [[nodiscard]] double link_gbps_of(uint8_t port) const {
    return port_gbps.empty() ? link_gbps : port_gbps[port - 1];
  }
};

struct BuiltinProfile {
  std::string_view name;
  std::string_view description;
  std::string_view json;
};

std::span<const BuiltinProfile> builtin_profiles();

// The name or path that the environment gives.
std::string chosen_profile();

// Throws std::runtime_error with the cause and remedy.
Profile load_profile(const std::string& name_or_path);

}  // namespace simnic
