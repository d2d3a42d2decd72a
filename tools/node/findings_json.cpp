#include "common/json.hpp"
#include "tools/node/findings.hpp"
#include "tools/suspects/by_node.hpp"

namespace rdmabench::node {

void to_json(Json& json, const SuspectPart& value) {
  RDMABENCH_WRITE_MEMBERS(kind, part, address, ports)
  json.update(Json(static_cast<const fleet::Suspect&>(value)));
}

void to_json(Json& json, const PartFigure& value) {
  RDMABENCH_WRITE_MEMBERS(quantity, value, best, limit);
}

void to_json(Json& json, const PartStanding& value) {
  RDMABENCH_WRITE_MEMBERS(node, kind, part, rank, host, device, port, address, model, verdict, figures);
}

void to_json(Json& json, const PathStanding& value) {
  RDMABENCH_WRITE_MEMBERS(device, port, from, to, quantity, role, distance, verdict, readings, value,
                          pcie_ceiling, ceiling, best, limit, failure);
}

void to_json(Json& json, const NodeFindings& value) {
  RDMABENCH_WRITE_MEMBERS(verdict, host, margin, matrix, stores, shortfalls, bad_paths, faults, differences,
                          notes, not_tested, parts, paths);
}

std::map<std::string, std::string> sections_of(const NodeFindings& findings) {
  return {{fleet::suspects_section, dump(findings.suspects)}, {fleet::node_section, dump(findings)}};
}

}  // namespace rdmabench::node
