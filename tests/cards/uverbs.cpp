#include "tests/cards/uverbs.hpp"

#include "tests/cards/device_files.hpp"
#include "tests/cards/qp_commands.hpp"
#include "tests/cards/regions.hpp"
#include "tests/cards/transitions.hpp"
#include "tests/cards/xrc.hpp"

namespace cards {
namespace {

class Call {
 public:
  Call(Card& card, Context& context, Command& command)
      : card_(card),
        driver_(*card.driver),
        limits_(card.model.attributes),
        context_(context),
        command_(command) {}

  void get_context() {
    command_.input<ib_uverbs_get_context, ib_uverbs_get_context_resp>();
    if (context_.events) forbid(EINVAL, "a device file is given a second context");
    driver_.open_context(context_, command_);
    context_.events = std::make_unique<EventFile>(sizeof(ib_uverbs_async_event_desc));
    ib_uverbs_get_context_resp response{};
    response.async_fd = context_.events->program_end();
    response.num_comp_vectors = card_.model.completion_vectors;
    command_.reply(response);
  }

  void query_device() {
    command_.input<ib_uverbs_query_device, ib_uverbs_query_device_resp>();
    ib_uverbs_ex_query_device_resp response{};
    auto& base = response.base;
    base.fw_ver = card_.model.firmware[0] << 32 | card_.model.firmware[1] << 16 | card_.model.firmware[2];
    base.node_guid = base.sys_image_guid = htobe64(card_.model.port.guid);
    base.max_mr_size = limits_.max_mr_size;
    base.page_size_cap = limits_.page_size_cap;
    base.vendor_id = limits_.vendor_id;
    base.vendor_part_id = limits_.vendor_part_id;
    base.max_qp = limits_.max_qp;
    base.max_qp_wr = limits_.max_qp_wr;
    base.device_cap_flags = limits_.device_cap_flags;
    base.max_sge = limits_.max_sge;
    base.max_sge_rd = limits_.max_sge_rd;
    base.max_cq = limits_.max_cq;
    base.max_cqe = limits_.max_cqe;
    base.max_mr = limits_.max_mr;
    base.max_pd = limits_.max_pd;
    base.max_qp_rd_atom = limits_.max_qp_rd_atom;
    base.max_res_rd_atom = limits_.max_res_rd_atom;
    base.max_qp_init_rd_atom = limits_.max_qp_init_rd_atom;
    base.atomic_cap = limits_.atomic_cap;
    base.max_ah = limits_.max_ah;
    base.max_srq = limits_.max_srq;
    base.max_srq_wr = limits_.max_srq_wr;
    base.max_srq_sge = limits_.max_srq_sge;
    base.max_pkeys = card_.model.port.pkey_table_length;
    base.local_ca_ack_delay = limits_.local_ca_ack_delay;
    base.phys_port_cnt = 1;
    response.device_cap_flags_ex = limits_.device_cap_flags;
    // Timestamps are in nanoseconds, and the clock's rate is given in kHz.
    response.timestamp_mask = card_.model.has_clock ? INT64_MAX : 0;
    response.hca_core_clock = card_.model.has_clock ? 1'000'000 : 0;
    driver_.query_device(command_);
    command_.reply(response);
  }

