#include "harness/verbs/query_capabilities.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "common/error.hpp"
#include "common/sysfs.hpp"
#include "common/units.hpp"
#include "harness/transport/transport.hpp"
#include "harness/verbs/handles.hpp"
#include "harness/verbs/mlx5/library.hpp"
#include "harness/verbs/region.hpp"

namespace rdmabench {
namespace {

class DeviceTester {
 public:
  DeviceTester(ibv_context* context, const DeviceInfo& info, uint32_t depth)
      : info_(info),
        depth_(depth),
        pd_(ibv_alloc_pd(context)),
        cq_(ibv_create_cq(context, 16, nullptr, nullptr, 0)) {
    if (pd_ && cq_) return;
    throw Failure(fmt::format("{} gives no protection domain or CQ: {}; {}", info.name, error_text(errno),
                              locked_memory_advice()));
  }

  // Nothing if the device has no such QPs. With `operations` they are made for ibv_wr_*.
  std::optional<int64_t> inline_limit(const Transport& transport, uint64_t operations = 0,
                                      int64_t likely = 2048) const {
    if (!create(transport, 0, operations)) return std::nullopt;
    int64_t works = 0;
    int64_t fails = 4097;
    const auto try_size = [&](int64_t bytes) {
      if (works < bytes && bytes < fails) (create(transport, bytes, operations) ? works : fails) = bytes;
    };
    try_size(likely);
    try_size(likely + 1);
    while (works + 1 < fails) try_size((works + fails) / 2);
    // A provider that ignores inlining, as mana does, takes any size.
    return fails > 4096 && create(transport, mebibyte, operations) ? 0 : works;
  }

  bool posts_with_wr_api(const Transport& transport, uint64_t operations) const {
    return create(transport, 0, operations) != nullptr;
  }

  // A bonded ConnectX may make DC initiators and no targets.
  bool makes_target(const Responder& responder) const {
    const XrcDomainHandle domain(responder.open_domain != nullptr ? responder.open_domain(pd_->context)
                                                                  : nullptr);
    if (responder.open_domain != nullptr && !domain) return false;
    const SrqHandle srq(
        create_srq(&responder, {.attr = {1, 1}, .pd = pd_.get(), .xrcd = domain.get(), .cq = cq_.get()}));
    ibv_qp_init_attr_ex wanted{.send_cq = cq_.get(),
                               .recv_cq = cq_.get(),
                               .srq = srq.get(),
                               .qp_type = responder.qp_type,
                               .pd = pd_.get(),
                               .xrcd = domain.get()};
    return srq && QpHandle(responder.create_qp(wanted, 1));
  }

  bool has_thread_domains() const {
    ibv_td_init_attr defaults{};
    const ThreadDomainHandle domain(ibv_alloc_td(pd_->context, &defaults));
    ibv_parent_domain_init_attr parts{.pd = pd_.get(), .td = domain.get()};
    return domain && PdHandle(ibv_alloc_parent_domain(pd_->context, &parts));
  }

  bool makes_lock_free_cqs() const {
    ibv_cq_init_attr_ex wanted{.cqe = 1,
                               .wc_flags = IBV_WC_EX_WITH_QP_NUM,
                               .comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
                               .flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED};
    return CqHandle(ibv_cq_ex_to_cq(ibv_create_cq_ex(pd_->context, &wanted))) != nullptr;
  }

  // Of an mlx5 device. Older kernels give this as max_qp_wr. Newer ones give a quarter of it, for requests of
  // four blocks. The provider refuses a longer queue before it allocates one, so ENOMEM is no refusal.
  int64_t send_queue_blocks(uint32_t max_qp_wr) const {
    ibv_qp_init_attr_ex wanted{.send_cq = cq_.get(),
                               .recv_cq = cq_.get(),
                               .cap = {4 * max_qp_wr, 1, 1, 1},
                               .qp_type = IBV_QPT_RC,
                               .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
                               .pd = pd_.get(),
                               .send_ops_flags = IBV_QP_EX_WITH_SEND};
    const QpHandle qp(standard_create_qp(wanted));
    return qp || errno == ENOMEM ? 4 * max_qp_wr : max_qp_wr;
  }

