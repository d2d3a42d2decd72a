#include "harness/transport/transport.hpp"

namespace rdmabench {
namespace {

const RegisterTransport unreliable_connection({
    .name = "uc",
    .qp_type = IBV_QPT_UC,
    .operations = {Op::write, Op::send, Op::write_imm, Op::send_imm},
});

}  // namespace
}  // namespace rdmabench
