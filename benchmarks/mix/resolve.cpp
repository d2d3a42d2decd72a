#include "benchmarks/mix/resolve.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "benchmarks/mix/layout.hpp"
#include "common/metrics.hpp"
#include "harness/kernels/client_server.hpp"
#include "harness/kernels/open_loop.hpp"
#include "harness/kernels/pair_resolve.hpp"

namespace rdmabench::mix {
namespace {

// A longer lap no longer fits a core's cache, at 144 B a request.
constexpr int64_t longest_usual_lap = 8192;

// The common steps know one operation and one size, so each entry stands in for them in turn.
void resolve_entries(Resolver& resolver, const std::vector<Entry>& entries, Pacing pacing) {
  Params& params = resolver.params;
  const Transport& transport = transport_of(params);
  const auto size_of = [&](const Entry& entry) {
    return entry.size ? *entry.size : SizeDistribution(params[sizes_axis]).largest();
  };
  require(transport.ordered,
          "a mix finds each request's class by the order of completions, which {} does not keep; measure "
          "each class with 'bandwidth'",
          transport.title());
  const Value size = params.at(axis::size);
  for (const Entry& entry : entries) {
    params.set(axis::size, size_of(entry));
    resolver.require_operation(transport, entry.op);
    require(transport.reliable || !entry.is_fenced, "only a reliable transport has fences; use RC");
    require(transport.reliable || consumes_receive(entry.op) || pacing != Pacing::full_queue,
            "on {} nothing shows which WRITEs of a mix arrived; use write-imm", transport.title());
  }
  const Entry& largest = *std::ranges::max_element(entries, {}, size_of);
  params.set(axis::op, to_text(largest.op));
  params.set(axis::size, size_of(largest));
  resolve_operation(resolver, pacing);
  params.erase(axis::op);
  params.set(axis::size, size);

  const auto typed = parse_entries(params[params.has(mix_axis) ? mix_axis : sequence_axis]);
  const bool each_has_a_size =
      std::ranges::all_of(typed, [](const Entry& entry) { return entry.size.has_value(); });
  if (each_has_a_size || params.has(sizes_axis)) params.erase(axis::size);
  if (each_has_a_size) params.erase(sizes_axis);
}

void resolve_pieces(Resolver& resolver, const Lap& lap) {
  Params& params = resolver.params;
  const int64_t pieces = params.given(axis::pieces).value_or(1);
  if (pieces == 1) return;
  resolver.require_within("--pieces", pieces, &Capabilities::max_sges);
  require(!resolver.iwarp() || !lap.any(fetches), "on iWARP a READ has one piece; leave out --pieces");
  require(
      std::ranges::any_of(
          lap.classes, [&](const Class& each) { return sges_of(pieces, each.op, each.largest) == pieces; }),
      "no message of the mix can have {} pieces; give larger ones, or fewer --pieces", pieces);
  require(params.set_default(axis::inline_limit, params.is(axis::inline_limit, "max") ? 1 : 0) == 0,
          "a mix does not inline pieces; give --inline off");
  // Before rdma-core 64, Soft-RoCE's ibv_wr_* calls take every SGE to be as long as the first.
  if (resolver.post_api_is_automatic &&
      std::ranges::any_of(resolver.ports, &Capabilities::wr_api_miscounts_lists))
    params.set(axis::post_api, "post-send");
}

// Only signalled requests are timed, so a mix has more of them, except where their cost would show.
void resolve_mix_queue(Resolver& resolver, const Lap& lap) {
  Params& params = resolver.params;
  const bool signals_more = !params.given(axis::signal_every) && lap.classes.size() > 1 &&
                            transport_of(params).reliable && post_api_of(params) != PostApi::direct;
  size_full_queue(resolver, sender_of(params, lap), std::llround(lap.mean_size()));
  const int64_t postlist = params[axis::postlist];
  if (signals_more)
    params.set(axis::signal_every,
               std::min(params[axis::signal_every], std::max<int64_t>(16 / postlist, 1) * postlist));
}

// On UC and UD the receiver knows an arrival's class by its operation and length alone.
void require_distinct_classes(const Lap& lap) {
  for (auto one = lap.classes.begin(); one != lap.classes.end(); ++one) {
    for (auto other = lap.classes.begin(); other != one; ++other) {
      require(one->op != other->op || one->smallest > other->largest || other->smallest > one->largest,
              "on UC and UD the receiver cannot tell '{}' from '{}'; make one of them a send-imm",
              other->name, one->name);
    }
  }
}

void resolve_sequence_queue(Resolver& resolver, int64_t steps) {
  Params& params = resolver.params;
  params.set(axis::postlist, steps);
  params.set(axis::signal_every, steps);
  params.set(axis::depth, steps * params[client_server::window]);
  require(params[axis::depth] <= resolver.lowest(&Capabilities::max_depth),
          "--window x the steps is above the depth of {} that {} allows; lower --window",
          resolver.lowest(&Capabilities::max_depth), resolver.weakest(&Capabilities::max_depth).name);
}

int64_t sum_of_shares(const std::vector<Entry>& entries) {
  int64_t sum = 0;
  for (const Entry& entry : entries) sum += entry.millionths.value_or(1);
  return sum;
}

// Whether each entry gets its share, to within a hundredth of that.
bool keeps_shares(const std::vector<Entry>& entries, int64_t length) {
  const std::vector<uint64_t> counts = apportion(entries, length);
  const double per_share = static_cast<double>(length) / static_cast<double>(sum_of_shares(entries));
  return std::ranges::equal(entries, counts, [&](const Entry& entry, uint64_t count) {
    const double asked = static_cast<double>(entry.millionths.value_or(1)) * per_share;
    return std::abs(static_cast<double>(count) / asked - 1) < 0.01;
  });
}

// Where it can be afforded, the shares are exact among the signalled requests too, and otherwise among all.
int64_t usual_lap(const Params& params, const std::vector<Entry>& entries, int64_t least) {
  const int64_t qps = params[axis::qps];
  const int64_t signal_every = params[axis::signal_every];
  const int64_t period = std::lcm(params[axis::postlist], signal_every);
  // The rings of many QPs would otherwise add the CPU's cache misses to the NIC's.
  const int64_t most = std::clamp<int64_t>(32 * longest_usual_lap / qps, 128, longest_usual_lap);
  const bool is_drawn = entries.size() > 1 && params.has(mix_axis);
  // A latency depends on the requests around it, so each class is timed at many places in the lap.
  const int64_t rarest = std::ranges::min(entries, {}, &Entry::millionths).millionths.value_or(1);
  const int64_t well_timed = std::clamp<int64_t>(
      (transport_of(params).reliable ? 32 * signal_every : 1) * sum_of_shares(entries) / rarest, 512,
      longest_usual_lap);
  const int64_t usual = params.has(sizes_axis) ? most : is_drawn ? well_timed : qps > 64 ? 32 : 128;
  const int64_t wanted = std::max(least, std::min(usual, most));
  int64_t common = 0;
  for (const Entry& entry : entries) common = std::gcd(common, entry.millionths.value_or(1));
  const int64_t exact = sum_of_shares(entries) / common;
  for (const int64_t unit :
       {std::lcm(period, exact * (is_drawn ? signal_every : 1)), std::lcm(period, exact)}) {
    if (unit <= std::max(most, period)) return static_cast<int64_t>(round_up(wanted, unit));
  }
  auto length = static_cast<int64_t>(round_up(std::max(least, most), period));
  const int64_t longest = std::min(lap_axis.max, 4 * lap_axis.max / qps);
  while (!keeps_shares(entries, length) && length + length / 128 + period <= longest)
    length = static_cast<int64_t>(round_up(length + length / 128 + 1, period));
  return length;
}

void resolve_lap(Resolver& resolver, const std::vector<Entry>& entries, std::optional<int64_t> asked) {
  Params& params = resolver.params;
  const Layout rough(params, Lap(params));
  resolver.require_within("--regions", static_cast<int64_t>(rough.regions), &Capabilities::max_regions);
  // Each request of a lap keeps its buffer, so a lap must be long enough to reach them all.
  const int64_t least = std::max(
      std::ssize(entries), divided_up<int64_t>(std::max(rough.regions, rough.cells), params[axis::qps]));
  const int64_t period = std::lcm(params[axis::postlist], params[axis::signal_every]);
  require(period <= lap_axis.max,
          "--postlist and --signal-every have no common multiple that fits the list of prebuilt requests; "
          "make them equal");
  const int64_t length = asked ? *asked : usual_lap(params, entries, least);
  require(length <= lap_axis.max,
          "the list of prebuilt requests cannot reach so many buffers; lower --working-set, or raise --qps");
  require(length >= least && length % period == 0, "--lap must be at least {} here, and a multiple of {}",
          least, period);
  require(keeps_shares(entries, length),
          "a list of {} prebuilt requests cannot hold these shares; raise --lap, or round them", length);
  params.set(lap_axis, length);
}

void resolve_working_set(Params& params, const Layout& layout) {
  const auto cell = static_cast<int64_t>(layout.cell_bytes);
  const int64_t takers = std::max(params[axis::qps], static_cast<int64_t>(layout.regions));
  const int64_t bytes =
      params.given(axis::working_set).value_or(std::clamp(16 * mebibyte, cell, takers * cell));
  require(bytes >= cell, "--working-set must hold a buffer for each class, which takes {}",
          format_size(cell));
  params.set(axis::working_set, bytes - bytes % cell);
}

}  // namespace

void resolve(Resolver& resolver) {
  Params& params = resolver.params;
  const bool is_open = find_kernel(params[param::kernel])->takes(axis::rate);
  const bool is_sequence = params.has(sequence_axis);
  const std::vector<Entry> entries = entries_of(params);
  resolve_entries(resolver, entries, is_open || is_sequence ? Pacing::awaits_completion : Pacing::full_queue);
  require(transport_of(params).reliable || params[axis::poll_api] == "poll-cq",
          "on UC and UD a mix tells its classes apart by what ibv_poll_cq gives; use --poll-api poll-cq and "
          "--post-api wr");

  // The queues decide the lap's length, and depend only on what a lap of any length has.
  const auto asked_lap = params.given(lap_axis);
  params.set(lap_axis, static_cast<int64_t>(round_up(longest_usual_lap, entries.size())));
  const Lap rough(params);
  resolve_pieces(resolver, rough);
  resolver.resolve_ordering();
  resolver.resolve_connection(rough.any(fetches));
  resolver.resolve_inline(transport_of(params), 0,
                          {.sends_data = !std::ranges::all_of(entries, fetches, &Entry::op),
                           .only_sends = std::ranges::all_of(entries, is_send, &Entry::op),
                           .for_rate = !is_open && !is_sequence});
  if (is_open) {
    resolve_offered_load(resolver, rough.mean_size());
  } else {
    params.erase(axis::arrivals);
  }
  if (is_sequence) {
    resolve_sequence_queue(resolver, rough.steps);
  } else {
    resolve_mix_queue(resolver, rough);
  }
  resolve_lap(resolver, entries, asked_lap);

  const Lap lap(params);
  if (!transport_of(params).reliable) require_distinct_classes(lap);
  const QpSpec sender = sender_of(params, lap);
  params.set(param::inlined, sender.inline_bytes > 0);
  resolve_queue_pair(resolver, sender, Pacing::full_queue);
  resolve_working_set(params, Layout(params, lap));
  resolver.resolve_length();
  for (size_t index = 0; !is_sequence && index < lap.classes.size(); ++index)
    params.set(name_of_class(index), lap.classes[index].name);
}

Remarks remarks(const Params& /*requested*/, const Workload& workload) {
  const Params& params = workload.params;
  const Lap lap(params);
  Remarks remarks{.subject = lap.is_sequence ? "this sequence" : "this mix"};
  if (params.has(axis::rate)) remark_on_offered_load(workload, remarks);
  if (!lap.is_sequence && workload.reliable() &&
      params[lap_axis] / params[axis::signal_every] < std::ssize(lap.classes)) {
    remarks.warnings.emplace_back(
        "the list of prebuilt requests has fewer signalled ones than there are classes, so some classes get "
        "no latency; raise --lap");
  }
  return remarks;
}

// A round is one short lap on each QP, in which every request has a buffer of its own.
CheckRound plan_check(const Workload& workload, uint64_t messages, uint64_t most_bytes) {
  Params params = workload.params;
  const Lap timed(params);
  const auto fewest = static_cast<int64_t>(entries_of(params).size());
  const int64_t room = static_cast<int64_t>(std::min<uint64_t>(most_bytes, most_check_bytes));
  int64_t qps = params[axis::qps];
  int64_t length = std::min<int64_t>(divided_up<uint64_t>(messages, workload.threads * qps) * timed.steps,
                                     longest_usual_lap);
  // Nothing holds back a UC or UD sender, so a round must fit the RECVs that are posted.
  if (!workload.reliable()) length = std::min(length, params[axis::rx_depth] + 1 - params[axis::rx_postlist]);
  params.set(param::check_rounds, 1);
  int64_t cell = 0;
  for (;; length /= 2) {
    length = std::max(length - length % timed.steps, fewest);
    params.set(lap_axis, length);
    cell = static_cast<int64_t>(Layout(params, Lap(params)).cell_bytes);
    if (cell * qps <= room || length == fewest) break;
  }
  const int64_t affordable = std::max<int64_t>(room / cell, 1);
  qps = std::min(qps, affordable);
  params.set(axis::qps, qps);
  params.set(axis::working_set, qps * cell);
  // Regions that are a multiple of the QPs keep each QP in its own cell.
  if (const int64_t regions = params.given(axis::regions).value_or(1); regions > qps)
    params.set(axis::regions, std::min(regions, affordable) / qps * qps);
  const int64_t operations = workload.threads * qps * (length / timed.steps);
  params.set(param::iterations, operations);
  return {params, static_cast<uint64_t>(operations), static_cast<uint64_t>(qps * cell)};
}

}  // namespace rdmabench::mix
