#include <utility>
#include "common/units.hpp"

#include "harness/plan/axis.hpp"

namespace rdmabench {
namespace {

using Kind = Axis::Kind;

constexpr int64_t most_requests = int64_t{1} << 24;
constexpr int64_t longest_time = 1'000'000'000;

Axis number(Kind kind, std::string name, char flag, Value fallback, int64_t min, int64_t max,
            std::string help) {
  Axis axis{std::move(name), flag, kind, std::move(fallback), {}, min, max};
  if (axis.fallback == automatic) axis.words = {"auto"};
  axis.help = std::move(help);
  return axis;
}

Axis count(std::string name, char flag, Value fallback, int64_t min, int64_t max, std::string help) {
  return number(Kind::count, std::move(name), flag, std::move(fallback), min, max, std::move(help));
}

Axis bytes(std::string name, char flag, Value fallback, int64_t min, int64_t max, std::string help) {
  return number(Kind::bytes, std::move(name), flag, std::move(fallback), min, max, std::move(help));
}

// The first word is the default.
Axis choice(std::string name, char flag, const std::vector<std::string>& words, std::string help) {
  return {.name = std::move(name),
          .short_flag = flag,
          .kind = Kind::choice,
          .fallback = words.front(),
          .words = words,
          .help = std::move(help)};
}

Axis toggle(std::string name, char flag, std::string help) {
  return {.name = std::move(name),
          .short_flag = flag,
          .kind = Kind::toggle,
          .fallback = false,
          .help = std::move(help)};
}

Axis with_words(Axis axis, const std::vector<std::string>& words) {
  axis.words.insert(axis.words.end(), words.begin(), words.end());
  return axis;
}

Axis power_of_two(Axis axis) {
  axis.power_of_two = true;
  return axis;
}

Axis now_automatic(Axis axis) {
  axis.first_default = std::exchange(axis.fallback, automatic);
  axis.words = {"auto"};
  return axis;
}

Axis where_listed(Axis axis) {
  axis.only_where_listed = true;
  return axis;
}

}  // namespace

const std::vector<Axis>& all_axes() {
  constexpr int64_t unbounded = std::numeric_limits<int64_t>::max();
  static const std::vector<Axis> axes = {
      choice("op", 0, {"write", "read", "send", "write-imm", "send-imm", "fetch-add", "compare-swap"},
             "the operation"),
      choice("transport", 'c', {"rc", "uc", "ud", "tcp"}, "the QP type, or for stream and relay plain TCP"),
      bytes("size", 's', int64_t{32}, 0, unbounded, "payload bytes"),
      count("postlist", 'l', automatic, 1, most_requests, "work requests per doorbell"),
      count("signal_every", 'Q', automatic, 1, most_requests, "one completion per this many requests"),
      with_words(bytes("inline", 'I', automatic, 0, gibibyte, "largest payload sent inline"), {"off", "max"}),
      count("depth", 't', automatic, 1, most_requests, "requests in flight on each QP"),
      count("rx_depth", 'r', automatic, 1, most_requests, "RECVs kept posted on each QP, or on the SRQ"),
      count("read_depth", 0, automatic, 1, 255, "READs and atomics that the NIC runs at once on each QP"),
      now_automatic(count("qps", 'q', int64_t{1}, 1, 1 << 20,
                          "QPs per thread (default: 1, or more where one cannot fill the link)")),
      count("threads", 0, int64_t{1}, 1, 1024, "threads at each end of each flow"),
      power_of_two(bytes("mtu", 'm', automatic, 256, 4096, "path MTU")),
      toggle("bidirectional", 'b', "a second flow in the other direction, on its own threads and QPs"),
      toggle("srq", 0, "one shared receive queue per thread"),
      toggle("events", 'e', "sleep on completion events in place of polling"),
      count("cpu_node", 0, automatic, 0, 4095, "NUMA node of the threads (auto: the NIC's)"),
      count("memory_node", 0, automatic, 0, 4095, "NUMA node of the buffers (auto: the NIC's)"),
      count("peer_cpu_node", 0, automatic, 0, 4095, "--cpu-node for the other end"),
      count("peer_memory_node", 0, automatic, 0, 4095, "--memory-node for the other end"),
      toggle("huge_pages", 0, "buffers on reserved huge pages"),
      count("sl", 'S', int64_t{0}, 0, 15, "service level"),
      count("tclass", 0, int64_t{0}, 0, 255, "traffic class: DSCP x 4 + ECN"),
      count("flow_label", 0, int64_t{0}, 0, 0xfffff, "flow label; on RoCE v2 it picks the UDP source port"),
      count("pkey_index", 0, automatic, 0, 0xffff, "entry of the partition table"),
      count("pkey", 0, automatic, 1, 0xffff, "partition key, looked up in each end's table"),
      choice("post_api", 0, {"post-send", "wr"}, "ibv_post_send, or the ibv_wr_* calls"),
      choice("poll_api", 0, {"auto", "poll-cq", "extended"}, "ibv_poll_cq, or ibv_start_poll and its kin"),
      toggle("lock_free_cq", 0, "single-threaded extended CQs"),
      toggle("nic_timestamps", 0, "also report the gaps between completions, by the NIC's clock"),
      choice("isolation", 0, {"auto", "shared", "context", "thread-domain"},
             "what each thread has to itself"),
      now_automatic(toggle("relaxed_ordering", 0,
                           "PCIe relaxed ordering for payload buffers (default: on unless one is polled)")),
      count("rx_postlist", 0, automatic, 1, 4096, "RECVs posted per call"),
      count("poll_batch", 0, automatic, 1, 1024, "most completions taken per poll"),
      power_of_two(bytes("align", 0, int64_t{64}, 1, 2 * mebibyte, "alignment of each message's buffer")),
      bytes("offset", 0, int64_t{0}, 0, 2 * mebibyte,
            "bytes by which each buffer is moved off its alignment"),
      bytes("working_set", 0, automatic, 1, 1024 * gibibyte, "buffer bytes that each thread cycles through"),
      count("background", 0, int64_t{0}, 0, 256,
            "loopback READ flows that load the NIC meanwhile, a thread each"),
      choice("background_at", 0, {"this", "peer", "both"}, "the end at which they run"),
      count("background_node", 0, automatic, 0, 4095,
            "NUMA node of their threads and buffers (auto: the NIC's)"),
      bytes("background_size", 0, 64 * kibibyte, 1, gibibyte, "bytes of each of their READs"),
      count("background_depth", 0, int64_t{16}, 1, 65536, "READs that each of them has in flight"),
      where_listed(count("batch", 0, int64_t{1}, 1, 65536, "requests timed as one")),
      where_listed(choice("posting", 0, {"chained", "single"}, "a batch in one call, or a call per request")),
      where_listed(
          choice("pattern", 0, {"random", "ring", "bisection"}, "who sends to whom in a permutation")),
      where_listed(count("pattern_seed", 0, int64_t{1}, 0, unbounded,
                         "picks the random permutation (default: --seed, or 1)")),
      where_listed(toggle("probe", 0, "time small READs along the first flow meanwhile")),
      where_listed(choice("measure", 0, {"rate", "latency"}, "what is measured")),
      where_listed(choice("access", 0, {"sequential", "random"}, "the order in which buffers are used")),
      where_listed(
          count("regions", 0, int64_t{1}, 1, 65536, "registrations that the working set is cut into")),
      where_listed(count("pieces", 0, int64_t{1}, 1, 1024, "separate pieces that make up a message")),
      where_listed(choice("gather", 0, {"sge", "copy"},
                          "the NIC gathers the pieces, or the CPU copies them together")),
      where_listed(number(Kind::rate, "rate", 0, int64_t{1000}, 1, unbounded, "offered load of each flow")),
      where_listed(number(Kind::time, "catch_up_ns", 0, int64_t{50'000'000}, 0, 60 * longest_time,
                          "how much of a stall a paced stream makes up for")),
      where_listed(bytes("ring", 0, automatic, 1, 1024 * gibibyte,
                         "bytes of a stream's ring (auto: 4M, or --size x --parts)")),
      where_listed(count("parts", 0, int64_t{16}, 1, 4096, "parts that the ring is cut into")),
      where_listed(choice("arrivals", 0, {"constant", "poisson"}, "the gaps between requests")),
      where_listed(count("clients", 0, automatic, 1, 65536,
                         "clients of each server port, spread over the other ranks")),
      where_listed(count("client_threads", 0, automatic, 1, 1024,
                         "threads that a rank's clients share (auto: as CPUs allow)")),
      where_listed(count("workers", 0, automatic, 1, 1024, "server threads on each port (auto: --threads)")),
      where_listed(count("window", 0, int64_t{1}, 1, 65536, "requests that each client has in flight")),
      where_listed(
          count("rx_batch", 0, int64_t{16}, 1, 1024, "messages polled, and RECVs reposted, at a time")),
      where_listed(choice("design", 0, {"herd", "ud-send", "rc-send", "rc-write", "fetch-add"},
                          "how requests and replies travel")),
      where_listed(bytes("reply_size", 0, int64_t{32}, 0, gibibyte, "payload bytes of a reply")),
      where_listed(number(Kind::time, "reply_timeout_ns", 0, automatic, 1000, longest_time,
                          "when a request on UC or UD counts as lost")),
      where_listed(
          count("words", 0, int64_t{1}, 1, 1 << 20, "words that the clients' atomics are spread over")),
      where_listed(choice("strategy", 0,
                          {"send-output", "write-output", "read-output", "send-input", "read-input"},
                          "what travels, and how")),
      where_listed(bytes("input_size", 0, int64_t{64}, 8, gibibyte, "bytes that the function reads")),
      where_listed(bytes("output_size", 0, int64_t{64}, 8, gibibyte, "bytes that it writes")),
      where_listed(number(Kind::time, "compute_ns", 0, int64_t{0}, 0, longest_time,
                          "what it takes at a speed of 100")),
      where_listed(
          count("client_speed", 0, int64_t{100}, 1, 100'000, "the client's speed at it, in percent")),
      where_listed(
          count("server_speed", 0, int64_t{100}, 1, 100'000, "the server's speed at it, in percent")),
      where_listed(choice("call", 0,
                          {"register", "create-qp", "create-cq", "create-ah", "connect", "connect-cm"},
                          "the set-up step that is timed")),
  };
  return axes;
}

}  // namespace rdmabench
