#include "harness/plan/workload.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/error.hpp"
#include "harness/plan/kernel_type.hpp"

namespace rdmabench {
namespace {

const KernelType* checked_kernel(const Params& params) {
  const std::string name = params[param::kernel];
  const KernelType* kernel = find_kernel(name);
  check_axes(params);
  if (kernel != nullptr) return kernel;
  if (params.has(param::one_sided)) return find_kernel(passive_target_name);
  throw Unsupported(
      fmt::format("this agent has no kernel '{}', which runs at both ends; start 'serve' there with the "
                  "program that has it",
                  printable(name)));
}

Limit limit_of(const Params& params, const std::string& operations, const std::string& duration) {
  Limit limit;
  if (const auto count = params.given(operations)) limit.operations = *count;
  if (const auto nanoseconds = params.given(duration)) limit.duration = Duration(*nanoseconds);
  return limit;
}

}  // namespace

Workload::Workload(Params in_force)
    : params(std::move(in_force)),
      kernel(checked_kernel(params)),
      transport(&transport_of(params)),
      threads(params[axis::threads]),
      limit(limit_of(params, param::iterations, param::duration)),
      warmup(limit_of(params, param::warmup_iterations, param::warmup)),
      verify(params[param::verify]),
      check_rounds(params.given(param::check_rounds).value_or(0)) {
  expect_of_plan((limit.operations || limit.duration || kernel->is_one_series) && warmup.duration &&
                 (transport->qp_type || kernel->works_without_qps) && destinations_of(params) <= UINT32_MAX &&
                 (transport->set_destination == nullptr || kernel->names_destinations));
}

bool Workload::measures_latency() const {
  return kernel->latency != Latency::none;
}

bool Workload::judges_cpu() const {
  return kernel->fills_queues && !kernel->takes(axis::rate);
}

bool Workload::runs(Role role) const {
  return role == Role::source || !kernel->target_runs || kernel->target_runs(*this);
}

uint64_t Workload::operation_bytes() const {
  return kernel->operation_bytes ? kernel->operation_bytes(*this) : params[axis::size];
}

void check_axes(const Params& params) {
  // The axes of a kernel that is missing here may have other meanings, so then only the common ones are
  // checked.
  const bool knows_kernel = params.has(param::kernel) && find_kernel(params[param::kernel]) != nullptr;
  for (const auto& [name, value] : params.values().items) {
    const AnyAxis* axis = find_axis(name);
    if (axis == nullptr || axis->accepts(value) || (!knows_kernel && !axis->is_common)) continue;
    throw Failure(fmt::format("the plan has '{}' for {}; run the same version at both ends",
                              printable(to_text(value)), axis->flag()));
  }
}

void expect_of_plan(bool condition) {
  if (!condition) throw Failure("the plan contradicts itself; run the same version at both ends");
}

const Transport& transport_of(const Params& params) {
  return find_transport(params[axis::transport]);
}

int64_t destinations_of(const Params& params) {
  return params.given(axis::qps).value_or(1) * targets_of(params);
}

int64_t targets_of(const Params& params) {
  return params.given(axis::targets).value_or(1);
}

std::string memory_of(const Params& params, bool at_peer) {
  const bool is_own = at_peer && params.has(axis::peer_memory) && !params.is(axis::peer_memory, automatic);
  const std::string memory = is_own                     ? params[axis::peer_memory]
                             : params.has(axis::memory) ? params[axis::memory]
                                                        : "host";
  return memory == "host" && params[axis::huge_pages] ? "huge-pages" : memory;
}

bool cpu_reaches_payload(const Params& params) {
  return find_memory_kind(memory_of(params, false)).cpu_accessible &&
         find_memory_kind(memory_of(params, true)).cpu_accessible;
}

bool weighs_queues(const Params& params) {
  return params.is(param::reports_footprint, true) && !params[param::rdma_cm];
}

ConnectionOptions connection_options(const Params& params) {
  const std::string isolation = params[axis::isolation];
  return {.mtu = static_cast<uint32_t>(params[axis::mtu]),
          .sl = static_cast<uint8_t>(params[axis::sl]),
          .tclass = static_cast<uint8_t>(params[axis::tclass]),
          .flow_label = static_cast<uint32_t>(params[axis::flow_label]),
          .pkey = params.given(axis::pkey),
          .pkey_index = static_cast<uint16_t>(params.given(axis::pkey_index).value_or(0)),
          .read_depth = static_cast<uint32_t>(params.given(axis::read_depth).value_or(1)),
          .ack_timeout = params.given(param::qp_timeout),
          .retries = static_cast<uint8_t>(params.given(param::retry_count).value_or(transport_retries)),
          .rdma_cm = params[param::rdma_cm],
          .isolation = isolation == "context"         ? Isolation::context
                       : isolation == "thread-domain" ? Isolation::thread_domain
                                                      : Isolation::shared};
}

PostApi post_api_of(const Params& params) {
  const std::string& word = params.word(axis::post_api);
  return word == "direct" ? PostApi::direct : word == "wr" ? PostApi::wr : PostApi::post_send;
}

QueueOptions queue_options(const Params& params) {
  return {.post_api = post_api_of(params),
          .blueflame = params.is(axis::doorbell, "blueflame"),
          .srq = params[axis::srq],
          .events = params[axis::events],
          .cq = {.extended = params[axis::poll_api] == "extended",
                 .lock_free = params[axis::lock_free_cq],
                 .timestamps = params[axis::nic_timestamps],
                 .one_at_a_time = params.given(axis::poll_batch) == 1}};
}

QueueShape queue_shape(const Params& params) {
  const auto read = [&](const AnyAxis& axis, int64_t absent) {
    return static_cast<uint32_t>(params.given(axis).value_or(absent));
  };
  const QueueShape shape{.postlist = read(axis::postlist, 1),
                         .signal_every = read(axis::signal_every, 1),
                         .depth = read(axis::depth, 1),
                         .rx_depth = read(axis::rx_depth, 0),
                         .rx_postlist = read(axis::rx_postlist, 1),
                         .poll_batch = read(axis::poll_batch, 1),
                         .srq = params[axis::srq]};
  expect_of_plan(shape.depth >= least_depth(shape.postlist, shape.signal_every));
  return shape;
}

RegionSpec payload_region(const Params& params, uint64_t slots, uint64_t bytes, unsigned remote_access,
                          uint64_t header) {
  const unsigned ordering = params.is(axis::relaxed_ordering, true) ? IBV_ACCESS_RELAXED_ORDERING : 0;
  const uint64_t align = params[axis::align];
  // A header lands in the gap before its payload, so that the payload is what is aligned.
  return {.slots = slots,
          .stride = round_up(std::max<uint64_t>(bytes, 1) + header, align),
          .access = IBV_ACCESS_LOCAL_WRITE | ordering | remote_access,
          .align = align,
          .offset = static_cast<uint64_t>(params[axis::offset]),
          .headroom = header,
          .is_payload = true};
}

}  // namespace rdmabench
