#include "tests/cards/card.hpp"

#include <pthread.h>

#include <atomic>

#include "tests/cards/device_files.hpp"
#include "tests/cards/requester.hpp"
#include "tests/cards/responder.hpp"

namespace cards {
namespace {

// Low numbers have special meanings, such as the key 0x100 that ends a scatter list on mlx5.
constexpr uint32_t first_handle = 0x40;
// No QP has such a number, so a handle says which of the two it is.
constexpr uint32_t first_shared_qp = 1U << 24;

std::mutex power_mutex;
// Never destroyed, since its threads outlive main().
std::atomic<Card*> powered_card = nullptr;

Model chosen_model() {
  for (Model& model : all_models())
    if (model.name == settings().model) return std::move(model);
  die("there is no card '{}'; start the program through on-card", settings().model);
}

void before_fork() {
  power_mutex.lock();
  if (Card* card = powered_card) card->fabric.lock_for_fork();
}

template <bool in_child>
void after_fork() {
  if (in_child) forget_device_files();
  if (Card* card = powered_card) card->fabric.unlock_after_fork(in_child);
  if (in_child) powered_card = nullptr;
  power_mutex.unlock();
}

// A real card acknowledges a message even if the program exits as soon as it sees it.
[[gnu::destructor]] void before_exit() {
  if (Card* card = powered_card) card->fabric.stop_answering();
}

}  // namespace

// Each station starts elsewhere, so that one end's key is not by chance valid at the other.
Card::Card(Model chosen)
    : model(std::move(chosen)),
      fabric(settings().fabric, model.qp_bits),
      pds("PD", first_handle, model.handle_limit, fabric.first_number(), model.attributes.max_pd),
      xrcds("XRC domain", first_handle, model.handle_limit, fabric.first_number()),
      ahs("address handle", first_handle, model.handle_limit, fabric.first_number(), model.attributes.max_ah),
      mrs("region", first_handle, model.handle_limit, fabric.first_number(), model.attributes.max_mr),
      cqs("CQ", first_handle, model.handle_limit, fabric.first_number(), model.attributes.max_cq),
      srqs("SRQ", fabric.first_number(), fabric.end_number(), fabric.first_number()),
      qps("QP", fabric.first_number(), fabric.end_number(), fabric.first_number()),
      shared_qps("QP handle", first_shared_qp, 2 * first_shared_qp, first_shared_qp),
      driver(model.make_driver(*this)) {
  fabric.start_answering([this](const Header& header, Bytes payload, Buffer& fetched) {
    const std::lock_guard lock(state_mutex);
    return respond(*this, header, payload, fetched);
  });
  start_card_thread([this] { serve_waiting_qps(*this); });
}

Card& Card::get() {
  if (Card* card = powered_card) return *card;
  [[maybe_unused]] static const int registered =
      pthread_atfork(before_fork, after_fork<false>, after_fork<true>);
  const std::lock_guard lock(power_mutex);
  if (powered_card == nullptr) powered_card = new Card(chosen_model());
  return *powered_card;
}

std::optional<Piece> Card::translate(const Pd& pd, const Segment& segment, uint32_t rights) const {
  const Mr* mr = mrs.find(segment.key >> 8);
  if (mr == nullptr || mr->key != segment.key || mr->pd.get() != &pd || (mr->access & rights) != rights)
    return std::nullopt;
  const uint64_t offset = segment.address - mr->iova;
  if (offset > mr->memory.size() || segment.length > mr->memory.size() - offset) return std::nullopt;
  return Piece{mr->memory.subspan(offset, segment.length), mr->peer.get()};
}

Answer Card::ask(uint32_t station, const Header& header, Bytes payload, Buffer& fetched) {
  if (station == fabric.station()) return respond(*this, header, payload, fetched);
  state_mutex.unlock();
  const Answer answer = fabric.ask(station, header, payload, fetched);
  state_mutex.lock();
  return answer;
}

void Card::move_to_error(Qp& qp) {
  if (qp.state() != IBV_QPS_ERR && qp.srq) qp.raise(IBV_EVENT_QP_LAST_WQE_REACHED);
  qp.attributes.qp_state = IBV_QPS_ERR;
  // A RECV rings no doorbell, so only the card's thread can flush one that is posted later.
  set_waiting(qp, true);
}

void Card::set_waiting(const Qp& qp, bool is_waiting) {
  if (!is_waiting) {
    waiting.erase(qp.handle);
  } else if (waiting.insert(qp.handle).second) {
    some_qp_waits.notify_one();
  }
}

}  // namespace cards
