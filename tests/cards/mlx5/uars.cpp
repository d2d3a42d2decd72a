#include "tests/cards/mlx5/uars.hpp"

#include <infiniband/mlx5dv.h>

#include <cstring>
#include <utility>

#include "tests/cards/doorbell_pages.hpp"
#include "tests/cards/mlx5/completion_queue.hpp"

namespace cards::mlx5 {
namespace {

constexpr uint32_t first_register_at = 0x800;
constexpr uint32_t doorbell_size = 8;

}  // namespace

uint32_t Uars::allocate(const Context& context) {
  uint32_t page = 1;
  while (pages_.contains(page)) ++page;
  if (page == doorbell_page_count) refuse(ENOMEM, "all {} UAR pages are taken", pages_.size());
  pages_[page].context = &context;
  return page;
}

void Uars::check_owner(const Context& context, uint32_t page) const {
  if (!pages_.contains(page) || pages_.at(page).context != &context)
    forbid(EINVAL, "this context has no UAR page {}", page);
}

void Uars::release(const Context& context, uint32_t page) {
  check_owner(context, page);
  pages_.erase(page);
}

void Uars::release_all_of(const Context& context) {
  std::erase_if(pages_, [&](const auto& entry) { return entry.second.context == &context; });
}

void Uars::forget(const SendQueue& queue) {
  const auto page = pages_.find(queue.uar_page());
  if (page == pages_.end()) return;
  for (auto& [index, bell] : page->second.registers) {
    bell.users.erase(const_cast<SendQueue*>(&queue));
    if (!bell.burst || bell.burst->queue != &queue) continue;
    check_whole(*bell.burst);
    bell.burst.reset();
  }
}

Rung Uars::store(uint32_t page, uint32_t offset, Bytes bytes) {
  const auto found = pages_.find(page);
  if (found == pages_.end()) {
    broken_rule("a store to UAR page {}, which has been freed", page);
    return {};
  }
  if (offset < first_register_at) {
    arm_cq(page, offset, bytes);
    return {};
  }
  const uint32_t index = (offset - first_register_at) / blueflame_register_size;
  const uint32_t half = offset / half_size % 2;
  const uint32_t within = offset % half_size;
  Register& bell = found->second.registers[index];
  if (within == 0) {
    if (bell.burst) check_whole(*bell.burst);
    bell.burst = Burst{.half = half, .repeats_half = bell.burst && bell.burst->half == half};
  } else if (!bell.burst || bell.burst->half != half || bell.burst->written != within ||
             within + bytes.size() > half_size) {
    if (!bell.burst) bell.burst = Burst{};
    if (!std::exchange(bell.burst->is_condemned, true))
      broken_rule("a store at byte {} of doorbell register {}.{} is out of order", within, page, index);
    return {};
  }
  Burst& burst = *bell.burst;
  std::ranges::copy(bytes, &burst.stored[within]);
  burst.written += bytes.size();
  // The ring holds the whole WQE already, so the card need not wait to see whether BlueFlame follows.
  const Rung rung =
      within < doorbell_size && burst.written >= doorbell_size ? ring(page, index, bell) : Rung{};
  if (burst.written > doorbell_size && burst.queue != nullptr) check_blueflame(burst, within);
  return rung;
}

Rung Uars::ring(uint32_t page, uint32_t index, Register& bell) {
  Burst& burst = *bell.burst;
  const WqeHead doorbell(burst.stored);
  Qp* qp = card_.qps.find(doorbell.qp_number);
  auto* queue = qp == nullptr ? nullptr : static_cast<SendQueue*>(qp->sends.get());
  if (queue == nullptr || queue->uar_page() != page) {
    broken_rule("a doorbell on UAR page {} names QP {:#x}, which {}", page, doorbell.qp_number,
                queue == nullptr ? "does not exist" : "has another page");
    burst.is_condemned = true;
    return {};
  }
  burst.queue = queue;
  ++queue->usage.doorbells;
  queue->usage.register_in_page = index;
  if (bell.users.insert(queue).second && bell.users.size() > 1) {
    // Any third user finds the others marked.
    queue->usage.has_shared_register = true;
    if (bell.users.size() == 2)
      for (SendQueue* user : bell.users) user->usage.has_shared_register = true;
  }
  const uint32_t requests = queue->ring_doorbell(doorbell);
  if (requests == 0) {
    burst.is_condemned = true;
    return {};
  }
  burst.wqe_bytes = doorbell.blocks() * block_size;
  queue->copy_blocks(doorbell.index, std::span(burst.in_ring).first(std::min(burst.wqe_bytes, half_size)));
  return {qp, requests};
}

void Uars::check_blueflame(Burst& burst, uint32_t written_before) {
  if (written_before <= doorbell_size) ++burst.queue->usage.blueflames;
  if (burst.is_condemned) return;
  // The padding after a WQE's last segment means nothing.
  const uint32_t meaningful = std::min(burst.written, WqeHead(burst.stored).size);
  std::string flaw;
  if (burst.wqe_bytes > half_size) {
    flaw = fmt::format("of {} B is longer than the register's {}", burst.wqe_bytes, half_size);
  } else if (burst.written > burst.wqe_bytes) {
    flaw = fmt::format("goes on past its WQE's {} B", burst.wqe_bytes);
  } else if (std::memcmp(burst.stored.data(), burst.in_ring.data(), meaningful) != 0) {
    flaw = "differs from the WQE in the ring";
  } else if (burst.repeats_half) {
    flaw = "goes to the same half of the register as the doorbell before it";
  } else {
    return;
  }
  burst.is_condemned = true;
  broken_rule("QP {:#x}: a BlueFlame copy {}", burst.queue->qp_number(), flaw);
}

void Uars::check_whole(const Burst& burst) {
  if (burst.is_condemned || burst.written == doorbell_size || burst.written == burst.wqe_bytes) return;
  if (burst.queue == nullptr) return broken_rule("a doorbell stops after {} of its 8 bytes", burst.written);
  broken_rule("QP {:#x}: a BlueFlame copy stops after {} B, and its WQE's blocks have {}",
              burst.queue->qp_number(), burst.written, burst.wqe_bytes);
}

// The doorbell is two words: the request with the consumer index, and the CQ's number.
void Uars::arm_cq(uint32_t page, uint32_t offset, Bytes bytes) {
  constexpr uint32_t word = sizeof(uint32_t);
  std::optional<uint32_t>& first_word = pages_.at(page).first_arming_word;
  if (offset == MLX5_CQ_DOORBELL && bytes.size() <= doorbell_size) {
    first_word = be32toh(read_struct<uint32_t>(bytes));
    if (bytes.size() == word) return;
  } else if (offset != MLX5_CQ_DOORBELL + word || bytes.size() != word || !first_word) {
    return broken_rule("a store of {} B at {:#x} of a UAR page hits no doorbell", bytes.size(), offset);
  }
  const uint32_t request = *std::exchange(first_word, std::nullopt);
  const uint32_t number = be32toh(read_struct<uint32_t>(bytes.last(word))) & 0xffffff;
  Cq* cq = card_.cqs.find(number);
  if (cq == nullptr) return broken_rule("a doorbell arms CQ {:#x}, which does not exist", number);
  const auto& queue = static_cast<const CompletionQueue&>(*cq->ring);
  if (queue.uar_page() != page)
    return broken_rule("CQ {:#x} is armed on a UAR page that is not its own", number);
  if (queue.arming_record() != request) broken_rule("CQ {:#x} is armed before its record says so", number);
  const bool solicited_only = (request & MLX5_CQ_DB_REQ_NOT_SOL) != 0;
  if (cq->armed != Cq::Armed::for_any)
    cq->armed = solicited_only ? Cq::Armed::for_solicited : Cq::Armed::for_any;
  if (solicited_only ? queue.has_solicited_from(request) : queue.has_entries_from(request)) cq->notify();
}

}  // namespace cards::mlx5
