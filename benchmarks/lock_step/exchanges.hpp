#pragma once

#include <array>
#include <vector>

#include "harness/run/worker.hpp"
#include "harness/verbs/addressed_recv_queue.hpp"
#include "harness/verbs/addressed_send_queue.hpp"

namespace rdmabench::lock_step {

// A thread's peers are the other ranks, in rising order.
inline uint32_t rank_of_peer(uint32_t own_rank, size_t peer) {
  return peer < own_rank ? peer : peer + 1;
}

// In an exchange each rank sends every other one WRITE with immediate data, and waits for one from each. So a
// peer is never more than one exchange ahead.
class Exchanges {
 public:
  explicit Exchanges(Worker& worker);

  // Sends each peer its slot of the outbox. Returns once all of these WRITEs have completed too.
  void of_data(uint32_t immediate);
  // Sends empty messages, and so is a barrier.
  void of_notes(uint32_t immediate);
  // Waits for the completions of the last notes.
  void drain();

  // Of the last exchange: each peer's immediate data, and the peer that was waited for longest.
  const std::vector<uint32_t>& immediates() const { return immediates_[(exchange_ - 1) % 2]; }
  size_t last_peer() const { return last_peer_; }

 private:
  void post(size_t peer, uint32_t bytes, uint32_t immediate);
  void post_to_all(uint32_t bytes, uint32_t immediate);
  void finish(bool awaits_sends);
  void note_poll(bool found_any);
  bool take_completions();
  bool take_arrivals();

  Worker& worker_;
  const Endpoint& endpoint_;
  uint32_t rank_;
  size_t peers_;
  uint32_t size_;
  AddressedSendQueues senders_;
  AddressedRecvQueues receivers_;
  std::vector<Route> routes_;
  std::vector<ibv_sge> buffers_;
  std::vector<ibv_wc> completions_;

  uint64_t exchange_ = 0;
  uint64_t outstanding_ = 0;
  size_t last_peer_ = 0;
  std::vector<uint64_t> heard_;  // from each peer, in all exchanges
  // For this exchange and the next, by the parity of their numbers.
  std::array<size_t, 2> arrived_{};
  std::array<std::vector<uint32_t>, 2> immediates_;
};

}  // namespace rdmabench::lock_step
