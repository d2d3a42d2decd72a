// bare-loops WAY POSTLIST SIGNAL_EVERY COUNT: the least that a 32 B RC WRITE at depth 128 can cost, as a
// floor for the harness's loops. Each has its shape compiled in, and uses one buffer and a QP connected to
// itself.
//
//   wr         ibv_wr_*, in a thread domain and with a single-threaded CQ
//   blueflame  its own WQEs and CQ polling, with BlueFlame for single requests
//   plain      the same with an 8-byte doorbell

#include <infiniband/mlx5dv.h>
#include <sched.h>
#include <x86intrin.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <span>
#include <stdexcept>
#include <string>

namespace bare_loops {
namespace {

constexpr uint32_t depth = 128;
constexpr uint32_t message_size = 32;

alignas(4096) std::array<char, 4096> source;
alignas(4096) std::array<char, 4096> target;

[[noreturn, gnu::noinline]] void fail(const char* step) {
  throw std::runtime_error(std::string(step) + " failed");
}

template <typename Result>
Result must(Result result, const char* step) {
  if (!result) fail(step);
  return result;
}

struct Loopback {
  Loopback() {
    ibv_device** devices = must(ibv_get_device_list(nullptr), "listing the devices");
    ibv_context* context = must(ibv_open_device(must(devices[0], "finding a device")), "opening the device");
    ibv_free_device_list(devices);
    ibv_pd* pd = must(ibv_alloc_pd(context), "ibv_alloc_pd");
    ibv_td_init_attr thread{};
    ibv_parent_domain_init_attr parent{.pd = pd, .td = must(ibv_alloc_td(context, &thread), "ibv_alloc_td")};
    local_key = must(ibv_reg_mr(pd, source.data(), source.size(), 0), "ibv_reg_mr")->lkey;
    constexpr int writable = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;
    remote_key = must(ibv_reg_mr(pd, target.data(), target.size(), writable), "ibv_reg_mr")->rkey;
    ibv_cq_init_attr_ex cq_shape{
        .cqe = depth, .comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS, .flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED};
    cq = must(ibv_create_cq_ex(context, &cq_shape), "ibv_create_cq_ex");
    ibv_qp_init_attr_ex qp_shape{
        .send_cq = ibv_cq_ex_to_cq(cq),
        .recv_cq = ibv_cq_ex_to_cq(cq),
        .cap = {depth, 1, 1, 1},
        .qp_type = IBV_QPT_RC,
        .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
        .pd = must(ibv_alloc_parent_domain(context, &parent), "ibv_alloc_parent_domain"),
        .send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE};
    qp = must(ibv_create_qp_ex(context, &qp_shape), "ibv_create_qp_ex");
    connect();
  }

