// libcuda.so.1. A CUdevice is a GPU's number plus `first_device`, and a CUcontext points to the GPU.

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "tests/gpus/lending.hpp"
#include "tests/gpus/libraries.hpp"

namespace gpus::cuda {
namespace {

// The handle is opaque, so a number in its place must not work.
constexpr int first_device = 0x40;
constexpr uint64_t first_with_dma_buf = 11070;
constexpr uint64_t first_with_pcie_flag = 12080;

thread_local Gpu* current = nullptr;

struct ErrorWords {
  Result error;
  const char* name;
  const char* text;
};

constexpr auto error_words = std::to_array<ErrorWords>({
    {success, "CUDA_SUCCESS", "no error"},
    {invalid_value, "CUDA_ERROR_INVALID_VALUE", "invalid argument"},
    {out_of_memory, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
    {not_initialized, "CUDA_ERROR_NOT_INITIALIZED", "initialization error"},
    {device_unavailable, "CUDA_ERROR_DEVICE_UNAVAILABLE", "the device is busy or unavailable"},
    {no_device, "CUDA_ERROR_NO_DEVICE", "no CUDA-capable device is detected"},
    {invalid_device, "CUDA_ERROR_INVALID_DEVICE", "invalid device ordinal"},
    {invalid_context, "CUDA_ERROR_INVALID_CONTEXT", "invalid device context"},
    {context_is_destroyed, "CUDA_ERROR_CONTEXT_IS_DESTROYED", "context is destroyed"},
    {not_supported, "CUDA_ERROR_NOT_SUPPORTED", "operation not supported"},
    {driver_mismatch, "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", "the library does not match the kernel's driver"},
});

Result give_words(Result error, const char* ErrorWords::* which, const char** text) {
  const auto* found = std::ranges::find(error_words, error, &ErrorWords::error);
  *text = found == error_words.end() ? nullptr : found->*which;
  return *text == nullptr ? invalid_value : success;
}

Result forbid(Result error, const char* call, const char* what) {
  broken_rule("{}: {}", call, what);
  return error;
}

template <typename Work>
Result after_init(const char* call, Work work) {
  const std::lock_guard lock(driver_mutex());
  if (nvidia().initialized_in != getpid())
    return forbid(not_initialized, call, "cuInit has not succeeded in this process");
  return work();
}

template <typename Work>
Result on_device(const char* call, int device, Work work) {
  return after_init(call, [&] {
    Gpu* gpu = nvidia().gpu(device - first_device);
    return gpu == nullptr ? forbid(invalid_device, call, "the device did not come from cuDeviceGet")
                          : work(*gpu);
  });
}

template <typename Work>
Result in_context(const char* call, Work work) {
  return after_init(call, [&] {
    if (current == nullptr) return forbid(invalid_context, call, "this thread has no current context");
    if (!current->context) return forbid(context_is_destroyed, call, "the current context has been released");
    return work();
  });
}

template <typename Work>
Result on_range(const char* call, Address address, size_t size, Work work) {
  return in_context(call, [&] {
    const std::shared_ptr<Allocation> allocation = nvidia().find(call, address, size);
    if (!allocation) return invalid_value;
    work(*allocation);
    return success;
  });
}

// Without SYNC_MEMOPS a fill, or a copy from pageable memory, may return before it has reached the GPU.
template <typename Write>
Result write_range(const char* call, Address to, size_t size, Write write) {
  return on_range(call, to, size, [&](Allocation& allocation) {
    write(allocation.begin_copy(*current, to, size));
    if (allocation.syncs_copies) nvidia().synchronize(*current);
  });
}

Result export_as_dma_buf(void* handle, Address address, size_t size, int type, unsigned long long flags) {
  constexpr const char* call = "cuMemGetHandleForAddressRange";
  return in_context(call, [&] {
    const uint64_t host_page = sysconf(_SC_PAGESIZE);
    if (!settings().dma_buf) return not_supported;
    if (type != handle_dma_buf || flags > map_for_pcie)
      return forbid(invalid_value, call, "unknown type or flags");
    if (flags != 0 && settings().cuda_version < first_with_pcie_flag) return invalid_value;
    if (flags != 0 && !settings().pcie_mapping) return not_supported;
    if (size == 0 || address % host_page != 0 || size % host_page != 0)
      return forbid(invalid_value, call, "the range is not made of whole host pages");
    const std::shared_ptr<Allocation> allocation = nvidia().find(call, address, size, host_page);
    if (!allocation) return invalid_value;
    const int descriptor = export_dma_buf(allocation, address - allocation->block(), size, flags != 0);
    if (descriptor < 0) return out_of_memory;
    *static_cast<int*>(handle) = descriptor;
    return success;
  });
}

}  // namespace

Result init(unsigned flags) {
  const std::lock_guard lock(driver_mutex());
  if (flags != 0) return forbid(invalid_value, "cuInit", "its flags must be 0");
  if (nvidia().initialized_in != 0 && nvidia().initialized_in != getpid())
    return forbid(not_initialized, "cuInit", "the parent process had called it before fork()");
  if (settings().init_error != 0) return static_cast<Result>(settings().init_error);
  if (nvidia().gpus.empty()) return no_device;
  nvidia().initialized_in = getpid();
  return success;
}

Result driver_version(int* version) {
  *version = static_cast<int>(settings().cuda_version);
  return success;
}

Result error_name(Result error, const char** text) {
  return give_words(error, &ErrorWords::name, text);
}

Result error_string(Result error, const char** text) {
  return give_words(error, &ErrorWords::text, text);
}

Result device_count(int* count) {
  return after_init("cuDeviceGetCount", [&] {
    *count = static_cast<int>(nvidia().gpus.size());
    return success;
  });
}

Result device_get(int* device, int number) {
  return after_init("cuDeviceGet", [&] {
    if (nvidia().gpu(number) == nullptr) return invalid_device;
    *device = first_device + number;
    return success;
  });
}

Result device_name(char* name, int size, int device) {
  return on_device("cuDeviceGetName", device, [&](const Gpu& /*gpu*/) {
    copy_text("Stand-in for a CUDA GPU", name, size);
    return success;
  });
}

// CUDA writes it in capitals, and sysfs does not.
Result device_address(char* address, int size, int device) {
  return on_device("cuDeviceGetPCIBusId", device, [&](const Gpu& gpu) {
    std::string text = gpu.address;
    for (char& letter : text) letter = static_cast<char>(std::toupper(letter));
    copy_text(text, address, size);
    return success;
  });
}

Result device_memory(size_t* bytes, int device) {
  return on_device("cuDeviceTotalMem", device, [&](const Gpu& /*gpu*/) {
    *bytes = settings().memory;
    return success;
  });
}

Result device_attribute(int* value, int attribute, int device) {
  constexpr const char* call = "cuDeviceGetAttribute";
  return on_device(call, device, [&](const Gpu& /*gpu*/) {
    if (attribute == attribute_rdma_supported) {
      *value = 1;
    } else if (attribute == attribute_dma_buf_supported) {
      if (settings().cuda_version < first_with_dma_buf) return invalid_value;
      *value = settings().dma_buf ? 1 : 0;
    } else {
      return forbid(invalid_value, call, "the stand-in does not know that attribute");
    }
    return success;
  });
}

// It does not make the context current.
Result retain_context(void** context, int device) {
  return on_device("cuDevicePrimaryCtxRetain", device, [&](Gpu& gpu) {
    if (settings().busy) return device_unavailable;
    gpu.open_context();
    ++gpu.retains;
    *context = &gpu;
    return success;
  });
}

Result release_context(int device) {
  constexpr const char* call = "cuDevicePrimaryCtxRelease";
  return on_device(call, device, [&](Gpu& gpu) {
    if (gpu.retains == 0) return forbid(invalid_context, call, "the context is not retained");
    if (--gpu.retains == 0) gpu.close_context();
    return success;
  });
}

Result set_context(void* context) {
  constexpr const char* call = "cuCtxSetCurrent";
  return after_init(call, [&] {
    if (context != nullptr &&
        std::ranges::none_of(nvidia().gpus, [&](const Gpu& gpu) { return &gpu == context; }))
      return forbid(invalid_context, call, "that is no context");
    current = static_cast<Gpu*>(context);
    return success;
  });
}

Result synchronize() {
  return in_context("cuCtxSynchronize", [] {
    nvidia().synchronize(*current);
    return success;
  });
}

Result memory_info(size_t* free, size_t* total) {
  return in_context("cuMemGetInfo", [&] {
    *total = settings().memory;
    *free = *total - current->memory_used;
    return success;
  });
}

Result allocate(Address* address, size_t size) {
  return in_context("cuMemAlloc", [&] {
    if (size == 0) return forbid(invalid_value, "cuMemAlloc", "the size is 0");
    const Allocation* allocation = current->allocate(size);
    if (allocation == nullptr) return out_of_memory;
    *address = allocation->address();
    return success;
  });
}

Result free(Address address) {
  return in_context("cuMemFree",
                    [&] { return nvidia().free("cuMemFree", address) ? success : invalid_value; });
}

Result fill(Address to, unsigned char value, size_t size) {
  return write_range("cuMemsetD8", to, size, [&](std::byte* room) { std::memset(room, value, size); });
}

Result copy_in(Address to, const void* from, size_t size) {
  return write_range("cuMemcpyHtoD", to, size, [&](std::byte* room) { std::memcpy(room, from, size); });
}

Result copy_out(void* to, Address from, size_t size) {
  return on_range("cuMemcpyDtoH", from, size, [&](const Allocation& allocation) {
    nvidia().synchronize(*current);
    std::memcpy(to, allocation.for_gpu(from), size);
  });
}

Result set_pointer_attribute(const void* value, int attribute, Address address) {
  constexpr const char* call = "cuPointerSetAttribute";
  if (attribute != pointer_sync_memops) return forbid(invalid_value, call, "only SYNC_MEMOPS can be set");
  return on_range(call, address, 0, [&](Allocation& allocation) {
    allocation.syncs_copies = *static_cast<const unsigned*>(value) != 0;
    if (allocation.syncs_copies) allocation.finish_copies();
  });
}

// An older driver lacks the symbol, so dlsym() gives null. This may run before the C++ library is ready.
extern "C" decltype(&export_range) resolve_cuda_export() {
  const char* version = std::getenv("STAND_IN_CUDA_VERSION");
  return version != nullptr && std::strtoull(version, nullptr, 10) < first_with_dma_buf ? nullptr
                                                                                        : export_as_dma_buf;
}

[[gnu::ifunc("resolve_cuda_export")]] Result export_range(void* handle, Address address, size_t size,
                                                          int type, unsigned long long flags);

}  // namespace gpus::cuda
