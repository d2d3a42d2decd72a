// One vendor's part of the kernel and of the card. Each call is made with the card locked, and may throw a
// Refusal.
#pragma once

#include "tests/cards/objects.hpp"

namespace cards {

// The requests that a store to a doorbell page announced.
struct Rung {
  Qp* qp = nullptr;
  uint32_t requests = 0;
};

class Driver {
 public:
  virtual ~Driver() = default;

  // These read and write the driver's structs of a command. The core's have been checked.
  virtual void open_context(Context& context, const Command& command) = 0;
  virtual void query_device(const Command& command) = 0;
  virtual void create_pd(const Pd& pd, const Command& command) = 0;
  virtual void create_ah(const Ah& ah, const Command& command) = 0;
  virtual void create_cq(Cq& cq, uint32_t entries, const Command& command) = 0;
  virtual void create_srq(Srq& srq, uint32_t entries, const Command& command) = 0;
  virtual Service service_of(ibv_qp_type type, const Command& command) const = 0;
  virtual void create_qp(Qp& qp, const Command& command) = 0;
  virtual void close_context(const Context& context) = 0;

  // Where a driver has more to check or to say than the kernel's core.
  virtual void check_rights(uint32_t /*access*/) const {}
  virtual void check_change(const ib_uverbs_modify_qp& /*change*/) const {}
  virtual void report_change(const Qp& /*qp*/, const Command& /*command*/) const {}
  virtual void check_query(const Qp& qp, uint32_t mask) const = 0;

  // False for a method that it does not have, which sends libibverbs back to write().
  virtual bool call(Context& context, const Method& method) = 0;
  virtual void* map(Context& context, uint64_t offset, size_t size) = 0;

  // The program stored these bytes to a page of doorbell_pages.hpp.
  virtual Rung store(uint32_t page, uint32_t offset, Bytes bytes) = 0;
};

}  // namespace cards
