#include "tests/cards/mlx5/wqe.hpp"

#include <infiniband/mlx5dv.h>

#include "tests/cards/command.hpp"
#include "tests/cards/mlx5/connectx.hpp"

namespace cards::mlx5 {
namespace {

struct Opcode {
  uint8_t code;
  Operation operation;
  bool has_immediate;
};

constexpr auto opcodes = std::to_array<Opcode>({
    {MLX5_OPCODE_NOP, Operation::nothing, false},
    {MLX5_OPCODE_SEND, Operation::send, false},
    {MLX5_OPCODE_SEND_IMM, Operation::send, true},
    {MLX5_OPCODE_RDMA_WRITE, Operation::write, false},
    {MLX5_OPCODE_RDMA_WRITE_IMM, Operation::write, true},
    {MLX5_OPCODE_RDMA_READ, Operation::read, false},
    {MLX5_OPCODE_ATOMIC_CS, Operation::compare_swap, false},
    {MLX5_OPCODE_ATOMIC_FA, Operation::fetch_add, false},
});

struct XrcSegment {
  uint32_t srq_number;
  std::array<uint8_t, 12> reserved;
};

struct Flaw {
  std::string text;
};

class WqeParser {
 public:
  WqeParser(Bytes wqe, const Port& port, Request& request)
      : rest_(wqe), port_(port), request_(request), header_(request.header) {}

  void parse(Service service) {
    const WqeHead head(rest_);
    const auto control = take<mlx5_wqe_ctrl_seg>("control segment");
    const auto* opcode = std::ranges::find(opcodes, head.opcode, &Opcode::code);
    if (opcode == opcodes.end() || head.opcode_modifier != 0) {
      throw Flaw{
          fmt::format("has the unknown opcode {:#x} with modifier {:#x}", head.opcode, head.opcode_modifier)};
    }
    request_.signalled = (control.fm_ce_se & MLX5_WQE_CTRL_CQ_UPDATE) != 0;
    request_.fenced = (control.fm_ce_se & MLX5_WQE_CTRL_FENCE) != 0;
    header_.operation = opcode->operation;
    header_.solicited = (control.fm_ce_se & MLX5_WQE_CTRL_SOLICITED) != 0;
    header_.has_immediate = opcode->has_immediate;
    header_.immediate = control.imm;
    if (header_.operation == Operation::nothing) return;
    if (header_.fetches() && head.size > largest_read_wqe)
      throw Flaw{fmt::format("fetches, and is longer than {} B", largest_read_wqe)};
    if (service == Service::dci) request_.stream = be16toh(control.dci_stream_channel_id);
    if (service == Service::ud || service == Service::dci) take_address_vector();
    if (service == Service::xrc_send) header_.srq_number = be32toh(take<XrcSegment>("SRQ number").srq_number);
    if (service != Service::ud && header_.operation != Operation::send) take_remote_address();
    while (!rest_.empty()) take_data();
  }

 private:
  template <typename Struct>
  Struct take(const char* name) {
    if (rest_.size() < sizeof(Struct))
      throw Flaw{fmt::format("has a ds that leaves no room for its {}", name)};
    const auto value = read_struct<Struct>(rest_);
    rest_ = rest_.subspan(sizeof value);
    return value;
  }

  void take_remote_address() {
    const auto remote = take<mlx5_wqe_raddr_seg>("remote address");
    header_.remote_address = be64toh(remote.raddr);
    header_.remote_key = be32toh(remote.rkey);
    if (!header_.is_atomic()) return;
    const auto operands = take<mlx5_wqe_atomic_seg>("operands");
    header_.swap_or_add = be64toh(operands.swap_add);
    header_.compare = be64toh(operands.compare);
  }

  void take_address_vector() {
    const auto vector = take<mlx5_wqe_av>("address vector");
    const uint32_t destination = be32toh(vector.dqp_dct);
    const uint32_t routing = be32toh(vector.grh_gid_fl);
    // Without this bit the card would take the last 32 bytes of the vector for data segments.
    if ((destination & MLX5_EXTENDED_UD_AV) == 0)
      throw Flaw{"has an address vector that is not marked extended"};
    header_.destination_qp = destination & 0xffffff;
    header_.qkey = be32toh(vector.key.qkey.qkey);
    header_.dc_key = be64toh(vector.key.dc_key);
    Path& path = header_.path;
    std::ranges::copy(vector.rgid, path.dgid);
    path.flow_label = routing & 0xfffff;
    path.sgid_index = routing >> 20 & 0xff;
    path.hop_limit = vector.hop_limit;
    path.traffic_class = vector.tclass;
    path.is_global = port_.is_roce() ? 1 : routing >> 30 & 1;
    path.sl = (vector.stat_rate_sl & 0xf) >> (port_.is_roce() ? 1 : 0);
    path.dlid = be16toh(vector.rlid);
    if (path.is_global != 0 && path.sgid_index >= port_.gid_count())
      throw Flaw{fmt::format("has an address vector that names GID {}, which is empty", path.sgid_index)};
    if (!port_.is_roce()) {
      if (path.dlid == 0) throw Flaw{"has an address vector without a LID"};
      return;
    }
    if (!std::ranges::equal(vector.rmac, Port::mac))
      throw Flaw{"has an address vector without the MAC address that the kernel resolved"};
    // On RoCE v2 the LID's field holds the UDP source port.
    constexpr uint16_t lowest_source_port = 0xc000;
    if (port_.gid(path.sgid_index).is_roce_v2 && path.dlid < lowest_source_port)
      throw Flaw{"has an address vector without a UDP source port"};
  }

  void take_data() {
    const uint32_t count = be32toh(read_struct<uint32_t>(rest_));
    if ((count & MLX5_INLINE_SEG) == 0) {
      request_.segments.push_back(read_data_segment(rest_));
      rest_ = rest_.subspan(segment_size);
      return;
    }
    const uint32_t length = count & ~MLX5_INLINE_SEG;
    const size_t padded = (sizeof count + length + segment_size - 1) / segment_size * segment_size;
    if (padded > rest_.size())
      throw Flaw{fmt::format("has a ds that leaves no room for its {} B of inline data", length)};
    request_.segments.push_back({.length = length, .inline_data = rest_.data() + sizeof count});
    rest_ = rest_.subspan(padded);
  }

  Bytes rest_;
  const Port& port_;
  Request& request_;
  Header& header_;
};

}  // namespace

WqeHead::WqeHead(Bytes bytes) {
  const uint64_t bits = be64toh(read_struct<uint64_t>(bytes));
  opcode_modifier = bits >> 56;
  index = bits >> 40;
  opcode = bits >> 32;
  qp_number = bits >> 8 & 0xffffff;
  size = (bits & 0xff) * segment_size;
}

Segment read_data_segment(Bytes bytes) {
  const auto data = read_struct<mlx5_wqe_data_seg>(bytes);
  // A count of 0 means 2 GiB, so an empty message has no data segment at all.
  const uint32_t count = be32toh(data.byte_count);
  return {.key = be32toh(data.lkey), .address = be64toh(data.addr), .length = count == 0 ? 1U << 31 : count};
}

void parse_wqe(Bytes wqe, Service service, const Port& port, Request& request) {
  try {
    WqeParser(wqe, port, request).parse(service);
  } catch (const Flaw& flaw) {
    request.flaw = flaw.text;
  }
}

}  // namespace cards::mlx5
