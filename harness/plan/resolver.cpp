#include "harness/plan/resolver.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include "harness/plan/queue_apis.hpp"
#include "harness/verbs/mlx5/wqe_size.hpp"

namespace rdmabench {
namespace {

// A benchmark with several kernels takes the axes of them all.
void require_axes_of_kernel(const Point& point, const KernelType& kernel) {
  for (const auto& [name, value] : point.values.items) {
    const AnyAxis& axis = *find_axis(name);
    require(!axis.is_common || kernel.takes(axis) || kernel.is_fixed_at(axis, value) ||
                value == point.benchmark->default_of(axis) || value == point.benchmark->unnamed_value(axis),
            "{} does not apply to the {} loop; leave it out", axis.flag(), kernel.name);
  }
}

void resolve_read_depth(Resolver& resolver) {
  int64_t offered = 255;
  for (const Capabilities& port : resolver.ports)
    offered = std::min(offered, port.read_depth_limit(transport_of(resolver.params)));
  require(offered > 0, "{} serves no READs or atomics",
          resolver.weakest(&Capabilities::max_reads_served).name);
  // Drivers round the depth up to a power of two.
  const int64_t depth = resolver.params.set_default(axis::read_depth, std::bit_floor<uint64_t>(offered));
  require(depth <= offered, "--read-depth is above the {} that both ends allow", offered);
  require(std::has_single_bit<uint64_t>(depth),
          "--read-depth must be a power of two, or the driver would round it up");
}

void require_flushing_reads(const Resolver& resolver) {
  if (cpu_reaches_payload(resolver.params) || !resolver.params[param::verify]) return;
  for (const Capabilities& port : resolver.ports) {
    require(port.can(port.usual_transport(), Op::read),
            "{} cannot do the READ that must precede a check of GPU memory; give --no-verify", port.name);
  }
}

const Capabilities& least_inlining(const Resolver& resolver, const Transport& transport, bool only_sends) {
  return *std::ranges::min_element(resolver.ports, {}, [&](const Capabilities& port) {
    return port.inline_limit(transport.name, post_api_of(resolver.params), only_sends);
  });
}

}  // namespace

Params resolve(const Point& point, const Settings& settings, const std::vector<Capabilities>& ports,
               const ClientHosts& clients) {
  Resolver resolver{point.requested(), settings, ports, clients};
  Params& params = resolver.params;
  const KernelType& kernel = point.benchmark->kernel.pick(params);
  require_axes_of_kernel(point, kernel);
  if (point.benchmark->tune) point.benchmark->tune(params);
  params.set(param::kernel, kernel.name);
  resolver.qps_are_automatic = !params.given(axis::qps);
  params.set_default(axis::qps, 1);
  const Transport& transport = transport_of(params);
  require(transport.qp_type || kernel.works_without_qps,
          "this benchmark has no {} baseline; use --transport rc", transport.title());
  require(transport.set_destination == nullptr || kernel.names_destinations,
          "the {} loop does not name a destination in each request, as {} needs; use --transport rc",
          kernel.name, transport.title());
  require(!params[axis::huge_pages] || memory_of(params, false) == "huge-pages" ||
              memory_of(params, true) == "huge-pages",
          "only host memory has huge pages; leave out --huge-pages");
  if (kernel.touches_payload) resolver.require_cpu_access();
  if (params[axis::background] == 0) {
    for (const AnyAxis* unused : axis::of_the_background()) params.erase(*unused);
  }
  if (params.has(axis::background_path) && params[axis::background_path] != "loopback")
    params.erase(axis::background_at);
  resolve_queue_apis(resolver, kernel);
  kernel.resolve(resolver);
  require_flushing_reads(resolver);
  for (const AnyAxis* axis : all_axes()) {
    if (params.is(*axis, automatic) && !kernel.takes(*axis)) params.erase(*axis);
  }
  return params;
}

const Capabilities& Resolver::weakest(int64_t Capabilities::* limit) const {
  return *std::ranges::min_element(ports, {}, limit);
}

bool Resolver::iwarp() const {
  return std::ranges::count(ports, "iwarp", &Capabilities::protocol) > 0;
}

bool Resolver::moves_data() const {
  return std::ranges::all_of(ports, &Capabilities::moves_data);
}

bool Resolver::must_signal_all() const {
  return std::ranges::any_of(
      ports, [&](const Capabilities& port) { return port.signals_every_request(transport_of(params)); });
}

int64_t Resolver::inline_limit(const Transport& transport, bool only_sends) const {
  return least_inlining(*this, transport, only_sends)
      .inline_limit(transport.name, post_api_of(params), only_sends);
}

int64_t Resolver::depth_limit(const QpSpec& qp) const {
  int64_t limit = INT64_MAX;
  for (const Capabilities& port : ports) limit = std::min(limit, port.depth_limit(qp, post_api_of(params)));
  return limit;
}

void Resolver::require_depth(const char* flag, int64_t depth, const QpSpec& qp) const {
  const int64_t limit = depth_limit(qp);
  if (limit == lowest(&Capabilities::max_depth)) return require_within(flag, depth, &Capabilities::max_depth);
  const Capabilities& port = *std::ranges::find(
      ports, limit, [&](const Capabilities& one) { return one.depth_limit(qp, post_api_of(params)); });
  const int64_t with_wr_api = port.depth_limit(qp, PostApi::wr);
  require(depth <= limit, "{} is above the {} that {} allows for such requests; ask for that or less{}", flag,
          limit, port.name,
          with_wr_api > limit && find_kernel(params[param::kernel])->takes(axis::post_api)
              ? fmt::format(", or give --post-api wr, which allows {}", with_wr_api)
          : qp.inline_bytes > 0 ? ", or inline less"
                                : "");
}

void Resolver::require_within(const char* flag, int64_t value, int64_t Capabilities::* limit) const {
  require(value <= lowest(limit), "{} is above the {} that {} allows; ask for that or less", flag,
          lowest(limit), weakest(limit).name);
}

void Resolver::require_transport(const Transport& transport) const {
  require(!iwarp() || transport.on_iwarp, "iWARP has only RC");
  for (const Capabilities& port : ports) {
    require(port.has(transport.name), "{} has no {} QPs{}", port.name, transport.title(),
            transport.needs.empty() ? "" : "; they take " + transport.needs);
  }
}

void Resolver::require_operation(const Transport& transport, Op op) const {
  if (!transport.operations.contains(op)) {
    std::vector<std::string> own;
    own.reserve(transport.operations.size());
    for (const Op other : transport.operations) own.push_back(to_text(other));
    require(own.size() > 2, "{} has only {}", transport.title(), fmt::join(own, " and "));
    std::vector<std::string> others;
    for (const auto& [name, other] : all_transports()) {
      // Of those that few devices have, only RC's stand-in is worth naming.
      const bool is_usual = other.query == nullptr || &other == &ports.front().usual_transport();
      if (other.operations.contains(op) && is_usual) others.push_back(other.title());
    }
    throw Unsupported(fmt::format("{} needs {}", to_text(op), fmt::join(others, " or ")));
  }
  require_transport(transport);
  for (const Capabilities& port : ports) {
    const TransportLimits limits = port.limits_of(transport);
    require(!limits.lacks(op), "{} has no {} on {}; {}", port.name, to_text(op), transport.title(),
            limits.lack_advice);
  }
  require(post_api_of(params) == PostApi::wr || !transport.needs_wr_api.contains(op),
          "only the ibv_wr_* calls can post a {} on {}; give --post-api wr", to_text(op), transport.title());
  require(!iwarp() || op != Op::send_imm, "iWARP has no SEND with immediate data");
  if (!is_atomic(op)) return;
  require_atomics();
  require(params[axis::size] == 8, "atomics work on 8 bytes; use --size 8");
}

void Resolver::require_size(const Transport& transport, Op op) const {
  for (const Capabilities& port : ports) {
    const int64_t longest = port.longest_message(transport, op);
    require(params[axis::size] <= longest, "--size is above the {} that {} allows{}; ask for that or less",
            longest, port.name,
            port.limits_of(transport).max_rdma_bytes > 0
                ? fmt::format(" for a {} on {}", to_text(op), transport.title())
                : "");
  }
}

void Resolver::require_atomics() const {
  for (const Capabilities& port : ports) require(port.atomics, "{} has no atomics", port.name);
  require(params[axis::align] >= 8 && params[axis::offset] % 8 == 0,
          "atomics need buffers aligned to 8 bytes");
}

void Resolver::require_cpu_access(const std::string& cause, const std::string& remedy) const {
  for (const bool at_peer : {false, true}) {
    const MemoryKind& kind = find_memory_kind(memory_of(params, at_peer));
    require(kind.cpu_accessible, "{}, and cannot reach {} memory; {}", cause, kind.name,
            !remedy.empty() ? remedy
            : at_peer       ? "use --peer-memory host"
                            : "use --memory host");
  }
}

void Resolver::require_polled_write(const std::string& polled, const std::string& remedy) const {
  require(moves_data(), "{}, and this device moves no data", polled);
  require(!params[axis::events], "{}, and gets no completion event; {}", polled, remedy);
  require(transport_of(params).ordered, "{}, and {} may deliver that byte first; {}", polled,
          transport_of(params).title(), remedy);
  require_cpu_access();
}

int64_t Capabilities::* Resolver::recv_depth_limit() const {
  if (!params[axis::srq]) return &Capabilities::max_depth;
  for (const Capabilities& port : ports) require(port.max_srq_depth > 0, "{} has no SRQ", port.name);
  return &Capabilities::max_srq_depth;
}

int64_t Resolver::resolve_mtu() {
  require(!iwarp() || !params.given(axis::mtu),
          "on iWARP the network interface sets the MTU; leave out --mtu");
  const int64_t mtu = params.set_default(axis::mtu, lowest(&Capabilities::mtu));
  require_within("--mtu", mtu, &Capabilities::mtu);
  return mtu;
}

void Resolver::resolve_ordering(const std::string& polled) {
  if (params.at(axis::relaxed_ordering) == automatic)
    params.set(axis::relaxed_ordering,
               polled.empty() && std::ranges::all_of(ports, &Capabilities::relaxed_ordering));
  const bool relaxed = params[axis::relaxed_ordering];
  require(polled.empty() || !relaxed, "relaxed ordering makes this unsafe: {}", polled);
  for (const Capabilities& port : ports) {
    require(port.relaxed_ordering || !relaxed, "{} refuses relaxed ordering; leave out --relaxed-ordering",
            port.name);
    require(port.strict_ordering || relaxed, "{} registers memory only with relaxed ordering{}", port.name,
            polled.empty() ? "; leave out --relaxed-ordering" : ", which makes this unsafe: " + polled);
  }
}

void Resolver::resolve_connection(bool fetching, bool needs_cm) {
  const bool cm = needs_cm || settings.rdma_cm || iwarp();
  params.set(param::rdma_cm, cm);
  require(!params.given(axis::pkey) || !params.given(axis::pkey_index),
          "give --pkey or --pkey-index, not both");
  require(!is_ethernet(ports.front().protocol) || params[axis::sl] <= 7, "on Ethernet --sl goes up to 7");
  if (params.at(axis::isolation) == automatic) {
    // The threads of one mlx5 context can come to share a doorbell register and its lock.
    const bool several_threads = params[axis::threads] > 1 || params.given(axis::client_threads) > 1;
    const bool own_register = several_threads || post_api_of(params) == PostApi::direct;
    const bool has_domains =
        transport_of(params).qp_type && std::ranges::all_of(ports, &Capabilities::thread_domains);
    params.set(axis::isolation, has_domains ? "thread-domain" : own_register && !cm ? "context" : "shared");
  }
  require(post_api_of(params) != PostApi::direct || params[axis::isolation] != "shared",
          "--post-api direct takes no lock, so each thread needs its own doorbell; use --isolation "
          "thread-domain");
  if (cm) {
    for (const Capabilities& port : ports) require(port.rdma_cm_problem.empty(), "{}", port.rdma_cm_problem);
    const Transport& transport = transport_of(params);
    require(transport.cm_port_space || !transport.qp_type, "rdma_cm connects only RC and UD; leave out -R");
    require(params[axis::isolation] != "context",
            "rdma_cm keeps one context per device; use --isolation thread-domain");
    require(params[axis::sl] == 0 && params[axis::flow_label] == 0 && !params.given(axis::pkey) &&
                !params.given(axis::pkey_index),
            "with rdma_cm the route decides the SL, flow label and partition; use --tclass, or connect "
            "without it");
  }
  if (params.given(axis::pkey) || cm) {
    params.erase(axis::pkey_index);
  } else {
    params.set_default(axis::pkey_index, 0);
  }
  if (!params.given(axis::pkey)) params.erase(axis::pkey);
  if (fetching && transport_of(params).has_read_depth) {
    resolve_read_depth(*this);
  } else {
    params.erase(axis::read_depth);
  }
}

bool Resolver::resolve_inline(const Transport& transport, int64_t size, Inlining use) {
  if (use.sends_data && (params.given(axis::inline_limit) > 0 || params.is(axis::inline_limit, "max")))
    require_cpu_access("the CPU copies an inline payload", "use --inline off");
  const int64_t limit = cpu_reaches_payload(params) ? inline_limit(transport, use.only_sends) : 0;
  int64_t best = default_inline_bytes;
  if (std::ranges::any_of(ports, &Capabilities::takes_64_byte_blocks)) {
    best = std::min(best, mlx5::inline_room(
                              transport, use.only_sends ? Op::send : Op::write,
                              use.for_rate ? mlx5::least_wqe_bytes(transport) : mlx5::usual_blueflame_bytes));
  }
  const int64_t usual = params.is(axis::inline_limit, automatic) ? std::min(limit, best)
                        : params.is(axis::inline_limit, "max")   ? limit
                                                                 : 0;
  const int64_t bytes = params.set_default(axis::inline_limit, usual);
  const Capabilities& port = least_inlining(*this, transport, use.only_sends);
  const int64_t granted = port.granted_inline(transport.name, post_api_of(params), use.only_sends);
  require(bytes <= granted || !use.sends_data,
          "--inline is above the {} B that {} takes on {}; use --inline max", granted, port.name,
          transport.title());
  return use.sends_data && size > 0 && size <= bytes;
}

int64_t Resolver::resolve_poll_batch(int64_t usual) {
  // Without the library a request is so cheap that each poll's own cost would show.
  if (usual > 1 && post_api_of(params) == PostApi::direct) usual *= 4;
  const bool one_only = params[axis::poll_api] == "extended" &&
                        std::ranges::any_of(ports, &Capabilities::extended_poll_takes_one);
  const int64_t batch = params.set_default(axis::poll_batch, one_only ? 1 : usual);
  require(!one_only || batch == 1,
          "Soft-RoCE's ibv_next_poll damages the CQ before rdma-core 59; use --poll-batch 1, or the axis "
          "that sets it");
  return batch;
}

void Resolver::resolve_length() {
  constexpr Duration longest_warmup = std::chrono::milliseconds(200);
  constexpr int64_t most_warmup_operations = 16'384;
  if (settings.iterations) {
    params.set(param::iterations, *settings.iterations);
    if (!settings.warmup)
      params.set(param::warmup_iterations, std::min(*settings.iterations, most_warmup_operations));
  } else {
    params.set(param::duration, settings.duration.count());
  }
  const Duration usual =
      settings.iterations ? longest_warmup : std::min(longest_warmup, settings.duration / 5);
  params.set(param::warmup, settings.warmup.value_or(usual).count());
  params.set(param::repetitions, int64_t{settings.repetitions});
  params.set(param::verify, settings.verify && moves_data());
  if (settings.check_messages) params.set(param::check_messages, *settings.check_messages);
  if (settings.soak) params.set(param::soak, settings.soak->count());
  require(moves_data() || !settings.soak, "--soak checks the data, but this device moves none; leave it out");
}

}  // namespace rdmabench
