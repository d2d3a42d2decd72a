#include "tests/cards/efa/kernel_driver.hpp"

#include <rdma/efa-abi.h>
#include <rdma/ib_user_ioctl_cmds.h>

#include <bit>

#include "tests/cards/doorbell_pages.hpp"
#include "tests/cards/efa/completion_queue.hpp"
#include "tests/cards/efa/mappings.hpp"
#include "tests/cards/efa/receive_queue.hpp"
#include "tests/cards/efa/send_queue.hpp"
#include "tests/cards/regions.hpp"

namespace cards::efa {
namespace {

// Debian 12's headers lack these two.
constexpr uint32_t has_rdma_write = 1U << 5;
struct CreateQp {
  efa_ibv_create_qp base;
  uint16_t flags;
};

uint32_t if_it_has(Feature feature, uint32_t bits) {
  return settings().has(feature) ? bits : 0;
}

void check_sizes(const ibv_qp_cap& cap, const efa_ibv_create_qp& request) {
  if (cap.max_send_wr > largest_send_queue || cap.max_recv_wr > largest_receive_queue ||
      std::max(cap.max_send_sge, cap.max_recv_sge) > most_segments || cap.max_inline_data > most_inline)
    refuse(EINVAL, "a QP's queues, segments or inline data are beyond the card's limits");
  if (request.sq_ring_size != cap.max_send_wr * sizeof(SendWqe))
    refuse(EOPNOTSUPP, "WQEs of 128 B are not emulated");
  if (!std::has_single_bit(cap.max_send_wr) || cap.max_send_wr < smallest_send_queue)
    forbid(EINVAL, "a send queue of {} WQEs", cap.max_send_wr);
}

class KernelDriver final : public Driver {
 public:
  explicit KernelDriver(Card& card) : card_(card) {}

  void open_context(Context& /*context*/, const Command& command) override {
    // CARD_TIME starts with the first doorbell page, and must be running before the device is open.
    map_doorbell_page(0);
    command.driver_reply(efa_ibv_alloc_ucontext_resp{
        .cmds_supp_udata_mask = EFA_USER_CMDS_SUPP_UDATA_QUERY_DEVICE | EFA_USER_CMDS_SUPP_UDATA_CREATE_AH,
        .sub_cqs_per_cq = sub_queues,
        .inline_buf_size = most_inline,
        .max_llq_size = largest_send_queue * sizeof(SendWqe),
        .max_tx_batch = largest_batch,
        .min_sq_wr = smallest_send_queue});
  }

  void close_context(const Context& context) override { mappings_.release_all_of(context); }

  void query_device(const Command& command) override {
    command.driver_reply(efa_ibv_ex_query_device_resp{
        .max_sq_wr = largest_send_queue,
        .max_rq_wr = largest_receive_queue,
        .max_sq_sge = most_segments,
        .max_rq_sge = most_segments,
        .max_rdma_size = card_.model.largest_rdma,
        .device_caps = EFA_QUERY_DEVICE_CAPS_RNR_RETRY | EFA_QUERY_DEVICE_CAPS_CQ_NOTIFICATIONS |
                       EFA_QUERY_DEVICE_CAPS_CQ_WITH_SGID |
                       if_it_has(Feature::read, EFA_QUERY_DEVICE_CAPS_RDMA_READ) |
                       if_it_has(Feature::write, has_rdma_write)});
  }

  void create_pd(const Pd& pd, const Command& command) override {
    command.driver_reply(efa_ibv_alloc_pd_resp{.pdn = static_cast<uint16_t>(pd.handle)});
  }

  void create_ah(const Ah& ah, const Command& command) override {
    if (ah.path.is_global == 0) forbid(EINVAL, "an address on EFA has no GID");
    command.driver_reply(efa_ibv_create_ah_resp{.efa_address_handle = static_cast<uint16_t>(ah.handle)});
  }

