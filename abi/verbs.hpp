#pragma once

// What libibverbs gained after rdma-core 28, declared here so that a program built with old headers loses
// nothing on a newer host. Released layouts never change, and abi_test.cpp compares these with the real ones.

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>

struct ibv_ece;
struct ibv_gid_entry;

// Each is weak, and so null where the host's library is older than the release named. Test it before a call.
// NOLINTBEGIN(readability-redundant-declaration,bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {
// rdma-core 32
[[gnu::weak]] int _ibv_query_gid_ex(ibv_context* context, uint32_t port_num, uint32_t gid_index,
                                    ibv_gid_entry* entry, uint32_t flags, size_t entry_size);
[[gnu::weak]] ssize_t _ibv_query_gid_table(ibv_context* context, ibv_gid_entry* entries, size_t max_entries,
                                           uint32_t flags, size_t entry_size);
// rdma-core 34
[[gnu::weak]] ibv_mr* ibv_reg_dmabuf_mr(ibv_pd* pd, uint64_t offset, size_t length, uint64_t iova, int fd,
                                        int access);
// rdma-core 36
[[gnu::weak]] int ibv_query_qp_data_in_order(ibv_qp* qp, ibv_wr_opcode op, uint32_t flags);
}
// NOLINTEND(readability-redundant-declaration,bugprone-reserved-identifier,readability-identifier-naming)

namespace verbs_abi {

// ibv_gid_type
enum class GidType : uint32_t { ib, roce_v1, roce_v2 };

// ibv_gid_entry
struct GidEntry {
  ibv_gid gid;
  uint32_t gid_index;
  uint32_t port_num;
  GidType gid_type;
  uint32_t ndev_ifindex;
};

// Of ibv_device_attr_ex::phys_port_cnt_ex. In old headers that is the padding at the struct's end.
constexpr size_t port_count_offset = offsetof(ibv_device_attr_ex, xrc_odp_caps) + sizeof(uint32_t);
static_assert(port_count_offset + sizeof(uint32_t) <= sizeof(ibv_device_attr_ex));

}  // namespace verbs_abi
