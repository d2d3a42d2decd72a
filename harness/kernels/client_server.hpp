#pragma once

#include <atomic>
#include <memory>
#include <span>

#include "common/pattern.hpp"
#include "harness/kernels/loops.hpp"
#include "harness/run/worker_report.hpp"
#include "harness/verbs/service_endpoint.hpp"

namespace rdmabench {

// Who a thread is, in a loop that has a server.
struct Casting {
  const Workload& workload;
  const ServiceEndpoint& endpoint;
  uint32_t thread;                 // the server's, or a place in the service's crews
  uint64_t key;                    // the same for all threads of a service, and new for each repetition
  std::atomic<uint64_t>& counter;  // that a server's threads share
  std::function<void()> keep_going;

  const Service& service() const { return workload.service; }
  const Outfit& outfit() const { return endpoint.outfit(); }
  const ClientGroup& client_group() const { return workload.service.client_groups.at(thread); }
};

// One thread's part in such a loop.
class Part {
 public:
  explicit Part(Casting casting) : casting_(std::move(casting)) {}
  Part(const Part&) = delete;
  Part& operator=(const Part&) = delete;
  virtual ~Part() = default;

  // A source runs to the limit. A target runs until the window has been announced and has arrived.
  virtual void run(PollGuard& guard, const Limit& limit, const Announcement& announced) = 0;

  // A source's, of the last window.
  const SentCounts& statement() const { return statement_; }

  // For a provider that sends only from within the program's calls. Says whether anything completed.
  virtual bool poll_sends() { return false; }

  // Forgets all that has arrived.
  virtual void clear() = 0;

  // Checks the data, and throws Failure if it is wrong. A server fills in a report for each rank of clients,
  // and clients one. A target is given its partners' statements.
  virtual void check_and_report(const std::vector<SentCounts>& heard, std::span<WorkerReport> reports) = 0;

 protected:
  // What the messages of a client, or of a server's thread, are filled with.
  Pattern pattern_of(bool server, uint64_t index) const { return {casting_.key, server ? 1U : 0U, index, 0}; }
  void check_bytes(const Pattern& pattern, std::span<const std::byte> bytes) const;

  Casting casting_;
  SentCounts statement_;
};

std::unique_ptr<Part> make_part(const Casting& casting);

// The parts that make_part() chooses from.
std::unique_ptr<Part> make_fan_part(const Casting& casting);
std::unique_ptr<Part> make_reply_server(const Casting& casting);
std::unique_ptr<Part> make_requesting_clients(const Casting& casting);
std::unique_ptr<Part> make_atomics_part(const Casting& casting);
std::unique_ptr<Part> make_shipping_part(const Casting& casting);

[[noreturn, gnu::cold]] void fail_check(const std::string& what_was_found);

// Where a sequencer's or an atomic's counter starts: every byte matters, and it is far from wrapping.
inline uint64_t first_number(uint64_t key) {
  return mix_bits(key) >> 2;
}

// The numbers [first, first + count).
MultisetHash consecutive(uint64_t first, uint64_t count, const std::function<void()>& keep_going);

}  // namespace rdmabench
