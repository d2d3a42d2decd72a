#include "harness/transport/transport.hpp"

namespace rdmabench {
namespace {

void address_datagram(ibv_send_wr& request, ibv_ah* handle, uint32_t remote_qp) {
  request.wr.ud = {handle, remote_qp, datagram_qkey};
}

const RegisterTransport unreliable_datagram({
    .name = "ud",
    .qp_type = IBV_QPT_UD,
    .operations = {Op::send, Op::send_imm},
    .connected = false,
    .single_packet = true,
    .header_bytes = sizeof(ibv_grh),
    .cm_port_space = RDMA_PS_UDP,
    .address = address_datagram,
});

}  // namespace
}  // namespace rdmabench
