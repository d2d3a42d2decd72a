#include "harness/plan/warnings.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/text.hpp"
#include "harness/plan/axis.hpp"
#include "harness/plan/workload.hpp"

namespace rdmabench {

namespace {

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::count(names, name) > 0;
}

bool affects_set_up_call(const std::string& axis, const Workload& workload) {
  const SetUpCall call = workload.call;
  const bool connects = call >= SetUpCall::connect;
  if (axis == "mtu") return connects && workload.transport != Transport::ud;
  if (axis == "transport") return connects || call == SetUpCall::create_qp;
  if (axis == "depth") return connects || call == SetUpCall::create_qp || call == SetUpCall::create_cq;
  if (is_one_of(axis, {"pkey", "pkey_index"})) return connects;
  if (is_one_of(axis, {"sl", "tclass", "flow_label"})) return connects || call == SetUpCall::create_ah;
  if (axis == "memory_node") return call == SetUpCall::register_memory;
  return !is_one_of(axis, {"peer_cpu_node", "peer_memory_node"});
}

// For an axis that has a value in force.
bool has_effect(const std::string& axis, const Workload& workload) {
  if (workload.loop == Loop::set_up) return affects_set_up_call(axis, workload);
  // A datagram is one packet, whatever the path's MTU.
  if (axis == "mtu") return workload.transport != Transport::ud;
  return axis != "isolation" || workload.transport != Transport::tcp;
}

std::string what_is_measured(const Params& in_force, const Workload& workload) {
  if (workload.loop == Loop::set_up) return "--call " + in_force.word("call");
  if (in_force.has("design")) return "--design " + in_force.word("design");
  if (has_ring(workload.loop) || has_server(workload.loop)) return "this benchmark";
  return to_text(workload.op) + " on " + upper_case(to_text(workload.transport));
}

}  // namespace

std::vector<std::string> warnings_about(const Point& point, const Params& in_force) {
  const Workload workload(in_force);
  const Params requested = point.requested();
  const Params usual = Point{.benchmark = point.benchmark}.requested();
  std::vector<std::string> doubts;
  // These are not skipped, so that one flag can serve a sweep over several operations.
  for (const auto& [name, value] : point.values.items) {
    const bool is_key = std::ranges::count(point.benchmark->axes, name, &KeyAxis::name) > 0;
    if (is_key || value == usual.at(name) || name.starts_with("background_")) continue;
    if (in_force.has(name) && has_effect(name, workload)) continue;
    doubts.push_back(
        fmt::format("{} has no effect on {}", find_axis(name)->flag(), what_is_measured(in_force, workload)));
  }
  if (has_ring(workload.loop) || workload.loop == Loop::set_up) {
    for (const auto& [name, flag] :
         {std::pair{"check_messages", "--check-messages"}, {"soak_ns", "--soak"}}) {
      if (!in_force.has(name)) continue;
      doubts.push_back(
          fmt::format("{} has no effect on this benchmark, which {}", flag,
                      has_ring(workload.loop) ? "checks every part as it runs" : "moves no data"));
    }
  }
  if (fetches(workload.op) && (requested.given("inline") > 0 || to_text(requested.at("inline")) == "max")) {
    doubts.push_back(fmt::format("--inline has no effect on {}", to_text(workload.op)));
  }
  for (const char* name : {"background_at", "background_node", "background_size", "background_depth"}) {
    if (in_force.has(name) || requested.at(name) == find_axis(name)->fallback) continue;
    doubts.push_back(fmt::format("{} has no effect without --background", find_axis(name)->flag()));
  }
  if (workload.loop == Loop::open && workload.limit.duration &&
      workload.rate * to_seconds(*workload.limit.duration) < 10) {
    doubts.emplace_back(
        "under ten requests fall due in a window, so the offered rate is not the one asked for; raise "
        "--duration");
  }
  if (workload.loop != Loop::stream) return doubts;

  if (workload.credit_batch > 0 &&
      workload.rx_depth < uint64_t{workload.depth} * (workload.srq ? workload.qps : 1)) {
    doubts.emplace_back(
        "there are too few RECVs for --depth, so they limit the messages in flight; raise --rx-depth");
  }
  if (workload.limit.operations &&
      *workload.limit.operations < uint64_t{workload.threads} * workload.qps * workload.postlist) {
    doubts.emplace_back("--iterations is too small to give every QP one whole postlist; raise it");
  }
  if (workload.op == Op::write && !workload.reliable() && !workload.samples_arrivals)
    doubts.emplace_back(
        "with no data to leave a sign of its arrival, a UC WRITE's rate is that of sending; --op write-imm "
        "counts loss");
  return doubts;
}

}  // namespace rdmabench
