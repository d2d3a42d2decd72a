#include "tools/search/challenge.hpp"

#include <algorithm>
#include <set>

namespace rdmabench::search {
namespace {

ptrdiff_t differences_between(const Load& one, const Load& other) {
  return std::ranges::count_if(all_dims, [&](Dim dim) { return one[dim] != other[dim]; });
}

class Challenger {
 public:
  Challenger(Ledger& ledger, Probe& probe, Find& find)
      : ledger_(ledger), space_(ledger.space()), probe_(probe), find_(find) {}

  bool run();

 private:
  struct Move {
    Dim dim;
    int64_t value;
  };

  std::vector<Load> path_to(const Load& end) const;
  void bound_by(const Load& healthy);
  void bound_by_healthy_points();
  std::vector<Move> moves_to_the_ends() const;
  std::optional<Load> after(const Load& load, Move& move, bool is_alone) const;

  Ledger& ledger_;
  const Space& space_;
  Probe& probe_;
  Find& find_;
  std::set<Load> followed_;  // the healthy points whose difference from the witness was sought
  bool fades_with_size_ = false;
};

// Each step changes one dimension, and stays clear of other anomalies and of costly loads where it can.
std::vector<Load> Challenger::path_to(const Load& end) const {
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
void Challenger::bound_by(const Load& healthy) {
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
    const Load beyond = space_.moved(find_.witness, dim, healthy[dim]);
    Edge edge{dim, beyond.with(dim, find_.witness[dim]), beyond};
    const bool can_start =
        space_.has(beyond) && find_.box().contains(edge.inside) && probe_.ask(edge.inside) == Answer::shows;
    Answer answer = can_start ? probe_.ask(beyond) : Answer::unclear;
    if (answer == Answer::unclear) {
      edge = {dim, path[inside], path[inside].with(dim, healthy[dim])};
      answer = probe_.ask(edge.outside);
    }
    if (answer != Answer::clear) continue;
    if (dim == Dim::size && edge.is_upper() && find_.symptom == Symptom::slow) {
      const auto step = probe_.find_step(edge, probe_.question());
      fades_with_size_ = !step && !find_.is_fixed_cost;
      edge = step ? *step : probe_.bisect(edge, probe_.question());
    } else if (is_numeric(dim)) {
      edge = probe_.bisect(edge, probe_.question());
    }
    std::erase_if(find_.edges, [&](const Edge& old) { return old.condition() == edge.condition(); });
    find_.edges.push_back(edge);
    return;
  }
}

void Challenger::bound_by_healthy_points() {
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
std::vector<Challenger::Move> Challenger::moves_to_the_ends() const {
  std::vector<Move> moves;
  for (const bool upper : {false, true}) {
    for (const Dim dim : all_dims) {
      const int64_t end = upper ? space_.highest(dim) : space_.lowest(dim);
      if (is_numeric(dim) && !find_.has_edge(dim, upper) && find_.witness[dim] != end)
        moves.push_back({dim, end});
    }
  }
  for (const Dim dim : {Dim::op, Dim::transport, Dim::bidirectional, Dim::mixed_sizes}) {
    const auto levels = space_.levels(dim);
    const auto other =
        std::ranges::find_if(levels, [&](int64_t value) { return value != find_.witness[dim]; });
    if (other != levels.end() && !find_.has_edge(dim, false)) moves.push_back({dim, *other});
  }
  return moves;
}

// The load after a move, if that stays within the conditions. A move that is made alone goes as far as it
// can.
std::optional<Load> Challenger::after(const Load& load, Move& move, bool is_alone) const {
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
bool Challenger::run() {
  bound_by_healthy_points();
  std::vector<Move> pending = moves_to_the_ends();
  size_t most_moves = pending.size();
  while (!pending.empty() && !fades_with_size_) {
    Load load = find_.witness;
    std::vector<Move> made;
    std::vector<Move> left;
    for (Move move : pending) {
      if (find_.has_edge(move.dim, move.value > find_.witness[move.dim])) continue;
      const auto moved = made.size() < most_moves ? after(load, move, made.empty()) : std::nullopt;
      if (moved &&
          std::ranges::all_of(made, [&](const Move& one) { return (*moved)[one.dim] == one.value; })) {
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
  return !fades_with_size_;
}

}  // namespace

bool find_missing_conditions(Ledger& ledger, Probe& probe, Find& find) {
  return Challenger(ledger, probe, find).run();
}

bool contradicts(const Ledger& ledger, const Load& load, const Find& find) {
  const Box box = find.box();
  if (!box.contains(load)) return false;
  // A mix that is inside only by its smaller size need not suffer much.
  if (find.witness[Dim::mixed_sizes] == 0 && !box.admits(Dim::size, load[Dim::size])) return false;
  const Verdict verdict = ledger.verdict(load);
  return verdict.is_healthy() && (find.symptom != Symptom::tail || verdict.can_show_tail);
}

}  // namespace rdmabench::search
