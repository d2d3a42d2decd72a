// What the stand-in libraries share: the GPUs, as a vendor's kernel driver would keep them. Every use is
// under driver_mutex().
//
// Tests see what a live process holds in /proc/PID/maps, as stand-in-context-ADDRESS and
// stand-in-memory-ADDRESS. An open dma-buf is a stand-in-dma-buf in /proc/PID/fd.
#pragma once

#include <sys/types.h>

#include <deque>
#include <memory>
#include <mutex>
#include <optional>

#include "tests/gpus/allocation.hpp"
#include "tests/gpus/settings.hpp"

namespace gpus {

struct Vendor;

struct Gpu {
  Gpu(Vendor& its_vendor, std::string its_address) : vendor(its_vendor), address(std::move(its_address)) {}

  Vendor& vendor;
  std::string address;
  std::optional<Mapping> context;  // only for /proc/PID/maps to show
  uint32_t retains = 0;            // of CUDA's primary context
  uint64_t memory_used = 0;
  uint64_t bar1_used = 0;
  std::vector<std::shared_ptr<Allocation>> allocations;

  void open_context();
  // It frees all of the memory.
  void close_context();
  // Null if there is no room.
  const Allocation* allocate(uint64_t size);
  void free(const Allocation& allocation);
};

struct Vendor {
  explicit Vendor(const char* its_name);

  Gpu* gpu(int number);
  // Null unless one allocation holds all of the range. That is a broken rule if a call is named.
  std::shared_ptr<Allocation> find(const char* call, uint64_t start, uint64_t length,
                                   uint64_t grain = 1) const;
  // False, with a broken rule, unless an allocation starts there.
  bool free(const char* call, uint64_t start) const;
  // Waits for the copies that were begun while that GPU was current.
  void synchronize(const Gpu& queue) const;

  const char* name;
  std::deque<Gpu> gpus;
  pid_t initialized_in = 0;
};

std::mutex& driver_mutex();
Vendor& nvidia();
Vendor& amd();

// As the libraries give a name: cut to fit, and always terminated.
void copy_text(const std::string& text, char* room, int size);

}  // namespace gpus
