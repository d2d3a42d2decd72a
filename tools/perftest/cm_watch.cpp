#include "tools/perftest/cm_watch.hpp"

#include <fmt/format.h>

#include "common/descriptor.hpp"
#include "common/error.hpp"
#include "harness/control/meet.hpp"

namespace rdmabench::stand_in {

CmWatch::CmWatch(int port) : channel_(rdma_create_event_channel()) {
  rdma_cm_id* id = nullptr;
  if (!channel_ || rdma_create_id(channel_.get(), &id, nullptr, RDMA_PS_TCP) != 0) return;
  id_.reset(id);
  set_nonblocking(channel_->fd);
  sockaddr_in any{.sin_family = AF_INET, .sin_port = htobe16(port)};
  if (rdma_bind_addr(id, reinterpret_cast<sockaddr*>(&any)) != 0 || rdma_listen(id, 1) != 0) id_.reset();
}

void CmWatch::check() const {
  rdma_cm_event* event = nullptr;
  if (!id_ || rdma_get_cm_event(channel_.get(), &event) != 0) return;
  const CmIdHandle caller(event->event == RDMA_CM_EVENT_CONNECT_REQUEST ? event->id : nullptr);
  rdma_ack_cm_event(event);
  if (!caller) return;
  rdma_reject(caller.get(), nullptr, 0);
  throw RunEnded(fmt::format("the client that called through rdma_cm {}", perftest_is_no_peer));
}

}  // namespace rdmabench::stand_in
