#include "harness/plan/doubts.hpp"

#include <fmt/format.h>

#include "harness/plan/axis.hpp"
#include "harness/plan/workload.hpp"

namespace rdmabench {

std::vector<std::string> doubts_about(const Params& requested, const Params& in_force) {
  const Workload workload(in_force);
  std::vector<std::string> doubts;
  // These are not skipped, so that one flag can serve a sweep over several operations.
  for (const char* name : {"read_depth", "rx_depth", "rx_postlist"}) {
    if (!requested.given(name) || in_force.given(name)) continue;
    doubts.push_back(fmt::format("{} has no effect on {}", find_axis(name)->flag(), to_text(workload.op)));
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
  if (workload.op == Op::write && !workload.reliable()) {
    doubts.emplace_back(
        "a UC WRITE's rate is that of sending, since nothing counts arrivals; --op write-imm shows loss");
  }
  return doubts;
}

}  // namespace rdmabench
