#include "tools/search/probe.hpp"

#include <algorithm>
#include <cmath>

namespace rdmabench::search {
namespace {

// Two rates differ if one is this many times the other.
constexpr double distinct = 1.2;

// By how little breaking a condition changes a load's misses in the caches.
constexpr std::array twin_order = {Dim::sges,        Dim::mtu,     Dim::size,    Dim::transport,
                                   Dim::qps,         Dim::regions, Dim::op,      Dim::bidirectional,
                                   Dim::mixed_sizes, Dim::depth,   Dim::postlist};

// Where each QP has only a few requests, their number decides how many of them miss in a cache. So two points
// of different lengths can differ by that much without any step.
double least_step(const Ledger& ledger, const Edge& edge) {
  constexpr int64_t few = 16;
  const auto [shorter, longer] =
      std::minmax(ledger.find(edge.inside)->requests, ledger.find(edge.outside)->requests);
  if (!may_miss_in_caches(edge.inside) || shorter >= few * edge.inside[Dim::qps]) return distinct;
  return distinct * static_cast<double>(longer) / static_cast<double>(shorter);
}

}  // namespace

Probe::Probe(Ledger& ledger, const Find& find, std::vector<Find> others)
    : ledger_(ledger), find_(find), others_(std::move(others)) {
  std::erase_if(others_, [](const Find& other) { return other.state != Find::State::confirmed; });
}

Verdict Probe::examine(const Load& load) {
  examined_.push_back(load);
  return ledger_.examine(load);
}

bool Probe::is_as_slow_as_witness(const Load& load) const {
  return find_.symptom != Symptom::slow || share_of(load) <= distinct * share_of(find_.witness);
}

bool Probe::is_masked(const Load& load) const {
  return std::ranges::any_of(others_, [&](const Find& other) {
    if (!other.box().contains(load)) return false;
    const Verdict its = ledger_.verdict(other.witness);
    if (!its.share) return true;
    if (!its.has(find_.symptom)) return false;
    // With misses on top, a milder one can look like anything.
    return find_.symptom != Symptom::slow || may_miss_in_caches(load) ||
           other.share(ledger_) < distinct * share_of(find_.witness);
  });
}

bool Probe::is_newly_slow(const Load& load) {
  const auto accounts_for_it = [&](const Find& other) {
    if (!other.box().contains(load) || !ledger_.verdict(other.witness).has(Symptom::slow)) return false;
    return may_miss_in_caches(load) || distinct * share_of(load) > other.share(ledger_);
  };
  return examine(load).has(Symptom::slow) && std::ranges::none_of(others_, accounts_for_it);
}

std::vector<Load> Probe::ways_out(const Load& masked, Dim kept) const {
  std::vector<Load> loads;
  if (!is_masked(masked)) return loads;
  for (const Find& other : others_) {
    for (const Edge& edge : other.box().contains(masked) ? other.edges : std::vector<Edge>()) {
      const Load load = masked.with(edge.dim, edge.outside[edge.dim]);
      if (edge.dim != kept && ledger_.space().has(load) && !is_masked(load)) loads.push_back(load);
    }
  }
  return loads;
}

Answer Probe::ask(const Load& load, bool wary) {
  if (load == find_.witness) return Answer::shows;
  if (!ledger_.space().is_valid(load)) return Answer::unclear;
  if (ledger_.find(load) == nullptr && (is_masked(load) || ledger_.space().burden(load) > 4))
    return Answer::unclear;
  // The latencies of a mix differ by nature.
  if (find_.symptom == Symptom::tail && load[Dim::mixed_sizes] != 0) return Answer::unclear;
  const Verdict verdict = examine(load);
  if (find_.symptom == Symptom::tail && !verdict.can_show_tail) return Answer::unclear;
  if (!verdict.has(find_.symptom)) {
    const bool was_judged = verdict.share && (find_.symptom != Symptom::slow || !verdict.excuse);
    return was_judged ? Answer::clear : Answer::unclear;
  }
  if (is_masked(load)) return Answer::unclear;
  return find_.symptom == Symptom::slow ? ask_about_rate(load, wary) : Answer::shows;
}

// A twin is the same load with one known condition broken, so it pays for whatever else holds the load back.
std::vector<Load> Probe::twins_of(const Load& load) const {
  std::vector<Load> twins;
  for (const Dim dim : twin_order) {
    for (const Edge& edge : find_.edges) {
      const Load twin = load.with(dim, edge.outside[dim]);
      if (edge.dim != dim || twin == load || find_.box().contains(twin)) continue;
      // Messages of quite another size would hide more or less of a miss.
      if (dim == Dim::size && may_miss_in_caches(twin) && (!edge.is_upper() || load[dim] != edge.inside[dim]))
        continue;
      if (ledger_.space().is_valid(twin) && ledger_.space().burden(twin) <= 2 && !is_masked(twin))
        twins.push_back(twin);
    }
  }
  return twins;
}

// An anomaly is known by its share, and where that differs, by its conditions.
Answer Probe::ask_about_rate(const Load& load, bool wary) {
  constexpr double far = 1.4;
  const double share = share_of(load);
  const double ratio = share / share_of(find_.witness);
  const bool is_alike = ratio < distinct && ratio > 1 / distinct;
  const bool may_miss = may_miss_in_caches(load);
  if (is_alike && !wary && !may_miss) return Answer::shows;
  if (!is_alike && !is_newly_slow(load)) return Answer::clear;
  bool was_cured = false;
  for (const Load& twin : twins_of(load)) {
    const Verdict verdict = examine(twin);
    if (!verdict.share || verdict.excuse) continue;
    // Something else slows both. A miss would add to this anomaly, but a worse anomaly may hide it.
    if (share >= slow_share * std::min(*verdict.share, 1.0))
      return ratio >= distinct || (may_miss && !is_alike) ? Answer::clear : Answer::unclear;
    was_cured = true;
    if (is_alike || may_miss) break;
  }
  if (was_cured || is_alike) return Answer::shows;
  if (ratio > far) return Answer::clear;
  return ratio > 1 / far && !wary ? Answer::shows : Answer::unclear;
}

// Moves an edge in another dimension, so that this value of its own is no longer inside a known anomaly.
void Probe::sidestep(Edge& edge, int64_t value, const Question& ask_about) {
  const Dim dim = edge.dim;
  for (const Load& way : ways_out(edge.inside.with(dim, value), dim)) {
    const Edge moved{dim, way.with(dim, edge.inside[dim]), way.with(dim, edge.outside[dim])};
    if (!find_.box().contains(moved.inside) || ask_about(moved.inside) != Answer::shows) continue;
    if (ask_about(moved.outside) != Answer::clear) continue;
    edge = moved;
    return;
  }
}

Edge Probe::bisect(Edge edge, const Question& ask_about) {
  const Dim dim = edge.dim;
  // An unclear answer ends the range that is searched, but is no proof of an edge.
  for (int64_t limit = edge.outside[dim];;) {
    const auto [low, high] = std::minmax({edge.inside[dim], limit});
    const double octave = std::round((std::log2(low) + std::log2(high)) / 2);
    const int64_t middle = dim == Dim::sges ? (low + high) / 2 : std::llround(std::exp2(octave));
    if (middle <= low || middle >= high || (high <= 2 * low && dim != Dim::sges)) return edge;
    sidestep(edge, middle, ask_about);
    const Load load = edge.inside.with(dim, middle);
    const Answer answer = ask_about(load);
    if (answer == Answer::shows) edge.inside = load;
    if (answer == Answer::clear) edge.outside = load;
    if (answer != Answer::shows) limit = middle;
  }
}

std::optional<Edge> Probe::find_step(Edge edge, const Question& ask_about) {
  edge = bisect(edge, ask_about);
  // Limits tend to be powers of two, so the first try is just above one.
  for (bool is_first = true;; is_first = false) {
    const int64_t low = edge.inside[Dim::size];
    const int64_t high = edge.outside[Dim::size];
    if (8 * high <= 10 * low) break;
    const Load load = edge.inside.with(Dim::size, is_first ? low + low / 8 : (low + high) / 2);
    const Answer answer = ask_about(load);
    if (answer == Answer::unclear) break;
    (answer == Answer::shows ? edge.inside : edge.outside) = load;
  }
  // Noise can make a step too, but not in the best of several.
  for (size_t readings = 1; readings <= 3; ++readings) {
    for (const Load& load : {edge.inside, edge.outside}) {
      if (ledger_.find(load)->readings.size() < readings) ledger_.repeat(load);
    }
    if (ledger_.verdict(edge.inside).seconds <
        least_step(ledger_, edge) * ledger_.verdict(edge.outside).seconds)
      return std::nullopt;
  }
  return edge;
}

}  // namespace rdmabench::search
