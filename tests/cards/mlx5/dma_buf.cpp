#include "tests/cards/mlx5/dma_buf.hpp"

#include <rdma/ib_user_ioctl_cmds.h>

#include "tests/cards/regions.hpp"

namespace cards::mlx5 {
namespace {

// Linux 6.12 added these, so Debian 12's headers lack them.
constexpr uint16_t first_driver_id = 1U << UVERBS_ID_NS_SHIFT;
constexpr uint16_t method_data_direct_path = first_driver_id + 1;
constexpr uint16_t attribute_path = first_driver_id;
constexpr uint16_t attribute_mlx5_access = first_driver_id;
constexpr uint64_t access_data_direct = 1;

void tell_data_direct_path(const Method& method) {
  const std::string& path = settings().data_direct;
  if (path.empty()) refuse(ENODEV, "there is no data-direct function");
  const std::span<std::byte> room = method.output(attribute_path);
  if (room.size() <= path.size()) refuse(ENOSPC, "the data-direct path does not fit in {} B", room.size());
  std::memcpy(room.data(), path.c_str(), path.size() + 1);
}

}  // namespace

bool answer_dma_buf(Card& card, Context& context, const Method& method) {
  if (!settings().dma_buf) return false;
  if (method.is(UVERBS_OBJECT_DEVICE, method_data_direct_path)) {
    tell_data_direct_path(method);
    return true;
  }
  if (!method.is(UVERBS_OBJECT_MR, UVERBS_METHOD_REG_DMABUF_MR)) return false;
  const uint64_t access =
      method.has(attribute_mlx5_access) ? read_struct<uint64_t>(method.input(attribute_mlx5_access)) : 0;
  if (access > access_data_direct)
    forbid(EINVAL, "a dma-buf region has the unknown mlx5 flags {:#x}", access);
  if (access == access_data_direct && settings().data_direct.empty())
    refuse(EINVAL, "there is no data-direct function");
  register_dma_buf(card, context, method, access == access_data_direct);
  return true;
}

}  // namespace cards::mlx5
