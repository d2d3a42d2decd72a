#include "tests/cards/mlx5/kernel_driver.hpp"

#include <infiniband/mlx5dv.h>
#include <rdma/mlx5-abi.h>
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <sys/mman.h>

#include <bit>

#include "tests/cards/doorbell_pages.hpp"
#include "tests/cards/mlx5/completion_queue.hpp"
#include "tests/cards/mlx5/devx.hpp"
#include "tests/cards/mlx5/dma_buf.hpp"
#include "tests/cards/mlx5/receive_queue.hpp"
#include "tests/cards/mlx5/uars.hpp"

namespace cards::mlx5 {
namespace {

// An mmap offset counts pages, and has its command in bits 8 to 15. Those of objects start here.
constexpr uint64_t first_object_offset = uint64_t{9} << 16;
constexpr uint32_t dc_flags = MLX5_QP_FLAG_TYPE_DCI | MLX5_QP_FLAG_TYPE_DCT;

uint32_t room_for_data(const Cq& cq) {
  return static_cast<const CompletionQueue&>(*cq.ring).room_for_data();
}

bool has_streams() {
  return settings().has(Feature::dc) && settings().has(Feature::streams);
}

void set_up_dct(Qp& qp, const mlx5_ib_create_qp& request) {
  if (!qp.srq) forbid(EINVAL, "a DCT has no SRQ");
  qp.dc_key = request.access_key;
  qp.user_index = request.uidx;
  // A DCT scatters only to CQEs of 128 B.
  if ((request.flags & MLX5_QP_FLAG_SCATTER_CQE) != 0 && room_for_data(*qp.receive_cq) == 64)
    qp.room_in_receive_completion = room_for_data(*qp.receive_cq);
}

void set_up_dci(Qp& qp, const mlx5_ib_create_qp& request) {
  if (qp.attributes.cap.max_recv_wr != 0 || qp.attributes.cap.max_recv_sge != 0)
    forbid(EINVAL, "a DCI is given a receive queue");
  if ((request.flags & MLX5_QP_FLAG_DCI_STREAM) == 0) return;
  const auto [log_streams, log_failures] = request.dci_streams;
  if (!has_streams() || std::max(log_streams, log_failures) > log_most_streams)
    refuse(EINVAL, "this card has no DCI with 2^{} streams", log_streams);
  qp.streams = 1U << log_streams;
  qp.fatal_stream_failures = 1U << log_failures;
}

class KernelDriver final : public Driver {
 public:
  explicit KernelDriver(Card& card) : card_(card), uars_(card) {}

  // With no static BlueFlame registers in the response, the provider allocates UAR pages itself.
  void open_context(Context& /*context*/, const Command& command) override {
    const auto request = command.driver_input<mlx5_ib_alloc_ucontext_req_v2>();
    if ((request.lib_caps & MLX5_LIB_CAP_DYN_UAR) == 0 || request.max_cqe_version == 0)
      refuse(EOPNOTSUPP, "a provider without dynamic UARs or version 1 of the CQE is not emulated");
    command.driver_reply(mlx5_ib_alloc_ucontext_resp{
        .qp_tab_size = static_cast<uint32_t>(card_.model.attributes.max_qp),
        .bf_reg_size = blueflame_register_size,
        .cache_line_size = 64,
        .max_sq_desc_sz = largest_send_wqe,
        .max_rq_desc_sz = largest_receive_wqe,
        .max_send_wqebb = largest_queue,
        .max_recv_wr = largest_queue,
        .max_srq_recv_wr = largest_queue,
        .num_ports = 1,
        .comp_mask = MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_CORE_CLOCK_OFFSET,
        .cqe_version = 1,
        .cmds_supp_uhw = MLX5_USER_CMDS_SUPP_UHW_QUERY_DEVICE | MLX5_USER_CMDS_SUPP_UHW_CREATE_AH,
        .log_uar_size = 12,
        .num_uars_per_page = 1});
  }

  void close_context(const Context& context) override { uars_.release_all_of(context); }

  void query_device(const Command& command) override {
    mlx5_ib_query_device_resp response{};
    response.flags = MLX5_IB_QUERY_DEV_RESP_FLAGS_SCAT2CQE_DCT;
    if (has_streams()) response.dci_streams_caps = {log_most_streams, log_most_streams};
    command.driver_reply(response);
  }

  void create_pd(const Pd& pd, const Command& command) override {
    command.driver_reply(mlx5_ib_alloc_pd_resp{.pdn = pd.handle});
  }

  // Only RoCE's address handles reach the kernel.
  void create_ah(const Ah& /*ah*/, const Command& command) override {
    mlx5_ib_create_ah_resp response{};
    std::ranges::copy(Port::mac, response.dmac);
    command.driver_reply(response);
  }

