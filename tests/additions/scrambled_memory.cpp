// Memory that holds other bytes than the CPU gave it, so that only its own copies make sense of it.

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "common/error.hpp"
#include "harness/memory/mapped_memory.hpp"

namespace rdmabench::scrambled {
namespace {

std::byte flipped(std::byte value) {
  return value ^ std::byte{0x5A};
}

class ScrambledMemory final : public MappedMemory {
 public:
  ScrambledMemory(size_t bytes, int node) : MappedMemory(bytes, sysconf(_SC_PAGESIZE), node) {
    if (!map(0)) throw Unsupported("there is no scrambled memory left");
    populate([this] { std::fill_n(data_, size(), flipped(std::byte{0})); });
  }

  void copy_in(size_t offset, const std::byte* host, size_t bytes) override {
    std::fputs("copied in\n", stderr);
    std::transform(host, host + bytes, data_ + offset, flipped);
  }

  void copy_out(size_t offset, std::byte* host, size_t bytes) const override {
    std::fputs("copied out\n", stderr);
    std::transform(data_ + offset, data_ + offset + bytes, host, flipped);
  }
};

const RegisterMemory kind({
    .name = "scrambled",
    .allocate = [](size_t bytes, int node) -> std::unique_ptr<Memory> {
      return std::make_unique<ScrambledMemory>(bytes, node);
    },
    .cpu_accessible = false,
});

}  // namespace
}  // namespace rdmabench::scrambled
