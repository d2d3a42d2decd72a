#pragma once

// The axes that the harness itself or several kernels read. An axis of one kernel is declared in that
// kernel's file.

#include "common/units.hpp"
#include "harness/plan/axis.hpp"
#include "harness/transport/operation.hpp"

namespace rdmabench {

std::vector<std::pair<std::string, Op>> operation_choices();
std::vector<std::string> transport_words();
std::vector<std::string> transport_words_or_auto();
std::vector<std::string> memory_words();
std::vector<std::string> peer_memory_words();
std::string normalize_background_mix(const std::string& text);

namespace axis {

using Kind = AnyAxis::Kind;

constexpr int64_t most_requests = int64_t{1} << 24;
constexpr int64_t most_nodes = 4095;
constexpr int64_t one_second = 1'000'000'000;

// clang-format off
inline const CommonAxis<Op> op({.name = "op", .help = "the operation"}, operation_choices());
inline const CommonAxis<std::string> transport({.name = "transport", .short_flag = 'c', .fallback = "rc",
    .registered_words = transport_words_or_auto,
    .help = "the QP type (auto: RC, or SRD on an EFA), or TCP for a stream's baseline"});
inline const CommonAxis<int64_t> size({.name = "size", .short_flag = 's', .kind = Kind::bytes, .fallback = 32,
    .help = "payload bytes"});
inline const CommonAxis<int64_t> postlist({.name = "postlist", .short_flag = 'l', .fallback = automatic,
    .min = 1, .max = most_requests, .help = "work requests per doorbell"});
inline const CommonAxis<int64_t> signal_every({.name = "signal_every", .short_flag = 'Q', .fallback = automatic,
    .min = 1, .max = most_requests, .help = "one completion per this many requests"});
inline const CommonAxis<int64_t> inline_limit({.name = "inline", .short_flag = 'I', .kind = Kind::bytes,
    .fallback = automatic, .max = gibibyte, .words = {"off", "max"}, .help = "largest payload sent inline"});
inline const CommonAxis<int64_t> depth({.name = "depth", .short_flag = 't', .fallback = automatic,
    .min = 1, .max = most_requests, .help = "requests in flight on each QP, to each of its targets"});
inline const CommonAxis<int64_t> rx_depth({.name = "rx_depth", .short_flag = 'r', .fallback = automatic,
    .min = 1, .max = most_requests, .help = "RECVs kept posted on each QP, or on the SRQ"});
inline const CommonAxis<int64_t> read_depth({.name = "read_depth", .fallback = automatic, .min = 1, .max = 255,
    .help = "READs and atomics that the NIC runs at once on each QP"});
inline const CommonAxis<int64_t> qps({.name = "qps", .short_flag = 'q', .fallback = automatic, .min = 1,
    .max = 1 << 20, .help = "QPs per thread (default: 1, or more where one cannot fill the link)",
    .first_default = 1});
inline const Axis<int64_t> targets({.name = "targets", .fallback = automatic, .min = 1, .max = 65536,
    .help = "DCTs, XRC SRQs or remote QPs to which each QP sends in turn (default: 1)",
    .recorded_only_if_given = true, .first_default = 1});
inline const Axis<int64_t> dc_streams({.name = "dc_streams", .fallback = automatic, .min = 1, .max = 65536,
    .power_of_two = true, .help = "streams of each DCI, which its targets share (default: 1)",
    .recorded_only_if_given = true, .first_default = 1});
inline const CommonAxis<int64_t> threads({.name = "threads", .fallback = 1, .min = 1, .max = 1024,
    .help = "threads at each end of each flow"});
inline const CommonAxis<int64_t> mtu({.name = "mtu", .short_flag = 'm', .kind = Kind::bytes,
    .fallback = automatic, .min = 256, .max = 4096, .power_of_two = true, .help = "path MTU"});
inline const CommonAxis<bool> bidirectional({.name = "bidirectional", .short_flag = 'b',
    .help = "a second flow in the other direction, on its own threads and QPs"});
inline const CommonAxis<bool> srq({.name = "srq", .help = "one shared receive queue per thread"});
inline const CommonAxis<bool> events({.name = "events", .short_flag = 'e',
    .help = "sleep on completion events in place of polling"});

inline const CommonAxis<int64_t> cpu_node({.name = "cpu_node", .fallback = automatic, .max = most_nodes,
    .help = "NUMA node of the threads (auto: the NIC's)"});
inline const CommonAxis<int64_t> memory_node({.name = "memory_node", .fallback = automatic, .max = most_nodes,
    .help = "NUMA node of the buffers (auto: the NIC's)"});
inline const CommonAxis<int64_t> peer_cpu_node({.name = "peer_cpu_node", .fallback = automatic,
    .max = most_nodes, .help = "--cpu-node for the other end"});
inline const CommonAxis<int64_t> peer_memory_node({.name = "peer_memory_node", .fallback = automatic,
    .max = most_nodes, .help = "--memory-node for the other end"});
inline const CommonAxis<bool> huge_pages({.name = "huge_pages", .help = "buffers on reserved huge pages"});
inline const CommonAxis<std::string> memory({.name = "memory", .fallback = "host",
    .registered_words = memory_words, .help = "host or GPU memory for the payload; without :N, the nearest GPU",
    .recorded_only_if_given = true});
inline const CommonAxis<std::string> peer_memory({.name = "peer_memory", .fallback = automatic,
    .registered_words = peer_memory_words, .help = "--memory for the other end (auto: the same kind)",
    .recorded_only_if_given = true});

inline const CommonAxis<int64_t> sl({.name = "sl", .short_flag = 'S', .max = 15, .help = "service level"});
inline const CommonAxis<int64_t> tclass({.name = "tclass", .max = 255, .help = "traffic class: DSCP x 4 + ECN"});
inline const CommonAxis<int64_t> flow_label({.name = "flow_label", .max = 0xfffff,
    .help = "flow label; on RoCE v2 it picks the UDP source port"});
inline const CommonAxis<int64_t> pkey_index({.name = "pkey_index", .fallback = automatic, .max = 0xffff,
    .help = "entry of the partition table"});
inline const CommonAxis<int64_t> pkey({.name = "pkey", .fallback = automatic, .min = 1, .max = 0xffff,
    .help = "partition key, looked up in each end's table"});

inline const CommonAxis<std::string> post_api({.name = "post_api", .words = {"auto", "post-send", "wr", "direct"},
    .help = "how to post: ibv_post_send, ibv_wr_* (auto: where offered), or directly into an mlx5 queue",
    .first_default = "post-send"});
inline const Axis<std::string> doorbell({.name = "doorbell", .words = {"auto", "blueflame", "plain"},
    .help = "with --post-api direct: push each request to the NIC (BlueFlame), or let the NIC fetch it"});
inline const CommonAxis<std::string> poll_api({.name = "poll_api", .words = {"auto", "poll-cq", "extended", "direct"},
    .help = "how to poll: ibv_poll_cq, ibv_start_poll, or directly from an mlx5 CQ"});
inline const CommonAxis<bool> lock_free_cq({.name = "lock_free_cq", .fallback = automatic,
    .help = "single-threaded extended CQs (auto: for latencies, where offered)", .first_default = false});
inline const CommonAxis<bool> nic_timestamps({.name = "nic_timestamps",
    .help = "also report the gaps between completions, by the NIC's clock"});
inline const CommonAxis<std::string> isolation({.name = "isolation",
    .words = {"auto", "shared", "context", "thread-domain"}, .help = "verbs objects that threads do not share (auto: a thread domain, where offered)"});
inline const CommonAxis<bool> relaxed_ordering({.name = "relaxed_ordering", .fallback = automatic,
    .help = "PCIe relaxed ordering for payload buffers (auto: on unless the CPU polls them)",
    .first_default = false});
inline const CommonAxis<int64_t> rx_postlist({.name = "rx_postlist", .fallback = automatic, .min = 1,
    .max = 4096, .help = "RECVs posted per call"});
inline const CommonAxis<int64_t> poll_batch({.name = "poll_batch", .fallback = automatic, .min = 1, .max = 1024,
    .help = "most completions taken per poll"});

inline const CommonAxis<int64_t> align({.name = "align", .kind = Kind::bytes, .fallback = 64, .min = 1,
    .max = 2 * mebibyte, .power_of_two = true, .help = "alignment of each message's buffer"});
inline const CommonAxis<int64_t> offset({.name = "offset", .kind = Kind::bytes, .max = 2 * mebibyte,
    .help = "bytes by which each buffer is moved off its alignment"});
inline const CommonAxis<int64_t> working_set({.name = "working_set", .kind = Kind::bytes, .fallback = automatic,
    .min = 1, .max = 1024 * gibibyte, .help = "buffer bytes that each thread cycles through"});

inline const CommonAxis<int64_t> background({.name = "background", .max = 256,
    .help = "number of background flows, one thread each; by default loopback READs"});
inline const CommonAxis<std::string> background_path({.name = "background_path",
    .words = {"loopback", "to-peer", "from-peer"}, .help = "direction of the background flows", .recorded_only_if_given = true});
inline const CommonAxis<std::string> background_at({.name = "background_at", .words = {"this", "peer", "both"},
    .help = "host on which loopback background flows run"});
inline const CommonAxis<int64_t> background_node({.name = "background_node", .fallback = automatic,
    .max = most_nodes, .help = "NUMA node of the background flows (auto: the NIC's)"});
inline const CommonAxis<int64_t> background_size({.name = "background_size", .kind = Kind::bytes,
    .fallback = 64 * kibibyte, .min = 1, .max = gibibyte, .help = "message size of the background flows"});
inline const CommonAxis<int64_t> background_depth({.name = "background_depth", .fallback = 16, .min = 1,
    .max = 65536, .help = "requests in flight on each background QP"});
inline const CommonAxis<Op> background_op({.name = "background_op", .fallback = "read", .help = "background operation",
    .recorded_only_if_given = true}, operation_choices());
inline const CommonAxis<std::string> background_mix({.name = "background_mix", .fallback = "none",
    .normalize = normalize_background_mix, .help = "background operations and sizes, written as for --mix",
    .recorded_only_if_given = true});
inline const CommonAxis<std::string> background_transport({.name = "background_transport", .fallback = "rc",
    .registered_words = transport_words, .help = "background QP type", .recorded_only_if_given = true});
inline const CommonAxis<int64_t> background_qps({.name = "background_qps", .fallback = 1, .min = 1, .max = 1 << 20,
    .help = "QPs of each background flow", .recorded_only_if_given = true});
inline const CommonAxis<int64_t> background_postlist({.name = "background_postlist", .fallback = 1, .min = 1,
    .max = most_requests, .help = "background work requests per doorbell", .recorded_only_if_given = true});

inline const Axis<std::string> pattern({.name = "pattern", .words = {"random", "ring", "bisection"},
    .help = "who sends to whom in a permutation", .only_where_listed = true});
inline const Axis<int64_t> pattern_seed({.name = "pattern_seed", .fallback = 1,
    .help = "picks the random permutation (default: --seed, or 1)", .only_where_listed = true});
inline const Axis<bool> probe({.name = "probe", .help = "also measure the latency of small READs under this load",
    .only_where_listed = true});
inline const Axis<bool> all_rails({.name = "all_rails",
    .help = "load the two hosts' other rails while a pair's bandwidth is measured", .only_where_listed = true});
inline const Axis<int64_t> clients({.name = "clients", .fallback = automatic, .min = 1, .max = 65536,
    .help = "clients of each server port, spread over the other ranks"});
inline const Axis<int64_t> client_threads({.name = "client_threads", .fallback = automatic, .min = 1, .max = 1024,
    .help = "threads that a rank's clients share (auto: as CPUs allow)"});
inline const Axis<int64_t> rate({.name = "rate", .kind = Kind::rate, .fallback = 1000, .min = 1,
    .help = "offered load of each flow"});
// clang-format on

// Every kernel takes these, since the harness acts on them: placement, the connection and background flows.
const AxisList& of_the_harness();
// Those of them that say what the flows of --background are like.
const AxisList& of_the_background();

// A kernel may list these if it takes its options from queue_options(), and its regions from
// payload_region().
inline AxisList of_extended_apis() {
  return {&post_api, &doorbell, &poll_api, &lock_free_cq, &nic_timestamps};
}
inline AxisList of_buffers() {
  return {&relaxed_ordering, &align, &offset};
}

}  // namespace axis

// The values in force that are not axes.
namespace param {

// The name of a value that is read as T.
template <typename T>
struct Key {
  std::string name;

