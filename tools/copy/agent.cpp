#include "tools/copy/agent.hpp"

#include <fmt/format.h>

#include <csignal>

#include "common/error.hpp"
#include "harness/control/time_cap.hpp"
#include "harness/run/rank.hpp"
#include "harness/run/step.hpp"
#include "tools/copy/streams.hpp"

namespace rdmabench {
namespace {

// For a disk that is in one call, while nothing else moves.
constexpr Duration patience_with_disk = std::chrono::minutes(10);

CopyReceipt receive_files(Rendezvous& rendezvous, CopyStreams& streams, uint32_t count, Store& store) {
  std::vector<StreamTimes> times(count);
  std::atomic<uint32_t> running = count;
  std::vector<std::function<void()>> jobs = {[&] { store.commit_all(); }};
  for (uint32_t stream = 0; stream < count; ++stream) {
    jobs.emplace_back([&, stream] {
      times[stream] = streams.receive(stream, store);
      if (--running == 0) store.end_input();
    });
  }
  uint64_t calls_seen = 0;
  Deadline disk_is_stuck = deadline_in(patience_with_disk);
  run_together(rendezvous, jobs, [&] {
    if (std::exchange(calls_seen, store.disk_calls()) != store.disk_calls())
      disk_is_stuck = deadline_in(patience_with_disk);
    if (store.is_at_disk() && !has_passed(disk_is_stuck)) rendezvous.step_flags().note_progress();
  });
  CopyReceipt receipt{store.counts()};
  for (const StreamTimes& one : times) receipt.times.add(one);
  return receipt;
}

}  // namespace

// A share of the pool. Each copy registers its own, so that no client has a key to another's bytes.
class CopyServer::Lease {
 public:
  Lease(CopyServer& server, uint64_t bytes) : server_(server), bytes_(bytes) {
    const std::lock_guard lock(server.mutex_);
    const uint64_t all = server.rules_.pool_bytes;
    if (bytes > all) {
      throw Unsupported(
          fmt::format("this copy needs {} of buffers and the agent's pool is {}; lower --streams, --depth or "
                      "--chunk, or raise "
                      "its --pool",
                      format_size(bytes), format_size(all)));
    }
    if (bytes > all - server.leased_bytes_) {
      throw Failure(
          fmt::format("the agent's buffer pool is used up: other copies hold {} of {}, and this one needs "
                      "{}; try again later, or "
                      "raise its --pool",
                      format_size(server.leased_bytes_), format_size(all), format_size(bytes)));
    }
    server.leased_bytes_ += bytes;
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() {
    const std::lock_guard lock(server_.mutex_);
    server_.leased_bytes_ -= bytes_;
  }

 private:
  CopyServer& server_;
  uint64_t bytes_;
};

CopyServer::CopyServer(Rules rules) : rules_(std::move(rules)) {
  if (!rules_.root) return;
  root_.emplace(*rules_.root);
  // A file above 'ulimit -f' is then an error of its copy, and not the end of the agent.
  std::signal(SIGXFSZ, SIG_IGN);
}

void CopyServer::receive(std::unique_ptr<Rendezvous> rendezvous) {
  wait_until_idle({});
  Visit& visit = visits_.emplace_back();
  visit.thread = std::jthread([this, &visit, client = std::move(rendezvous)] {
    try {
      serve(*client);
    } catch (const std::exception& error) {
      client->end_run(error.what());
      rules_.notice(fmt::format("a copy ended early: {}", error.what()));
    }
    visit.has_ended = true;
  });
}

size_t CopyServer::wait_until_idle(Duration longest) {
  for (const Deadline deadline = deadline_in(longest);;
       std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    visits_.remove_if([](const Visit& visit) { return visit.has_ended.load(); });
    if (visits_.empty() || has_passed(deadline)) return visits_.size();
  }
}

void CopyServer::serve(Rendezvous& rendezvous) {
  if (!root_ || rendezvous.ranks() != 2) {
    const std::string cause = root_
                                  ? "a copy has one agent"
                                  : "the agent accepts no files; start it with 'rdmabench serve --root DIR'";
    rendezvous.abort_step(Status::skipped, cause);
    rendezvous.end_step();
    return rules_.notice("refused a copy: " + cause);
  }
  const TimeCap time_cap(rendezvous, rules_.longest);
  Rank rank(rendezvous, {.offered = rules_.offered});
  rank.join();

  std::optional<Lease> lease;
  std::optional<CopyStreams> streams;
  std::optional<CopyCounts> counts;
  guard_step(rendezvous, [&] {
    const CopyTerms terms = await_terms(rendezvous);
    lease.emplace(*this, terms.pool.bytes());
    Store store(terms.discards ? nullptr : &root_.value(), terms.checksums, rendezvous.step_flags().stop);
    const bool keeps_names = store.place(terms.placing);
    streams.emplace(rendezvous, rank.first_port(), terms);
    send_welcome(rendezvous, {keeps_names, streams->endpoints()});
    streams->connect(terms.port, terms.endpoints);
    rules_.notice(terms.discards ? "a copy has started, to be discarded"
                                 : fmt::format("a copy to '{}' has started", terms.placing.destination));
    const CopyReceipt receipt = receive_files(rendezvous, *streams, terms.pool.streams, store);
    send_receipt(rendezvous, receipt);
    counts = receipt.counts;
  });
  const auto aborts = rendezvous.end_step();
  streams.reset();
  lease.reset();
  rules_.notice(counts ? fmt::format("a copy has ended: {} files, {} bytes", counts->files, counts->bytes)
                       : "a copy ended early: " +
                             (aborts.empty() ? "see the client's output" : aborts.front().cause));
}

}  // namespace rdmabench
