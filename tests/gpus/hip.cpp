// libamdhip64.so.6. HIP starts itself at any call. A thread's GPU is 0 until it chooses another, and a call
// that uses a GPU holds it until hipDeviceReset.

#include <unistd.h>

#include <cstring>

#include "tests/gpus/gpu.hpp"
#include "tests/gpus/libraries.hpp"

namespace gpus::hip {
namespace {

thread_local int current = 0;

template <typename Work>
Result on_device(int device, Work work) {
  const std::lock_guard lock(driver_mutex());
  if (settings().init_error != 0) return static_cast<Result>(settings().init_error);
  if (amd().gpus.empty()) return no_device;
  amd().initialized_in = getpid();
  Gpu* gpu = amd().gpu(device);
  return gpu == nullptr ? invalid_device : work(*gpu);
}

template <typename Work>
Result on_current(Work work) {
  return on_device(current, [&](Gpu& gpu) {
    gpu.open_context();
    return work(gpu);
  });
}

uint64_t number_of(const void* address) {
  return reinterpret_cast<uintptr_t>(address);
}

}  // namespace

Result init(unsigned flags) {
  if (flags == 0) return on_device(0, [](const Gpu& /*gpu*/) { return success; });
  broken_rule("hipInit: its flags must be 0");
  return invalid_value;
}

// That is 6.3.42134.
Result runtime_version(int* version) {
  *version = 60'342'134;
  return success;
}

const char* error_string(Result error) {
  switch (error) {
    case success:
      return "no error";
    case invalid_value:
      return "invalid argument";
    case out_of_memory:
      return "out of memory";
    case invalid_direction:
      return "invalid copy direction for memcpy";
    case insufficient_driver:
      return "driver version is insufficient for runtime version";
    case no_device:
      return "no ROCm-capable device is detected";
    case invalid_device:
      return "invalid device ordinal";
  }
  return "unknown error";
}

Result device_count(int* count) {
  *count = 0;
  return on_device(0, [&](const Gpu& /*gpu*/) {
    *count = static_cast<int>(amd().gpus.size());
    return success;
  });
}

Result device_name(char* name, int size, int device) {
  return on_device(device, [&](const Gpu& /*gpu*/) {
    copy_text("Stand-in for a ROCm GPU", name, size);
    return success;
  });
}

Result device_address(char* address, int size, int device) {
  return on_device(device, [&](const Gpu& gpu) {
    copy_text(gpu.address, address, size);
    return success;
  });
}

Result device_memory(size_t* bytes, int device) {
  return on_device(device, [&](const Gpu& /*gpu*/) {
    *bytes = settings().memory;
    return success;
  });
}

Result set_device(int device) {
  return on_device(device, [&](const Gpu& /*gpu*/) {
    current = device;
    return success;
  });
}

Result synchronize() {
  return on_current([](const Gpu& gpu) {
    amd().synchronize(gpu);
    return success;
  });
}

// It frees the memory of every thread.
Result reset() {
  return on_device(current, [](Gpu& gpu) {
    gpu.close_context();
    return success;
  });
}

Result memory_info(size_t* free, size_t* total) {
  return on_current([&](const Gpu& gpu) {
    *total = settings().memory;
    *free = *total - gpu.memory_used;
    return success;
  });
}

Result allocate(void** address, size_t size) {
  return on_current([&](Gpu& gpu) {
    *address = nullptr;
    if (size == 0) return success;
    const Allocation* allocation = gpu.allocate(size);
    if (allocation == nullptr) return out_of_memory;
    *address = reinterpret_cast<void*>(allocation->address());
    return success;
  });
}

Result free(void* address) {
  return on_current([&](const Gpu& /*gpu*/) {
    return address == nullptr || amd().free("hipFree", number_of(address)) ? success : invalid_value;
  });
}

// It returns before it has finished.
Result fill(void* to, int value, size_t size) {
  return on_current([&](const Gpu& gpu) {
    const std::shared_ptr<Allocation> allocation = amd().find("hipMemset", number_of(to), size);
    if (!allocation) return invalid_value;
    std::memset(allocation->begin_copy(gpu, number_of(to), size), value, size);
    return success;
  });
}

Result copy(void* to, const void* from, size_t size, int direction) {
  return on_current([&](const Gpu& gpu) {
    if (direction != host_to_device && direction != device_to_host) {
      broken_rule("hipMemcpy: the stand-in does not know direction {}", direction);
      return invalid_direction;
    }
    const uint64_t address = number_of(direction == host_to_device ? to : from);
    const std::shared_ptr<Allocation> allocation = amd().find("hipMemcpy", address, size);
    if (!allocation) return invalid_value;
    if (direction == host_to_device) {
      std::memcpy(allocation->begin_copy(gpu, address, size), from, size);
    } else {
      std::memcpy(to, allocation->for_gpu(address), size);
    }
    amd().synchronize(gpu);
    return success;
  });
}

}  // namespace gpus::hip
