#include "tests/cards/mlx5/devx.hpp"

#include <rdma/mlx5_user_ioctl_cmds.h>

#include "tests/cards/mlx5/connectx.hpp"
#include "tests/cards/qp_commands.hpp"

namespace cards::mlx5 {
namespace {

constexpr uint16_t query_hca_cap = 0x100;
constexpr uint16_t rts_to_rts = 0x505;
constexpr uint16_t query_qp_context = 0x50b;
constexpr uint16_t query_dct_context = 0x713;
constexpr uint16_t current_general_caps = 1;

// Bits are numbered from the top of the first byte: the place of the struct in the command or the response,
// plus the field's.
struct Field {
  size_t first_bit;
  size_t bits = 1;

  size_t end_byte() const { return (first_bit + bits + 7) / 8; }
};

constexpr Field command_opcode{0, 16};
constexpr Field command_modifier{0x30, 16};
constexpr Field can_report_order{0x80 + 0x62};
constexpr Field has_qp_extension{0x80 + 0x122};
constexpr Field log_dc_requester_reads{0x80 + 0x12a, 6};
constexpr Field log_dc_responder_reads{0x80 + 0x13a, 6};
constexpr Field qp_data_in_order{0xc0 + 0x5a};
constexpr Field dct_data_in_order{0x80 + 0x1d};
constexpr Field extension_mask{0x840, 64};
constexpr Field stream_to_reset{0x880 + 0x10, 16};
constexpr uint64_t only_stream_reset = 1;

uint64_t read_field(Bytes bytes, const Field& field) {
  if (bytes.size() < field.end_byte())
    forbid(EINVAL, "a firmware command of {} B is too short", bytes.size());
  uint64_t value = 0;
  for (size_t bit = field.first_bit; bit < field.first_bit + field.bits; ++bit)
    value = value << 1 | (std::to_integer<uint64_t>(bytes[bit / 8]) >> (7 - bit % 8) & 1);
  return value;
}

void write_field(std::span<std::byte> bytes, const Field& field, uint64_t value) {
  if (bytes.size() < field.end_byte()) forbid(EINVAL, "a firmware command has no room for its response");
  for (size_t bit = field.first_bit + field.bits; bit-- > field.first_bit; value >>= 1)
    if (value % 2 == 1) bytes[bit / 8] |= std::byte{0x80} >> bit % 8;
}

// Returns the response, cleared.
std::span<std::byte> expect_command(Bytes input, uint16_t opcode, uint16_t modifier,
                                    std::span<std::byte> output) {
  if (read_field(input, command_opcode) != opcode || read_field(input, command_modifier) != modifier) {
    refuse(EOPNOTSUPP, "firmware command {:#x} with modifier {:#x} is not emulated",
           read_field(input, command_opcode), read_field(input, command_modifier));
  }
  std::ranges::fill(output, std::byte{});
  return output;
}

void tell_capabilities(const Method& method) {
  const auto output = expect_command(method.input(MLX5_IB_ATTR_DEVX_OTHER_CMD_IN), query_hca_cap,
                                     current_general_caps, method.output(MLX5_IB_ATTR_DEVX_OTHER_CMD_OUT));
  write_field(output, can_report_order, 1);
  write_field(output, has_qp_extension, 1);
  if (!settings().has(Feature::dc)) return;
  for (const Field& field : {log_dc_requester_reads, log_dc_responder_reads})
    write_field(output, field, log_reads_at_once);
}

void tell_order(const Qp& qp, const Method& method) {
  const bool is_dct = qp.service == Service::dct;
  const auto output = expect_command(method.input(MLX5_IB_ATTR_DEVX_OBJ_QUERY_CMD_IN),
                                     is_dct ? query_dct_context : query_qp_context, 0,
                                     method.output(MLX5_IB_ATTR_DEVX_OBJ_QUERY_CMD_OUT));
  write_field(output, is_dct ? dct_data_in_order : qp_data_in_order, 1);
}

void reset_stream(Qp& qp, const Method& method) {
  const Bytes input = method.input(MLX5_IB_ATTR_DEVX_OBJ_MODIFY_CMD_IN);
  expect_command(input, rts_to_rts, 0, method.output(MLX5_IB_ATTR_DEVX_OBJ_MODIFY_CMD_OUT));
  if (read_field(input, extension_mask) != only_stream_reset)
    refuse(EOPNOTSUPP, "the firmware changes nothing in a QP but a stream's state");
  const uint64_t stream = read_field(input, stream_to_reset);
  if (qp.state() != IBV_QPS_RTS || stream >= qp.streams)
    refuse(EINVAL, "QP {:#x} is not in RTS, or has no stream {}", qp.handle, stream);
  qp.failed_streams.erase(stream);
}

}  // namespace

bool answer_devx(const Card& card, const Context& context, const Method& method) {
  if (method.is(MLX5_IB_OBJECT_DEVX, MLX5_IB_METHOD_DEVX_OTHER)) {
    tell_capabilities(method);
  } else if (method.is(MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_QUERY)) {
    tell_order(qp_of(card, context, method.value(MLX5_IB_ATTR_DEVX_OBJ_QUERY_HANDLE)), method);
  } else if (method.is(MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_MODIFY)) {
    reset_stream(qp_of(card, context, method.value(MLX5_IB_ATTR_DEVX_OBJ_MODIFY_HANDLE)), method);
  } else {
    return false;
  }
  return true;
}

}  // namespace cards::mlx5
