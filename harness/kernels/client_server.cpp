#include "harness/kernels/client_server.hpp"

#include <fmt/format.h>

#include "common/error.hpp"

namespace rdmabench {

std::unique_ptr<Part> make_part(const Casting& casting) {
  const Loop loop = casting.workload.loop;
  if (is_fan(loop)) return make_fan_part(casting);
  if (loop == Loop::atomics) return make_atomics_part(casting);
  if (loop == Loop::shipping) return make_shipping_part(casting);
  return casting.outfit().is_server ? make_reply_server(casting) : make_requesting_clients(casting);
}

void fail_check(const std::string& what_was_found) {
  throw Failure(
      fmt::format("payload check failed: {}; suspect the NIC, its firmware, the PCIe link or the memory",
                  what_was_found));
}

void Part::check_bytes(const Pattern& pattern, std::span<const std::byte> bytes) const {
  casting_.keep_going();
  const auto offset = pattern.first_difference(bytes, 0, bytes.size());
  if (!offset) return;
  fail_check(fmt::format("byte {} of a message at {} is {:#04x}, not {:#04x}", *offset,
                         casting_.outfit().is_server ? "the server" : "a client",
                         std::to_integer<int>(bytes[*offset]), std::to_integer<int>(pattern.at(*offset))));
}

MultisetHash consecutive(uint64_t first, uint64_t count, const std::function<void()>& keep_going) {
  MultisetHash draws;
  while (draws.count < count) {
    draws.add(first + draws.count);
    if (draws.count % (1 << 24) == 0) keep_going();
  }
  return draws;
}

}  // namespace rdmabench
