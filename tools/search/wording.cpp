#include "tools/search/wording.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "common/json.hpp"
#include "common/text.hpp"

namespace rdmabench::search {
namespace {

// `bound` is "at least ", "at most " or empty.
std::string amount_in_words(Dim dim, int64_t value, const char* bound) {
  switch (dim) {
    case Dim::bidirectional:
      return value != 0 ? "traffic both ways" : "traffic one way";
    case Dim::mixed_sizes:
      return value != 0 ? "mixed sizes" : "one size";
    case Dim::size:
      return fmt::format("messages of {}{}", bound, format_size(value));
    case Dim::qps:
      return bound + counted(value, "QP");
    case Dim::sges:
      return bound + counted(value, "SGE");
    case Dim::regions:
      return bound + counted(value, "region");
    case Dim::mtu:
      return fmt::format("an MTU of {}{}", bound, value);
    default:
      return fmt::format("a {} of {}{}", name_of(dim), bound, value);
  }
}

std::string listed_with_and(std::vector<std::string> parts) {
  const std::string last = parts.back();
  parts.pop_back();
  return parts.empty() ? last : fmt::format("{} and {}", fmt::join(parts, ", "), last);
}

std::vector<Edge> in_order(std::vector<Edge> edges) {
  std::ranges::sort(edges, {}, [](const Edge& edge) { return std::pair(edge.dim, edge.is_upper()); });
  return edges;
}

std::string subject_of(const Find& find) {
  std::string transport;
  std::string requests = "requests";
  std::vector<std::string> amounts;
  for (const Edge& edge : in_order(find.edges)) {
    const int64_t value = edge.value_at(edge.inside);
    if (edge.dim == Dim::op) {
      requests = upper_case(word_for(edge.dim, value)) + "s";
    } else if (edge.dim == Dim::transport) {
      transport = upper_case(word_for(edge.dim, value)) + " ";
    } else {
      amounts.push_back(amount_in_words(edge.dim, value, edge.is_upper() ? "at most " : "at least "));
    }
  }
  if (find.edges.empty()) return "All the workloads tried";
  if (transport.empty()) requests.front() = static_cast<char>(std::toupper(requests.front()));
  return transport + requests + (amounts.empty() ? "" : " with " + listed_with_and(amounts));
}

std::string effects_of(const Find& find, const Ledger& ledger) {
  constexpr std::array effects = {"damage data",
                                  "stall",
                                  "fail",
                                  "cause pause frames",
                                  "cause retransmissions",
                                  "",
                                  "have a long tail of latency"};
  std::vector<std::string> parts;
  for (const Symptom symptom : ledger.verdict(find.witness).symptoms) {
    parts.push_back(symptom == Symptom::slow ? fmt::format("run at {:.0f}% of the expected rate",
                                                           100 * find.share(ledger).value_or(0))
                                             : effects.at(static_cast<size_t>(symptom)));
  }
  return parts.empty() ? "seemed to " + name_of(find.symptom) : listed_with_and(parts);
}

}  // namespace

Json condition_value(Dim dim, int64_t value) {
  if (is_numeric(dim)) return value;
  return dim == Dim::op || dim == Dim::transport ? Json(word_for(dim, value)) : Json(value != 0);
}

Json conditions_of(const Find& find) {
  Json conditions = Json::object();
  if (find.state == Find::State::confirmed) {
    for (const Edge& edge : in_order(find.edges))
      conditions[edge.condition()] = condition_value(edge.dim, edge.value_at(edge.inside));
    return conditions;
  }
  // Nothing is known beyond the one workload.
  for (const Dim dim : all_dims) {
    const Json value = condition_value(dim, find.witness[dim]);
    if (!is_numeric(dim)) conditions[name_of(dim)] = value;
    if (is_numeric(dim)) conditions["min_" + name_of(dim)] = conditions["max_" + name_of(dim)] = value;
  }
  return conditions;
}

std::string describe(const Load& load, const Space& space) {
  std::vector<std::string> amounts;
  for (const Dim dim : all_dims) {
    if (dim > Dim::transport && (dim == Dim::size || load[dim] != space.plain()[dim]))
      amounts.push_back(amount_in_words(dim, load[dim], ""));
  }
  return fmt::format("{} {}s with {}", upper_case(word_for(Dim::transport, load[Dim::transport])),
                     upper_case(word_for(Dim::op, load[Dim::op])), listed_with_and(amounts));
}

std::string summary_of(const Find& find, const Ledger& ledger) {
  if (find.state == Find::State::confirmed)
    return fmt::format("{} {}.", subject_of(find), effects_of(find, ledger));
  return fmt::format("{} {}{}.", describe(find.witness, ledger.space()), effects_of(find, ledger),
                     find.state == Find::State::open
                         ? "; the search ended before it found which conditions matter"
                         : ", but not every time, so the workload may not be the cause");
}

}  // namespace rdmabench::search