  void query_port() {
    const auto input = command_.input<ib_uverbs_query_port, ib_uverbs_query_port_resp>();
    if (input.port_num != Port::number) refuse(EINVAL, "there is no port {}", input.port_num);
    const Port& port = card_.model.port;
    constexpr uint8_t four_lanes = 2;
    constexpr uint8_t edr = 32;
    constexpr uint8_t hdr = 64;
    constexpr uint8_t link_up = 5;
    ib_uverbs_query_port_resp response{};
    response.max_msg_sz = port.largest_message;
    response.gid_tbl_len = port.gid_table_length;
    response.pkey_tbl_len = port.pkey_table_length;
    response.lid = port.lid();
    response.state = IBV_PORT_ACTIVE;
    response.max_mtu = IBV_MTU_4096;
    response.active_mtu = port.active_mtu;
    response.active_width = four_lanes;
    response.active_speed = port.link == Link::efa ? edr : hdr;
    response.phys_state = link_up;
    if (port.link == Link::efa) {
      response.link_layer = IBV_LINK_LAYER_UNSPECIFIED;
      response.lmc = 1;
      response.max_vl_num = 1;
    } else if (port.is_roce()) {
      response.link_layer = IBV_LINK_LAYER_ETHERNET;
      response.port_cap_flags = IBV_PORT_CM_SUP | IBV_PORT_IP_BASED_GIDS;
      response.flags = IBV_QPF_GRH_REQUIRED;
    } else {
      response.link_layer = IBV_LINK_LAYER_INFINIBAND;
      response.port_cap_flags = IBV_PORT_CM_SUP | IBV_PORT_EXTENDED_SPEEDS_SUP;
      response.sm_lid = 1;
      response.max_vl_num = 3;
      response.subnet_timeout = 18;
    }
    command_.reply(response);
  }

  void alloc_pd() {
    command_.input<ib_uverbs_alloc_pd, ib_uverbs_alloc_pd_resp>();
    auto pd = card_.pds.draft(context_);
    driver_.create_pd(*pd, command_);
    ib_uverbs_alloc_pd_resp response{};
    response.pd_handle = card_.pds.add(std::move(pd)).handle;
    command_.reply(response);
  }

  void dealloc_pd() { card_.pds.remove(context_, command_.input<ib_uverbs_dealloc_pd>().pd_handle); }

  void reg_mr() {
    const Mr& mr =
        register_address(card_, context_, command_.input<ib_uverbs_reg_mr, ib_uverbs_reg_mr_resp>());
    ib_uverbs_reg_mr_resp response{};
    response.lkey = response.rkey = mr.key;
    response.mr_handle = mr.handle;
    command_.reply(response);
  }

  void dereg_mr() { card_.mrs.remove(context_, command_.input<ib_uverbs_dereg_mr>().mr_handle); }

  void create_ah() {
    const auto input = command_.input<ib_uverbs_create_ah, ib_uverbs_create_ah_resp>();
    auto ah = card_.ahs.draft(context_);
    ah->pd = use(card_.pds.get(context_, input.pd_handle));
    Path& path = ah->path;
    path = {.sgid_index = input.attr.grh.sgid_index,
            .static_rate = input.attr.static_rate,
            .is_global = input.attr.is_global,
            .port_num = input.attr.port_num};
    std::ranges::copy(input.attr.grh.dgid, path.dgid);
    check_path(card_.model.port, path);
    driver_.create_ah(*ah, command_);
    if (card_.model.port.is_reached_by(path)) ah->pd->ahs_to_port.insert(ah->handle);
    ib_uverbs_create_ah_resp response{};
    response.ah_handle = card_.ahs.add(std::move(ah)).handle;
    command_.reply(response);
  }

  void destroy_ah() {
    const auto ah = card_.ahs.remove(context_, command_.input<ib_uverbs_destroy_ah>().ah_handle);
    ah->pd->ahs_to_port.erase(ah->handle);
  }

  void open_xrcd() {
    const auto input = command_.input<ib_uverbs_open_xrcd, ib_uverbs_open_xrcd_resp>();
    ib_uverbs_open_xrcd_resp response{};
    response.xrcd_handle = open_domain(card_, context_, input).handle;
    command_.reply(response);
  }

  void close_xrcd() { card_.xrcds.remove(context_, command_.input<ib_uverbs_close_xrcd>().xrcd_handle); }

  void create_comp_channel() {
    command_.input<ib_uverbs_create_comp_channel, ib_uverbs_create_comp_channel_resp>();
    auto channel = std::make_shared<EventFile>(sizeof(ib_uverbs_comp_event_desc));
    const int descriptor = channel->program_end();
    watch_channel(descriptor);
    card_.channels[descriptor] = std::move(channel);
    command_.reply(ib_uverbs_create_comp_channel_resp{.fd = static_cast<uint32_t>(descriptor)});
  }

