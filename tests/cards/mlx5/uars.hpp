// The UAR pages. Each has a doorbell that arms CQs, and registers of two halves that take a send doorbell:
// either a WQE's first 8 bytes or, as BlueFlame, the whole WQE.
#pragma once

#include "tests/cards/card.hpp"
#include "tests/cards/mlx5/send_queue.hpp"

namespace cards::mlx5 {

class Uars {
 public:
  explicit Uars(Card& card) : card_(card) {}

  uint32_t allocate(const Context& context);
  // These two throw a Refusal unless the page is that context's.
  void check_owner(const Context& context, uint32_t page) const;
  void release(const Context& context, uint32_t page);
  void release_all_of(const Context& context);

  Rung store(uint32_t page, uint32_t offset, Bytes bytes);
  void forget(const SendQueue& queue);

 private:
  static constexpr uint32_t half_size = blueflame_register_size / 2;

  // The stores from the start of one half of a register on.
  struct Burst {
    uint32_t half = 0;
    uint32_t written = 0;
    bool repeats_half = false;
    bool is_condemned = false;   // one broken rule is enough for a burst
    SendQueue* queue = nullptr;  // known once 8 bytes are written
    uint32_t wqe_bytes = 0;      // in whole blocks
    std::array<std::byte, half_size> stored{};
    std::array<std::byte, half_size> in_ring{};
  };

  struct Register {
    std::optional<Burst> burst;
    std::set<SendQueue*> users;
  };

  struct Page {
    const Context* context = nullptr;
    std::map<uint32_t, Register> registers;
    std::optional<uint32_t> first_arming_word;
  };

  void arm_cq(uint32_t page, uint32_t offset, Bytes bytes);
  Rung ring(uint32_t page, uint32_t index, Register& bell);
  static void check_blueflame(Burst& burst, uint32_t written_before);
  static void check_whole(const Burst& burst);

  Card& card_;
  std::map<uint32_t, Page> pages_;
};

}  // namespace cards::mlx5
