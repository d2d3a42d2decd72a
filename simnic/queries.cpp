// What the device, its ports and their GID and pkey tables report.
#include <endian.h>

#include <bit>
#include <cstdio>
#include <cstring>

#include "simnic/context.hpp"

using namespace simnic;

namespace {

constexpr std::array<uint16_t, 4> pkeys = {0xffff, 0x8001, 0x8002, 0x8003};

// The slowest standard link that carries the profile's rate.
void describe_link(double gbps, ibv_port_attr& port) {
  struct Link {
    double gbps;
    uint8_t width_code;
    uint8_t speed_code;
  };
  constexpr std::array<Link, 8> links = {{{10, 1, 8},
                                          {25, 1, 32},
                                          {40, 2, 8},
                                          {50, 1, 64},
                                          {100, 2, 32},
                                          {200, 2, 64},
                                          {400, 2, 128},
                                          {800, 4, 128}}};
  const auto* link =
      std::ranges::find_if(links, [&](const Link& each) { return gbps > 0 && each.gbps >= gbps; });
  if (link == links.end()) link = &links.back();
  port.active_width = link->width_code;
  port.active_speed = link->speed_code;
}

int query_port(ibv_context* /*context*/, uint8_t port, ibv_port_attr* out, size_t out_size) {
  if (!nic().has_port(port)) return EINVAL;
  constexpr uint8_t polling = 2;
  constexpr uint8_t link_up = 5;
  const Profile& profile = nic().profile;
  ibv_port_attr attributes{
      .state = IBV_PORT_ACTIVE,
      .max_mtu = IBV_MTU_4096,
      .active_mtu = static_cast<ibv_mtu>(std::bit_width(profile.mtu / 256)),
      .gid_tbl_len = gid_table_length,
      .max_msg_sz = profile.reports_max_msg_sz ? profile.max_msg_sz : 0,
      .pkey_tbl_len = pkeys.size(),
      .max_vl_num = 1,
      .phys_state = link_up,
      .link_layer = profile.link_layer,
  };
  if (profile.infiniband()) {
    attributes.lid = nic().tables.lid(port);
    attributes.sm_lid = 1;
  }
  if (nic().tables.ports[port].down) {
    attributes.state = IBV_PORT_DOWN;
    attributes.phys_state = polling;
  }
  describe_link(profile.link_gbps_of(port), attributes);
  copy_out(attributes, out, out_size);
  nic().write_counter_files(port);
  return 0;
}

int query_device_ex(ibv_context* context, const ibv_query_device_ex_input* /*input*/, ibv_device_attr_ex* out,
                    size_t out_size) {
  ibv_device_attr_ex attributes{};
  const uint32_t ports = nic().profile.ports;
  std::memcpy(reinterpret_cast<std::byte*>(&attributes) + verbs_abi::port_count_offset, &ports, sizeof ports);
  ibv_query_device(context, &attributes.orig_attr);
  if (nic().profile.timestamps) {
    attributes.completion_timestamp_mask = never / ticks_per_ns;
    attributes.hca_core_clock = ns_per_second / 1000;  // kHz
  }
  copy_out(attributes, out, out_size);
  return 0;
}

int query_clock(ibv_context* /*context*/, ibv_values_ex* values) {
  if (!nic().profile.timestamps) return EOPNOTSUPP;
  // As on mlx5, the whole cycle count is in tv_nsec.
  values->raw_clock = {0, static_cast<long>(current_time() / ticks_per_ns)};
  values->comp_mask &= IBV_VALUES_MASK_RAW_CLOCK;
  return 0;
}

bool has_gid_index(uint32_t port, uint32_t index) {
  return nic().has_port(port) && index < gid_table_length;
}

verbs_abi::GidEntry describe_gid(const GidEntry& entry, uint32_t port) {
  // The netdevs are not the host's, so their index is one that the host will not have.
  constexpr uint32_t imaginary_ifindex = 1 << 30;
  return {entry.gid, entry.index, port, entry.type, entry.netdev.empty() ? 0 : imaginary_ifindex};
}

}  // namespace

void simnic::install_query_verbs(Context& context) {
  context.query_port = query_port;
  context.query_device_ex = query_device_ex;
  context.query_rt_values = query_clock;
}

