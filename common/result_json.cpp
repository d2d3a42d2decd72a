#include <array>
#include <cmath>

#include "common/command_words.hpp"
#include "common/json.hpp"
#include "common/result.hpp"

namespace rdmabench {
namespace {

constexpr std::array<std::string_view, 3> status_names = {"ok", "skipped", "failed"};

void drop_nulls(Json& json, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    if (json[key].is_null()) json.erase(key);
  }
}

// Other programs rewrite 64 as 64.0.
Value whole_or_text(const Json& number) {
  const auto value = number.get<double>();
  if (std::abs(value) < 1e18 && value == std::trunc(value)) return static_cast<int64_t>(value);
  return dump(number);
}

// An imported result leaves these members empty or 0, which would read as facts.
void drop_unknown(Json& json, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    if (json[key].is_string() ? json[key].get_ref<const std::string&>().empty() : json[key] == 0)
      json.erase(key);
  }
}

}  // namespace

void to_json(Json& json, const LinkInfo& value) {
  RDMABENCH_WRITE_MEMBERS(protocol, bits_per_second, lanes, data_bits_per_second, bond_members)
  drop_unknown(json, {"protocol"});
  drop_nulls(json, {"bond_members"});
}

void from_json(const Json& json, LinkInfo& value) {
  RDMABENCH_READ_MEMBERS(protocol, bits_per_second, lanes, data_bits_per_second, bond_members)
}

RDMABENCH_JSON(PcieInfo, address, speed, width, max_speed, max_width)
RDMABENCH_JSON(GpuInfo, memory, model, kind, driver, driver_version, api_version, memory_bytes, bar_bytes,
               exports_dma_buf, pcie, numa_node)
RDMABENCH_JSON(CpuInfo, model, count, governor)
RDMABENCH_JSON(ClockInfo, source, resolution_ns, cost_ns)
#define RDMABENCH_DEVICE_MEMBERS                                                                            \
  name, kind, profile, port, firmware, driver, driver_version, board, link, pcie, numa_node, mtu, lid, gid, \
      gid_index, gid_type, netdev, max_inline, choices, data_direct_address, guid, chip, pci_id, product,   \
      part_number, counters_before
#define RDMABENCH_HOST_MEMBERS                                                                           \
  rank, hostname, kernel, architecture, cpu, numa_nodes, clock, environment, tool_version, command_line, \
      devices

void to_json(Json& json, const DeviceInfo& value) {
  RDMABENCH_WRITE_MEMBERS(RDMABENCH_DEVICE_MEMBERS)
  drop_unknown(json, {"kind", "port", "mtu"});
  drop_nulls(json,
             {"data_direct_address", "guid", "chip", "pci_id", "product", "part_number", "counters_before"});
}

void from_json(const Json& json, DeviceInfo& value) {
  RDMABENCH_READ_MEMBERS(RDMABENCH_DEVICE_MEMBERS)
  // A stored result may call an EFA InfiniBand, and must still compare with a new one of the same port.
  if (value.driver == "efa" && value.link.protocol == "infiniband") {
    value.link.protocol = "efa";
    value.lid.reset();
  }
}

void to_json(Json& json, const HostInfo& value) {
  if (value.hostname.empty() && value.tool_version.empty()) {
    RDMABENCH_WRITE_MEMBERS(rank, devices)
  } else {
    RDMABENCH_WRITE_MEMBERS(RDMABENCH_HOST_MEMBERS)
  }
  if (value.rdma_core) json["rdma_core"] = value.rdma_core;
  if (!value.gpus.empty()) json["gpus"] = value.gpus;
}

void from_json(const Json& json, HostInfo& value) {
  RDMABENCH_READ_MEMBERS(RDMABENCH_HOST_MEMBERS, gpus, rdma_core)
  // A stored result may have one.
  value.command_line = without_secrets(value.command_line);
}

RDMABENCH_JSON(Estimate, value, low, high)
RDMABENCH_JSON(FlowEnd, rank, host, device, port)

RDMABENCH_JSON(GpuPlacement, memory, registration, distance)