  void create_cq(Cq& cq, uint32_t entries, const Command& command) override {
    const auto request = command.driver_input<mlx5_ib_create_cq>();
    if (request.cqe_size != 64 && request.cqe_size != 128) forbid(EINVAL, "CQEs of {} B", request.cqe_size);
    if ((request.flags & MLX5_IB_CREATE_CQ_FLAGS_UAR_PAGE_INDEX) == 0) forbid(EINVAL, "a CQ has no UAR page");
    uars_.check_owner(*cq.context, request.uar_page_index);
    if (request.cqe_comp_en != 0) refuse(EOPNOTSUPP, "compressed CQEs are not emulated");
    cq.ring = std::make_unique<CompletionQueue>(
        CompletionQueue::Layout{.ring = reinterpret_cast<std::byte*>(request.buf_addr),
                                .records = reinterpret_cast<const uint32_t*>(request.db_addr),
                                .entries = std::bit_ceil(entries + 1),
                                .stride = request.cqe_size,
                                .uar_page = request.uar_page_index},
        card_.model.port);
    command.driver_reply(mlx5_ib_create_cq_resp{.cqn = cq.handle});
  }

  void create_srq(Srq& srq, uint32_t entries, const Command& command) override {
    const auto request = command.driver_input<mlx5_ib_create_srq>();
    if (request.flags != 0) refuse(EOPNOTSUPP, "signed WQEs are not emulated");
    const ReceiveQueue::Layout layout{.ring = reinterpret_cast<const std::byte*>(request.buf_addr),
                                      .record = reinterpret_cast<const uint32_t*>(request.db_addr),
                                      .entries = std::bit_ceil(entries + 1),
                                      .stride = segment_size * std::bit_ceil(std::max(2U, 1 + srq.max_sge)),
                                      .is_shared = true};
    srq.ring = std::make_unique<ReceiveQueue>(srq.handle, layout);
    srq.user_index = request.uidx;
    srq.capacity = layout.entries - 1;
    command.driver_reply(mlx5_ib_create_srq_resp{.srqn = srq.handle});
  }

  Service service_of(ibv_qp_type type, const Command& command) const override {
    if (type == IBV_QPT_RC) return Service::rc;
    if (type == IBV_QPT_UC) return Service::uc;
    if (type == IBV_QPT_UD) return Service::ud;
    if (type == IBV_QPT_XRC_SEND && settings().has(Feature::xrc)) return Service::xrc_send;
    if (type == IBV_QPT_XRC_RECV && settings().has(Feature::xrc)) return Service::xrc_recv;
    if (type != IBV_QPT_DRIVER || !settings().has(Feature::dc))
      refuse(EOPNOTSUPP, "this card has no QP of type {}", static_cast<int>(type));
    const uint32_t kind = command.driver_input<mlx5_ib_create_qp>().flags & dc_flags;
    if (kind == 0 || kind == dc_flags) forbid(EINVAL, "a driver's QP must be either a DCI or a DCT");
    return kind == MLX5_QP_FLAG_TYPE_DCI ? Service::dci : Service::dct;
  }

  void create_qp(Qp& qp, const Command& command) override {
    const auto request = command.driver_input<mlx5_ib_create_qp>();
    if (qp.service == Service::dci) set_up_dci(qp, request);
    if (qp.service == Service::dct) {
      set_up_dct(qp, request);
    } else if (qp.service != Service::xrc_recv) {
      set_up_rings(qp, request);
    }
    constexpr uint32_t no_static_register = 1U << 31;
    command.driver_reply(mlx5_ib_create_qp_resp{.bfreg_index = no_static_register});
  }

  void report_change(const Qp& qp, const Command& command) const override {
    if (qp.service == Service::dct && qp.state() == IBV_QPS_RTR)
      command.driver_reply(mlx5_ib_modify_qp_resp{.dctn = qp.handle});
  }

  void check_query(const Qp& qp, uint32_t mask) const override {
    constexpr uint32_t of_dct = IBV_QP_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_PORT | IBV_QP_MIN_RNR_TIMER |
                                IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_PKEY_INDEX;
    if (qp.service == Service::dct && ((mask & ~of_dct) != 0 || qp.state() != IBV_QPS_RTR))
      refuse(EINVAL, "a DCT tells only the attributes {:#x}, and only in RTR", of_dct);
  }