  void create_cq() {
    const auto input =
        command_.extended_input<ib_uverbs_ex_create_cq, ib_uverbs_create_cq, ib_uverbs_create_cq_resp>();
    if (input.cqe > static_cast<uint32_t>(limits_.max_cqe)) refuse(EINVAL, "a CQ of {} entries", input.cqe);
    if (input.comp_vector >= card_.model.completion_vectors)
      forbid(EINVAL, "there is no completion vector {}", input.comp_vector);
    if ((input.flags & ~(IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION | IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN)) != 0)
      refuse(EOPNOTSUPP, "a CQ has the unknown flags {:#x}", input.flags);
    auto cq = card_.cqs.draft(context_, input.user_handle);
    if (input.comp_channel >= 0) {
      if (!card_.channels.contains(input.comp_channel))
        forbid(EBADF, "descriptor {} is no completion channel", input.comp_channel);
      cq->channel = card_.channels.at(input.comp_channel);
    }
    cq->ignores_overrun = (input.flags & IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN) != 0;
    driver_.create_cq(*cq, input.cqe, command_);
    ib_uverbs_ex_create_cq_resp response{};
    response.base.cqe = cq->ring->capacity();
    response.base.cq_handle = card_.cqs.add(std::move(cq)).handle;
    command_.reply(response);
  }

  void destroy_cq() {
    const auto input = command_.input<ib_uverbs_destroy_cq, ib_uverbs_destroy_cq_resp>();
    const auto cq = card_.cqs.remove(context_, input.cq_handle);
    const uint32_t unread = cq->notifications == 0 ? 0 : cq->channel->withdraw(cq->cookie);
    command_.reply(ib_uverbs_destroy_cq_resp{.comp_events_reported = cq->notifications - unread,
                                             .async_events_reported = cq->events_read()});
  }

  void create_srq() {
    const auto input = command_.input<ib_uverbs_create_srq, ib_uverbs_create_srq_resp>();
    add_srq(card_.srqs.draft(context_, input.user_handle), input);
  }

  void create_xsrq() {
    const auto input = command_.input<ib_uverbs_create_xsrq, ib_uverbs_create_srq_resp>();
    if (input.srq_type > IBV_SRQT_XRC)
      refuse(EOPNOTSUPP, "an SRQ of type {} is not emulated", input.srq_type);
    auto srq = card_.srqs.draft(context_, input.user_handle);
    if (input.srq_type == IBV_SRQT_XRC) {
      srq->xrcd = use(card_.xrcds.get(context_, input.xrcd_handle));
      srq->cq = use(card_.cqs.get(context_, input.cq_handle));
      srq->creating_thread = this_thread_id();
    }
    add_srq(std::move(srq), input);
  }

  void modify_srq() {
    const auto input = command_.input<ib_uverbs_modify_srq>();
    Srq& srq = card_.srqs.get(context_, input.srq_handle);
    if ((input.attr_mask & IBV_SRQ_MAX_WR) != 0) refuse(EINVAL, "an SRQ cannot be resized");
    if ((input.attr_mask & IBV_SRQ_LIMIT) == 0) return;
    if (input.srq_limit > srq.capacity) forbid(EINVAL, "an SRQ's limit is above its size");
    srq.limit = input.srq_limit;
  }

  void query_srq() {
    const auto input = command_.input<ib_uverbs_query_srq, ib_uverbs_query_srq_resp>();
    const Srq& srq = card_.srqs.get(context_, input.srq_handle);
    command_.reply(
        ib_uverbs_query_srq_resp{.max_wr = srq.capacity, .max_sge = srq.max_sge, .srq_limit = srq.limit});
  }

  void destroy_srq() {
    const auto input = command_.input<ib_uverbs_destroy_srq, ib_uverbs_destroy_srq_resp>();
    const auto srq = card_.srqs.remove(context_, input.srq_handle);
    command_.reply(ib_uverbs_destroy_srq_resp{.events_reported = srq->events_read()});
  }

  template <auto& command>
  void forward() {
    command(card_, context_, command_);
  }