void to_json(Json& json, const Placement& value) {
  RDMABENCH_WRITE_MEMBERS(rank, role, cpu, cpu_node, memory_node, page_bytes, gpu)
  drop_nulls(json, {"gpu"});
}

void from_json(const Json& json, Placement& value) {
  RDMABENCH_READ_MEMBERS(rank, role, cpu, cpu_node, memory_node, page_bytes, gpu)
}

void to_json(Json& json, const Flow& value) {
  RDMABENCH_WRITE_MEMBERS(from, to, role, group, latency_kind)
  drop_nulls(json, {"role", "group", "latency_kind"});
}

void from_json(const Json& json, Flow& value) {
  RDMABENCH_READ_MEMBERS(from, to, role, group, latency_kind)
}

void to_json(Json& json, const Status& value) {
  json = status_names.at(static_cast<size_t>(value));
}

void from_json(const Json& json, Status& value) {
  value = json == "ok" ? Status::ok : json == "skipped" ? Status::skipped : Status::failed;
}

void to_json(Json& json, const NamedValues& value) {
  json = Json::object();
  for (const auto& [name, item] : value.items) {
    json[name] = std::visit([](const auto& held) { return Json(held); }, item);
  }
}

void from_json(const Json& json, NamedValues& value) {
  value.items.clear();
  for (const auto& [name, item] : json.items()) {
    if (item.is_boolean()) value.items.emplace_back(name, item.get<bool>());
    if (item.is_number_integer()) value.items.emplace_back(name, item.get<int64_t>());
    if (item.is_number_float()) value.items.emplace_back(name, whole_or_text(item));
    if (item.is_string()) value.items.emplace_back(name, item.get<std::string>());
  }
}

void to_json(Json& json, const Histogram& value) {
  json = {{"count", value.count}, {"min_ns", value.min}, {"max_ns", value.max}, {"sum_ns", value.sum}};
  Json& buckets = json["buckets"] = Json::array();
  for (const auto& [index, samples] : value.buckets) {
    buckets.push_back({Buckets::lowest(index), Buckets::highest(index), samples});
  }
}

void from_json(const Json& json, Histogram& value) {
  value = {json.at("count"), json.at("min_ns"), json.at("max_ns"), json.at("sum_ns")};
  for (const Json& bucket : json.at("buckets")) {
    value.buckets[Buckets::index_of(bucket.at(0))] += bucket.at(2).get<uint64_t>();
  }
}

#define RDMABENCH_TALLY_MEMBERS                                                               \
  operations, seconds, descheduled_seconds, verified_bytes, checked_messages, sent, received, \
      arrival_samples, unanswered, lost_slots, bytes, sample_p99_ns, qp_shares, metrics

void to_json(Json& json, const Tally& value) {
  RDMABENCH_WRITE_MEMBERS(RDMABENCH_TALLY_MEMBERS)
  drop_nulls(json, {"checked_messages", "arrival_samples", "unanswered", "lost_slots", "bytes",
                    "descheduled_seconds", "sample_p99_ns"});
  if (value.qp_shares.empty()) json.erase("qp_shares");
  if (value.seconds == 0) drop_unknown(json, {"operations", "seconds"});
  if (!value.sent) drop_nulls(json, {"sent", "received"});
}

void from_json(const Json& json, Tally& value) {
  RDMABENCH_READ_MEMBERS(RDMABENCH_TALLY_MEMBERS)
}

// A lone flow would only repeat the total.
void to_json(Json& json, const Repetition& value) {
  json = value.total;
  if (value.launch) json["launch"] = value.launch;
  if (!value.host_probe_ns.empty()) json["host_probe_ns"] = value.host_probe_ns;
  if (value.flows.size() > 1) json["flows"] = value.flows;
}

void from_json(const Json& json, Repetition& value) {
  json.get_to(value.total);
  value.flows = {value.total};
  RDMABENCH_READ_MEMBERS(flows, launch, host_probe_ns)
}

void to_json(Json& json, const PortCounters& value) {
  json = value.end;
  RDMABENCH_WRITE_MEMBERS(port_counters, hw_counters)
}

void from_json(const Json& json, PortCounters& value) {
  json.get_to(value.end);
  RDMABENCH_READ_MEMBERS(port_counters, hw_counters)
}

