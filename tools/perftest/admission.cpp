#include "tools/perftest/admission.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/error.hpp"
#include "common/range.hpp"
#include "harness/kernels/kernels.hpp"
#include "harness/kernels/pair_shape.hpp"
#include "tools/perftest/options.hpp"

namespace rdmabench::stand_in {
namespace {

constexpr int server_rank = 1;

void admit_only_if(bool is_named, const std::string& what) {
  if (!is_named)
    throw RunEnded(
        fmt::format("the client asked for {}, which this server's command line does not name", what));
}

size_t ports_of(const CommandLine& line) {
  return line.has("dualport") ? 2 : 1;
}

// A GPU that was named without its number has one by now.
bool is_own_memory(const End& server, const std::string& memory) {
  return memory == server.memory || memory.starts_with(server.memory + ':');
}

void admit_test(const CommandLine& line, const Params& params) {
  const auto admit_value = [&](const std::string& name, const Value& value) {
    admit_only_if(params.is(name, value), "another " + name);
  };
  admit_value(axis::op, to_text(line.op()));
  if (line.program().is_latency) {
    admit_value(param::kernel, latency_kernel_for(params).name);
  } else if (!params.is(param::kernel, open_loop_kernel.name)) {
    admit_value(param::kernel, window_kernel.name);
  }
  admit_value(axis::transport, line.transport().name);
  admit_value(axis::qps, line.qps());
  for (const AnyAxis* fixed : AxisList{&axis::threads, &axis::background, &axis::align, &axis::offset})
    admit_value(*fixed, fixed->fallback);
  admit_only_if(targets_of(params) == 1 && params.given(axis::dc_streams).value_or(1) == 1,
                "more targets or streams");
  for (const auto& [name, value] : params.values().items) {
    const AnyAxis* axis = find_axis(name);
    admit_only_if(axis == nullptr || !axis->only_where_listed, printable(name));
  }
  admit_only_if(params[axis::size] <= line.largest_size(), "larger messages");
  admit_only_if(params[axis::depth] <= perftest::find_option("tx-depth")->most &&
                    params.given(axis::rx_depth) <= perftest::find_option("rx-depth")->most,
                "deeper queues");
}

void admit_buffers(const CommandLine& line, const Params& params) {
  // Small messages step through a page, and a WRITE's ping-pong takes turns with up to four buffers.
  const int64_t usual =
      line.qps() * 4 * std::max<int64_t>(static_cast<int64_t>(slot_stride(params)), 4 * kibibyte);
  if (params[axis::working_set] <= usual) return;
  admit_only_if(params.given(param::check_rounds) > 0, "more buffers");
  if (params[axis::working_set] > most_check_bytes)
    throw Unsupported("the server has no room for such a check");
}

void admit_end(const End& server, const EndOrder& end) {
  admit_only_if(is_own_memory(server, end.memory), "other memory");
  const auto pinned = server.line.text("pin_cores");
  const std::vector<int> cpus =
      pinned ? expand_cpu_list(*pinned) : Topology::get().cpus_on(server.line.number("numa_node"));
  admit_only_if(end.cpus.size() == 1 && std::ranges::count(cpus, end.cpus.front()) > 0 &&
                    Topology::get().node_of(end.cpus.front()) && (!pinned || end.leeway == Leeway::none),
                "other CPUs");
}

}  // namespace

void admit_ports(const End& server, const PortRequest& offered, const Assignment& assignment) {
  admit_only_if(assignment.rdma_cm == server.line.has("rdma_cm"), "another way to connect");
  const std::vector<PortChoice>& ports = assignment.ports.at(server_rank);
  admit_only_if(ports.size() == ports_of(server.line), "another number of ports");
  for (const PortChoice& port : ports) {
    admit_only_if(offered.devices.empty() || port.info.name == offered.devices.front(), "another device");
    admit_only_if(offered.ports.empty() || std::ranges::count(offered.ports, port.info.port) > 0,
                  "another port");
    admit_only_if(!offered.gid_index || !port.gid || port.gid->index == offered.gid_index, "another GID");
  }
}

void admit_order(const End& server, const Order& order) {
  for (const GpuRequest& request : order.gpus) admit_only_if(request.memory == server.memory, "other memory");
  if (order.flows.empty()) return;
  const CommandLine& line = server.line;
  const bool goes_both_ways = line.has("bidirectional");
  admit_only_if(order.groups.size() == 1 && order.groups.front().role == FlowRole::measured &&
                    order.flows.size() == ports_of(line) * (goes_both_ways ? 2 : 1),
                "other flows");
  for (const FlowOrder& flow : order.flows) {
    const bool sends = flow.source.rank == server_rank;
    const EndOrder& own = sends ? flow.source : flow.target;
    const EndOrder& peer = sends ? flow.target : flow.source;
    admit_only_if(own.rank == server_rank && peer.rank == 0 && (goes_both_ways || sends == line.sends()),
                  "another direction");
    admit_end(server, own);
  }
  const Params params(order.groups.front().params);
  admit_test(line, params);
  admit_buffers(line, params);
}

}  // namespace rdmabench::stand_in
