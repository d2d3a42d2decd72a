#include <fmt/format.h>
#include <poll.h>

#include <cstring>

#include "benchmarks/stream/link.hpp"
#include "common/descriptor.hpp"
#include "common/error.hpp"
#include "harness/verbs/calls.hpp"
#include "harness/verbs/rights.hpp"

namespace rdmabench {
namespace {

ChannelHandle open_channel(const ThreadContext& domain) {
  ChannelHandle channel(ibv_create_comp_channel(domain.context()));
  if (!channel)
    throw Unsupported(fmt::format("no completion channel ({}); raise 'ulimit -n'", error_text(errno)));
  set_nonblocking(channel->fd);
  return channel;
}

class RdmaLink final : public Link {
 public:
  RdmaLink(const ThreadContext& domain, const LinkShape& shape, const ibv_mr& memory)
      : shape_(shape),
        is_iwarp_(domain.port().is_iwarp()),
        memory_(memory),
        send_counts_(shape.qps),
        notes_(domain, {.slots = uint64_t{shape.qps} * notes_per_qp()}, IBV_ACCESS_LOCAL_WRITE),
        channel_(open_channel(domain)),
        cq_(domain.create_cq(int64_t{shape.qps} * (2 * shape.sends + shape.receives), channel_.get())),
        qps_(domain,
             {.count = shape.qps,
              .send_depth = 2 * shape.sends,
              .receive_depth = shape.receives,
              .access = shape.calls ? 0U : unsigned{IBV_ACCESS_REMOTE_WRITE},
              .send_cq = cq_.get(),
              .receive_cq = cq_.get()},
             way_to_connect(domain.workload(), shape.calls), shape.token) {}

  EndpointInfo offer() const override {
    if (shape_.calls) return {.qps = qps_.offer()};
    return {.qps = qps_.offer(), .inbox = {reinterpret_cast<uint64_t>(memory_.addr), {memory_.rkey}}};
  }

  void connect(const RemoteEndpoint& partner) override {
    remote_address_ = partner.offer.inbox.address;
    remote_key_ = partner.offer.inbox.key();
    qps_.connect(*partner.port, partner.offer.qps);
    for (uint32_t qp = 0; qp < shape_.qps; ++qp) {
      for (uint32_t index = 0; index < shape_.receives; ++index)
        post_receive(qp * notes_per_qp() + shape_.sends + index);
    }
  }

  void send(uint32_t qp, const Note& note, uint64_t offset, uint64_t bytes) override {
    const uint64_t slot = qp * notes_per_qp() + send_counts_[qp].posted++ % shape_.sends;
    const Sealed sealed = seal(note);
    std::memcpy(notes_.slot(slot), &sealed, sizeof sealed);
    ibv_sge note_place{notes_.address(slot), sizeof sealed, notes_.local_key()};
    ibv_send_wr notice{.wr_id = id_of(slot, Tag::send),
                       .sg_list = &note_place,
                       .num_sge = 1,
                       .opcode = IBV_WR_SEND,
                       .send_flags = IBV_SEND_SIGNALED};
    ibv_sge place{reinterpret_cast<uint64_t>(memory_.addr) + offset, static_cast<uint32_t>(bytes),
                  memory_.lkey};
    ibv_send_wr write{
        .wr_id = notice.wr_id, .next = &notice, .sg_list = &place, .num_sge = 1, .opcode = IBV_WR_RDMA_WRITE};
    write.wr.rdma = {remote_address_ + offset, remote_key_};
    post_or_fail(ibv_post_send, qps_.qp(qp), bytes > 0 ? &write : &notice);
  }

  uint32_t unfinished(uint32_t qp) const override {
    return send_counts_[qp].posted - send_counts_[qp].completed;
  }

  bool finishing_proves_arrival() const override { return !is_iwarp_; }

  bool poll() override {
    std::array<ibv_wc, 32> completions;
    const int count = ibv_poll_cq(cq_.get(), completions.size(), completions.data());
    if (count < 0) fail_poll();
    for (const ibv_wc& completion : std::span(completions).first(count)) {
      check_completion(completion);
      const uint64_t slot = completion.wr_id / (tag_bits + 1);
      if (tag_of(completion.wr_id) == Tag::send) {
        ++send_counts_[slot / notes_per_qp()].completed;
        continue;
      }
      Sealed sealed;
      std::memcpy(&sealed, notes_.slot(slot), sizeof sealed);
      post_receive(slot);
      deliver(sealed);
    }
    return count > 0;
  }

  // A completion that came before the CQ was armed raises no event, so the caller polls once more in between.
  void sleep(Deadline until, int descriptor) override {
    if (!std::exchange(armed_, true)) {
      if (const int error = ibv_req_notify_cq(cq_.get(), 0))
        throw Failure("arming the CQ failed: " + verb_error(error));
      return;
    }
    ibv_cq* cq = nullptr;
    void* ignored = nullptr;
    if (!wait_on(channel_->fd, POLLIN, descriptor, until) ||
        ibv_get_cq_event(channel_.get(), &cq, &ignored) != 0)
      return;
    ibv_ack_cq_events(cq, 1);
    armed_ = false;
  }

  std::optional<int64_t> negotiated_mtu() const override { return qps_.negotiated_mtu(); }

 private:
  struct SendCounts {
    uint64_t posted = 0;
    uint64_t completed = 0;
  };

  uint64_t notes_per_qp() const { return shape_.sends + shape_.receives; }
  static uint64_t id_of(uint64_t slot, Tag tag) { return slot * (tag_bits + 1) + static_cast<uint64_t>(tag); }

  void post_receive(uint64_t slot) {
    ibv_sge place{notes_.address(slot), sizeof(Sealed), notes_.local_key()};
    ibv_recv_wr request{.wr_id = id_of(slot, Tag::receive), .sg_list = &place, .num_sge = 1};
    ibv_recv_wr* refused = nullptr;
    const int result = ibv_post_recv(qps_.qp(slot / notes_per_qp()), &request, &refused);
    if (result != 0 || refused != nullptr) fail_post_receive(result);
  }

  LinkShape shape_;
  bool is_iwarp_;
  const ibv_mr& memory_;
  uint64_t remote_address_ = 0;
  uint32_t remote_key_ = 0;
  std::vector<SendCounts> send_counts_;
  bool armed_ = false;
  Region notes_;  // for each lane, those to send and then those to receive
  ChannelHandle channel_;
  CqHandle cq_;
  QpGroup qps_;
};

}  // namespace

std::unique_ptr<Link> make_rdma_link(const ThreadContext& domain, const LinkShape& shape,
                                     const ibv_mr& memory) {
  return std::make_unique<RdmaLink>(domain, shape, memory);
}

RegionHandle register_for_link(const ThreadContext& domain, const Buffer& memory, bool calls) {
  return register_memory(domain.for_memory(), memory.data(), memory.size(),
                         payload_access(domain.workload()) | (calls ? 0 : IBV_ACCESS_REMOTE_WRITE));
}

}  // namespace rdmabench