  void connect() const {
    ibv_port_attr port{};
    must(ibv_query_port(qp->context, 1, &port) == 0, "ibv_query_port");
    ibv_qp_attr attributes{.path_mtu = port.active_mtu,
                           .dest_qp_num = qp->qp_num,
                           .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
                           .ah_attr = {.dlid = port.lid, .is_global = port.lid == 0, .port_num = 1},
                           .port_num = 1,
                           .timeout = 14,
                           .retry_cnt = 7};
    must(ibv_query_gid(qp->context, 1, 0, &attributes.ah_attr.grh.dgid) == 0, "ibv_query_gid");
    const auto enter = [&](ibv_qp_state state, int mask) {
      attributes.qp_state = state;
      must(ibv_modify_qp(qp, &attributes, IBV_QP_STATE | mask) == 0, "ibv_modify_qp");
    };
    enter(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
    enter(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                           IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    enter(IBV_QPS_RTS,
          IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
  }

  ibv_cq_ex* cq;
  ibv_qp* qp;
  uint32_t local_key;
  uint32_t remote_key;
};

// An idle loop yields, which is when a card that is being timed does its work.
[[gnu::noinline]] void idle() {
  constexpr uint32_t most_idle_polls = 100'000'000;
  static uint32_t idle_polls = 0;
  must(++idle_polls < most_idle_polls, "waiting for a completion");
  sched_yield();
}

template <uint32_t postlist, uint32_t signal_every>
[[gnu::noinline]] void through_wr(const Loopback& loopback, uint32_t count) {
  ibv_qp_ex* qp = ibv_qp_to_qp_ex(loopback.qp);
  ibv_cq_ex* cq = loopback.cq;
  const uint32_t local_key = loopback.local_key;
  const uint32_t remote_key = loopback.remote_key;
  ibv_poll_cq_attr no_options{};
  for (uint32_t posted = 0, done = 0; done != count;) {
    for (const uint32_t stop = std::min(done + depth, count); posted != stop;) {
      ibv_wr_start(qp);
      for (uint32_t each = 0; each < postlist; ++each) {
        qp->wr_flags = ++posted % signal_every == 0 ? IBV_SEND_SIGNALED : 0;
        ibv_wr_rdma_write(qp, remote_key, reinterpret_cast<uintptr_t>(target.data()));
        ibv_wr_set_sge(qp, local_key, reinterpret_cast<uintptr_t>(source.data()), message_size);
      }
      must(ibv_wr_complete(qp) == 0, "ibv_wr_complete");
    }
    if (ibv_start_poll(cq, &no_options) != 0) {
      idle();
      continue;
    }
    do {
      must(cq->status == IBV_WC_SUCCESS, "a WRITE");
      done += signal_every;
    } while (ibv_next_poll(cq) == 0);
    ibv_end_poll(cq);
  }
}

template <typename Segment>
__m128i as_vector(const Segment& segment) {
  return _mm_loadu_si128(reinterpret_cast<const __m128i*>(&segment));
}

// Every field of a WQE is written every time, as a general sender must.
template <uint32_t postlist, uint32_t signal_every, bool blueflame>
[[gnu::noinline]] void directly(const Loopback& loopback, uint32_t count) {
  mlx5dv_qp qp{};
  mlx5dv_cq cq{};
  mlx5dv_obj objects{.qp = {loopback.qp, &qp}, .cq = {ibv_cq_ex_to_cq(loopback.cq), &cq}};
  must(mlx5dv_init_obj(&objects, MLX5DV_OBJ_QP | MLX5DV_OBJ_CQ) == 0, "mlx5dv_init_obj");
  const __m128i remote = as_vector(
      mlx5_wqe_raddr_seg{htobe64(reinterpret_cast<uintptr_t>(target.data())), htobe32(loopback.remote_key)});
  const __m128i local = as_vector(mlx5_wqe_data_seg{htobe32(message_size), htobe32(loopback.local_key),
                                                    htobe64(reinterpret_cast<uintptr_t>(source.data()))});
  constexpr uint32_t segments = 3;
  const uint64_t qpn_and_ds = uint64_t{htobe32(loopback.qp->qp_num << 8 | segments)} << 32;
  const uint32_t block_mask = qp.sq.wqe_cnt - 1;
  const uint32_t cqe_count = cq.cqe_cnt;
  const uintptr_t half = qp.bf.size;
  auto* const ring = static_cast<__m128i*>(qp.sq.buf);
  const auto* const cqes = static_cast<const volatile mlx5_cqe64*>(cq.buf);
  volatile uint32_t* const send_record = &qp.dbrec[MLX5_SND_DBR];
  volatile uint32_t* const consumer_record = cq.dbrec;
  auto doorbell = reinterpret_cast<uintptr_t>(qp.bf.reg);

  for (uint32_t posted = 0, done = 0, polled = 0; done != count;) {
    for (const uint32_t stop = std::min(done + depth, count); posted != stop;) {
      uint64_t head = 0;
      uint64_t flags = 0;
      for (uint32_t each = 0; each < postlist; ++each) {
        __m128i* wqe = ring + size_t{4} * (posted & block_mask);
        head = qpn_and_ds | htobe32(static_cast<uint16_t>(posted) << 8 | MLX5_OPCODE_RDMA_WRITE);
        flags = ++posted % signal_every == 0 ? uint64_t{MLX5_WQE_CTRL_CQ_UPDATE} << 24 : 0;
        reinterpret_cast<volatile uint64_t*>(wqe)[0] = head;
        reinterpret_cast<volatile uint64_t*>(wqe)[1] = flags;
        wqe[1] = remote;
        wqe[2] = local;
      }
      std::atomic_signal_fence(std::memory_order_seq_cst);
      *send_record = htobe32(static_cast<uint16_t>(posted));
      _mm_sfence();
      if constexpr (blueflame && postlist == 1) {
        auto* block = reinterpret_cast<volatile __m128i*>(doorbell);
        block[0] = _mm_set_epi64x(flags, head);
        block[1] = remote;
        block[2] = local;
        block[3] = __m128i{};
      } else {
        *reinterpret_cast<volatile uint64_t*>(doorbell) = head;
      }
      _mm_sfence();
      doorbell ^= half;
    }
    const uint32_t polled_before = polled;
    for (;; ++polled, done += signal_every) {
      const uint8_t op_own = cqes[polled & (cqe_count - 1)].op_own;
      if (op_own >> 4 == MLX5_CQE_INVALID || ((op_own & 1) != 0) != ((polled & cqe_count) != 0)) break;
      must(op_own >> 4 == MLX5_CQE_REQ, "a WRITE");
    }
    *consumer_record = htobe32(polled & 0xffffff);
    if (polled == polled_before) [[unlikely]]
      idle();
  }
}

using Loop = void (*)(const Loopback&, uint32_t);

template <uint32_t postlist, uint32_t signal_every>
Loop loop_of(const std::string& way) {
  if (way == "wr") return through_wr<postlist, signal_every>;
  if (way == "blueflame") return directly<postlist, signal_every, true>;
  return way == "plain" ? directly<postlist, signal_every, false> : nullptr;
}

Loop loop_of(const std::string& way, const std::string& shape) {
  if (shape == "1 64") return loop_of<1, 64>(way);
  if (shape == "1 1") return loop_of<1, 1>(way);
  return shape == "16 16" ? loop_of<16, 16>(way) : nullptr;
}

int run(std::span<char*> words) {
  const Loop loop = words.size() == 5 ? loop_of(words[1], std::string(words[2]) + " " + words[3]) : nullptr;
  const uint32_t count = loop == nullptr ? 0 : std::strtoul(words[4], nullptr, 10);
  if (count == 0 || count % depth != 0) {
    std::fputs("usage: bare-loops wr|blueflame|plain {1 64|1 1|16 16} COUNT, a multiple of 128\n", stderr);
    return 2;
  }
  const Loopback loopback;
  std::fill_n(source.begin(), message_size, 'x');
  loop(loopback, count);
  must(source == target, "moving the data");
  must(ibv_destroy_qp(loopback.qp) == 0, "ibv_destroy_qp");
  return 0;
}

}  // namespace
}  // namespace bare_loops

int main(int count, char** words) try {
  return bare_loops::run(std::span(words, count));
} catch (const std::exception& error) {
  std::fprintf(stderr, "bare-loops: %s\n", error.what());
  return 1;
}
