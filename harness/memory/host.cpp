#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/error.hpp"
#include "common/units.hpp"
#include "harness/memory/mapped_memory.hpp"

namespace rdmabench {
namespace {

class HostMemory final : public MappedMemory {
 public:
  HostMemory(size_t bytes, int node) : MappedMemory(bytes, sysconf(_SC_PAGESIZE), node) {
    if (!map(0)) {
      throw Unsupported(fmt::format("cannot allocate {}: {}; use a smaller --size, or fewer --qps",
                                    format_size(size()), error_text(errno)));
    }
    // Transparent huge pages would make the page size a matter of luck.
    madvise(data_, size(), MADV_NOHUGEPAGE);
    populate([this] {
      for (size_t offset = 0; offset < size(); offset += page_bytes())
        *static_cast<volatile std::byte*>(data_ + offset) = std::byte{0};
    });
  }
};

const RegisterMemory ordinary_pages({
    .name = "host",
    .allocate = [](size_t bytes, int node) -> std::unique_ptr<Memory> {
      return std::make_unique<HostMemory>(bytes, node);
    },
    .takes_free_memory = true,
});

}  // namespace
}  // namespace rdmabench