  void check_rights(uint32_t access) const override {
    const uint32_t allowed = IBV_ACCESS_LOCAL_WRITE | if_it_has(Feature::read, IBV_ACCESS_REMOTE_READ) |
                             if_it_has(Feature::write, IBV_ACCESS_REMOTE_WRITE);
    if ((access & ~allowed) != 0)
      refuse(EOPNOTSUPP, "this card gives no region the rights {:#x}", access & ~allowed);
  }

  void create_cq(Cq& cq, uint32_t entries, const Command& command) override {
    const auto request = command.driver_input<efa_ibv_create_cq>();
    const bool with_source_gid = (request.flags & EFA_CREATE_CQ_WITH_SGID) != 0;
    const uint32_t stride = request.cq_entry_size;
    if (!std::has_single_bit(entries)) refuse(EINVAL, "a CQ of {} entries", entries);
    if (request.num_sub_cqs != sub_queues ||
        (stride != sizeof(Cqe) && (with_source_gid || stride != sizeof(Cqe) / 2)))
      forbid(EINVAL, "a CQ has {} rings with entries of {} B", request.num_sub_cqs, stride);
    const size_t size = size_t{entries} * stride * sub_queues;
    std::byte* rings = mappings_.offer_memory(*cq.context, size);
    cq.ring = std::make_unique<CompletionQueue>(
        CompletionQueue::Layout{rings, entries, stride, with_source_gid}, card_.model.port);
    efa_ibv_create_cq_resp response{.q_mmap_key = Mappings::key_of(rings),
                                    .q_mmap_size = Mappings::in_whole_pages(size),
                                    .cq_idx = static_cast<uint16_t>(cq.handle)};
    if ((request.flags & EFA_CREATE_CQ_WITH_COMPLETION_CHANNEL) != 0) {
      const Doorbell doorbell{Doorbell::Kind::cq, response.cq_idx};
      response.comp_mask = EFA_CREATE_CQ_RESP_DB_OFF;
      response.db_off = doorbell.offset();
      response.db_mmap_key = Mappings::key_of(mappings_.offer_page_of(*cq.context, doorbell));
    }
    command.driver_reply(response);
  }

  void create_srq(Srq& /*srq*/, uint32_t /*entries*/, const Command& /*command*/) override {
    refuse(EOPNOTSUPP, "this card has no SRQ");
  }

  Service service_of(ibv_qp_type type, const Command& command) const override {
    if (type == IBV_QPT_UD) return Service::ud;
    if (type != IBV_QPT_DRIVER ||
        command.driver_input<CreateQp>().base.driver_qp_type != EFA_QP_DRIVER_TYPE_SRD)
      refuse(EOPNOTSUPP, "this card has no QP of type {}", static_cast<int>(type));
    return Service::srd;
  }

  void create_qp(Qp& qp, const Command& command) override {
    const auto [request, flags] = command.driver_input<CreateQp>();
    if (flags != 0) refuse(EOPNOTSUPP, "a QP with EFA's flags {:#x} is not emulated", flags);
    check_sizes(qp.attributes.cap, request);
    // Unless the program says otherwise, a SEND is retried for ever. The pause is the card's to choose.
    qp.attributes.rnr_retry = 7;
    qp.attributes.min_rnr_timer = 12;
    efa_ibv_create_qp_resp response{.send_sub_cq_idx = sub_queue_of(qp.handle, true),
                                    .recv_sub_cq_idx = sub_queue_of(qp.handle, false)};
    make_send_queue(qp, response);
    if (qp.attributes.cap.max_recv_wr > 0) make_receive_queue(qp, request.rq_ring_size, response);
    command.driver_reply(response);
  }

  void check_change(const ib_uverbs_modify_qp& change) const override {
    constexpr uint32_t known = shown_attributes | IBV_QP_CUR_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY;
    if (const uint32_t unknown = change.attr_mask & ~known; unknown != 0)
      forbid(EOPNOTSUPP, "a QP on EFA is given the attributes {:#x}, which it lacks", unknown);
  }

