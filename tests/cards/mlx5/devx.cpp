#include "tests/cards/mlx5/devx.hpp"

#include <rdma/mlx5_user_ioctl_cmds.h>

namespace cards::mlx5 {
namespace {

constexpr uint16_t query_hca_cap = 0x100;
constexpr uint16_t query_qp = 0x50b;
constexpr uint16_t current_general_caps = 1;
// Bits are numbered from the top of the first byte: the place of the struct in the response, plus the
// field's.
constexpr size_t can_report_order_bit = 0x80 + 0x62;
constexpr size_t data_in_order_bit = 0xc0 + 0x5a;

void answer_with_bit(Bytes input, uint16_t opcode, uint16_t modifier, std::span<std::byte> output,
                     size_t bit) {
  const uint64_t head = be64toh(read_struct<uint64_t>(input));
  if (head >> 48 != opcode || (head & 0xffff) != modifier || output.size() <= bit / 8)
    refuse(EOPNOTSUPP, "firmware command {:#x} with modifier {:#x} is not emulated", head >> 48,
           head & 0xffff);
  std::ranges::fill(output, std::byte{});
  output[bit / 8] = std::byte{0x80} >> bit % 8;
}

}  // namespace

bool answer_devx(const Card& card, const Context& context, const Method& method) {
  if (method.is(MLX5_IB_OBJECT_DEVX, MLX5_IB_METHOD_DEVX_OTHER)) {
    answer_with_bit(method.input(MLX5_IB_ATTR_DEVX_OTHER_CMD_IN), query_hca_cap, current_general_caps,
                    method.output(MLX5_IB_ATTR_DEVX_OTHER_CMD_OUT), can_report_order_bit);
    return true;
  }
  if (!method.is(MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_QUERY)) return false;
  card.qps.get(context, method.value(MLX5_IB_ATTR_DEVX_OBJ_QUERY_HANDLE));
  answer_with_bit(method.input(MLX5_IB_ATTR_DEVX_OBJ_QUERY_CMD_IN), query_qp, 0,
                  method.output(MLX5_IB_ATTR_DEVX_OBJ_QUERY_CMD_OUT), data_in_order_bit);
  return true;
}

}  // namespace cards::mlx5
