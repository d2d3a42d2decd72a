#include "harness/verbs/flushing_read.hpp"

#include <fmt/format.h>

#include <thread>

#include "common/clock.hpp"
#include "common/error.hpp"
#include "harness/verbs/faults.hpp"
#include "harness/verbs/registration.hpp"

namespace rdmabench {
namespace {

constexpr uint32_t flushed_bytes = 8;

// On iWARP the answer to a READ arrives as a tagged write.
RegionSpec sink_of_flush(const Port& port) {
  const unsigned tagged = port.is_iwarp() ? IBV_ACCESS_REMOTE_WRITE : 0;
  return {.access = IBV_ACCESS_LOCAL_WRITE | tagged};
}

// The provider must not ring the thread's own doorbell register, whose halves direct posting keeps track of.
ThreadContextOptions apart_from(const ThreadContext& context) {
  ThreadContextOptions options = context.options();
  options.connection.isolation = Isolation::shared;
  return options;
}

QpSpec qp_of_flush(const Port& port) {
  return {.transport = &port.capabilities().usual_transport(),
          .send_depth = 1,
          .operations = {Op::read},
          .remote_access = IBV_ACCESS_REMOTE_READ};
}

PostApi post_api_of_flush(const QpSpec& qp) {
  return qp.transport->needs_wr_api.contains(Op::read) ? PostApi::wr : PostApi::post_send;
}

}  // namespace

FlushingRead::FlushingRead(const ThreadContext& context, const Memory& memory)
    : context_(context.port(), apart_from(context)),
      address_(reinterpret_cast<uint64_t>(memory.data())),
      source_(register_memory(context_, memory, address_, flushed_bytes, IBV_ACCESS_REMOTE_READ)),
      sink_(context_, sink_of_flush(context.port())),
      cq_(context_.create_cq(4, {})),
      qp_(qp_of_flush(context.port())),
      qps_(context_, qp_, {.send_cq = cq_.get(), .recv_cq = cq_.get(), .post_api = post_api_of_flush(qp_)},
           address_),
      post_(calls_for(context_.device(), qp_, {.post_api = post_api_of_flush(qp_)}).post_send) {
  qps_.connect();
  const PortChoice& own = context.port().choice();
  if (!qp_.transport->connected)
    handle_ = context_.create_address(address_of_peer(own, own, context_.connection()), own);
}

void FlushingRead::flush() const {
  ibv_sge buffer{sink_.address(0), flushed_bytes, sink_.local_key()};
  ibv_send_wr request{
      .sg_list = &buffer, .num_sge = 1, .opcode = IBV_WR_RDMA_READ, .send_flags = IBV_SEND_SIGNALED};
  request.wr.rdma = {address_, source_->rkey};
  address_request(request, *qp_.transport, {handle_.get(), qps_.far()->qp_num});
  post_or_fail(post_, qps_.near(), &request);
  const Deadline end = deadline_in(context_.options().timeout);
  ibv_wc completion{};
  int found = 0;
  while ((found = ibv_poll_cq(cq_.get(), 1, &completion)) == 0 && !has_passed(end)) {
    context_.options().keep_going();
    if (Clock::get().driver != nullptr) {
      Clock::get().wait_driven();
    } else {
      std::this_thread::yield();
    }
  }
  if (found < 0) fail_poll();
  if (found > 0 && completion.status == IBV_WC_SUCCESS) return;
  throw Failure(fmt::format(
      "the NIC could not READ from {} to flush its writes ({}); suspect ACS, the IOMMU or the chipset, and "
      "run "
      "'rdmabench doctor'",
      context_.options().memory, found == 0 ? "no completion" : ibv_wc_status_str(completion.status)));
}

}  // namespace rdmabench
