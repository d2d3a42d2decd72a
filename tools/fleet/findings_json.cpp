#include "common/json.hpp"
#include "tools/fleet/findings.hpp"
#include "tools/suspects/by_node.hpp"

namespace rdmabench::fleet {

// NOLINTBEGIN(bugprone-macro-parentheses): a type name
#define RDMABENCH_TO_JSON(Type, ...)            \
  void to_json(Json& json, const Type& value) { \
    RDMABENCH_WRITE_MEMBERS(__VA_ARGS__)        \
  }
// NOLINTEND(bugprone-macro-parentheses)

void to_json(Json& json, Verdict verdict) {
  json = verdict == Verdict::good ? "good" : verdict == Verdict::bad ? "bad" : "inconclusive";
}

RDMABENCH_TO_JSON(PartnerReading, node, value, failure, confirming)
RDMABENCH_TO_JSON(Evidence, kind, text, quantity, metric, value, fleet_median, best, limit, partners)
RDMABENCH_TO_JSON(Suspect, rank, host, device, port, node, reason, evidence)
RDMABENCH_TO_JSON(Quantity, name, metric, higher_is_better)
RDMABENCH_TO_JSON(NodeStanding, name, rank, host, device, port, model, rail, verdict, partners, values)
RDMABENCH_TO_JSON(ModelNorm, model, quantity, nodes, median, best, limit, bound, line_rate_share)
RDMABENCH_TO_JSON(BadRail, rail, model, quantity, value, best, text, nodes)
RDMABENCH_TO_JSON(BadPath, first, second, quantity, value, text)
RDMABENCH_TO_JSON(ConfigMismatch, what, usual, found, where)
RDMABENCH_TO_JSON(FleetFindings, verdict, rounds, margin, judged, host_list, quantities, norms, shortfalls,
                  bad_rails, bad_paths, faults, differences, notes, set_aside, nodes)

std::map<std::string, std::string> sections_of(const FleetFindings& findings) {
  return {{suspects_section, dump(findings.suspects)}, {fleet_section, dump(findings)}};
}

}  // namespace rdmabench::fleet
