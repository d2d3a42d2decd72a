// What the stand-in libraries export. Each function has a name of its own and the vendor's as its symbol.
// They were declared from the vendors' headers, and share nothing with harness/memory/.
#pragma once

#include <cstddef>
#include <cstdint>

namespace gpus::cuda {

enum Result {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  not_initialized = 3,
  device_unavailable = 46,
  no_device = 100,
  invalid_device = 101,
  invalid_context = 201,
  context_is_destroyed = 709,
  not_supported = 801,
  driver_mismatch = 803,
};

using Address = unsigned long long;

constexpr int attribute_rdma_supported = 116;
constexpr int attribute_dma_buf_supported = 124;
constexpr int pointer_sync_memops = 6;
constexpr int handle_dma_buf = 1;
constexpr unsigned long long map_for_pcie = 1;

Result init(unsigned flags) asm("cuInit");
Result driver_version(int* version) asm("cuDriverGetVersion");
Result error_name(Result error, const char** text) asm("cuGetErrorName");
Result error_string(Result error, const char** text) asm("cuGetErrorString");
Result device_count(int* count) asm("cuDeviceGetCount");
Result device_get(int* device, int number) asm("cuDeviceGet");
Result device_name(char* name, int size, int device) asm("cuDeviceGetName");
Result device_address(char* address, int size, int device) asm("cuDeviceGetPCIBusId");
Result device_memory(size_t* bytes, int device) asm("cuDeviceTotalMem_v2");
Result device_attribute(int* value, int attribute, int device) asm("cuDeviceGetAttribute");
Result retain_context(void** context, int device) asm("cuDevicePrimaryCtxRetain");
Result release_context(int device) asm("cuDevicePrimaryCtxRelease_v2");
Result set_context(void* context) asm("cuCtxSetCurrent");
Result synchronize() asm("cuCtxSynchronize");
Result memory_info(size_t* free, size_t* total) asm("cuMemGetInfo_v2");
Result allocate(Address* address, size_t size) asm("cuMemAlloc_v2");
Result free(Address address) asm("cuMemFree_v2");
Result fill(Address to, unsigned char value, size_t size) asm("cuMemsetD8_v2");
Result copy_in(Address to, const void* from, size_t size) asm("cuMemcpyHtoD_v2");
Result copy_out(void* to, Address from, size_t size) asm("cuMemcpyDtoH_v2");
Result set_pointer_attribute(const void* value, int attribute, Address address) asm("cuPointerSetAttribute");
Result export_range(void* handle, Address address, size_t size, int type,
                    unsigned long long flags) asm("cuMemGetHandleForAddressRange");

}  // namespace gpus::cuda

namespace gpus::hip {

enum Result {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  invalid_direction = 21,
  insufficient_driver = 35,
  no_device = 100,
  invalid_device = 101,
};

constexpr int host_to_device = 1;
constexpr int device_to_host = 2;

Result init(unsigned flags) asm("hipInit");
Result runtime_version(int* version) asm("hipRuntimeGetVersion");
const char* error_string(Result error) asm("hipGetErrorString");
Result device_count(int* count) asm("hipGetDeviceCount");
Result device_name(char* name, int size, int device) asm("hipDeviceGetName");
Result device_address(char* address, int size, int device) asm("hipDeviceGetPCIBusId");
Result device_memory(size_t* bytes, int device) asm("hipDeviceTotalMem");
Result set_device(int device) asm("hipSetDevice");
Result synchronize() asm("hipDeviceSynchronize");
Result reset() asm("hipDeviceReset");
Result memory_info(size_t* free, size_t* total) asm("hipMemGetInfo");
Result allocate(void** address, size_t size) asm("hipMalloc");
Result free(void* address) asm("hipFree");
Result fill(void* to, int value, size_t size) asm("hipMemset");
Result copy(void* to, const void* from, size_t size, int direction) asm("hipMemcpy");

}  // namespace gpus::hip

namespace gpus::hsa {

enum Result {
  success = 0,
  invalid_argument = 0x1001,
  invalid_allocation = 0x1003,
  invalid_agent = 0x1004,
  out_of_resources = 0x1008,
  not_initialized = 0x100b,
};

Result export_range(const void* address, size_t size, int* descriptor,
                    uint64_t* offset) asm("hsa_amd_portable_export_dmabuf");

}  // namespace gpus::hsa
