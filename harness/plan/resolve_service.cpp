#include <algorithm>

#include "harness/plan/resolver.hpp"
#include "harness/verbs/queue_sizes.hpp"

namespace rdmabench {
namespace {

int64_t divided_up(int64_t total, int64_t parts) {
  return (total + parts - 1) / parts;
}

class ServiceFitting : Resolver {
 public:
  using Resolver::Resolver;

  Params resolve(const ClientHosts& hosts) {
    require_plain_queues();
    require(is_fan(loop_) || moves_data(),
            "this benchmark acts on the data that arrives, and this device moves none");
    settle_crews(hosts);
    if (is_fan(loop_)) {
      settle_fan();
    } else if (loop_ == Loop::atomics) {
      settle_atomics();
    } else if (loop_ == Loop::shipping) {
      settle_shipping();
    } else {
      settle_request_reply();
    }
    settle_length();
    check_totals();
    return params_;
  }

 private:
  int64_t clients() const { return params_.number("clients"); }
  int64_t workers() const { return params_.number("threads"); }
  int64_t most_clients_of_a_thread() const {
    return divided_up(divided_up(clients(), params_.number("client_ranks")),
                      params_.number("client_threads"));
  }

  void settle_crews(const ClientHosts& hosts) {
    if (params_.has("workers")) {
      const int64_t threads = params_.number("threads");
      const int64_t asked = params_.settle("workers", threads);
      require(threads == 1 || threads == asked,
              "--threads and --workers both count the server's threads; give --workers");
      params_.set("threads", asked);
    }
    const int64_t ranks = std::min(params_.settle("clients", hosts.ranks), hosts.ranks);
    params_.set("client_ranks", ranks);
    const int64_t most = divided_up(clients(), ranks);
    const int64_t taken = hosts.beside_server && loop_ != Loop::atomics ? divided_up(workers(), ranks) : 0;
    // A function-shipping client computes as it goes, and would hold up the others of its thread.
    const int64_t most_threads = find_axis("client_threads")->max;
    require(loop_ != Loop::shipping || most <= most_threads,
            "each client takes a thread, and a rank has at most {}; lower --clients", most_threads);
    if (loop_ == Loop::shipping) params_.set("client_threads", most);
    const int64_t threads = params_.settle(
        "client_threads", std::clamp<int64_t>(hosts.cpus - taken, 1, std::min(most, most_threads)));
    require(threads <= most, "--client-threads is above the {} clients of a rank; raise --clients", most);
  }

  void settle_wire(Op op, Transport transport, bool fetching) {
    settle_ordering(op == Op::write ? "this design watches the last byte of each request; use a SEND design"
                                    : nullptr);
    params_.set("op", to_text(op));
    params_.set("transport", to_text(transport));
    require_transport(transport);
    settle_mtu();
    settle_connection(fetching);
  }

  void check_message(const char* flag, int64_t size, Transport transport) const {
    const int64_t mtu = params_.number("mtu");
    require(transport != Transport::ud || size <= mtu,
            "{} is above the MTU of {} B, which a UD message must fit", flag, mtu);
    require_within(flag, size, &Capabilities::max_message);
  }

  // `queues` share a CQ.
  void settle_send_queues(int64_t usual_depth, int64_t queues) {
    const bool signal_all = std::ranges::any_of(ports_, &Capabilities::must_signal_all);
    const int64_t room = std::max<int64_t>(
        std::min(lowest(&Capabilities::max_depth), lowest(&Capabilities::max_cq_entries) / queues), 1);
    const int64_t postlist = params_.number("postlist");
    // A list may start anywhere between two signals.
    const auto needed = [&] {
      return params_.given("signal_every").value_or(signal_all ? 1 : postlist) - 1 + postlist;
    };
    const int64_t depth = params_.settle("depth", std::max(needed(), std::min(usual_depth, room)));
    const int64_t signal_every = params_.settle(
        "signal_every", signal_all ? 1 : static_cast<int64_t>(default_signal_interval(postlist, depth)));
    require(!signal_all || signal_every == 1, "this device needs every request signalled");
    require(depth >= needed(),
            "postlist {} with a signal every {} needs a depth of at least {}, not {}; raise --depth",
            postlist, signal_every, needed(), depth);
    require_within("--depth", depth, &Capabilities::max_depth);
  }