  operator const std::string&() const {
    return name;
  }  // NOLINT(google-explicit-constructor): a key of Params
};

inline const Key<std::string> kernel{"loop"};
inline const Key<bool> inlined{"inlined"};
inline const Key<bool> rdma_cm{"rdma_cm"};
inline const Key<bool> verify{"verify"};
inline const Key<int64_t> iterations{"iterations"};
inline const Key<int64_t> duration{"duration_ns"};
inline const Key<int64_t> warmup_iterations{"warmup_iterations"};
inline const Key<int64_t> warmup{"warmup_ns"};
inline const Key<int64_t> repetitions{"repetitions"};
inline const Key<int64_t> check_messages{"check_messages"};
inline const Key<int64_t> check_rounds{"check_rounds"};
inline const Key<int64_t> soak{"soak_ns"};
inline const Key<bool> samples_arrivals{"samples_arrivals"};
inline const Key<bool> also_alone{
    "also_alone"};  // only in a result, and only where the setting had an effect
// Set for a kernel that has no loop at its target. An agent that lacks the kernel can still be that end.
inline const Key<bool> one_sided{"one_sided"};
inline const Key<bool> reports_footprint{"reports_footprint"};  // each source does

// Only the stand-in for perftest sets these.
inline const Key<bool> cools_down{"cools_down"};  // the warm-up is run once more after the timed phase
inline const Key<bool> drains_in_time{"drains_in_time"};  // the duration includes emptying the queues
inline const Key<bool> loss_fails{"loss_fails"};          // a ping-pong
inline const Key<bool> peak{"peak"};
inline const Key<bool> mr_per_qp{"mr_per_qp"};
inline const Key<int64_t> qp_timeout{"qp_timeout"};
inline const Key<int64_t> retry_count{"retry_count"};

}  // namespace param

}  // namespace rdmabench
