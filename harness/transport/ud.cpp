#include "harness/transport/transport.hpp"

namespace rdmabench {
namespace {

void address_datagram(ibv_send_wr& request, const Destination& destination) {
  request.wr.ud = {destination.handle, destination.number, datagram_qkey};
}

const RegisterTransport unreliable_datagram({
    .name = "ud",
    .qp_type = IBV_QPT_UD,
    .operations = {Op::send, Op::send_imm},
    .connected = false,
    .single_packet = true,
    .header_bytes = sizeof(ibv_grh),
    .mlx5_address_bytes = 48,
    .cm_port_space = RDMA_PS_UDP,
    .address = address_datagram,
});

}  // namespace
}  // namespace rdmabench
