#include "tools/search/find.hpp"

#include <algorithm>

namespace rdmabench::search {

bool Find::has_edge(Dim dim, bool upper) const {
  return std::ranges::any_of(edges, [&](const Edge& edge) {
    return edge.dim == dim && (!is_numeric(dim) || edge.is_upper() == upper);
  });
}

Box Find::box() const {
  Box bounds;
  for (const Edge& edge : edges) {
    if (!is_numeric(edge.dim) || edge.is_upper()) bounds.set_high(edge.dim, edge.value_at(edge.inside));
    if (!edge.is_upper()) bounds.set_low(edge.dim, edge.value_at(edge.inside));
  }
  return bounds;
}

Box Find::widest_box() const {
  Box bounds = box();
  for (const Edge& edge : edges) {
    if (edge.is_upper()) bounds.set_high(edge.dim, edge.value_at(edge.outside) - 1);
    if (!edge.is_upper() && is_numeric(edge.dim)) bounds.set_low(edge.dim, edge.outside[edge.dim] + 1);
  }
  return bounds;
}

bool Find::is_loose() const {
  return !untested.empty() || std::ranges::any_of(edges, [](const Edge& edge) {
    const auto [low, high] = std::minmax({edge.inside[edge.dim], edge.outside[edge.dim]});
    return is_numeric(edge.dim) && high > 2 * low;
  });
}

std::optional<double> Find::share(const Ledger& ledger) const {
  const auto own = ledger.verdict(witness).share;
  if (!own || !neighbour || symptom != Symptom::slow || !may_miss_in_caches(*neighbour)) return own;
  return *own / std::min(ledger.verdict(*neighbour).share.value_or(1), 1.0);
}

}  // namespace rdmabench::search