  // Up to a chain less one of the RECVs are waiting to be reposted, and the rest must take `expected`
  // messages.
  void settle_receive_queues(int64_t expected, int64_t usual_depth, int64_t queues) {
    const int64_t room =
        std::min(lowest(&Capabilities::max_depth), lowest(&Capabilities::max_cq_entries) / queues);
    const int64_t asked_chain = params_.given("rx_postlist").value_or(1);
    const int64_t depth = params_.settle(
        "rx_depth", std::max<int64_t>(std::min(std::max(usual_depth, expected + 2 * asked_chain), room), 1));
    require_within("--rx-depth", depth, &Capabilities::max_depth);
    const int64_t chain = params_.settle("rx_postlist", std::clamp<int64_t>((depth - expected) / 2, 1, 16));
    require(depth >= expected + chain - 1,
            "{} messages can be on their way to a receive queue of {}, which is refilled {} at a time; {}",
            expected, depth, chain,
            is_fan(loop_) ? "raise --rx-depth" : "lower --window or --clients, or raise --rx-depth");
    params_.settle("poll_batch", 16);
  }

  void settle_fan() {
    const Op op = loop_ == Loop::fan_in ? Op::send_imm : Op::send;
    require(op_of(params_) == op && transport_of(params_) == Transport::ud,
            "this benchmark is of {} on UD; leave out --op and --transport", to_text(op));
    settle_wire(op, Transport::ud, false);
    check_message("--size", params_.number("size"), Transport::ud);
    params_.set("inlined", settle_inline(Transport::ud, params_.number("size"), true));
    const bool out = loop_ == Loop::fan_out;
    const int64_t qps = params_.number("qps");
    settle_send_queues(std::max<int64_t>(128, 2 * params_.settle("postlist", 1)),
                       out ? qps : most_clients_of_a_thread());
    // Nothing holds a sender back, so a thread's receive queues share a good deal of slack.
    const int64_t queues = out ? most_clients_of_a_thread() : qps;
    settle_receive_queues(1, std::max<int64_t>(4096 / queues, 256), queues);
  }

  void settle_request_reply() {
    const auto design = static_cast<Design>(params_.choice("design"));
    require(design != Design::fetch_add, "an atomic carries no request; see the sequencer benchmark");
    const bool by_write = design == Design::herd || design == Design::rc_write;
    const Transport up = design == Design::herd      ? Transport::uc
                         : design == Design::ud_send ? Transport::ud
                                                     : Transport::rc;
    const Transport down = up == Transport::rc ? up : Transport::ud;
    settle_wire(by_write ? Op::write : Op::send, up, false);
    require_transport(down);
    require(down == Transport::ud || params_.number("qps") == 1,
            "--qps counts a worker's UD QPs, and this design has none; leave it out");
    if (down == Transport::rc || !params_.given("reply_timeout_ns")) params_.erase("reply_timeout_ns");

    const int64_t size = params_.number("size");
    const int64_t reply_size = params_.number("reply_size");
    const int64_t least = loop_ == Loop::sequencer ? 2 * label_bytes : label_bytes;
    require(std::min(size, reply_size) >= least,
            "a request and its reply need {} B to be told apart; raise --size and --reply-size", least);
    check_message("--size", size, up);
    check_message("--reply-size", reply_size, down);
    // One limit serves both directions, so "auto" and "max" follow the transport that takes less.
    const auto limit_of = [&](Transport way) { return least_inlining(way).max_inline.at(to_text(way)); };
    settle_inline(std::ranges::min({up, down}, {}, limit_of), 0, true);
    params_.set("inlined", settle_inline(up, size, true));
    params_.set("reply_inlined", settle_inline(down, reply_size, true));
    settle_reply_queues(design, std::max(size, reply_size));
  }

