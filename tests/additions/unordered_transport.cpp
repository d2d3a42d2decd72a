// A transport that promises no order, as SRD does, on QPs that any device has.

#include "harness/transport/transport.hpp"

namespace rdmabench::unordered {
namespace {

const RegisterTransport transport({
    .name = "unordered",
    .qp_type = IBV_QPT_RC,
    .operations = {Op::write, Op::read, Op::send},
    .reliable = true,
    .ordered = false,
});

}  // namespace
}  // namespace rdmabench::unordered