  // Of an mlx5 device. It has none where the CPU cannot combine writes, or with MLX5_SHUT_UP_BF=1.
  int64_t blueflame_bytes() const {
    const char* shut_up = std::getenv("MLX5_SHUT_UP_BF");
    const QpHandle qp = create(find_transport("ud"), 0);
    return !qp || (shut_up != nullptr && std::string_view(shut_up) != "0")
               ? 0
               : mlx5::layout_of(qp.get()).bf.size;
  }

  // The errno, or 0.
  int refusal_of_region(unsigned access) const {
    alignas(64) std::array<std::byte, 64> bytes{};
    return MrHandle(register_pages(pd_.get(), bytes.data(), bytes.size(), access)) ? 0 : errno;
  }

  // Posts an empty, unsignalled datagram to the QP itself.
  bool refuses_unsignalled() const {
    const Transport& datagrams = find_transport("ud");
    const QpHandle qp = create(datagrams, 0);
    if (!qp) return false;
    const Path path{.transport = &datagrams, .port = static_cast<uint8_t>(info_.port)};
    for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
      Transition step = datagrams.transition(state, path);
      if (ibv_modify_qp(qp.get(), &step.attributes, step.mask) != 0) return false;
    }
    ibv_ah_attr self{
        .dlid = static_cast<uint16_t>(info_.lid.value_or(0)), .is_global = 1, .port_num = path.port};
    self.grh.sgid_index = info_.gid_index.value_or(0);
    self.grh.hop_limit = 1;
    ibv_query_gid(qp->context, path.port, self.grh.sgid_index, &self.grh.dgid);
    address_.reset(ibv_create_ah(pd_.get(), &self));
    if (!address_) return false;
    ibv_send_wr request{.opcode = IBV_WR_SEND};
    datagrams.address(request, {address_.get(), qp->qp_num});
    ibv_send_wr* refused = nullptr;
    return ibv_post_send(qp.get(), &request, &refused) != 0;
  }

 private:
  // Some drivers grant less than was asked and report success.
  QpHandle create(const Transport& transport, uint32_t inline_bytes, uint64_t operations = 0) const {
    const uint32_t recvs = transport.responder ? 0 : 1;
    ibv_qp_init_attr_ex wanted{.send_cq = cq_.get(),
                               .recv_cq = cq_.get(),
                               .cap = {depth_, recvs, 1, recvs, inline_bytes},
                               .qp_type = *transport.qp_type,
                               .pd = pd_.get(),
                               .send_ops_flags = operations};
    if (operations != 0) wanted.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
    QpHandle qp(transport.create_qp(wanted, 1));
    if (wanted.cap.max_inline_data < inline_bytes || (qp && operations != 0 && !ibv_qp_to_qp_ex(qp.get())))
      qp.reset();
    return qp;
  }

  const DeviceInfo& info_;
  uint32_t depth_;
  PdHandle pd_;
  CqHandle cq_;
  mutable AddressHandle address_;  // outlives the QP whose request names it
};

template <typename Wanted>
uint64_t send_ops_flags(const Transport& transport, Wanted wanted) {
  uint64_t flags = 0;
  for (const Op op : transport.operations) flags |= wanted(op) ? names_of(op).send_ops_flag : 0;
  return flags;
}

void probe_transports(const DeviceTester& tester, ibv_context* context, Capabilities& found) {
  for (const auto& [name, transport] : all_transports()) {
    if (!transport.qp_type || (found.protocol == "iwarp" && !transport.on_iwarp)) continue;
    const auto limits = transport.query != nullptr ? transport.query(context) : std::nullopt;
    if (transport.query != nullptr && !limits) continue;
    const auto inline_limit = tester.inline_limit(transport);
    if (!inline_limit || (transport.responder && !tester.makes_target(*transport.responder))) continue;
    found.max_inline[name] = *inline_limit;
    if (limits) found.limits[name] = *limits;
  }
}

void probe_wr_api(const DeviceTester& tester, Capabilities& found) {
  const auto offered = [&](const Transport& transport) {
    return send_ops_flags(transport, [&](Op op) {
      return (found.atomics || !is_atomic(op)) && (found.protocol != "iwarp" || !has_immediate(op)) &&
             !found.limits_of(transport).lacks(op);
    });
  };
  std::vector<const Transport*> able;
  for (const auto& [name, classic] : found.max_inline) {
    const Transport& transport = find_transport(name);
    if (tester.posts_with_wr_api(transport, offered(transport))) {
      able.push_back(&transport);
    } else if (transport.set_destination == nullptr) {
      // A benchmark may use RC, UC and UD at once, and has one way of posting.
      return;
    }
  }
  for (const Transport* transport : able) {
    const uint64_t carrying = offered(*transport) & ~send_ops_flags(*transport, fetches);
    const int64_t limit = found.max_wr_inline[transport->name] =
        tester.inline_limit(*transport, carrying, found.max_inline.at(transport->name)).value_or(0);
    found.max_wr_inline_of_sends[transport->name] =
        tester.inline_limit(*transport, carrying & send_ops_flags(*transport, is_send), limit).value_or(0);
  }
}

}  // namespace

