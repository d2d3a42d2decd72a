#include "benchmarks/mix/layout.hpp"

#include <algorithm>

namespace rdmabench::mix {

Layout::Layout(const Params& params, const Lap& lap)
    : regions(params.given(axis::regions).value_or(1)), qps_(params[axis::qps]) {
  const uint64_t align = params[axis::align];
  const auto add = [&](Op op, uint32_t bytes, uint64_t uses, uint64_t header) {
    const uint64_t gap = round_up(header, align);
    const uint64_t stride = gap + round_up(std::max(bytes, 1U), align);
    // As in `bandwidth`, small messages take turns in a page. Regions keep them apart already.
    const uint64_t usual = regions > 1 ? 1 : std::min(4 * kibibyte / stride, uses);
    const Range range{buffers.size(), params.has(param::check_rounds) ? uses : slots_for_period(usual, uses)};
    for (uint64_t slot = 0; slot < range.count; ++slot, cell_bytes += stride)
      buffers.push_back({cell_bytes + gap, bytes, op});
    return range;
  };
  uint64_t recvs = 0;
  uint32_t largest_send = 0;
  for (const Class& each : lap.classes) {
    if (consumes_receive(each.op)) recvs += each.count;
    if (is_send(each.op)) largest_send = std::max(largest_send, each.largest);
  }
  if (recvs > 0) recv_slots = add(Op::send, largest_send, recvs, transport_of(params).header_bytes).count;
  for (const Class& each : lap.classes)
    of_classes_.push_back(is_send(each.op) ? Range{0, 1} : add(each.op, each.largest, each.count, 0));
  cells = std::max<uint64_t>(params.given(axis::working_set).value_or(0) / cell_bytes, 1);
  recv_period = std::max(regions, cells) > qps_ ? recvs : recv_slots;
}

Layout::Place Layout::place_of(uint64_t qp, uint64_t in_lap) const {
  const uint64_t turn = (qp + in_lap * qps_) % std::max({qps_, regions, cells});
  if (regions > cells) return {turn % regions % cells, turn % regions};
  return {turn % cells, std::min(turn % cells / (cells / regions), regions - 1)};
}

size_t Layout::buffer_of(const Request& request) const {
  const Range& range = of_classes_[request.of_class];
  return range.first + request.turn % range.count;
}

QpSpec sender_of(const Params& params, const Lap& lap) {
  QpSpec qp{.transport = &transport_of(params), .mixed = true};
  for (const Class& each : lap.classes) {
    qp.operations.insert(each.op);
    qp.sges = std::max(qp.sges, sges_of(params.given(axis::pieces).value_or(1), each.op, each.largest));
    if (is_inlined(params[axis::inline_limit], each.op, std::min(each.largest, std::max(each.smallest, 1U))))
      qp.inline_bytes =
          std::max<uint32_t>(qp.inline_bytes, std::min<int64_t>(each.largest, params[axis::inline_limit]));
  }
  return qp;
}

PairShape shape_of(const Workload& workload, const Lap& lap) {
  const Params& params = workload.params;
  for (const Class& each : lap.classes)
    expect_of_plan(workload.transport->operations.contains(each.op) &&
                   (workload.reliable() || consumes_receive(each.op)));
  const Op typical = lap.any(consumes_receive)                               ? Op::send
                     : std::ranges::all_of(lap.classes, fetches, &Class::op) ? Op::read
                                                                             : Op::write;
  return {workload,
          typical,
          {.qps = static_cast<uint32_t>(params[axis::qps]),
           .regions = static_cast<uint64_t>(params.given(axis::regions).value_or(1))}};
}

EndpointSpec endpoint(const Workload& workload, const ThreadId& thread) {
  const Params& params = workload.params;
  const Lap lap(params);
  const Layout layout(params, lap);
  EndpointSpec spec = pair_queues_spec(shape_of(workload, lap), params, thread);
  unsigned access = 0;
  if (thread.role == Role::source) {
    const QpSpec sender = sender_of(params, lap);
    spec.paired.operations = sender.operations;
    spec.paired.sges = sender.sges;
    spec.paired.inline_bytes = sender.inline_bytes;
    spec.paired.mixed = true;
    // On iWARP the answer to a READ arrives as a tagged write.
    if (thread.on_iwarp && lap.any(fetches)) access = IBV_ACCESS_REMOTE_WRITE;
  } else {
    for (const Class& each : lap.classes) access |= access_for(each.op);
    spec.paired.remote_access = access;
  }
  spec.inbox = payload_region(params, layout.cells, layout.cell_bytes, access);
  spec.inbox->registrations = layout.regions;
  return spec;
}

}  // namespace rdmabench::mix
