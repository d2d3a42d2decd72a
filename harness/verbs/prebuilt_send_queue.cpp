#include "harness/verbs/prebuilt_send_queue.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "harness/verbs/mlx5/wqe.hpp"

namespace rdmabench {

PrebuiltSendQueue& SendBacklog::take_starved() {
  PrebuiltSendQueue& queue = *first_starved;
  first_starved = queue.next_starved_;
  queue.starved_ = false;
  queue.has_turn_ = true;
  return queue;
}

PrebuiltSendQueue::PrebuiltSendQueue(const QueueShape& shape, const SlotLayout& layout,
                                     const Options& options)
    : SendQueue(options.qp, shape),
      post_lists_(layout.copies_pieces ? post_each_list : options.calls->post_lists),
      ring_{options.qp, layout.copies_pieces ? post_after_copying : options.calls->post_send, shape.postlist},
      credits_(options.credits),
      postlist_(shape.postlist),
      shape_(shape),
      layout_(layout),
      options_(options) {}

void PrebuiltSendQueue::prepare() {
  const uint64_t signal_period = std::lcm(postlist_, signal_every_);
  const uint64_t period = signal_period <= UINT16_MAX ? std::lcm(signal_period, layout_.slots) : UINT64_MAX;
  // The rings of thousands of QPs would otherwise add the CPU's cache misses to the NIC's.
  const uint64_t usual =
      layout_.qps > 64 ? std::min<uint64_t>(usual_ring_length, 4 * depth_) : usual_ring_length;
  const uint64_t length =
      options_.vary ? round_up(options_.lap, signal_period) : ring_length(period, options_.unit, usual);
  repeats_ = options_.vary || length % period == 0;
  build_ring(length, options_.request, options_.buffer, std::max(options_.request.num_sge, 1));
  for (uint64_t index = 0; index < length; ++index)
    requests_[index].next = (index + 1) % postlist_ == 0 ? nullptr : &requests_[index + 1];
  stop_ = next_;
  end_ = next_ + length;
  ring_.requests = next_;
  options_.vary ? vary() : stamp();
}

void PrebuiltSendQueue::vary() {
  recvs_before_.assign(1, 0);
  for (uint64_t place = 0; place < requests_.size(); ++place) {
    ibv_send_wr& request = requests_[place];
    options_.vary(place, request);
    if ((place + 1) % signal_every_ == 0) request.send_flags |= IBV_SEND_SIGNALED;
    const Op op = std::ranges::find(all_operations, request.opcode, &OpNames::opcode)->op;
    recvs_before_.push_back(recvs_before_.back() + (consumes_receive(op) ? 1 : 0));
  }
}

// It would save nothing on requests that change with each lap, or whose payload is gathered as they are
// posted.
void PrebuiltSendQueue::prebuild() {
  if (options_.calls->prebuild != nullptr && repeats_ && !layout_.copies_pieces)
    post_lists_ = options_.calls->prebuild(ring_, requests_, wqes_);
}

int PrebuiltSendQueue::post_after_copying(ibv_qp* qp, ibv_send_wr* list, ibv_send_wr** refused) {
  const auto& queue = queue_of<PrebuiltSendQueue>(list->wr_id, Tag::send);
  for (const ibv_send_wr* request = list; request != nullptr; request = request->next) {
    auto* slot = reinterpret_cast<std::byte*>(request->sg_list->addr);
    for (const Piece& piece : queue.layout_.pieces)
      std::memcpy(slot + piece.in_message, slot + piece.in_slot, piece.bytes);
  }
  return queue.options_.calls->post_send(qp, list, refused);
}

// Fills in what depends on a request's place in the phase: its slot, and whether it is signalled.
void PrebuiltSendQueue::stamp() {
  first_aimed_ = next_sample_;
  const uint64_t slots = layout_.slots;
  const uint64_t stride = layout_.stride;
  const uint64_t remote_stride = options_.remote_stride;
  const unsigned flags = options_.request.send_flags;
  // An atomic's address and a datagram's address handle are in the same place.
  const uint64_t remote = options_.request.wr.rdma.remote_addr;
  const uint64_t local = options_.buffer.addr;
  uint64_t slot = (before_phase_ + before_lap_) % slots;
  int64_t until_signal = signal_every_ - static_cast<int64_t>(before_lap_ % signal_every_);
  for (ibv_send_wr& request : requests_) {
    request.sg_list->addr = local + slot * stride;
    request.wr.rdma.remote_addr = remote + slot * remote_stride;
    request.send_flags = flags;
    if (++slot == slots) slot = 0;
    if (--until_signal != 0) continue;
    request.send_flags = flags | IBV_SEND_SIGNALED;
    until_signal = signal_every_;
  }
  if (layout_.random_access || layout_.regions > 1) scramble();
  if (!layout_.pieces.empty() && !layout_.copies_pieces) spread_pieces();
}

// Moves each request to its slot's place in memory, and gives it the keys of the regions there.
void PrebuiltSendQueue::scramble() {
  const SlotOrder order(layout_.slots, layout_.random_access);
  const uint64_t slots = layout_.slots;
  const uint64_t stride = layout_.stride;
  const uint64_t slots_per_region = slots * layout_.qps / layout_.regions;
  const uint32_t* local_keys = options_.local->keys.data();
  const uint32_t* remote_keys = options_.remote->keys.data();
  const bool atomic = options_.request.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD ||
                      options_.request.opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
  const bool one_region = layout_.regions == 1;
  uint64_t slot = (before_phase_ + before_lap_) % slots;
  for (ibv_send_wr& request : requests_) {
    const uint64_t place = order.place_of(slot);
    request.sg_list->addr += (place - slot) * stride;
    request.wr.rdma.remote_addr += (place - slot) * options_.remote_stride;
    if (++slot == slots) slot = 0;
    if (one_region) continue;
    const uint64_t region = (options_.first_slot + place) / slots_per_region;
    request.sg_list->lkey = local_keys[region];
    // A SEND names no remote region, and a datagram has its destination in that place.
    if (options_.remote_stride == 0) continue;
    (atomic ? request.wr.atomic.rkey : request.wr.rdma.rkey) = remote_keys[region];
  }
}

void PrebuiltSendQueue::spread_pieces() {
  for (const ibv_send_wr& request : requests_) {
    ibv_sge* buffer = request.sg_list;
    const ibv_sge whole = *buffer;
    for (const Piece& piece : layout_.pieces)
      *buffer++ = {whole.addr + piece.in_slot, piece.bytes, whole.lkey};
  }
}

void PrebuiltSendQueue::wrap() {
  before_lap_ += requests_.size();
  next_ = stop_ = requests_.data();
  if (!repeats_) stamp();
  for (; first_aimed_ != next_sample_; ++first_aimed_) aim(*first_aimed_->request, first_aimed_->usual);
  if (next_sample_ != nullptr) aim_samples();
}

void PrebuiltSendQueue::send_samples(const ArrivalSamples& samples) {
  samples_.clear();
  for (uint64_t index = 0; index < samples.size(); ++index)
    samples_.push_back({samples.at(index).message, options_.first_sample + samples.offset_of(index)});
  samples_.push_back({.message = UINT64_MAX});
  first_aimed_ = next_sample_ = samples_.data();
  aim_samples();
}

void PrebuiltSendQueue::aim_samples() {
  const uint32_t key = options_.remote->keys.back();
  const uint64_t after_lap = before_lap_ + requests_.size();
  for (; next_sample_->message < after_lap; ++next_sample_) {
    ibv_send_wr& request = requests_[next_sample_->message - before_lap_];
    next_sample_->request = &request;
    next_sample_->usual = request.wr.rdma;
    aim(request, {next_sample_->address, key});
  }
}

inline void PrebuiltSendQueue::aim(ibv_send_wr& request, const RemoteAddress& destination) {
  request.wr.rdma = destination;
  if (wqes_.empty()) return;
  mlx5::set_remote_address(wqes_[(&request - requests_.data()) * ring_.wqe_blocks], destination.remote_addr,
                           destination.rkey);
}

uint64_t PrebuiltSendQueue::announced() const {
  if (recvs_before_.empty()) return sent();
  const uint64_t length = requests_.size();
  return announced_before_phase_ + posted() / length * recvs_before_.back() +
         recvs_before_[posted() % length];
}

void PrebuiltSendQueue::begin_phase(uint64_t requests) {
  allowed_ = requests;
  finished_ = false;
  ++options_.backlog->unfinished;
  if (posted() == 0) return;
  announced_before_phase_ = announced();
  before_phase_ += posted();
  before_lap_ = 0;
  next_ = stop_ = requests_.data();
  if (options_.vary) return;
  stamp();
  prebuild();
}

void PrebuiltSendQueue::cut_short() {
  if (credits_ != nullptr) credits_->give_back(credits_for(stop_ - next_));
  stop_ = next_;
  allowed_ = std::min(allowed_, posted() + (posted() % signal_every_ == 0 ? 0 : postlist_));
  refill(0);
}

// Called with room for a postlist. Returns whether the loop may post one.
bool PrebuiltSendQueue::move_stop() {
  if (next_ == end_) wrap();
  const uint64_t left = allowed_ - posted();
  if (left > postlist_) {
    uint64_t allowed = end_ - next_;
    if (left <= allowed || credits_ != nullptr) {
      allowed = std::min(allowed, left - 1);
      if (credits_ != nullptr) allowed = std::min(allowed, requests_within(credits_->available(allowed)));
      if (shape_.srq && credits_ != nullptr) allowed = std::min(allowed, share_of_common_credits());
      allowed -= allowed % postlist_;
      if (credits_ != nullptr) credits_->take(credits_for(allowed));
      if (allowed == 0) starve();
    }
    stop_ = next_ + allowed;
    return allowed != 0;
  }
  if (left == 0) {
    if (room_ == depth_ && !std::exchange(finished_, true)) --options_.backlog->unfinished;
  } else if (credits_ == nullptr || take_credits(left)) {
    post_last(left);
  } else {
    starve();
  }
  return false;
}

// The credits of an SRQ are every QP's: none is set aside for later, and those that have waited go first.
uint64_t PrebuiltSendQueue::share_of_common_credits() {
  if (!std::exchange(has_turn_, false) && options_.backlog->first_starved != nullptr) return 0;
  return std::min<uint64_t>(room_, std::max<uint64_t>(postlist_, shape_.rx_depth / layout_.qps));
}

void PrebuiltSendQueue::post_last(uint64_t requests) {
  ibv_send_wr& last = next_[requests - 1];
  const ibv_send_wr usual = last;
  last.next = nullptr;
  last.send_flags |= IBV_SEND_SIGNALED;
  post_checked(ring_.post, next_);
  last = usual;
  before_lap_ += requests;
  // The loop frees a whole interval for each completion, so a short last one is charged as whole.
  room_ -= static_cast<int64_t>(requests + (signal_every_ - allowed_ % signal_every_) % signal_every_);
}

bool PrebuiltSendQueue::take_credits(uint64_t count) {
  const uint64_t needed = credits_for(count);
  if (credits_->available(needed) < needed) return false;
  credits_->take(needed);
  return true;
}

// For the next requests, which do not run over the ring's end.
inline uint64_t PrebuiltSendQueue::credits_for(uint64_t requests) const {
  if (recvs_before_.empty()) return requests;
  const uint64_t place = next_ == end_ ? 0 : next_ - requests_.data();
  return recvs_before_[place + requests] - recvs_before_[place];
}

inline uint64_t PrebuiltSendQueue::requests_within(uint64_t credits) const {
  if (recvs_before_.empty()) return credits;
  const auto here = recvs_before_.begin() + (next_ - requests_.data());
  return std::upper_bound(here, recvs_before_.end(), *here + credits) - here - 1;
}

void PrebuiltSendQueue::starve() {
  if (std::exchange(starved_, true)) return;
  SendBacklog& backlog = *options_.backlog;
  (backlog.first_starved == nullptr ? backlog.first_starved : backlog.last_starved->next_starved_) = this;
  backlog.last_starved = this;
  next_starved_ = nullptr;
}

}  // namespace rdmabench
