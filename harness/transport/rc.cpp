#include "harness/transport/transport.hpp"

namespace rdmabench {
namespace {

const RegisterTransport reliable_connection({
    .name = "rc",
    .qp_type = IBV_QPT_RC,
    .operations = {Op::write, Op::read, Op::send, Op::write_imm, Op::send_imm, Op::fetch_add,
                   Op::compare_swap},
    .reliable = true,
    .on_iwarp = true,
    .cm_port_space = RDMA_PS_TCP,
});

}  // namespace
}  // namespace rdmabench