void to_json(Json& json, const Interval& value) {
  RDMABENCH_WRITE_MEMBERS(repetition, start_seconds, seconds, bytes)
  json["metrics"]["bits_per_second"] = value.bits_per_second();
}

void from_json(const Json& json, Interval& value) {
  RDMABENCH_READ_MEMBERS(repetition, start_seconds, seconds, bytes);
}

void to_json(Json& json, const SetAside& value) {
  json = value.repetition;
  RDMABENCH_WRITE_MEMBERS(reason, counters)
  if (value.histogram.count > 0) json["histogram"] = value.histogram;
}

void from_json(const Json& json, SetAside& value) {
  json.get_to(value.repetition);
  RDMABENCH_READ_MEMBERS(reason, counters, histogram)
}

RDMABENCH_JSON(Measurement, repetition, latencies, placement, counters, params, overhead, warnings, intervals,
               worst_interval, set_aside)

void to_json(Json& json, const PointResult& value) {
  RDMABENCH_WRITE_MEMBERS(name, benchmark, axes, params, status, reason, path, latency_kind)
  drop_nulls(json, {"reason", "path", "latency_kind"});
  const bool has_figures = value.status == Status::ok && !value.repetitions.empty();
  if (has_figures) {
    json["payload_check"] = value.total(&Tally::verified_bytes) ? "passed" : "not_done";
    if (const auto checked = value.total(&Tally::checked_messages)) json["checked_messages"] = checked;
    json["metrics"] = value.estimates();
    if (json["metrics"].contains("offered_ops_per_second")) json["saturated"] = value.saturated();
    if (const auto sent = value.total(&Tally::sent)) {
      json["sent"] = sent;
      json["received"] = value.total(&Tally::received);
    }
  }
  for (size_t flow = 0; flow < value.flows.size(); ++flow) {
    json["flows"].push_back(value.flows[flow]);
    json["flows"].back()["metrics"] = has_figures ? value.flow_estimates(flow) : Estimates{};
  }
  if (!value.repetitions.empty()) {
    RDMABENCH_WRITE_MEMBERS(repetitions, placement, counters, overhead, warnings)
  }
  if (!value.set_aside.empty()) json["set_aside"] = value.set_aside;
  if (!value.intervals.empty()) {
    RDMABENCH_WRITE_MEMBERS(worst_interval, intervals)
    drop_nulls(json, {"worst_interval"});
  }
  if (const auto hop = value.slowest_hop(); hop && has_figures)
    json["slowest_hop"] = {{"flow", *hop}, {"from", value.flows[*hop].from}, {"to", value.flows[*hop].to}};
  if (has_figures && !value.latencies.empty()) json["histogram"] = value.pooled_latency();
}

void from_json(const Json& json, PointResult& value) {
  RDMABENCH_READ_MEMBERS(name, benchmark, axes, params, status, reason, path, latency_kind, flows)
}

void to_json(Json& json, const Result& value) {
  json = {{"format", "rdmabench-result"}, {"format_version", result_format_version}};
  RDMABENCH_WRITE_MEMBERS(complete, stopped, launch_id, label, started_at, seed, rendezvous, warnings, hosts)
  drop_nulls(json, {"stopped", "label"});
  if (value.sections.contains("imported")) drop_unknown(json, {"started_at", "seed", "rendezvous"});
  for (const auto& [name, text] : value.sections) json[name] = parse_json(text);
}

void from_json(const Json& json, Result& value) {
  RDMABENCH_READ_MEMBERS(complete, stopped, launch_id, label, started_at, seed, rendezvous, warnings, hosts)
  for (const auto& [name, member] : json.items()) {
    if (member.is_object() || name == "suspects" || name == "anomalies" || name == "redacted")
      value.sections[name] = dump(member);
  }
  if (json.contains("suite") && json["suite"].contains("command") && json["suite"]["command"].is_array()) {
    Json suite = json["suite"];
    suite["command"] = without_secrets(suite["command"]);
    value.sections["suite"] = dump(suite);
  }
}

}  // namespace rdmabench
