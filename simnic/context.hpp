// An open device, and the plain objects made from it.
#pragma once

#include <infiniband/verbs.h>

#include <atomic>
#include <cstring>
#include <deque>
#include <memory>
#include <mutex>

#include "simnic/flow.hpp"
#include "simnic/nic.hpp"

namespace simnic {

// How many objects would be left dangling if this one were destroyed (rule 70).
using UseCount = std::atomic<int>;

struct Context : verbs_context {
  uint32_t number = 0;
  UseCount domains = 0;
  double pace = 1;  // multiplies the profile's delay and costs
  std::mutex events_mutex;
  std::deque<ibv_async_event> events;

  static Context& of(ibv_context* context) { return *static_cast<Context*>(verbs_get_ctx(context)); }
  void raise(const ibv_async_event& event);
};

struct ThreadDomain : ibv_td {
  UseCount users = 0;
};

// A parent domain has the `handle` of the protection domain that it wraps.
struct Domain : ibv_pd {
  UseCount users = 0;
  Domain* wrapped = nullptr;
  ThreadDomain* thread_domain = nullptr;
  Flow own_flow{.matches_until = std::vector<std::atomic<uint64_t>>(nic().profile.anomalies.size())};

  static Domain& of(ibv_pd* pd) { return *static_cast<Domain*>(pd); }
  Flow& flow() { return (wrapped ? wrapped : this)->own_flow; }
};

// Requests share it with the handle, to notice a handle destroyed too early (rule 6).
struct Address {
  ibv_ah_attr attributes;
  std::atomic<bool> destroyed = false;
};

struct AddressHandle : ibv_ah {
  std::shared_ptr<Address> address;
};

// 0, or the error for an address that this link layer cannot use (rule 44). A DC QP's has no peer.
int check_address(const ibv_ah_attr& address, bool names_peer = true);

// Callers built against another rdma-core have a shorter or longer struct.
template <class T>
void copy_out(const T& value, void* out, size_t out_size) {
  std::memset(out, 0, out_size);
  std::memcpy(out, &value, std::min(sizeof(value), out_size));
}

// Each fills in its share of the calls that verbs.h makes through the context.
void install_query_verbs(Context& context);
void install_domain_verbs(Context& context);
void install_cq_verbs(Context& context);
void install_qp_verbs(Context& context);
void install_receive_verbs(Context& context);
void install_send_verbs(Context& context);
void install_xrc_verbs(Context& context);
void install_null_verbs(Context& context, bool with_events);

}  // namespace simnic
