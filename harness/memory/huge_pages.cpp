#include <fmt/format.h>
#include <sys/mman.h>

#include <bit>

#include "common/error.hpp"
#include "common/meminfo.hpp"
#include "common/units.hpp"
#include "harness/memory/mapped_memory.hpp"

namespace rdmabench {
namespace {

class HugePages final : public MappedMemory {
 public:
  HugePages(size_t bytes, int node) : MappedMemory(bytes, huge_page_bytes_for(bytes), node) {
    if (!map(MAP_HUGETLB | std::countr_zero(page_bytes()) << MAP_HUGE_SHIFT)) refuse();
    // Touching a huge page that its node cannot supply raises SIGBUS, so the kernel is asked to fault them
    // in.
    populate([this] {
      constexpr int populate_write = 23;  // MADV_POPULATE_WRITE, Linux 5.14
      if (madvise(data_, size(), populate_write) != 0 && (errno != EINVAL || mlock(data_, size()) != 0))
        refuse();
    });
  }

 private:
  [[noreturn]] void refuse() const {
    throw Unsupported(fmt::format(
        "NUMA node {} has too few free huge pages of {} (one buffer needs {}); reserve more, as with "
        "'{}', or leave out --huge-pages",
        node(), format_size(page_bytes()), size() / page_bytes(), command_to_reserve_huge_pages()));
  }
};

const RegisterMemory huge_pages({
    .name = "huge-pages",
    .allocate = [](size_t bytes, int node) -> std::unique_ptr<Memory> {
      return std::make_unique<HugePages>(bytes, node);
    },
    .has_own_flag = true,
});

}  // namespace
}  // namespace rdmabench
