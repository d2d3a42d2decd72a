#include "tools/search/probe.hpp"

#include <algorithm>
#include <cmath>

namespace rdmabench::search {
namespace {

// Two rates differ if one is this many times the other.
constexpr double distinct = 1.2;

bool may_miss_in_caches(const Load& load) {
  constexpr int64_t always_cached = 8;
  return std::max(load[Dim::qps], load[Dim::regions]) > always_cached && load.mean_size() < 64 * kibibyte;
}

bool loads_caches(const Edge& edge) {
  return edge.dim == Dim::qps || edge.dim == Dim::regions;
}

}  // namespace

Verdict Probe::examine(const Load& load) {
  examined_.push_back(load);
  return ledger_.examine(load);
}

double Probe::witness_share() const {
  return ledger_.verdict(find_.witness).share.value_or(0);
}

bool Probe::is_as_slow_as_witness(const Load& load) const {
  return find_.symptom != Symptom::slow || ledger_.verdict(load).share <= distinct * witness_share();
}

bool Probe::is_masked(const Load& load) const {
  return std::ranges::any_of(others_, [&](const Find& other) {
    if (other.state != Find::State::confirmed || !other.box().contains(load)) return false;
    const Verdict its = ledger_.verdict(other.witness);
    if (!its.share) return true;
    return its.has(find_.symptom) && (find_.symptom != Symptom::slow || its.share < distinct * witness_share());
  });
}

Answer Probe::ask(const Load& load, bool wary) {
  if (load == find_.witness) return Answer::shows;
  if (!ledger_.space().is_valid(load)) return Answer::unclear;
  if (ledger_.find(load) == nullptr && is_masked(load)) return Answer::unclear;
  const Verdict verdict = examine(load);
  if (!verdict.has(find_.symptom)) {
    const bool was_judged = verdict.share && (find_.symptom != Symptom::slow || !verdict.excuse);
    return was_judged ? Answer::clear : Answer::unclear;
  }
  if (is_masked(load)) return Answer::unclear;
  return find_.symptom == Symptom::slow ? ask_about_rate(load, verdict, wary) : Answer::shows;
}

// The twin is the same load with one known condition broken, so it pays for whatever else holds the load back.
std::optional<double> Probe::share_of_twin(const Load& load) {
  std::vector<Edge> edges = find_.edges;
  // Fewer QPs or regions may also fit a cache, so those serve last.
  std::ranges::stable_partition(edges, [](const Edge& edge) { return !loads_caches(edge); });
  for (const Edge& edge : edges) {
    const Load twin = load.with(edge.dim, edge.outside[edge.dim]);
    if (!ledger_.space().is_valid(twin) || ledger_.space().burden(twin) > 4 || find_.box().contains(twin) ||
        is_masked(twin) || twin == load)
      continue;
    const Verdict verdict = examine(twin);
    if (verdict.share && !verdict.excuse) return std::min(*verdict.share, 1.0);
  }
  return std::nullopt;
}

Answer Probe::ask_about_rate(const Load& load, const Verdict& verdict, bool wary) {
  const double share = *verdict.share;
  const bool is_milder = share > distinct * witness_share();
  const bool is_worse = share * distinct < witness_share();
  if (!is_milder && !is_worse && !wary && !may_miss_in_caches(load)) return Answer::shows;
  const auto twin = share_of_twin(load);
  if (!twin) return wary && (is_milder || is_worse) ? Answer::unclear : Answer::shows;
  if (share < slow_share * *twin) return Answer::shows;
  // Something else slows both. A miss would add to this anomaly, but a worse anomaly may hide it.
  return is_milder || may_miss_in_caches(load) ? Answer::clear : Answer::unclear;
}

Edge Probe::bisect(Edge edge, const Question& question) {
  const Dim dim = edge.dim;
  // An unclear answer ends the range that is searched, but is no proof of an edge.
  for (int64_t limit = edge.outside[dim];;) {
    const auto [low, high] = std::minmax({edge.inside[dim], limit});
    const double octave = std::round((std::log2(low) + std::log2(high)) / 2);
    const int64_t middle = dim == Dim::sges ? (low + high) / 2 : std::llround(std::exp2(octave));
    if (middle <= low || middle >= high || (high <= 2 * low && dim != Dim::sges)) return edge;
    const Load load = edge.inside.with(dim, middle);
    const Answer answer = question(load);
    if (answer == Answer::shows) edge.inside = load;
    if (answer == Answer::clear) edge.outside = load;
    if (answer != Answer::shows) limit = middle;
  }
}

std::optional<Edge> Probe::find_step(Edge edge, const Question& question) {
  edge = bisect(edge, question);
  // Limits tend to be powers of two, so the first try is just above one.
  for (bool is_first = true;; is_first = false) {
    const int64_t low = edge.inside[Dim::size];
    const int64_t high = edge.outside[Dim::size];
    if (8 * high <= 10 * low) break;
    const Load load = edge.inside.with(Dim::size, is_first ? low + low / 8 : (low + high) / 2);
    const Answer answer = question(load);
    if (answer == Answer::unclear) break;
    (answer == Answer::shows ? edge.inside : edge.outside) = load;
  }
  if (ledger_.verdict(edge.inside).seconds < distinct * ledger_.verdict(edge.outside).seconds) return std::nullopt;
  return edge;
}

}  // namespace rdmabench::search