  void check_query(const Qp& /*qp*/, uint32_t mask) const override {
    if (const uint32_t unknown = mask & ~(shown_attributes | IBV_QP_CAP); unknown != 0)
      refuse(EOPNOTSUPP, "a QP on EFA is asked for the attributes {:#x}, which it lacks", unknown);
  }

  bool call(Context& context, const Method& method) override {
    if (!settings().dma_buf || !method.is(UVERBS_OBJECT_MR, UVERBS_METHOD_REG_DMABUF_MR)) return false;
    register_dma_buf(card_, context, method, false);
    return true;
  }

  void* map(Context& context, uint64_t offset, size_t size) override {
    return mappings_.take(context, offset, size);
  }

  Rung store(uint32_t page, uint32_t offset, Bytes bytes) override {
    const Doorbell doorbell = Doorbell::at(page, offset);
    Qp* qp = doorbell.kind == Doorbell::Kind::send_queue ? card_.qps.find(doorbell.number) : nullptr;
    Cq* cq = doorbell.kind == Doorbell::Kind::cq ? card_.cqs.find(doorbell.number) : nullptr;
    if (bytes.size() != sizeof(uint32_t) || (qp == nullptr && cq == nullptr)) {
      broken_rule("a store of {} B at {:#x} of doorbell page {} hits no doorbell", bytes.size(), offset,
                  page);
      return {};
    }
    const auto value = read_struct<uint32_t>(bytes);
    if (qp != nullptr) return {qp, static_cast<SendQueue&>(*qp->sends).ring_doorbell(value)};
    // A CQ's doorbell has the count of entries consumed, and its top bit arms it.
    if (value >> 31 == 0) return {};
    cq->armed = Cq::Armed::for_any;
    if (static_cast<const CompletionQueue&>(*cq->ring).has_entries_from(value)) cq->notify();
    return {};
  }

 private:
  static constexpr uint32_t shown_attributes =
      IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY | IBV_QP_SQ_PSN | IBV_QP_RNR_RETRY;

  void make_send_queue(Qp& qp, efa_ibv_create_qp_resp& response) {
    const size_t wqes = qp.attributes.cap.max_send_wr;
    const Doorbell doorbell{Doorbell::Kind::send_queue, static_cast<uint16_t>(qp.handle)};
    const std::byte* page = mappings_.offer_page_of(*qp.context, doorbell);
    const std::byte* ring = mappings_.offer_memory(*qp.context, wqes * sizeof(SendWqe));
    qp.sends = std::make_unique<SendQueue>(card_, qp, std::span(reinterpret_cast<const SendWqe*>(ring), wqes),
                                           reinterpret_cast<const uint32_t*>(page + doorbell.offset()));
    response.sq_db_offset = doorbell.offset();
    response.sq_db_mmap_key = Mappings::key_of(page);
    response.llq_desc_mmap_key = Mappings::key_of(ring);
  }

  void make_receive_queue(Qp& qp, size_t size, efa_ibv_create_qp_resp& response) {
    const size_t descriptors = size / sizeof(ReceiveDescriptor);
    if (!std::has_single_bit(descriptors)) forbid(EINVAL, "a receive queue of {} B", size);
    std::byte* page = mappings_.offer_memory(*qp.context, sizeof(uint32_t));
    const std::byte* ring = mappings_.offer_memory(*qp.context, size);
    qp.own_receives = std::make_unique<ReceiveQueue>(
        std::span(reinterpret_cast<const ReceiveDescriptor*>(ring), descriptors),
        reinterpret_cast<uint32_t*>(page));
    response.rq_db_mmap_key = Mappings::key_of(page);
    response.rq_mmap_key = Mappings::key_of(ring);
    response.rq_mmap_size = Mappings::in_whole_pages(size);
  }

  Card& card_;
  Mappings mappings_;
};

}  // namespace

std::unique_ptr<Driver> make_kernel_driver(Card& card) {
  return std::make_unique<KernelDriver>(card);
}

}  // namespace cards::efa
