#include "harness/verbs/qp_group.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "common/error.hpp"
#include "common/pattern.hpp"
#include "harness/verbs/locked_memory.hpp"
#include "harness/verbs/mlx5/scatter_to_cqe.hpp"

namespace rdmabench {
namespace {

ibv_qp* create_through_cm(rdma_cm_id* id, ibv_qp_init_attr_ex& wanted) {
  wanted.comp_mask |= IBV_QP_INIT_ATTR_PD;
  return rdma_create_qp_ex(id, &wanted) == 0 ? id->qp : nullptr;
}

}  // namespace

QpHandle create_qp(const ThreadContext& context, const QpSpec& spec, const QpAttachment& attachment,
                   rdma_cm_id* id) {
  const bool wr_api = attachment.post_api != PostApi::post_send && !spec.operations.empty();
  const Transport& transport = *spec.transport;
  const bool sends = !spec.is_responder;
  const bool has_recv_queue = attachment.srq == nullptr && !transport.responder;
  // A queue that is not used still gets one entry, as some drivers refuse none.
  const ibv_qp_cap needed{.max_send_wr = sends ? std::max(spec.send_depth, 1U) : 0,
                          .max_recv_wr = has_recv_queue ? std::max(spec.recv_depth, 1U) : 0,
                          .max_send_sge = sends ? std::max(spec.sges, 1U) : 0,
                          .max_recv_sge = has_recv_queue ? 1U : 0U,
                          .max_inline_data = spec.inline_bytes};
  ibv_qp_init_attr_ex wanted{.send_cq = attachment.send_cq,
                             .recv_cq = attachment.recv_cq,
                             .srq = attachment.srq,
                             .cap = needed,
                             .qp_type = sends ? transport.qp_type.value() : transport.responder->qp_type,
                             .xrcd = attachment.domain};
  wanted.pd = context.pd_for_queues();
  if (wr_api) {
    wanted.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
    for (const Op op : spec.operations) wanted.send_ops_flags |= names_of(op).send_ops_flag;
  }
  std::optional<mlx5::ScatterToCqe> scatter;
  if (context.port().capabilities().is_mlx5) scatter.emplace(context.cpu_reaches_payload());
  errno = 0;
  const auto create = sends ? transport.create_qp : transport.responder->create_qp;
  QpHandle qp(id == nullptr ? create(wanted, spec.streams) : create_through_cm(id, wanted));
  const int error = errno;
  if (wr_api && (qp ? ibv_qp_to_qp_ex(qp.get()) == nullptr : error == EOPNOTSUPP || error == ENOSYS)) {
    std::vector<std::string> words;
    words.reserve(spec.operations.size());
    for (const Op op : spec.operations) words.push_back(to_text(op));
    throw Unsupported(
        fmt::format("no ibv_wr_* posting of {}; use --post-api post-send", fmt::join(words, " and ")));
  }
  if (!qp && !sends) {
    throw Unsupported(fmt::format("no further {} target ({}); lower --targets or --qps", transport.title(),
                                  error_text(error)));
  }
  // Some drivers grant less than was asked and report success.
  const ibv_qp_cap& granted = wanted.cap;
  if (qp && granted.max_send_wr >= needed.max_send_wr && granted.max_send_sge >= needed.max_send_sge &&
      granted.max_recv_wr >= needed.max_recv_wr && granted.max_inline_data >= needed.max_inline_data) {
    return qp;
  }
  throw Unsupported(
      fmt::format("no QP with a depth of {}, {} RECVs, {} SGEs and {} B inline ({}); lower --depth, "
                  "--rx-depth, --inline or --qps{}",
                  needed.max_send_wr, needed.max_recv_wr, needed.max_send_sge, needed.max_inline_data,
                  qp           ? "the driver granted less"
                  : error == 0 ? "the provider gave no cause"
                               : error_text(error),
                  !qp && error == ENOMEM ? "; " + locked_memory_advice() : ""));
}

QpGroup::QpGroup(const ThreadContext& context, QpSpec spec, const QpAttachment& attachment, uint32_t count,
                 Connecting way, uint64_t seed)
    : context_(context),
      spec_(std::move(spec)),
      attachment_(attachment),
      qp_quota_(Resource::qps, count),
      queue_quota_(Resource::memory, count * queue_bytes()),
      way_(way) {
  const Port& port = context.port();
  const ConnectionOptions& options = context.connection();
  if (way != Connecting::by_hand) {
    if (!spec_.transport->cm_port_space)
      throw Unsupported(fmt::format("rdma_cm cannot connect {}; leave out -R", spec_.transport->title()));
    connector_.emplace(port.choice(),
                       CmOptions{*spec_.transport->cm_port_space, count, options.read_depth, options.tclass,
                                 options.ack_timeout, options.retries},
                       context.options().timeout);
    if (way == Connecting::listening) info_.service = connector_->listen();
    info_.ticket = connector_->ticket();
    return;
  }
  const Capabilities& device = port.capabilities();
  path_ = {.transport = spec_.transport,
           .port = port.number(),
           .pkey_index = options.pkey ? port.index_of_pkey(*options.pkey) : options.pkey_index,
           .access = spec_.remote_access,
           .mtu = options.mtu,
           .read_depth = static_cast<uint8_t>(
               std::min<int64_t>(options.read_depth, device.read_depth_limit(*spec_.transport))),
           .ack_timeout = options.ack_timeout.value_or(usual_ack_timeout),
           .retries = options.retries,
           .sets_rnr_retry = device.limits_of(*spec_.transport).sets_rnr_retry};
  for (uint32_t index = 0; index < count; ++index) {
    ibv_qp* qp = add_qp(nullptr);
    move_to(IBV_QPS_INIT, qp);
    info_.numbers.push_back(qp->qp_num);
  }
  path_.own_psn = info_.psn = mix_bits(seed + info_.numbers.at(0));
}

QpGroup::~QpGroup() {
  if (connector_) connector_->disconnect();
}

uint64_t QpGroup::queue_bytes() const {
  return 8 * kibibyte + spec_.send_depth * (uint64_t{512} + uint64_t{32} * spec_.sges + spec_.inline_bytes) +
         (attachment_.srq == nullptr ? spec_.recv_depth * uint64_t{256} : 0);
}

void QpGroup::connect(const PortChoice& peer_port, const QpInfo& peer) {
  path_.address = address_of_peer(context_.port().choice(), peer_port, context_.connection());
  if (connector_) return connect_through_cm(peer_port, peer);
  const bool is_paired = spec_.transport->connected;
  if (is_paired && peer.numbers.size() != qps_.size())
    throw Failure("the peer made another number of QPs; run the same version at both ends");
  peer_qps_ = peer.numbers;
  path_.peer_psn = peer.psn;
  for (size_t index = 0; index < qps_.size(); ++index) {
    context_.options().keep_going();
    if (is_paired) path_.peer_qp = peer_qps_[index];
    move_to(IBV_QPS_RTR, qp(index));
    move_to(IBV_QPS_RTS, qp(index));
  }
}

void QpGroup::connect_through_cm(const PortChoice& peer_port, const QpInfo& peer) {
  if (!peer_port.address) throw Unsupported("the peer's port has no IP address for rdma_cm");
  const CmConnector::Hooks hooks{[this](rdma_cm_id* id) { return add_qp(id); }, [this] { qps_.pop_back(); },
                                 context_.options().keep_going};
  const auto destinations = way_ == Connecting::calling
                                ? connector_->connect_all(peer_port, peer.service, peer.ticket, hooks)
                                : connector_->accept_all(hooks);
  for (const auto& destination : destinations) peer_qps_.push_back(destination.qp);
  if (spec_.transport->connected && !context_.port().is_iwarp()) check_negotiated();
  path_.address = destinations.at(0).address.value_or(path_.address);
}

ibv_qp* QpGroup::add_qp(rdma_cm_id* id) {
  context_.options().keep_going();
  return qps_.emplace_back(create_qp(context_, spec_, attachment_, id)).get();
}

void QpGroup::move_to(ibv_qp_state state, ibv_qp* qp) const {
  const Transport& transport = *spec_.transport;
  Transition step =
      (spec_.is_responder ? transport.responder->transition : transport.transition)(state, path_);
  if (step.mask == 0) return;
  const int error = despite_lost_arp([&] { return ibv_modify_qp(qp, &step.attributes, step.mask); },
                                     context_.options().keep_going);
  if (error == 0) return;
  if (state == IBV_QPS_INIT && path_.pkey_index != 0) {
    throw Unsupported(
        fmt::format("the partition table has no entry {} ({})", path_.pkey_index, verb_error(error)));
  }
  const char* name = state == IBV_QPS_INIT ? "INIT" : state == IBV_QPS_RTR ? "RTR" : "RTS";
  const bool addressed = state == IBV_QPS_RTR && path_.address.is_global != 0;
  throw Failure(fmt::format("a QP would not go to {}: {}; {}", name, verb_error(error),
                            addressed ? context_.port().addressing_advice() : "see dmesg"));
}

void QpGroup::check_negotiated() {
  ibv_qp_attr attributes{.min_rnr_timer = receiver_not_ready_timer};
  for (const QpHandle& qp : qps_) ibv_modify_qp(qp.get(), &attributes, IBV_QP_MIN_RNR_TIMER);
  ibv_qp_init_attr ignored{};
  if (ibv_query_qp(qp(0), &attributes, IBV_QP_PATH_MTU | IBV_QP_AV, &ignored) != 0) return;
  negotiated_mtu_ = 128 << attributes.path_mtu;
  const PortChoice& choice = context_.port().choice();
  if (choice.gid_was_asked && attributes.ah_attr.grh.sgid_index != choice.gid->index) {
    throw Unsupported(fmt::format("rdma_cm chose GID {}, not {}; leave out --gid-index or -R",
                                  attributes.ah_attr.grh.sgid_index, choice.gid->index));
  }
}

}  // namespace rdmabench
