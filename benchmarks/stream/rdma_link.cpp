#include <cstring>

#include "benchmarks/stream/link.hpp"
#include "harness/verbs/addressed_recv_queue.hpp"
#include "harness/verbs/addressed_send_queue.hpp"

namespace rdmabench {
namespace {

// A send is a WRITE and a SEND, of which the second is signalled.
constexpr uint32_t requests_per_send = 2;

// The control region has each QP's notes to send, and then the buffers of the RECVs.
class RdmaLink final : public Link {
 public:
  RdmaLink(const ThreadContext& context, const Endpoint& endpoint, const LinkShape& shape,
           const Region& memory)
      : shape_(shape),
        is_iwarp_(context.port().is_iwarp()),
        channel_(*endpoint.channel()),
        notes_(*endpoint.control()),
        memory_(memory),
        remote_(endpoint.peer(0).info.inbox),
        posted_(shape.qps),
        senders_(endpoint, queue_shape(endpoint)),
        receivers_(endpoint, queue_shape(endpoint), &notes_, sizeof(Sealed),
                   uint64_t{shape.qps} * shape.sends) {}

  void send(uint32_t qp, const Note& note, uint64_t offset, uint64_t bytes) override {
    const uint64_t slot = uint64_t{qp} * shape_.sends + posted_[qp]++ % shape_.sends;
    const Sealed sealed = seal(note);
    std::memcpy(notes_.slot(slot), &sealed, sizeof sealed);
    senders_.post_signalled(senders_[qp], bytes > 0 ? 2 : 1, [&](ibv_send_wr& request) {
      if ((request.send_flags & IBV_SEND_SIGNALED) != 0) {
        request.opcode = IBV_WR_SEND;
        *request.sg_list = {notes_.address(slot), sizeof sealed, notes_.local_key()};
      } else {
        request.opcode = IBV_WR_RDMA_WRITE;
        *request.sg_list = {memory_.address(0) + offset, static_cast<uint32_t>(bytes), memory_.local_key()};
        request.wr.rdma = {remote_.address + offset, remote_.key()};
      }
    });
  }

  uint32_t unfinished(uint32_t qp) const override { return senders_[qp].outstanding() / requests_per_send; }

  bool finishing_proves_arrival() const override { return !is_iwarp_; }

  bool poll() override {
    const bool finished = senders_.poll() > 0;
    const auto completions = receivers_.poll();
    for (const ibv_wc& completion : completions) {
      RecvSlot& slot = AddressedRecvQueues::slot_of(completion);
      Sealed sealed;
      std::memcpy(&sealed, slot.end - sizeof sealed, sizeof sealed);
      slot.give_back();
      deliver(sealed);
    }
    return finished || !completions.empty();
  }

  void sleep(Deadline until, int descriptor) override { channel_.sleep(until, descriptor); }

 private:
  // An extended poll takes only one completion on some providers.
  static QueueShape queue_shape(const Endpoint& endpoint) {
    return {.postlist = requests_per_send,
            .signal_every = requests_per_send,
            .depth = endpoint.spec().paired.send_depth,
            .poll_batch = endpoint.spec().options.cq.extended ? 1U : 32U};
  }

  LinkShape shape_;
  bool is_iwarp_;
  CompletionChannel& channel_;
  const Region& notes_;
  const Region& memory_;
  const RegionName& remote_;
  std::vector<uint64_t> posted_;  // by QP
  AddressedSendQueues senders_;
  AddressedRecvQueues receivers_;
};

}  // namespace

EndpointSpec rdma_link_spec(const LinkShape& shape, const Transport& transport, QueueOptions options) {
  options.events = true;
  // The calling end is sent notes on its first QP only.
  const uint32_t recv_depth = shape.receives * (options.srq && !shape.calls ? shape.qps : 1);
  EndpointSpec spec{.peers = {{shape.qps}},
                    .paired = {.transport = &transport,
                               .send_depth = requests_per_send * shape.sends,
                               .recv_depth = recv_depth,
                               .operations = {Op::write, Op::send},
                               .mixed = true,
                               .remote_access = shape.calls ? 0U : unsigned{IBV_ACCESS_REMOTE_WRITE}},
                    .calls = shape.calls,
                    .separate_cqs = true,
                    .options = options};
  spec.control = {.slots = uint64_t{shape.qps} * shape.sends + spec.recv_completions()};
  return spec;
}

std::unique_ptr<Link> make_rdma_link(const ThreadContext& context, const Endpoint& endpoint,
                                     const LinkShape& shape, const Region& memory) {
  return std::make_unique<RdmaLink>(context, endpoint, shape, memory);
}

}  // namespace rdmabench
