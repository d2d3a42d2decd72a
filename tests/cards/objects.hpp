// The kernel's objects. An object's handle is also its number on the card: the QPN, the CQN, or a key's top.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "tests/cards/command.hpp"
#include "tests/cards/events.hpp"
#include "tests/cards/flights.hpp"
#include "tests/cards/peer_memory.hpp"
#include "tests/cards/rings.hpp"
#include "tests/cards/system.hpp"

namespace cards {

// An open device file.
struct Context {
  std::unique_ptr<EventFile> events;  // null before GET_CONTEXT
};

struct Object {
  uint32_t handle = 0;
  Context* context = nullptr;
  uint64_t cookie = 0;  // by which events name it to libibverbs
  uint32_t users = 0;   // objects that must be destroyed first
  uint32_t events_raised = 0;

  void raise(ibv_event_type type) { events_raised += context->events->post(cookie, type) ? 1 : 0; }
  uint32_t events_read() const {
    return events_raised == 0 ? 0 : events_raised - context->events->withdraw(cookie);
  }
};

// A pointer that keeps its object from being destroyed.
struct EndUse {
  void operator()(Object* object) const { --object->users; }
};
template <typename Kind>
using Use = std::unique_ptr<Kind, EndUse>;

template <typename Kind>
Use<Kind> use(Kind& object) {
  ++object.users;
  return Use<Kind>(&object);
}

struct Pd : Object {
  std::set<uint32_t> ahs_to_port;  // its address handles that name the one GID which all stations have

  std::optional<uint32_t> ah_to_port() const {
    return ahs_to_port.empty() ? std::nullopt : std::optional(*ahs_to_port.begin());
  }
};

struct Ah : Object {
  Use<Pd> pd;
  Path path{};
};

struct Xrcd : Object {
  Xrcd() = default;
  Xrcd(const Xrcd&) = delete;
  Xrcd& operator=(const Xrcd&) = delete;
  ~Xrcd() {
    if (inode_holder >= 0) close(inode_holder);
  }

  Domain domain;
  int inode_holder = -1;  // so that no new file gets the inode of one that is deleted
};

// A handle of an XRC_RECV QP, which belongs to its domain and to no context.
struct SharedQp : Object {
  Use<Xrcd> xrcd;
  uint32_t qp_number = 0;
};

struct Mr : Object {
  Use<Pd> pd;
  uint32_t key = 0;
  uint32_t access = 0;
  std::span<std::byte> memory;
  uint64_t iova = 0;
  std::unique_ptr<PinnedMemory> peer;  // null for the host's memory
};

struct Cq : Object {
  enum class Armed { no, for_solicited, for_any };

  std::unique_ptr<CompletionRing> ring;
  std::shared_ptr<EventFile> channel;
  Armed armed = Armed::no;
  uint32_t notifications = 0;
  bool ignores_overrun = false;
  bool has_overrun = false;

  void add(const Completion& completion);
  void notify();
};

struct Srq : Object {
  Use<Pd> pd;
  std::unique_ptr<ReceiveRing> ring;
  uint32_t capacity = 0;
  uint32_t max_sge = 0;
  uint32_t limit = 0;
  // Only an XRC SRQ uses the rest.
  Use<Xrcd> xrcd;
  Use<Cq> cq;
  uint32_t user_index = 0;
  int creating_thread = 0;
};

struct Qp : Object {
  Use<Pd> pd;
  Use<Cq> send_cq;
  Use<Cq> receive_cq;
  Use<Srq> srq;
  Service service = Service::rc;
  bool signals_all = false;
  int creating_thread = 0;
  ibv_qp_attr attributes{};  // the PSNs advance; the address is in `path`
  Path path{};
  std::optional<Attempt> attempt;
  Flights flights;  // on SRD, in place of `attempt`
  std::set<uint16_t> failed_streams;
  uint64_t arrivals = 0;
  Domain domain;  // of an XRC_RECV QP, which has no PD and no queue
  std::set<SharedQp*> shares;

  // The driver fills these in.
  std::unique_ptr<SendRing> sends;  // null if it only responds
  std::unique_ptr<ReceiveRing> own_receives;
  uint32_t user_index = 0;
  uint64_t dc_key = 0;
  uint32_t streams = 1;
  uint32_t fatal_stream_failures = 1;
  uint32_t room_in_receive_completion = 0;  // a message up to this size goes there, and not to its RECV

  ibv_qp_state state() const { return attributes.qp_state; }
  ReceiveRing* receives() const { return srq ? srq->ring.get() : own_receives.get(); }

  void raise_everywhere(ibv_event_type type) {
    if (shares.empty()) raise(type);
    for (SharedQp* share : shares) share->raise(type);
  }
};

template <typename Kind>
class Table {
 public:
  // Handles run from `first` to before `end`. They are given out in turn from `start`, so that a stale one is
  // seldom valid.
  Table(const char* noun, uint32_t first, uint32_t end, uint32_t start, uint32_t most = UINT32_MAX)
      : noun_(noun), first_(first), end_(end), next_(start), most_(std::min(most, end - first)) {}

  // The object is not in the table until add(), so a refusal in between leaves nothing behind.
  std::unique_ptr<Kind> draft(Context& context, uint64_t cookie = 0) {
    if (objects_.size() == most_) refuse(ENOMEM, "there are {} {}s already", objects_.size(), noun_);
    auto object = std::make_unique<Kind>();
    do {
      object->handle = next_;
      next_ = next_ + 1 == end_ ? first_ : next_ + 1;
    } while (objects_.contains(object->handle));
    object->context = &context;
    object->cookie = cookie;
    return object;
  }

  Kind& add(std::unique_ptr<Kind> object) {
    const uint32_t handle = object->handle;
    return *(objects_[handle] = std::move(object));
  }

  Kind* find(uint32_t handle) const {
    const auto found = objects_.find(handle);
    return found == objects_.end() ? nullptr : found->second.get();
  }

  Kind& get(const Context& context, uint32_t handle) const {
    Kind* object = find(handle);
    if (object == nullptr || object->context != &context)
      forbid(ENOENT, "this context has no {} {:#x}", noun_, handle);
    return *object;
  }

  std::unique_ptr<Kind> remove(const Context& context, uint32_t handle) {
    if (const uint32_t users = get(context, handle).users; users > 0)
      forbid(EBUSY, "{} {:#x} is destroyed while it has {} users", noun_, handle, users);
    return std::move(objects_.extract(handle).mapped());
  }

  void remove_all_of(const Context& context) {
    std::erase_if(objects_, [&](const auto& entry) { return entry.second->context == &context; });
  }

  const std::map<uint32_t, std::unique_ptr<Kind>>& all() const { return objects_; }

 private:
  const char* noun_;
  uint32_t first_;
  uint32_t end_;
  uint32_t next_;
  uint32_t most_;
  std::map<uint32_t, std::unique_ptr<Kind>> objects_;
};

}  // namespace cards
