#pragma once

// The part of CUDA's driver API that is used, so that the build needs no toolkit. Each type is that of the
// symbol with the same name in libcuda.so.1.

#include <cstddef>

namespace rdmabench::cuda {

using Result = int;
using Device = int;
using DevicePointer = unsigned long long;
using Context = struct OpaqueContext*;

constexpr Result success = 0;
constexpr Result out_of_memory = 2;
constexpr Result stub_library = 34;
constexpr Result no_device = 100;
constexpr int attribute_dma_buf_supported = 124;
constexpr int pointer_attribute_sync_memops = 6;
constexpr int range_handle_dma_buf = 1;
constexpr unsigned long long range_flag_pcie_mapping = 1;

// NOLINTBEGIN(readability-identifier-naming): the vendor's names
using cuInit = Result(unsigned flags);
using cuDriverGetVersion = Result(int* version);
using cuGetErrorName = Result(Result error, const char** name);
using cuGetErrorString = Result(Result error, const char** text);
using cuDeviceGetCount = Result(int* count);
using cuDeviceGet = Result(Device* device, int number);
using cuDeviceGetName = Result(char* name, int length, Device device);
using cuDeviceGetPCIBusId = Result(char* address, int length, Device device);
using cuDeviceTotalMem_v2 = Result(size_t* bytes, Device device);
using cuDeviceGetAttribute = Result(int* value, int attribute, Device device);
using cuDevicePrimaryCtxRetain = Result(Context* context, Device device);
using cuDevicePrimaryCtxRelease_v2 = Result(Device device);
using cuCtxSetCurrent = Result(Context context);
using cuCtxSynchronize = Result();
using cuMemGetInfo_v2 = Result(size_t* free, size_t* total);
using cuMemAlloc_v2 = Result(DevicePointer* start, size_t bytes);
using cuMemFree_v2 = Result(DevicePointer start);
using cuMemsetD8_v2 = Result(DevicePointer start, unsigned char value, size_t bytes);
using cuMemcpyHtoD_v2 = Result(DevicePointer to, const void* from, size_t bytes);
using cuMemcpyDtoH_v2 = Result(void* to, DevicePointer from, size_t bytes);
using cuPointerSetAttribute = Result(const void* value, int attribute, DevicePointer start);
using cuMemGetHandleForAddressRange = Result(void* handle, DevicePointer start, size_t bytes, int type,
                                             unsigned long long flags);
// NOLINTEND(readability-identifier-naming)

}  // namespace rdmabench::cuda
