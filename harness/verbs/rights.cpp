#include "harness/verbs/rights.hpp"

#include <infiniband/verbs.h>

// On iWARP the answer to a READ arrives as a tagged write, so its buffer needs that right. siw does not
// check.

namespace rdmabench {
namespace {

constexpr unsigned local_write = IBV_ACCESS_LOCAL_WRITE;
constexpr unsigned remote_write = IBV_ACCESS_REMOTE_WRITE;
constexpr unsigned remote_read = IBV_ACCESS_REMOTE_READ;
constexpr unsigned remote_atomic = IBV_ACCESS_REMOTE_ATOMIC;

unsigned access_of_peer(const Workload& workload, Role role) {
  const Op op = workload.op;
  const unsigned access = is_write(op) && workload.has_inbox(role) ? remote_write : 0;
  if (role == Role::source) return access | (workload.credit_batch > 0 ? remote_write : 0);
  return access | (op == Op::read ? remote_read : 0) | (is_atomic(op) ? remote_atomic : 0);
}

unsigned access_of_partners(const Workload& workload, const Outfit& outfit, bool iwarp) {
  const Service& service = workload.service;
  if (workload.loop == Loop::atomics) return outfit.is_server ? remote_atomic : 0;
  if (workload.loop != Loop::shipping) return outfit.receives == Delivery::polled_write ? remote_write : 0;
  if (outfit.is_server) return service.client_reads() ? remote_read : 0;
  return service.strategy == Strategy::write_output || (service.client_reads() && iwarp) ? remote_write : 0;
}

}  // namespace

unsigned payload_access(const Workload& workload) {
  return local_write | (workload.relaxed_ordering ? IBV_ACCESS_RELAXED_ORDERING : 0);
}

Rights rights_in_pair(const Workload& workload, Role role, bool iwarp) {
  const unsigned peer = access_of_peer(workload, role);
  const unsigned payload = payload_access(workload);
  const bool written = is_write(workload.op) || (iwarp && workload.op == Op::read);
  Rights rights{.qps = peer,
                .outbox = payload | (peer & remote_read),
                .inbox = payload | (written ? remote_write : 0) | (peer & remote_atomic)};
  // Credits are polled, so this never has relaxed ordering.
  if (workload.credit_batch > 0 || iwarp)
    rights.control = local_write | (role == Role::source ? remote_write : iwarp ? remote_read : 0);
  return rights;
}

Rights rights_in_service(const Workload& workload, const Outfit& outfit, bool iwarp) {
  const unsigned partners = access_of_partners(workload, outfit, iwarp);
  return {.qps = partners,
          .outbox = payload_access(workload) | (partners & remote_read),
          .inbox = payload_access(workload) | (partners & ~remote_read)};
}

}  // namespace rdmabench
