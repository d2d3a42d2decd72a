#include "tools/search/reducer.hpp"

#include <algorithm>

#include "tools/search/challenge.hpp"
#include "tools/search/fixed_cost.hpp"
#include "tools/search/known_loads.hpp"

namespace rdmabench::search {
namespace {

// What makes a point slow to run goes first.
constexpr std::array simplifying_order = {Dim::qps,   Dim::regions,   Dim::postlist,
                                          Dim::depth, Dim::sges,      Dim::bidirectional,
                                          Dim::mtu,   Dim::transport, Dim::op};

}  // namespace

Reducer::Outcome Reducer::run() {
  ledger_.set_stage("reduce");
  // One failure may have had nothing to do with the load.
  if (ends_the_point(find_.symptom) && !ledger_.repeat(find_.witness).has(find_.symptom))
    return Outcome::not_repeatable;
  const bool is_proven = find_.reviews > 0 && !may_miss_in_caches(find_.witness);
  if (find_.symptom == Symptom::slow && !is_proven && !rule_out_fixed_cost(ledger_, probe_, find_))
    return Outcome::fixed_cost;
  unmix();
  constexpr int most_passes = 3;
  for (int pass = 0; pass < most_passes; ++pass) {
    for (const Dim dim : simplifying_order) simplify(dim);
    if (!drop_stale_edges()) break;
  }
  if (probe_.is_masked(find_.witness)) return Outcome::known;
  if (!find_missing_conditions(ledger_, probe_, find_)) return Outcome::fixed_cost;
  // Conditions that are known only now may tell this anomaly from another, where nothing could before.
  for (const Dim dim : simplifying_order) simplify(dim);
  if (!find_.box().contains(find_.witness)) return Outcome::not_repeatable;
  if (find_.symptom == Symptom::slow) check_peaks();
  return confirm() ? Outcome::confirmed : Outcome::not_repeatable;
}

// Either size alone may be enough. An edge in the size then belongs to that one.
void Reducer::unmix() {
  const Load mixed = find_.witness;
  if (mixed[Dim::mixed_sizes] == 0) return;
  const auto unmixed = [](const Load& load) { return load.with(Dim::mixed_sizes, 0); };
  const auto smaller = [&](const Load& load) { return unmixed(load).with(Dim::size, load.small_size()); };
  const auto size_edge = std::ranges::find(find_.edges, Dim::size, &Edge::dim);
  const std::vector<Edge> edges = find_.edges;
  const Answer of_larger = size_edge == find_.edges.end() ? probe_.ask(unmixed(mixed)) : Answer::unclear;
  if (of_larger == Answer::shows) {
    find_.witness = unmixed(mixed);
    return;
  }
  if (size_edge != find_.edges.end())
    *size_edge = {Dim::size, smaller(size_edge->inside), smaller(size_edge->outside)};
  // With few QPs and regions, small messages are slow only if the anomaly makes them so.
  if (probe_.ask(smaller(mixed), true) == Answer::shows) {
    find_.witness = smaller(mixed);
    return;
  }
  find_.edges = edges;
  if (probe_.ask(unmixed(mixed)) == Answer::clear)
    find_.edges.push_back({Dim::mixed_sizes, mixed, unmixed(mixed)});
}

// Gives the witness the plain value if it can do without its own, or else the nearest that it can bear.
void Reducer::simplify(Dim dim) {
  const Load witness = find_.witness;
  int64_t plain = space_.plain()[dim];
  if (dim == Dim::depth) plain = std::min(witness[dim], std::max(plain, witness[Dim::postlist]));
  if (witness[dim] == plain || find_.has_edge(dim, plain > witness[dim])) return;
  std::vector<int64_t> values = {plain};
  if (!is_numeric(dim)) std::ranges::copy(space_.levels(dim), std::back_inserter(values));
  for (const int64_t value : values) {
    if (value == witness[dim]) continue;
    const Load simpler = witness.with(dim, value);
    const Answer answer = probe_.ask(simpler);
    if (answer == Answer::unclear) continue;
    if (answer == Answer::shows) {
      find_.witness = simpler;
      return;
    }
    const Edge edge = is_numeric(dim) ? probe_.bisect({dim, witness, simpler}, probe_.question())
                                      : Edge{dim, witness, simpler};
    // Where the effect sets in gradually, the threshold itself would be a poor witness.
    if (probe_.is_as_slow_as_witness(edge.inside)) find_.witness = edge.inside;
    find_.edges.push_back(edge);
    return;
  }
}

// The witness may have slid into another anomaly, which needs fewer of the conditions.
bool Reducer::drop_stale_edges() {
  for (auto edge = find_.edges.begin(); edge != find_.edges.end(); ++edge) {
    const Load outside = find_.witness.with(edge->dim, edge->outside[edge->dim]);
    const Answer answer = probe_.ask(outside);
    if (answer == Answer::shows) {
      find_.witness = outside;
      find_.edges.erase(edge);
      drop_stale_edges();
      return true;
    }
    if (answer == Answer::clear && find_.witness[edge->dim] == edge->inside[edge->dim])
      *edge = {edge->dim, find_.witness, outside};
  }
  return false;
}

// Small messages seem to be spared if the anomaly held down the very peaks by which they are judged. So those
// that it may cover are measured again outside its other conditions.
void Reducer::check_peaks() {
  Find wider = find_;
  std::erase_if(wider.edges, [&](const Edge& edge) {
    const double link = ledger_.peaks().link_seconds(edge.outside);
    return is_numeric(edge.dim) && ledger_.verdict(edge.outside).seconds > 1.5 * link;
  });
  if (wider.edges.size() == find_.edges.size()) return;
  for (const Load& load : peak_loads(space_)) {
    if (load[Dim::size] > kibibyte || !wider.box().contains(load) || !ledger_.verdict(load).is_healthy())
      continue;
    for (const Edge& edge : wider.edges) {
      const Load outside = load.with(edge.dim, edge.outside[edge.dim]);
      if (space_.has(outside)) probe_.examine(outside);
    }
  }
}

// In turns, so that whatever else goes on in the hosts or the fabric falls on both.
bool Reducer::confirm() {
  for (const Edge& edge : find_.edges) {
    const Load outside = find_.witness.with(edge.dim, edge.outside[edge.dim]);
    if (probe_.ask(outside) != Answer::clear) continue;
    if (!find_.neighbour || ledger_.verdict(outside).is_healthy()) find_.neighbour = outside;
    if (ledger_.verdict(outside).is_healthy()) break;
  }
  if (!find_.neighbour && !find_.edges.empty()) {
    find_.witness = find_.edges.front().inside;
    find_.neighbour = find_.edges.front().outside;
  }
  // A rate is slow only beside one that is not. A failure is one even if every load has it.
  if (!find_.neighbour && find_.symptom == Symptom::slow) return false;
  const int rounds = find_.symptom == Symptom::stall ? 1 : 3;
  int held = 0;
  for (int round = 0; round < 2 * rounds && held < rounds; ++round) {
    const Verdict beside = find_.neighbour ? ledger_.repeat(*find_.neighbour) : Verdict();
    const Verdict own = ledger_.repeat(find_.witness);
    if (find_.symptom != Symptom::slow) {
      if (!own.has(find_.symptom)) return false;
      if (!beside.has(find_.symptom)) ++held;
    } else if (own.has(Symptom::slow) && own.share < slow_share * std::min(beside.share.value_or(0), 1.0)) {
      ++held;
    }
  }
  return held == rounds && ledger_.verdict(find_.witness).has(find_.symptom);
}

}  // namespace rdmabench::search
