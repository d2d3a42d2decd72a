#include "harness/verbs/thread_context.hpp"

#include <fmt/format.h>

#include <mutex>

#include "common/error.hpp"
#include "harness/memory/memory.hpp"
#include "harness/verbs/locked_memory.hpp"

namespace rdmabench {
namespace {

std::mutex pairs_of_domains;

}  // namespace

// Two of mlx5's doorbell registers share a page, and it deals them out in turn. So domains that are always
// taken and returned in pairs leave no two threads writing to one page.
ThreadDomain::ThreadDomain(ibv_context* context, bool takes_whole_page) {
  const std::scoped_lock lock(pairs_of_domains);
  ibv_td_init_attr defaults{};
  used_.reset(ibv_alloc_td(context, &defaults));
  if (used_ && takes_whole_page) spare_.reset(ibv_alloc_td(context, &defaults));
}

ThreadDomain::~ThreadDomain() {
  const std::scoped_lock lock(pairs_of_domains);
  used_.reset();
  spare_.reset();
}

ThreadContext::ThreadContext(const Port& port, ThreadContextOptions options)
    : port_(port),
      options_(std::move(options)),
      cpu_reaches_payload_(find_memory_kind(options_.memory).cpu_accessible),
      claim_(fmt::format("{}/ports/{}/state", port.context()->device->ibdev_path, port.number()),
             port.choice().run_mark, port.capabilities().name),
      context_(open_context()) {
  pd_.reset(ibv_alloc_pd(context_));
  if (!pd_) throw Failure(fmt::format("ibv_alloc_pd failed: {}; use fewer --threads", error_text(errno)));
  if (connection().isolation != Isolation::thread_domain) return;
  ibv_td* domain = thread_domain_.emplace(context_, port.capabilities().is_mlx5).get();
  ibv_parent_domain_init_attr parts{.pd = pd_.get(), .td = domain};
  if (domain != nullptr) parent_domain_.reset(ibv_alloc_parent_domain(context_, &parts));
  if (!parent_domain_)
    throw Unsupported(fmt::format("no thread domains ({}); use --isolation context", error_text(errno)));
}

ibv_context* ThreadContext::open_context() {
  if (connection().rdma_cm) {
    ibv_context* shared = port_.rdma_cm_context();
    return shared != nullptr ? shared : own_binding_.emplace(port_.choice()).context();
  }
  if (connection().isolation != Isolation::context) return port_.context();
  own_context_ = open_device(port_.info().name);
  return own_context_.get();
}

CqHandle ThreadContext::create_cq(int64_t entries, const CqOptions& options,
                                  ibv_comp_channel* channel) const {
  if (entries > port_.capabilities().max_cq_entries) {
    throw Unsupported(fmt::format(
        "the queues need a CQ of {} entries and the limit is {}; lower --depth, --rx-depth or --qps", entries,
        port_.capabilities().max_cq_entries));
  }
  if (!options.extended) {
    CqHandle cq(ibv_create_cq(context_, static_cast<int>(entries), nullptr, channel, 0));
    if (cq) return cq;
    throw Unsupported(
        fmt::format("no CQ of {} entries: {}; {}", entries, error_text(errno), locked_memory_advice()));
  }
  ibv_cq_init_attr_ex wanted{
      .cqe = static_cast<uint32_t>(entries), .channel = channel, .wc_flags = IBV_WC_EX_WITH_QP_NUM};
  if (options.immediates) wanted.wc_flags |= IBV_WC_EX_WITH_IMM;
  if (options.timestamps) wanted.wc_flags |= IBV_WC_EX_WITH_COMPLETION_TIMESTAMP;
  if (options.lock_free) {
    wanted.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS;
    wanted.flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED;
  }
  CqHandle cq(ibv_cq_ex_to_cq(ibv_create_cq_ex(context_, &wanted)));
  if (cq) return cq;
  throw Unsupported(fmt::format("no {}extended CQ{} ({})", options.lock_free ? "lock-free " : "",
                                options.timestamps ? " with completion timestamps" : "", error_text(errno)));
}

AddressHandle ThreadContext::create_address(ibv_ah_attr address, const PortChoice& peer) const {
  options_.keep_going();
  AddressHandle handle;
  const auto create = [&] {
    handle.reset(ibv_create_ah(pd_.get(), &address));
    return handle ? 0 : errno;
  };
  const int error = despite_lost_arp(create, options_.keep_going);
  if (handle) return handle;
  throw Failure(fmt::format("no address handle for {}: {}; {}", peer.info.gid.value_or("the peer"),
                            error_text(error), port_.addressing_advice()));
}

}  // namespace rdmabench