int ibv_query_device(ibv_context* /*context*/, ibv_device_attr* device_attr) {
  constexpr int plenty = 1 << 24;
  const Profile& profile = nic().profile;
  const int depth = profile.max_qp_wr;
  const int reads = profile.max_rd_atomic;
  const int sges = profile.max_sge;
  *device_attr = {
      .node_guid = nic().guid(0),
      .sys_image_guid = nic().guid(0),
      .max_mr_size = UINT64_MAX,
      .page_size_cap = ~uint64_t{4095},
      .vendor_id = profile.vendor_id,
      .vendor_part_id = profile.vendor_part_id,
      .max_qp = max_qps,
      .max_qp_wr = depth,
      .device_cap_flags = IBV_DEVICE_RC_RNR_NAK_GEN,
      .max_sge = sges,
      .max_sge_rd = profile.has_rdma_only_on_srd() ? 1 : sges,
      .max_cq = plenty,
      .max_cqe = static_cast<int>(profile.max_cqe),
      .max_mr = max_regions,
      .max_pd = plenty,
      .max_qp_rd_atom = reads,
      .max_res_rd_atom = reads * static_cast<int>(max_qps),
      .max_qp_init_rd_atom = reads,
      .atomic_cap = profile.atomics ? IBV_ATOMIC_HCA : IBV_ATOMIC_NONE,
      .max_ah = plenty,
      .max_srq = profile.srq ? plenty : 0,
      .max_srq_wr = profile.srq ? depth : 0,
      .max_srq_sge = profile.srq ? sges : 0,
      .max_pkeys = pkeys.size(),
      .phys_port_cnt = static_cast<uint8_t>(profile.ports),
  };
  if (profile.offers(Transport::xrc) && profile.srq) device_attr->device_cap_flags |= IBV_DEVICE_XRC;
  std::snprintf(device_attr->fw_ver, sizeof(device_attr->fw_ver), "%s", profile.firmware.c_str());
  return 0;
}

// The parentheses keep verbs.h's macro of the same name away.
int(ibv_query_port)(ibv_context* context, uint8_t port_num, _compat_ibv_port_attr* port_attr) {
  return query_port(context, port_num, reinterpret_cast<ibv_port_attr*>(port_attr),
                    offsetof(ibv_port_attr, flags));
}

int ibv_query_gid(ibv_context* /*context*/, uint8_t port_num, int index, ibv_gid* gid) {
  if (!has_gid_index(port_num, index)) return errno = EINVAL, -1;
  const GidEntry* entry = nic().find_gid(port_num, index);
  *gid = entry ? entry->gid : ibv_gid{};
  return 0;
}

int _ibv_query_gid_ex(ibv_context* /*context*/, uint32_t port_num, uint32_t gid_index, ibv_gid_entry* entry,
                      uint32_t flags, size_t entry_size) {
  if (flags != 0 || !has_gid_index(port_num, gid_index)) return EINVAL;
  const GidEntry* found = nic().find_gid(port_num, gid_index);
  if (!found) return ENODATA;
  copy_out(describe_gid(*found, port_num), entry, entry_size);
  return 0;
}

ssize_t _ibv_query_gid_table(ibv_context* /*context*/, ibv_gid_entry* entries, size_t max_entries,
                             uint32_t flags, size_t entry_size) {
  if (flags != 0) return -EINVAL;
  size_t count = 0;
  for (uint32_t port = 1; nic().has_port(port); ++port) {
    for (const GidEntry& entry : nic().ports[port].gids) {
      if (count == max_entries) return -EINVAL;
      copy_out(describe_gid(entry, port), reinterpret_cast<std::byte*>(entries) + count++ * entry_size,
               entry_size);
    }
  }
  return static_cast<ssize_t>(count);
}

// Private to rdma-core, whose ibv_devinfo calls it. The type is 1 for RoCE v2, else 0.
extern "C" int ibv_query_gid_type(ibv_context* /*context*/, uint8_t port_num, unsigned index, int* type) {
  if (!has_gid_index(port_num, index)) return errno = EINVAL, -1;
  const GidEntry* entry = nic().find_gid(port_num, index);
  *type = entry && entry->type == GidType::roce_v2 ? 1 : 0;
  return 0;
}

int ibv_query_pkey(ibv_context* /*context*/, uint8_t port_num, int index, __be16* pkey) {
  if (!nic().has_port(port_num) || static_cast<size_t>(index) >= pkeys.size()) return errno = EINVAL, -1;
  *pkey = htobe16(pkeys[index]);
  return 0;
}

int ibv_get_pkey_index(ibv_context* /*context*/, uint8_t port_num, __be16 pkey) {
  const auto* found = std::ranges::find(pkeys, be16toh(pkey));
  if (!nic().has_port(port_num) || found == pkeys.end()) return errno = ENOENT, -1;
  return static_cast<int>(found - pkeys.begin());
}
