#pragma once

#include <infiniband/verbs.h>

#include <atomic>
#include <memory>
#include <string>

namespace rdmabench {

void report_failed_release(int result);

// By this process. It shows that a long teardown is not stuck.
inline std::atomic<uint64_t> verbs_objects_released = 0;

// Owners of verbs objects. Declare them in order of creation, and they are released in an order that works.
template <auto release>
struct Releaser {
  template <typename Object>
  void operator()(Object* object) const {
    if (const int result = release(object)) report_failed_release(result);
    verbs_objects_released.fetch_add(1, std::memory_order_relaxed);
  }
};

// ibv_dealloc_td and ibv_close_xrcd are static, and so cannot be part of a type that files share.
inline int release_thread_domain(ibv_td* domain) {
  return ibv_dealloc_td(domain);
}

inline int release_xrc_domain(ibv_xrcd* domain) {
  return ibv_close_xrcd(domain);
}

using ContextHandle = std::unique_ptr<ibv_context, Releaser<ibv_close_device>>;
using PdHandle = std::unique_ptr<ibv_pd, Releaser<ibv_dealloc_pd>>;
using ThreadDomainHandle = std::unique_ptr<ibv_td, Releaser<release_thread_domain>>;
using MrHandle = std::unique_ptr<ibv_mr, Releaser<ibv_dereg_mr>>;
using ChannelHandle = std::unique_ptr<ibv_comp_channel, Releaser<ibv_destroy_comp_channel>>;
using CqHandle = std::unique_ptr<ibv_cq, Releaser<ibv_destroy_cq>>;
using XrcDomainHandle = std::unique_ptr<ibv_xrcd, Releaser<release_xrc_domain>>;
using SrqHandle = std::unique_ptr<ibv_srq, Releaser<ibv_destroy_srq>>;
using AddressHandle = std::unique_ptr<ibv_ah, Releaser<ibv_destroy_ah>>;
using QpHandle = std::unique_ptr<ibv_qp, Releaser<ibv_destroy_qp>>;

// The text for what a verb returned: providers give an errno, its negative, or -1 with errno set.
std::string verb_error(int result);

}  // namespace rdmabench
