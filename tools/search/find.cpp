#include "tools/search/find.hpp"

#include <algorithm>

namespace rdmabench::search {

Box Find::box() const {
  Box bounds;
  for (const Edge& edge : edges) {
    if (!is_numeric(edge.dim) || edge.is_upper()) bounds.set_high(edge.dim, edge.value_at(edge.inside));
    if (!edge.is_upper()) bounds.set_low(edge.dim, edge.value_at(edge.inside));
  }
  return bounds;
}

std::optional<double> Find::share(const Ledger& ledger) const {
  const auto own = ledger.verdict(witness).share;
  if (!own || !neighbour || symptom != Symptom::slow) return own;
  return *own / std::min(ledger.verdict(*neighbour).share.value_or(1), 1.0);
}

}  // namespace rdmabench::search
