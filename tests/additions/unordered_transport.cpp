// A transport with SRD's rule that every request is signalled, on QPs that any device has.

#include "harness/transport/transport.hpp"

namespace rdmabench::unordered {
namespace {

int post_if_signalled(ibv_qp* qp, ibv_send_wr* list, ibv_send_wr** refused) {
  for (ibv_send_wr* request = list; request != nullptr; request = request->next) {
    if ((request->send_flags & IBV_SEND_SIGNALED) != 0) continue;
    *refused = request;
    return EINVAL;
  }
  return ibv_post_send(qp, list, refused);
}

const RegisterTransport transport({
    .name = "unordered",
    .qp_type = IBV_QPT_RC,
    .operations = {Op::write, Op::read, Op::send},
    .reliable = true,
    .ordered = false,
    .post_send = post_if_signalled,
});

}  // namespace
}  // namespace rdmabench::unordered
