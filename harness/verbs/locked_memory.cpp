#include "harness/verbs/locked_memory.hpp"

#include <fmt/format.h>
#include <linux/capability.h>

#include <cstdlib>
#include <sstream>

#include "common/sysfs.hpp"
#include "common/text.hpp"
#include "common/units.hpp"

namespace rdmabench {
namespace {

std::optional<uint64_t> soft_memlock_limit(const std::string& limits) {
  constexpr std::string_view row = "Max locked memory";
  const size_t start = limits.find(row);
  if (start == std::string::npos) return std::nullopt;
  std::string soft;
  std::istringstream(limits.substr(start + row.size())) >> soft;
  return to_unsigned(soft);
}

}  // namespace

LockedMemory LockedMemory::read(const std::string& root) {
  const std::string self = root + "/proc/self/";
  const auto status = [&](const char* key, int base) {
    return std::strtoull(read_field(self + "status", key).value_or("0").c_str(), nullptr, base);
  };
  // The capability counts only in the first user namespace, which maps every id.
  const bool is_first_namespace = read_text(self + "uid_map").value_or("4294967295").ends_with("4294967295");
  return {.limit = soft_memlock_limit(read_text(self + "limits").value_or("")),
          .exempt = is_first_namespace && (status("CapEff", 16) >> CAP_IPC_LOCK & 1) != 0,
          .pinned = status("VmPin", 10) * kibibyte};
}

std::string locked_memory_advice(std::optional<uint64_t> more) {
  const LockedMemory memory = LockedMemory::read();
  if (!memory.limit) return "the locked-memory limit is not the cause, so see dmesg";
  const std::string need =
      more ? fmt::format("this needs at least {} of locked memory, and ", format_size(memory.pinned + *more))
           : "";
  return fmt::format("{}the locked-memory limit is {}: {}", need, format_size(*memory.limit),
                     how_to_raise_memlock);
}

}  // namespace rdmabench