 private:
  template <typename Input>
  void add_srq(std::unique_ptr<Srq> srq, const Input& input) {
    if (input.max_wr > static_cast<uint32_t>(limits_.max_srq_wr) ||
        input.max_sge > static_cast<uint32_t>(limits_.max_srq_sge))
      refuse(EINVAL, "an SRQ of {} RECVs with {} segments", input.max_wr, input.max_sge);
    srq->pd = use(card_.pds.get(context_, input.pd_handle));
    srq->max_sge = input.max_sge;
    driver_.create_srq(*srq, input.max_wr, command_);
    ib_uverbs_create_srq_resp response{};
    response.max_wr = srq->capacity;
    response.max_sge = srq->max_sge;
    response.srq_handle = response.srqn = card_.srqs.add(std::move(srq)).handle;
    command_.reply(response);
  }

  Card& card_;
  Driver& driver_;
  const ibv_device_attr& limits_;
  Context& context_;
  Command& command_;
};

struct Handler {
  uint32_t number;
  void (Call::*run)();
};

// An extended command has the number of its classic form.
constexpr auto handlers = std::to_array<Handler>({
    {IB_USER_VERBS_CMD_GET_CONTEXT, &Call::get_context},
    {IB_USER_VERBS_CMD_QUERY_DEVICE, &Call::query_device},
    {IB_USER_VERBS_CMD_QUERY_PORT, &Call::query_port},
    {IB_USER_VERBS_CMD_ALLOC_PD, &Call::alloc_pd},
    {IB_USER_VERBS_CMD_DEALLOC_PD, &Call::dealloc_pd},
    {IB_USER_VERBS_CMD_REG_MR, &Call::reg_mr},
    {IB_USER_VERBS_CMD_DEREG_MR, &Call::dereg_mr},
    {IB_USER_VERBS_CMD_CREATE_AH, &Call::create_ah},
    {IB_USER_VERBS_CMD_DESTROY_AH, &Call::destroy_ah},
    {IB_USER_VERBS_CMD_OPEN_XRCD, &Call::open_xrcd},
    {IB_USER_VERBS_CMD_CLOSE_XRCD, &Call::close_xrcd},
    {IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL, &Call::create_comp_channel},
    {IB_USER_VERBS_CMD_CREATE_CQ, &Call::create_cq},
    {IB_USER_VERBS_CMD_DESTROY_CQ, &Call::destroy_cq},
    {IB_USER_VERBS_CMD_CREATE_SRQ, &Call::create_srq},
    {IB_USER_VERBS_CMD_CREATE_XSRQ, &Call::create_xsrq},
    {IB_USER_VERBS_CMD_MODIFY_SRQ, &Call::modify_srq},
    {IB_USER_VERBS_CMD_QUERY_SRQ, &Call::query_srq},
    {IB_USER_VERBS_CMD_DESTROY_SRQ, &Call::destroy_srq},
    {IB_USER_VERBS_CMD_CREATE_QP, &Call::forward<create_qp>},
    {IB_USER_VERBS_CMD_OPEN_QP, &Call::forward<open_qp>},
    {IB_USER_VERBS_CMD_MODIFY_QP, &Call::forward<modify_qp>},
    {IB_USER_VERBS_CMD_QUERY_QP, &Call::forward<query_qp>},
    {IB_USER_VERBS_CMD_DESTROY_QP, &Call::forward<destroy_qp>},
});

}  // namespace

void run_command(Card& card, Context& context, Command& command) {
  const auto* handler = std::ranges::find(handlers, command.number(), &Handler::number);
  if (handler == handlers.end()) refuse(EOPNOTSUPP, "command {} is not emulated", command.number());
  if (!context.events && command.number() != IB_USER_VERBS_CMD_GET_CONTEXT)
    forbid(EINVAL, "command {} comes before GET_CONTEXT", command.number());
  Call call(card, context, command);
  (call.*handler->run)();
}

void release_context(Card& card, const Context& context) {
  release_qps(card, context);
  card.srqs.remove_all_of(context);
  card.xrcds.remove_all_of(context);
  card.cqs.remove_all_of(context);
  card.mrs.remove_all_of(context);
  card.ahs.remove_all_of(context);
  card.pds.remove_all_of(context);
  card.driver->close_context(context);
  card.fabric.drop_dead_links();
}

}  // namespace cards
