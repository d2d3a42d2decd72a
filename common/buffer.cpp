#include "common/buffer.hpp"

#include <fmt/format.h>
#include <numaif.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <vector>

#include <sched.h>
#include <bit>
#include <functional>
#include <future>
#include "common/error.hpp"
#include "common/sysfs.hpp"
#include "common/text.hpp"
#include "common/topology.hpp"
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

// Pages of 2 MiB if enough are free, since the default is 512 MiB on a kernel with 64 KiB pages.
size_t page_size(size_t bytes, bool huge_pages) {
  if (!huge_pages) return sysconf(_SC_PAGESIZE);
  constexpr size_t small = 2 * mebibyte;
  if (read_number(std::string(small_huge_pages) + "/free_hugepages").value_or(0) * small >=
      std::max<size_t>(bytes, 1))
    return small;
  const auto huge = meminfo_bytes("Hugepagesize");
  if (!huge) throw Unsupported("this kernel has no huge pages; leave out --huge-pages");
  return *huge;
}

bool bind(void* start, size_t bytes, int node) {
  constexpr size_t word_bits = sizeof(unsigned long) * CHAR_BIT;
  std::vector<unsigned long> mask(node / word_bits + 2);
  mask[node / word_bits] = 1UL << (node % word_bits);
  return mbind(start, bytes, MPOL_BIND, mask.data(), mask.size() * word_bits, 0) == 0;
}

// Containers forbid binding, but a page still comes from the node of the CPU that first touches it.
void touch_from(int node, const std::function<void()>& touch) {
  const Topology& topology = Topology::get();
  const std::vector<int> cpus = topology.cpus_on(node);
  if (cpus.empty() || topology.node_of(sched_getcpu()) == node) return touch();
  std::async(std::launch::async, [&] {
    pin_this_thread(cpus.back());
    touch();
  }).get();
}

// Touching a huge page that its node cannot supply raises SIGBUS, so the kernel is asked to fault them in.
bool populate_huge_pages(void* start, size_t bytes) {
  constexpr int populate_write = 23;  // MADV_POPULATE_WRITE, Linux 5.14
  if (madvise(start, bytes, populate_write) == 0) return true;
  return errno == EINVAL && mlock(start, bytes) == 0;
}

}  // namespace

Buffer::Buffer(size_t bytes, int node, bool huge_pages)
    : page_bytes_(page_size(bytes, huge_pages)),
      size_((std::max<size_t>(bytes, 1) + page_bytes_ - 1) / page_bytes_ * page_bytes_) {
  const auto too_few_huge_pages = [&] {
    return Unsupported(fmt::format(
        "NUMA node {} has too few free huge pages of {} (one buffer needs {}); reserve more, as with "
        "'{}', or leave out --huge-pages",
        node, format_size(page_bytes_), size_ / page_bytes_, command_to_reserve_huge_pages()));
  };
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS |
                    (huge_pages ? MAP_HUGETLB | std::countr_zero(page_bytes_) << MAP_HUGE_SHIFT : 0);
  void* start = mmap(nullptr, size_, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (start == MAP_FAILED) {
    if (huge_pages) throw too_few_huge_pages();
    throw Unsupported(fmt::format("cannot allocate {}: {}; use a smaller --size, or fewer --qps",
                                  format_size(size_), error_text(errno)));
  }
  data_ = static_cast<std::byte*>(start);
  // Transparent huge pages would make the page size a matter of luck.
  if (!huge_pages) madvise(start, size_, MADV_NOHUGEPAGE);
  const auto touch = [&] {
    if (huge_pages && !populate_huge_pages(start, size_)) throw too_few_huge_pages();
    for (size_t offset = 0; offset < size_; offset += page_bytes_)
      *static_cast<volatile std::byte*>(data_ + offset) = std::byte{0};
  };
  try {
    bind(start, size_, node) ? touch() : touch_from(node, touch);
  } catch (...) {
    munmap(start, size_);
    throw;
  }
}

Buffer::~Buffer() {
  munmap(data_, size_);
}

std::optional<int> Buffer::node_found() const {
  constexpr size_t most_pages_asked = 1024;
  const size_t stride = (size_ / page_bytes_ + most_pages_asked - 1) / most_pages_asked * page_bytes_;
  std::vector<void*> pages;
  for (size_t offset = 0; offset < size_; offset += stride) pages.push_back(data_ + offset);
  std::vector<int> nodes(pages.size());
  if (move_pages(0, pages.size(), pages.data(), nullptr, nodes.data(), 0) != 0) return std::nullopt;
  const auto [lowest, highest] = std::ranges::minmax(nodes);
  if (lowest < 0 || lowest != highest) return std::nullopt;
  return lowest;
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
