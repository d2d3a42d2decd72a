#pragma once

// The part of HIP and HSA that is used, so that the build needs no ROCm. Each type is that of the symbol with
// the same name in libamdhip64 or libhsa-runtime64.

#include <cstddef>
#include <cstdint>

namespace rdmabench::rocm {

using Result = int;
using HsaStatus = int;

constexpr Result success = 0;
constexpr Result out_of_memory = 2;
constexpr Result no_device = 100;
constexpr HsaStatus hsa_success = 0;
constexpr int copy_host_to_device = 1;
constexpr int copy_device_to_host = 2;

// NOLINTBEGIN(readability-identifier-naming): the vendor's names
using hipInit = Result(unsigned flags);
using hipRuntimeGetVersion = Result(int* version);
using hipGetErrorString = const char*(Result error);
using hipGetDeviceCount = Result(int* count);
using hipSetDevice = Result(int device);
using hipDeviceGetName = Result(char* name, int length, int device);
using hipDeviceGetPCIBusId = Result(char* address, int length, int device);
using hipDeviceTotalMem = Result(size_t* bytes, int device);
using hipDeviceSynchronize = Result();
using hipDeviceReset = Result();
using hipMemGetInfo = Result(size_t* free, size_t* total);
using hipMalloc = Result(void** start, size_t bytes);
using hipFree = Result(void* start);
using hipMemset = Result(void* start, int value, size_t bytes);
using hipMemcpy = Result(void* to, const void* from, size_t bytes, int direction);
using hsa_amd_portable_export_dmabuf = HsaStatus(const void* start, size_t bytes, int* descriptor,
                                                 uint64_t* offset);
// NOLINTEND(readability-identifier-naming)

}  // namespace rdmabench::rocm