  void settle_reply_queues(Design design, int64_t size) {
    const int64_t window = params_.number("window");
    const int64_t qps = params_.number("qps");
    const int64_t links = std::max(clients(), most_clients_of_a_thread() * workers());
    // Each request in a send queue has a buffer of its own.
    const int64_t usual = std::max<int64_t>(size > 8 * kibibyte ? 4 : 64, 2 * window);
    const int64_t depth =
        params_.given("depth").value_or(std::min(usual, lowest(&Capabilities::max_cq_entries) / links));
    params_.settle("postlist", std::clamp<int64_t>(depth / 4, 1, 16));
    settle_send_queues(usual, links);
    if (design == Design::rc_write) {
      for (const char* name : {"rx_depth", "rx_postlist", "poll_batch"}) params_.erase(name);
      return;
    }
    // A client's requests are dealt among the workers.
    const int64_t at_server = divided_up(clients(), qps) * divided_up(window, workers());
    const int64_t expected = design == Design::ud_send ? std::max(at_server, window) : window;
    settle_receive_queues(expected, 2 * expected + (size > 8 * kibibyte ? 0 : 32),
                          design == Design::rc_send ? links : std::max(qps, most_clients_of_a_thread()));
  }

  void settle_atomics() {
    const Op op = op_of(params_);
    require(is_atomic(op) && transport_of(params_) == Transport::rc,
            "this benchmark is of fetch-add and compare-swap, on RC");
    require(params_.number("size") == 8, "atomics work on 8 bytes; use --size 8");
    require(workers() == 1, "the server of atomics has no work for a second thread; use --client-threads");
    require_defaults({"qps", "postlist", "signal_every", "inline", "depth", "rx_depth", "rx_postlist"});
    settle_wire(op, Transport::rc, true);
    for (const Capabilities& port : ports_) require(port.atomics, "{} has no atomics", port.name);
    require_within("--window", params_.number("window"), &Capabilities::max_depth);
    for (const char* name : {"inline", "rx_depth", "rx_postlist", "reply_size", "reply_timeout_ns"})
      params_.erase(name);
    params_.set("postlist", int64_t{1});
    params_.set("signal_every", int64_t{1});
    params_.set("depth", params_.number("window"));
    params_.settle("poll_batch", 16);
  }

  void settle_shipping() {
    require_defaults({"qps", "postlist", "signal_every", "depth", "rx_depth", "rx_postlist", "poll_batch"});
    require(workers() == 1, "this server has one thread; leave out --threads");
    const Service service(params_);
    settle_wire(Op::send, Transport::rc, service.client_reads());
    const auto shipped = static_cast<int64_t>(service.shipped_size());
    check_message(service.server_computes() ? "--output-size" : "--input-size", shipped, Transport::rc);
    require(service.compute_time <= std::chrono::seconds(1),
            "the function would take over a second; lower --compute, or raise the speed");
    params_.set("size", label_bytes);
    params_.set("inlined", settle_inline(Transport::rc, label_bytes, true));
    params_.set("reply_inlined", settle_inline(Transport::rc, shipped, !service.client_reads()));
    for (const char* name : {"postlist", "signal_every", "rx_postlist", "poll_batch"})
      params_.set(name, int64_t{1});
    params_.set("depth", int64_t{4});
    params_.set("rx_depth", int64_t{2});
  }

  void check_totals() const {
    const Workload workload(params_);
    require(int64_t{workload.service.clients} * workload.service.window <= (int64_t{1} << 24),
            "--clients x --window is above 2^24; lower one");
    for (const bool server : {true, false}) {
      const Outfit outfit(workload, server, workload.service.client_groups.front().clients);
      const int64_t threads = server ? workers() : params_.number("client_threads");
      require_within("the number of QPs", threads * (outfit.datagram_qps + outfit.connected_qps),
                     &Capabilities::max_qps);
      const auto entries =
          static_cast<int64_t>(std::max(outfit.send_completions(), outfit.receive_completions()));
      require(
          entries <= lowest(&Capabilities::max_cq_entries),
          "the queues need a CQ of {} entries and the limit is {}; lower --clients, --depth or --rx-depth",
          entries, lowest(&Capabilities::max_cq_entries));
    }
  }
};

}  // namespace

Params resolve_service(const Point& point, const Settings& settings, const std::vector<Capabilities>& ports,
                       const ClientHosts& clients) {
  return ServiceFitting(point, settings, ports).resolve(clients);
}

}  // namespace rdmabench
