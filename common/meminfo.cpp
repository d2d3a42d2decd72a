#include "common/meminfo.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/error.hpp"
#include "common/sysfs.hpp"
#include "common/text.hpp"
#include "common/units.hpp"

namespace rdmabench {
namespace {

constexpr const char* small_huge_pages = "/sys/kernel/mm/hugepages/hugepages-2048kB";

std::optional<uint64_t> meminfo_bytes(const std::string& key, const std::string& root = "") {
  const auto field = read_field(root + "/proc/meminfo", key);
  const auto kibibytes = field ? to_unsigned(split(*field, ' ').front()) : std::nullopt;
  if (!kibibytes) return std::nullopt;
  return *kibibytes * kibibyte;
}

}  // namespace

// Pages of 2 MiB if enough are free, since the default is 512 MiB on a kernel with 64 KiB pages.
uint64_t huge_page_bytes_for(uint64_t buffer_bytes) {
  constexpr uint64_t small = 2 * mebibyte;
  if (read_number(std::string(small_huge_pages) + "/free_hugepages").value_or(0) * small >=
      std::max<uint64_t>(buffer_bytes, 1))
    return small;
  const auto huge = meminfo_bytes("Hugepagesize");
  if (!huge) throw Unsupported("this kernel has no huge pages; leave out --huge-pages");
  return *huge;
}

std::string command_to_reserve_huge_pages(const std::string& root) {
  const uint64_t usual = meminfo_bytes("Hugepagesize", root).value_or(2 * mebibyte);
  if (usual != 2 * mebibyte && read_number(root + small_huge_pages + "/nr_hugepages"))
    return fmt::format("echo 512 >{}/nr_hugepages", small_huge_pages);
  // A ping-pong in loopback has four buffers, each of at least a page.
  return fmt::format("sysctl vm.nr_hugepages={}", std::max<uint64_t>(gibibyte / usual, 4));
}

bool has_free_huge_pages(const std::string& root) {
  return read_field(root + "/proc/meminfo", "HugePages_Free") != "0" ||
         read_number(root + small_huge_pages + "/free_hugepages") > 0;
}

std::optional<uint64_t> available_memory() {
  return meminfo_bytes("MemAvailable");
}

}  // namespace rdmabench
