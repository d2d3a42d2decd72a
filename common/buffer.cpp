#include "common/buffer.hpp"

#include <fmt/format.h>
#include <numaif.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <vector>

#include "common/error.hpp"
#include "common/sysfs.hpp"
#include "common/text.hpp"
#include "common/units.hpp"

namespace rdmabench {
namespace {

std::optional<uint64_t> meminfo_bytes(const std::string& key) {
  const auto field = read_field("/proc/meminfo", key);
  const auto kibibytes = field ? to_unsigned(split(*field, ' ').front()) : std::nullopt;
  if (!kibibytes) return std::nullopt;
  return *kibibytes * kibibyte;
}

size_t page_size(bool huge_pages) {
  if (!huge_pages) return sysconf(_SC_PAGESIZE);
  const auto huge = meminfo_bytes("Hugepagesize");
  if (!huge) throw Unsupported("this kernel has no huge pages; leave out --huge-pages");
  return *huge;
}

// A refusal is not fatal: node_found() tells what came of it.
void bind(void* start, size_t bytes, int node) {
  constexpr size_t word_bits = sizeof(unsigned long) * CHAR_BIT;
  std::vector<unsigned long> mask(node / word_bits + 2);
  mask[node / word_bits] = 1UL << (node % word_bits);
  mbind(start, bytes, MPOL_BIND, mask.data(), mask.size() * word_bits, 0);
}

// Touching a huge page that its node cannot supply raises SIGBUS, so the kernel is asked to fault them in.
bool populate_huge_pages(void* start, size_t bytes) {
  constexpr int populate_write = 23;  // MADV_POPULATE_WRITE, Linux 5.14
  if (madvise(start, bytes, populate_write) == 0) return true;
  return errno == EINVAL && mlock(start, bytes) == 0;
}

}  // namespace

Buffer::Buffer(size_t bytes, int node, bool huge_pages)
    : page_bytes_(page_size(huge_pages)),
      size_((std::max<size_t>(bytes, 1) + page_bytes_ - 1) / page_bytes_ * page_bytes_) {
  const auto too_few_huge_pages = [&] {
    return Unsupported(
        fmt::format("NUMA node {} has too few free huge pages of {} (one buffer needs {}); reserve more with "
                    "'sysctl vm.nr_hugepages=N', or leave out --huge-pages",
                    node, format_size(page_bytes_), size_ / page_bytes_));
  };
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | (huge_pages ? MAP_HUGETLB : 0);
  void* start = mmap(nullptr, size_, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (start == MAP_FAILED) {
    if (huge_pages) throw too_few_huge_pages();
    throw Unsupported(fmt::format("cannot allocate {}: {}; use a smaller --size, or fewer --qps",
                                  format_size(size_), error_text(errno)));
  }
  bind(start, size_, node);
  if (huge_pages && !populate_huge_pages(start, size_)) {
    munmap(start, size_);
    throw too_few_huge_pages();
  }
  // Transparent huge pages would make the page size a matter of luck.
  if (!huge_pages) madvise(start, size_, MADV_NOHUGEPAGE);
  data_ = static_cast<std::byte*>(start);
  for (size_t offset = 0; offset < size_; offset += page_bytes_) {
    *static_cast<volatile std::byte*>(data_ + offset) = std::byte{0};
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

std::optional<uint64_t> available_memory() {
  return meminfo_bytes("MemAvailable");
}

}  // namespace rdmabench