  bool call(Context& context, const Method& method) override {
    if (method.is(MLX5_IB_OBJECT_UAR, MLX5_IB_METHOD_UAR_OBJ_ALLOC)) {
      const uint32_t page = uars_.allocate(context);
      method.value(MLX5_IB_ATTR_UAR_OBJ_ALLOC_HANDLE) = page;
      write_struct(method.output(MLX5_IB_ATTR_UAR_OBJ_ALLOC_PAGE_ID), page);
      write_struct(method.output(MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_OFFSET),
                   (first_object_offset + page) * page_size);
      write_struct(method.output(MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_LENGTH), uint32_t{page_size});
      return true;
    }
    if (method.is(MLX5_IB_OBJECT_UAR, MLX5_IB_METHOD_UAR_OBJ_DESTROY)) {
      uars_.release(context, method.value(MLX5_IB_ATTR_UAR_OBJ_DESTROY_HANDLE));
      return true;
    }
    return answer_dma_buf(card_, context, method) || answer_devx(card_, context, method);
  }

  void* map(Context& context, uint64_t offset, size_t size) override {
    const uint64_t index = offset / page_size;
    if (size == page_size && index >= first_object_offset) {
      uars_.check_owner(context, index - first_object_offset);
      return map_doorbell_page(index - first_object_offset);
    }
    // The provider wants this page before it offers timestamps. The clock in it stands still.
    if (size == page_size && index >> 8 == MLX5_IB_MMAP_CORE_CLOCK)
      return mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    refuse(EINVAL, "a mapping of {} B at {:#x} is not emulated", size, offset);
  }

  Rung store(uint32_t page, uint32_t offset, Bytes bytes) override {
    return uars_.store(page, offset, bytes);
  }

 private:
  // One buffer holds the receive queue and then the send queue.
  void set_up_rings(Qp& qp, const mlx5_ib_create_qp& request) {
    check_qp(qp, request);
    const auto* buffer = reinterpret_cast<const std::byte*>(request.buf_addr);
    const auto* records = reinterpret_cast<const uint32_t*>(request.db_addr);
    if (!qp.srq && qp.attributes.cap.max_recv_wr > 0) {
      const ReceiveQueue::Layout layout{.ring = buffer,
                                        .record = &records[MLX5_RCV_DBR],
                                        .entries = request.rq_wqe_count,
                                        .stride = 1U << request.rq_wqe_shift};
      qp.own_receives = std::make_unique<ReceiveQueue>(qp.handle, layout);
      buffer += size_t{layout.entries} * layout.stride;
      qp.attributes.cap.max_recv_wr = layout.entries;
      qp.attributes.cap.max_recv_sge = layout.stride / segment_size;
    } else {
      qp.attributes.cap.max_recv_wr = qp.attributes.cap.max_recv_sge = 0;
    }
    const bool scatters = (request.flags & MLX5_QP_FLAG_SCATTER_CQE) != 0 && qp.service != Service::ud &&
                          qp.service != Service::xrc_send;
    const bool scatters_fetched =
        scatters && (qp.signals_all || (request.flags & MLX5_QP_FLAG_ALLOW_SCATTER_CQE) != 0);
    qp.user_index = request.uidx;
    qp.room_in_receive_completion = scatters ? room_for_data(*qp.receive_cq) : 0;
    qp.sends = std::make_unique<SendQueue>(
        qp,
        SendQueue::Layout{.ring = buffer,
                          .record = &records[MLX5_SND_DBR],
                          .blocks = request.sq_wqe_count,
                          .uar_page = request.bfreg_index,
                          .room_in_completion = scatters_fetched ? room_for_data(*qp.send_cq) : 0},
        card_.model.port, uars_);
  }

  void check_qp(const Qp& qp, const mlx5_ib_create_qp& request) const {
    constexpr uint32_t emulated = MLX5_QP_FLAG_SCATTER_CQE | MLX5_QP_FLAG_ALLOW_SCATTER_CQE |
                                  MLX5_QP_FLAG_UAR_PAGE_INDEX | MLX5_QP_FLAG_TYPE_DCI |
                                  MLX5_QP_FLAG_DCI_STREAM;
    if ((request.flags & ~emulated) != 0 || (request.flags & MLX5_QP_FLAG_UAR_PAGE_INDEX) == 0)
      refuse(EOPNOTSUPP, "a QP with the flags {:#x} is not emulated", request.flags);
    uars_.check_owner(*qp.context, request.bfreg_index);
    if (request.sq_wqe_count > largest_queue || (request.sq_wqe_count & (request.sq_wqe_count - 1)) != 0)
      refuse(EINVAL, "a send queue of {} blocks", request.sq_wqe_count);
    if (qp.attributes.cap.max_recv_wr > largest_queue)
      refuse(EINVAL, "a receive queue of {} RECVs", qp.attributes.cap.max_recv_wr);
  }

  Card& card_;
  Uars uars_;
};

}  // namespace

std::unique_ptr<Driver> make_kernel_driver(Card& card) {
  return std::make_unique<KernelDriver>(card);
}

}  // namespace cards::mlx5
