#include "harness/verbs/mlx5/direct_qp.hpp"

#include <algorithm>
#include <bit>

#include "common/error.hpp"

namespace rdmabench::mlx5 {
namespace {

// The record, like a WQE's index, has the count of blocks in 16 bits.
__be32 record_of(uint32_t count) {
  return htobe32(static_cast<uint16_t>(count));
}

// The NIC may fetch the WQEs as soon as the record counts them, and must find the record when it is rung.
void announce(volatile __be32* records, __be32 record) {
  order_stores_to_memory();
  records[MLX5_SND_DBR] = record;
  flush_write_combining();
}

// A plain doorbell is the first eight bytes of the last WQE.
void ring_plainly(uintptr_t half, uint64_t opening) {
  *reinterpret_cast<volatile uint64_t*>(half) = opening;
}

template <RequestForm form>
int post_send(ibv_qp* base, ibv_send_wr* list, ibv_send_wr** /*refused*/) {
  DirectQp& qp = DirectQp::of(base);
  Block* const send_queue = qp.send_queue;
  const size_t mask = qp.send_mask;
  uint32_t last = qp.blocks_posted;
  uint32_t blocks = 0;
  const ibv_send_wr* request = list;
  do {
    last += blocks;
    qp.send_ids[last & mask] = request->wr_id;
    blocks = WqeWriter<form>(send_queue, mask, last).write(*request, qp.format, last);
  } while ((request = request->next) != nullptr);
  qp.blocks_posted = last + blocks;
  announce(qp.records, record_of(last + blocks));
  const uintptr_t half = qp.doorbell.next_half;
  if (list->next == nullptr && blocks <= qp.blueflame_blocks) {
    for (size_t block = 0; block < blocks; ++block)
      write_to_register(half + block * sizeof(Block), send_queue[(last + block) & mask]);
  } else {
    ring_plainly(half, send_queue[last & mask].first[0]);
  }
  flush_write_combining();
  qp.doorbell.next_half = half ^ qp.doorbell.half_bytes;
  return 0;
}

enum class Ringing { blueflame, each_request, each_list };

// Copies the WQEs that prebuild() made, and fills in only their indexes. With `fixed_blocks` other than 0,
// that is their length.
template <uint32_t fixed_blocks, Ringing ringing>
int64_t post_prebuilt(const PrebuiltRing& ring, ibv_send_wr* first, int64_t most) {
  DirectQp& qp = DirectQp::of(ring.qp);
  const uint32_t blocks = fixed_blocks != 0 ? fixed_blocks : ring.wqe_blocks;
  const int64_t postlist = ringing == Ringing::each_list ? ring.postlist : 1;
  Block* const send_queue = qp.send_queue;
  const uint32_t mask = qp.send_mask;
  volatile __be32* const records = qp.records;
  const uintptr_t half_bytes = qp.doorbell.half_bytes;
  uintptr_t half = qp.doorbell.next_half;
  uint32_t posted = qp.blocks_posted;
  __be32 record = record_of(posted);
  const Block* wqe = ring.wqes + (first - ring.requests) * blocks;
  int64_t left = most;
  do {
    Block head;
    int64_t in_list = postlist;
    do {
      head = *wqe;
      // The index lies one byte before the place that it has in a record.
      head.first |= Segment{record >> 8, 0};
      send_queue[posted & mask] = head;
      for (uint32_t block = 1; block < blocks; ++block) send_queue[(posted + block) & mask] = wqe[block];
      wqe += blocks;
      record = record_of(posted += blocks);
    } while (--in_list > 0);
    announce(records, record);
    if constexpr (ringing == Ringing::blueflame) {
      write_to_register(half, head);
      for (uint32_t block = 1; block < blocks; ++block)
        write_to_register(half + block * sizeof(Block), (wqe - blocks)[block]);
    } else {
      ring_plainly(half, head.first[0]);
    }
    flush_write_combining();
    half ^= half_bytes;
  } while ((left -= postlist) >= postlist);
  qp.doorbell.next_half = half;
  qp.blocks_posted = posted;
  return most - left;
}

template <Ringing ringing>
PostLists prebuilt_poster(int64_t blocks) {
  return blocks == 1   ? post_prebuilt<1, ringing>
         : blocks == 2 ? post_prebuilt<2, ringing>
                       : post_prebuilt<0, ringing>;
}

PostLists prebuild(PrebuiltRing& ring, std::span<const ibv_send_wr> requests, QuotaVector<Block>& wqes) {
  DirectQp& qp = DirectQp::of(ring.qp);
  const auto write = [&](Block* blocks, size_t mask, size_t at, const ibv_send_wr& request) {
    return ring.qp->qp_type == IBV_QPT_UD
               ? WqeWriter<RequestForm{.target = RequestForm::datagram}>(blocks, mask, at)
                     .write(request, qp.format, 0)
               : WqeWriter<RequestForm{}>(blocks, mask, at).write(request, qp.format, 0);
  };
  if (wqes.empty()) {
    std::array<Block, 64> longest;
    const auto blocks_of = [&](const ibv_send_wr& request) {
      return write(longest.data(), longest.size() - 1, 0, request);
    };
    ring.wqe_blocks = blocks_of(requests.front());
    if (std::ranges::count(requests, ring.wqe_blocks, blocks_of) < std::ssize(requests))
      return post_each_list;
    wqes.resize(requests.size() * ring.wqe_blocks);
    ring.wqes = wqes.data();
    std::ranges::fill(qp.send_ids, requests.front().wr_id);
  }
  for (const ibv_send_wr& request : requests)
    write(wqes.data(), UINT32_MAX, (&request - ring.requests) * ring.wqe_blocks, request);
  if (ring.postlist > 1) return prebuilt_poster<Ringing::each_list>(ring.wqe_blocks);
  return ring.wqe_blocks <= qp.blueflame_blocks ? prebuilt_poster<Ringing::blueflame>(ring.wqe_blocks)
                                                : prebuilt_poster<Ringing::each_request>(ring.wqe_blocks);
}

// A RECV has one SGE, and rings no doorbell.
int post_recv(ibv_qp* base, ibv_recv_wr* request, ibv_recv_wr** /*refused*/) {
  DirectQp& qp = DirectQp::of(base);
  mlx5_wqe_data_seg* const recv_queue = qp.recv_queue;
  uint64_t* const ids = qp.recv_ids.data();
  const uint32_t mask = qp.recv_mask;
  uint32_t posted = qp.recvs_posted;
  do {
    const size_t index = posted++ & mask;
    ids[index] = request->wr_id;
    recv_queue[index] = data_segment(*request->sg_list);
  } while ((request = request->next) != nullptr);
  qp.recvs_posted = posted;
  order_stores_to_memory();
  qp.records[MLX5_RCV_DBR] = record_of(posted);
  return 0;
}

}  // namespace

DirectQp::DirectQp(ibv_qp* qp, const mlx5dv_qp& layout, Doorbell& shared_doorbell, bool blueflame)
    : send_queue(static_cast<Block*>(layout.sq.buf)),
      send_mask(layout.sq.wqe_cnt - 1),
      records(layout.dbrec),
      doorbell(shared_doorbell),
      blueflame_blocks(blueflame ? layout.bf.size / sizeof(Block) : 0),
      format{.qp_number = qp->qp_num},
      send_ids(layout.sq.wqe_cnt),
      recv_queue(static_cast<mlx5_wqe_data_seg*>(layout.rq.buf)),
      recv_mask(layout.rq.wqe_cnt - 1),
      recv_ids(layout.rq.wqe_cnt) {
  if (!has_barriers || std::endian::native != std::endian::little)
    throw Unsupported("--post-api direct runs only on x86-64 and aarch64; use --post-api wr");
  if (layout.sq.stride != sizeof(Block) || layout.rq.stride != sizeof *recv_queue)
    throw Unsupported("--post-api direct cannot write WQEs of this size; unset MLX5_QP_SIGNATURE");
  if (blueflame && layout.bf.size == 0)
    throw Unsupported("this QP got no BlueFlame register; give --doorbell plain");
  doorbell = {reinterpret_cast<uintptr_t>(layout.bf.reg), layout.bf.size};
  qp->qp_context = this;
}

void use_direct_posting(Calls& calls, const QpSpec& sender) {
  calls.post_send = make_for_form(sender, []<RequestForm form> { return &post_send<form>; });
  calls.prebuild = prebuild;
  calls.post_control = post_send<RequestForm{}>;
  calls.post_recv = post_recv;
}

}  // namespace rdmabench::mlx5
