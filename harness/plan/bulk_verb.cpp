#include "harness/plan/bulk_verb.hpp"

#include <algorithm>
#include <bit>

#include "harness/plan/axes.hpp"

namespace rdmabench {
namespace {

std::string bulk_op_here(const Surroundings& here) {
  return to_text(best_bulk_op(here.deciding_ports(), find_transport(here.usual_transport())));
}

std::string bulk_size_here(const std::string& wanted, const Surroundings& here) {
  const Transport& transport = find_transport(here.usual_transport());
  const auto given = here.sweeps.find(axis::op);
  const std::string ops = given != here.sweeps.end() ? given->second : bulk_op_here(here);
  const bool sends = std::ranges::any_of(
      parse_sweep(axis::op, ops), [](const SweepItem& op) { return to_text(op.value).starts_with("send"); });
  int64_t size = std::get<int64_t>(parse_sweep(axis::size, wanted).front().value);
  for (const Capabilities& port : here.deciding_ports()) {
    if (port.has(transport.name))
      size = std::min(size, port.longest_message(transport, sends ? Op::send : Op::write));
  }
  return std::to_string(std::bit_floor<uint64_t>(size));
}

}  // namespace

Op best_bulk_op(const std::vector<Capabilities>& ports, const Transport& transport) {
  for (const Op op : {Op::write, Op::read, Op::send}) {
    if (std::ranges::all_of(ports, [&](const Capabilities& port) { return port.can(transport, op); }))
      return op;
  }
  return Op::write;
}

KeyAxis bulk_op_axis() {
  return {"op", "write, or where a port lacks it read or send", bulk_op_here};
}

KeyAxis bulk_size_axis(const std::string& wanted) {
  return {"size", wanted + ", or less if the device's messages are shorter",
          [wanted](const Surroundings& here) { return bulk_size_here(wanted, here); }};
}

}  // namespace rdmabench
