#include "harness/verbs/qp_group.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/error.hpp"
#include "common/pattern.hpp"
#include "harness/verbs/region.hpp"

namespace rdmabench {
namespace {

uint64_t wr_api_flag(Op op) {
  switch (op) {
    case Op::write:
      return IBV_QP_EX_WITH_RDMA_WRITE;
    case Op::read:
      return IBV_QP_EX_WITH_RDMA_READ;
    case Op::send:
      return IBV_QP_EX_WITH_SEND;
    case Op::write_imm:
      return IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
    case Op::send_imm:
      return IBV_QP_EX_WITH_SEND_WITH_IMM;
    case Op::fetch_add:
      return IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD;
    case Op::compare_swap:
      return IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP;
  }
  return 0;
}

ibv_qp_init_attr classic(const ibv_qp_init_attr_ex& wanted) {
  return {.send_cq = wanted.send_cq,
          .recv_cq = wanted.recv_cq,
          .srq = wanted.srq,
          .cap = wanted.cap,
          .qp_type = wanted.qp_type};
}

}  // namespace

QpGroup::QpGroup(const ThreadContext& domain, const QpShape& shape, Connecting way, uint64_t token)
    : domain_(domain), shape_(shape), way_(way) {
  const Port& port = domain.port();
  const Workload& workload = domain.workload();
  if (way != Connecting::by_hand) {
    connector_.emplace(port.choice(),
                       CmWish{shape.transport, shape.count, workload.read_depth, workload.tclass},
                       domain.options().timeout);
    if (way == Connecting::listening) offer_.service = connector_->listen();
    offer_.ticket = connector_->ticket();
    return;
  }
  const Capabilities& device = port.capabilities();
  path_ = {.transport = shape.transport,
           .port = port.number(),
           .pkey_index = workload.pkey ? port.index_of_pkey(*workload.pkey) : workload.pkey_index,
           .access = shape.access,
           .mtu = workload.mtu,
           .read_depth = static_cast<uint8_t>(
               std::min<int64_t>({workload.read_depth, device.max_reads_sent, device.max_reads_served}))};
  for (uint32_t index = 0; index < shape.count; ++index) {
    ibv_qp* qp = create_qp(nullptr);
    move_to(IBV_QPS_INIT, qp);
    offer_.numbers.push_back(qp->qp_num);
  }
  path_.own_psn = offer_.psn = mix_bits(token + offer_.numbers.front());
}

QpGroup::~QpGroup() {
  if (connector_) connector_->disconnect();
}

void QpGroup::connect(const PortChoice& peer_port, const QpInfo& peer) {
  path_.address = address_of_peer(domain_.port().choice(), peer_port, domain_.workload());
  if (connector_) return connect_through_cm(peer_port, peer);
  if (peer.numbers.size() != qps_.size())
    throw Failure("the peer made another number of QPs; run the same version at both ends");
  peer_qps_ = peer.numbers;
  path_.peer_psn = peer.psn;
  for (size_t index = 0; index < qps_.size(); ++index) {
    domain_.options().keep_going();
    path_.peer_qp = peer_qps_[index];
    move_to(IBV_QPS_RTR, qp(index));
    move_to(IBV_QPS_RTS, qp(index));
  }
}

void QpGroup::start_datagrams() {
  connect(domain_.port().choice(), offer_);
}

void QpGroup::connect_through_cm(const PortChoice& peer_port, const QpInfo& peer) {
  if (!peer_port.address) throw Unsupported("the peer's port has no IP address for rdma_cm");
  const CmConnector::Hooks hooks{[this](rdma_cm_id* id) { return create_qp(id); },
                                 [this] { qps_.pop_back(); }, domain_.options().keep_going};
  const auto destinations = way_ == Connecting::calling
                                ? connector_->connect_all(peer_port, peer.service, peer.ticket, hooks)
                                : connector_->accept_all(hooks);
  for (const Destination& destination : destinations) peer_qps_.push_back(destination.qp);
  if (shape_.transport == Transport::rc && !domain_.port().is_iwarp()) check_negotiated();
  path_.address = destinations.front().address.value_or(path_.address);
}

ibv_qp* QpGroup::create_qp(rdma_cm_id* id) {
  domain_.options().keep_going();
  const bool wr_api = shape_.wr_api.has_value();
  // A queue that is not used still gets one entry, as some drivers refuse none.
  const ibv_qp_cap needed{.max_send_wr = std::max(shape_.send_depth, 1U),
                          .max_recv_wr = shape_.srq != nullptr ? 0 : std::max(shape_.receive_depth, 1U),
                          .max_send_sge = shape_.sges,
                          .max_recv_sge = shape_.srq != nullptr ? 0U : 1U,
                          .max_inline_data = shape_.inline_bytes};
  ibv_qp_init_attr_ex wanted{.send_cq = shape_.send_cq,
                             .recv_cq = shape_.receive_cq,
                             .srq = shape_.srq,
                             .cap = needed,
                             .qp_type = qp_type_of(shape_.transport)};
  wanted.pd = domain_.for_queues();
  ibv_qp* qp = nullptr;
  errno = 0;
  if (wr_api) {
    wanted.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
    wanted.send_ops_flags = wr_api_flag(*shape_.wr_api);
    qp = id == nullptr                         ? ibv_create_qp_ex(domain_.context(), &wanted)
         : rdma_create_qp_ex(id, &wanted) == 0 ? id->qp
                                               : nullptr;
  } else {
    ibv_qp_init_attr plain = classic(wanted);
    qp = id == nullptr                                ? ibv_create_qp(wanted.pd, &plain)
         : rdma_create_qp(id, wanted.pd, &plain) == 0 ? id->qp
                                                      : nullptr;
    wanted.cap = plain.cap;
  }
  const int error = errno;
  if (qp != nullptr) qps_.emplace_back(qp);
  if (wr_api && (qp != nullptr ? ibv_qp_to_qp_ex(qp) == nullptr : error == EOPNOTSUPP || error == ENOSYS)) {
    throw Unsupported(
        fmt::format("no ibv_wr_* posting of {}; use --post-api post-send", to_text(*shape_.wr_api)));
  }
  // Some drivers grant less than was asked and report success.
  const ibv_qp_cap& granted = wanted.cap;
  if (qp != nullptr && granted.max_send_wr >= needed.max_send_wr &&
      granted.max_send_sge >= needed.max_send_sge && granted.max_recv_wr >= needed.max_recv_wr &&
      granted.max_inline_data >= needed.max_inline_data) {
    return qp;
  }
  throw Unsupported(
      fmt::format("no QP with a depth of {}, {} RECVs, {} SGEs and {} B inline ({}); lower --depth, "
                  "--rx-depth, --inline or --qps{}",
                  needed.max_send_wr, needed.max_recv_wr, needed.max_send_sge, needed.max_inline_data,
                  qp != nullptr ? "the driver granted less"
                  : error == 0  ? "the provider gave no cause"
                                : error_text(error),
                  qp == nullptr && error == ENOMEM ? "; " + locked_memory_advice() : ""));
}

void QpGroup::move_to(ibv_qp_state state, ibv_qp* qp) const {
  Transition step = transition_to(state, path_);
  const int error = despite_lost_arp([&] { return ibv_modify_qp(qp, &step.attributes, step.mask); },
                                     domain_.options().keep_going);
  if (error == 0) return;
  if (state == IBV_QPS_INIT && path_.pkey_index != 0) {
    throw Unsupported(
        fmt::format("the partition table has no entry {} ({})", path_.pkey_index, verb_error(error)));
  }
  const char* name = state == IBV_QPS_INIT ? "INIT" : state == IBV_QPS_RTR ? "RTR" : "RTS";
  const bool addressed = state == IBV_QPS_RTR && path_.address.is_global != 0;
  throw Failure(fmt::format("a QP would not go to {}: {}; {}", name, verb_error(error),
                            addressed ? domain_.port().addressing_advice() : "see dmesg"));
}

void QpGroup::check_negotiated() {
  ibv_qp_attr attributes{.min_rnr_timer = receiver_not_ready_timer};
  for (const QpHandle& qp : qps_) ibv_modify_qp(qp.get(), &attributes, IBV_QP_MIN_RNR_TIMER);
  ibv_qp_init_attr ignored{};
  if (ibv_query_qp(qp(0), &attributes, IBV_QP_PATH_MTU | IBV_QP_AV, &ignored) != 0) return;
  negotiated_mtu_ = 128 << attributes.path_mtu;
  const PortChoice& choice = domain_.port().choice();
  if (choice.gid_was_asked && attributes.ah_attr.grh.sgid_index != choice.gid->index) {
    throw Unsupported(fmt::format("rdma_cm chose GID {}, not {}; leave out --gid-index or -R",
                                  attributes.ah_attr.grh.sgid_index, choice.gid->index));
  }
}

}  // namespace rdmabench
