#include "tools/search/reducer.hpp"

#include <algorithm>
#include <cmath>

#include "tools/search/fixed_cost.hpp"
#include "tools/search/known_loads.hpp"

namespace rdmabench::search {
namespace {

// What makes a point slow to run goes first.
constexpr std::array simplifying_order = {Dim::qps,           Dim::regions, Dim::postlist,  Dim::depth, Dim::sges,
                                          Dim::bidirectional, Dim::mtu,     Dim::transport, Dim::op};

ptrdiff_t differences_between(const Load& one, const Load& other) {
  return std::ranges::count_if(all_dims, [&](Dim dim) { return one[dim] != other[dim]; });
}

}  // namespace

bool contradicts(const Ledger& ledger, const Load& load, const Find& find) {
  const Box box = find.box();
  if (!box.contains(load)) return false;
  // A mix that is inside only by its smaller size need not suffer much.
  if (find.witness[Dim::mixed_sizes] == 0 && !box.admits(Dim::size, load[Dim::size])) return false;
  const Verdict verdict = ledger.verdict(load);
  return verdict.is_healthy() && (find.symptom != Symptom::tail || load[Dim::mixed_sizes] == 0);
}

Reducer::Outcome Reducer::run() {
  ledger_.set_stage("reduce");
  // One failure may have had nothing to do with the load.
  if (ends_the_point(find_.symptom) && !ledger_.repeat(find_.witness).has(find_.symptom))
    return Outcome::not_repeatable;
  const bool is_proven = find_.reviews > 0 && !may_miss_in_caches(find_.witness);
  if (find_.symptom == Symptom::slow && !is_proven && !rule_out_fixed_cost(ledger_, probe_, find_)) return Outcome::fixed_cost;
  unmix();
  constexpr int most_passes = 3;
  for (int pass = 0; pass < most_passes; ++pass) {
    for (const Dim dim : simplifying_order) simplify(dim);
    if (!drop_stale_edges()) break;
  }
  if (probe_.is_masked(find_.witness)) return Outcome::known;
  challenge();
  // Conditions that are known only now may tell this anomaly from another, where nothing could before.
  for (const Dim dim : simplifying_order) simplify(dim);
  if (fades_with_size_) return Outcome::fixed_cost;
  if (!find_.box().contains(find_.witness)) return Outcome::not_repeatable;
  if (find_.symptom == Symptom::slow) check_peaks();
  return confirm() ? Outcome::confirmed : Outcome::not_repeatable;
}

Probe::Question Reducer::question() {
  return [this](const Load& load) { return probe_.ask(load); };
}

bool Reducer::has_edge(Dim dim, bool upper) const {
  return std::ranges::any_of(find_.edges, [&](const Edge& edge) {
    return edge.dim == dim && (!is_numeric(dim) || edge.is_upper() == upper);
  });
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
  if (size_edge != find_.edges.end()) *size_edge = {Dim::size, smaller(size_edge->inside), smaller(size_edge->outside)};
  // With few QPs and regions, small messages are slow only if the anomaly makes them so.
  if (probe_.ask(smaller(mixed), true) == Answer::shows) {
    find_.witness = smaller(mixed);
    return;
  }
  find_.edges = edges;
  if (probe_.ask(unmixed(mixed)) == Answer::clear) find_.edges.push_back({Dim::mixed_sizes, mixed, unmixed(mixed)});
}

// Gives the witness the plain value if it can do without its own, or else the nearest that it can bear.
void Reducer::simplify(Dim dim) {
  const Load witness = find_.witness;
  int64_t plain = space_.plain()[dim];
  if (dim == Dim::depth) plain = std::min(witness[dim], std::max(plain, witness[Dim::postlist]));
  if (witness[dim] == plain || has_edge(dim, plain > witness[dim])) return;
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
    const Edge edge = is_numeric(dim) ? probe_.bisect({dim, witness, simpler}, question()) : Edge{dim, witness, simpler};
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

// Each step changes one dimension, and stays clear of other anomalies and of costly loads where it can.
std::vector<Load> Reducer::path_to(const Load& end) const {
  std::vector<Load> path = {find_.witness};
  while (path.back() != end) {
    std::optional<std::pair<double, Load>> best;
    for (const Dim dim : all_dims) {
      const Load step = path.back().with(dim, end[dim]);
      if (step == path.back() || !space_.is_valid(step)) continue;
      const std::pair candidate(space_.cost(step) + (probe_.is_masked(step) ? 100 : 0), step);
      best = std::min(best.value_or(candidate), candidate);
    }
    if (!best) return {};
    path.push_back(best->second);
  }
  return path;
}

// Somewhere on the way from the witness to a healthy load, one step breaks a condition.
void Reducer::bound_by(const Load& healthy) {
  followed_.insert(healthy);
  std::vector<Load> path = path_to(healthy);
  if (path.size() < 2) return;
  size_t inside = 0;
  size_t outside = path.size() - 1;
  std::set<size_t> unclear;
  for (;;) {
    std::vector<size_t> open;
    for (size_t index = inside + 1; index < outside; ++index) {
      if (!unclear.contains(index)) open.push_back(index);
    }
    if (open.empty()) break;
    const size_t middle = open[open.size() / 2];
    const Answer answer = probe_.ask(path[middle]);
    if (answer == Answer::unclear) unclear.insert(middle);
    if (answer != Answer::unclear) (answer == Answer::shows ? inside : outside) = middle;
  }
  for (const Dim dim : all_dims) {
    if (path[inside][dim] == path[outside][dim]) continue;
    // The witness is the surer starting point, since another anomaly may lie on the path.
    Edge edge{dim, find_.witness, find_.witness.with(dim, healthy[dim])};
    Answer answer = space_.has(edge.outside) ? probe_.ask(edge.outside) : Answer::unclear;
    if (answer == Answer::unclear) {
      edge = {dim, path[inside], path[inside].with(dim, healthy[dim])};
      answer = probe_.ask(edge.outside);
    }
    if (answer != Answer::clear) continue;
    if (dim == Dim::size && edge.is_upper() && find_.symptom == Symptom::slow) {
      const auto step = probe_.find_step(edge, question());
      // Another edge may already have shown that no ordinary cost is at work.
      fades_with_size_ = !step && !has_edge(Dim::depth, false);
      edge = step ? *step : probe_.bisect(edge, question());
    } else if (is_numeric(dim)) {
      edge = probe_.bisect(edge, question());
    }
    std::erase_if(find_.edges, [&](const Edge& old) { return old.condition() == edge.condition(); });
    find_.edges.push_back(edge);
    return;
  }
}

void Reducer::bound_by_healthy_points() {
  constexpr size_t most_followed = 12;
  while (followed_.size() < most_followed && !fades_with_size_) {
    std::optional<std::pair<ptrdiff_t, Load>> nearest;
    for (const Trial& trial : ledger_.trials()) {
      if (followed_.contains(trial.load) || !contradicts(ledger_, trial.load, find_)) continue;
      const std::pair candidate(differences_between(trial.load, find_.witness), trial.load);
      nearest = std::min(nearest.value_or(candidate), candidate);
    }
    if (!nearest) return;
    bound_by(nearest->second);
  }
}

// To both ends of each number that has no bound there, and to another choice of the rest. Small messages come
// first, since they make room for much else.
std::vector<Reducer::Move> Reducer::moves_to_the_ends() const {
  std::vector<Move> moves;
  for (const bool upper : {false, true}) {
    for (const Dim dim : all_dims) {
      const int64_t end = upper ? space_.highest(dim) : space_.lowest(dim);
      if (is_numeric(dim) && !has_edge(dim, upper) && find_.witness[dim] != end) moves.push_back({dim, end});
    }
  }
  for (const Dim dim : {Dim::op, Dim::transport, Dim::bidirectional, Dim::mixed_sizes}) {
    const auto levels = space_.levels(dim);
    const auto other = std::ranges::find_if(levels, [&](int64_t value) { return value != find_.witness[dim]; });
    if (other != levels.end() && !has_edge(dim, false)) moves.push_back({dim, *other});
  }
  return moves;
}

// The load after a move, if that stays within the conditions. A move that is made alone goes as far as it can.
std::optional<Load> Reducer::after(const Load& load, Move& move, bool is_alone) const {
  const Box box = find_.box();
  for (Move shorter = move; shorter.value != load[move.dim];) {
    Load moved = space_.moved(load, move.dim, shorter.value);
    while (is_alone && move.dim != Dim::size && space_.burden(moved) > 1 &&
           moved[Dim::size] / 2 >= std::max(box.low(Dim::size), kibibyte))
      moved[Dim::size] /= 2;
    // Answers are surest where no cache can miss.
    if (!is_alone && may_miss_in_caches(moved) && !may_miss_in_caches(load)) break;
    if (!is_alone && space_.cost(moved) > space_.cost(load) + 0.5) break;
    std::vector<Load> ways = is_alone ? probe_.ways_out(moved, move.dim) : std::vector<Load>();
    ways.push_back(moved);
    for (const Load& way : ways) {
      if (!space_.has(way) || !box.contains(way) || probe_.is_masked(way)) continue;
      move = shorter;
      return way;
    }
    if (!is_alone || !is_numeric(move.dim)) break;
    shorter.value = shorter.value > load[move.dim] ? std::max(shorter.value / 2, load[move.dim])
                                                   : std::min(shorter.value * 2, load[move.dim]);
  }
  return std::nullopt;
}

// A dimension is irrelevant only if the anomaly shows at both its ends. Many are tried in one load, and fewer
// where the answer is unclear.
void Reducer::challenge() {
  bound_by_healthy_points();
  std::vector<Move> pending = moves_to_the_ends();
  size_t most_moves = pending.size();
  while (!pending.empty() && !fades_with_size_) {
    Load load = find_.witness;
    std::vector<Move> made;
    std::vector<Move> left;
    for (Move move : pending) {
      if (has_edge(move.dim, move.value > find_.witness[move.dim])) continue;
      const auto moved = made.size() < most_moves ? after(load, move, made.empty()) : std::nullopt;
      if (moved && std::ranges::all_of(made, [&](const Move& one) { return (*moved)[one.dim] == one.value; })) {
        load = *moved;
        made.push_back(move);
      } else if (!made.empty()) {
        left.push_back(move);
      }
    }
    if (made.empty()) break;
    const Box before = find_.box();
    const Answer answer = probe_.ask(load, true);
    if (answer == Answer::shows) find_.reach.push_back(load);
    if (answer == Answer::clear && !followed_.contains(load)) bound_by(load);
    const bool is_explained = before.contains(load) != find_.box().contains(load);
    if (answer != Answer::shows && (is_explained || made.size() > 1)) {
      if (!is_explained) most_moves = made.size() / 2;
      left.insert(left.begin(), made.begin(), made.end());
    } else if (answer != Answer::shows && std::ranges::count(find_.untested, made.front().dim) == 0) {
      find_.untested.push_back(made.front().dim);
    }
    pending = std::move(left);
  }
  bound_by_healthy_points();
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
    if (load[Dim::size] > kibibyte || !wider.box().contains(load) || !ledger_.verdict(load).is_healthy()) continue;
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