Capabilities query_capabilities(ibv_context* context, const DeviceInfo& info) {
  ibv_device_attr device{};
  ibv_port_attr port{};
  int error = ibv_query_device(context, &device);
  if (error == 0) error = ibv_query_port(context, info.port, &port);
  if (error != 0)
    throw Failure(fmt::format("{} cannot be queried: {}; see dmesg", info.name, verb_error(error)));
  constexpr uint32_t mellanox = 0x02c9;
  constexpr uint32_t broadcom = 0x14e4;
  Capabilities found{
      .protocol = info.link.protocol,
      .mtu = info.mtu,
      // mana leaves it at 0. InfiniBand's own limit is 2 GiB.
      .max_message = port.max_msg_sz > 0 ? port.max_msg_sz : 2 * gibibyte,
      .max_qps = device.max_qp,
      .max_depth = device.max_qp_wr,
      .max_cq_entries = device.max_cqe,
      .max_srq_depth = device.max_srq > 0 ? device.max_srq_wr : 0,
      .max_reads_sent = device.max_qp_init_rd_atom,
      .max_reads_served = device.max_qp_rd_atom,
      .max_sges = device.max_sge,
      .max_regions = device.max_mr,
      .link_bits_per_second = static_cast<int64_t>(info.link.data_rate().value_or(0)),
      .bond_members = info.link.bond_members.value_or(1),
      .is_mlx5 = mlx5::is_mlx5(context),
      .takes_64_byte_blocks = device.vendor_id == mellanox,
      .atomics = device.atomic_cap != IBV_ATOMIC_NONE,
      .extended_poll_takes_one = info.driver == "rdma_rxe",
      .wr_api_miscounts_lists = info.driver == "rdma_rxe",
      .moves_data = read_number(std::string(context->device->ibdev_path) + "/moves_data") != 0,
  };
  const DeviceTester tester(context, info, std::clamp(device.max_qp_wr, 1, 128));
  probe_transports(tester, context, found);
  if (found.max_inline.empty()) {
    throw Failure(fmt::format("{} makes no QP of any kind: {}; {}", info.name, error_text(errno),
                              locked_memory_advice()));
  }
  // In rdma-core 65, bnxt_re's ibv_wr_* calls finish only the last WQE of a list.
  if (device.vendor_id != broadcom) probe_wr_api(tester, found);
  found.thread_domains = tester.has_thread_domains();
  // A provider that takes its locks in any case may still accept the flag, as Soft-RoCE's does.
  found.lock_free_cqs = found.thread_domains && tester.makes_lock_free_cqs();
  if (found.is_mlx5) {
    found.send_queue_blocks = tester.send_queue_blocks(device.max_qp_wr);
    found.blueflame_bytes = tester.blueflame_bytes();
  }
  const int strict = tester.refusal_of_region(IBV_ACCESS_LOCAL_WRITE);
  const int relaxed = tester.refusal_of_region(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_RELAXED_ORDERING);
  found.strict_ordering = strict != EOPNOTSUPP || relaxed != 0;
  found.relaxed_ordering = relaxed == 0 || strict != 0;
  // RC devices all have selective signalling, and are spared the stray datagram.
  found.must_signal_all = !found.has("rc") && tester.refuses_unsignalled();
  return found;
}

}  // namespace rdmabench
