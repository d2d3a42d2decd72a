// The declarations in harness/memory/, against the vendors' headers where CMake has found them.
// `ci/install cards` fetches HIP's and HSA's. CUDA 12.8 or later must be in $CUDA_HOME, /usr/local/cuda or
// /usr.

#include <gmock/gmock.h>

#include <fstream>
#include <regex>
#include <set>
#include <type_traits>

#include "harness/memory/cuda_api.hpp"
#include "harness/memory/rocm_api.hpp"

// These come last, since their macros would rename what is declared above.
#ifdef HAS_CUDA_HEADER
#include <cuda.h>
#endif
#ifdef HAS_HIP_HEADER
// NOLINTBEGIN(bugprone-reserved-identifier): HIP's own switches
#define __HIP_PLATFORM_AMD__
#define __HIP_DISABLE_CPP_FUNCTIONS__
// NOLINTEND(bugprone-reserved-identifier)
#include <hip/hip_runtime_api.h>
#endif
#ifdef HAS_HSA_HEADER
#include <hsa/hsa_ext_amd.h>
#endif

namespace gpus {
namespace {

// A type as the calling convention sees it: an enum is an int, and a pointer to any struct is alike.
template <typename Type>
struct Abi {
  using Is = Type;
};
template <typename Type>
  requires std::is_enum_v<Type>
struct Abi<Type> {
  using Is = std::make_signed_t<std::underlying_type_t<Type>>;
};
template <typename Type>
  requires std::is_class_v<Type>
struct Abi<Type> {
  using Is = struct AnyStruct;
};
template <typename Type>
struct Abi<Type*> {
  using Is = typename Abi<Type>::Is*;
};
template <typename Result, typename... Arguments>
struct Abi<Result(Arguments...)> {
  using Is = typename Abi<Result>::Is(typename Abi<Arguments>::Is...);
};

template <typename One, typename Other>
constexpr bool is_alike = std::is_same_v<typename Abi<One>::Is, typename Abi<Other>::Is>;

static_assert(!is_alike<int(unsigned*), int(size_t*)> && !is_alike<int(int), int(int, int)> &&
              !is_alike<int(void*), int(const void*)>);

class VendorHeader : public testing::Test {
 protected:
  // A function or a constant that is added to the file must be added to its test.
  void expect_all_checked(const std::string& file, const std::function<bool(const std::string&)>& is_meant) {
    const std::regex declaration(R"(using (\w+) = .*\(.*|constexpr .* (\w+) = .*)");
    std::set<std::string> declared;
    std::ifstream lines(SOURCE_FOLDER "/harness/memory/" + file);
    for (std::string line; std::getline(lines, line);) {
      if (std::smatch match;
          std::regex_match(line, match, declaration) && is_meant(match.str(1) + match.str(2)))
        declared.insert(match.str(1) + match.str(2));
    }
    EXPECT_THAT(checked, testing::ContainerEq(declared));
  }

  std::set<std::string> checked;
};

// The header's macros turn the function's documented name into the symbol of its current version.
#define TEXT_OF(name) #name
#define EXPECT_FUNCTION(name)                                     \
  EXPECT_TRUE((is_alike<ours::name, decltype(::name)>)) << #name; \
  checked.insert(TEXT_OF(name))
#define EXPECT_CONSTANT(name, theirs)                                        \
  EXPECT_EQ(static_cast<int64_t>(ours::name), static_cast<int64_t>(theirs)); \
  checked.insert(#name)

TEST_F(VendorHeader, Cuda) {
#ifdef HAS_CUDA_HEADER
  namespace ours = rdmabench::cuda;
  EXPECT_CONSTANT(success, CUDA_SUCCESS);
  EXPECT_CONSTANT(out_of_memory, CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_CONSTANT(stub_library, CUDA_ERROR_STUB_LIBRARY);
  EXPECT_CONSTANT(no_device, CUDA_ERROR_NO_DEVICE);
  EXPECT_CONSTANT(attribute_dma_buf_supported, CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED);
  EXPECT_CONSTANT(pointer_attribute_sync_memops, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS);
  EXPECT_CONSTANT(range_handle_dma_buf, CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD);
  EXPECT_CONSTANT(range_flag_pcie_mapping, CU_MEM_RANGE_FLAG_DMA_BUF_MAPPING_TYPE_PCIE);
  EXPECT_FUNCTION(cuInit);
  EXPECT_FUNCTION(cuDriverGetVersion);
  EXPECT_FUNCTION(cuGetErrorName);
  EXPECT_FUNCTION(cuGetErrorString);
  EXPECT_FUNCTION(cuDeviceGetCount);
  EXPECT_FUNCTION(cuDeviceGet);
  EXPECT_FUNCTION(cuDeviceGetName);
  EXPECT_FUNCTION(cuDeviceGetPCIBusId);
  EXPECT_FUNCTION(cuDeviceTotalMem);
  EXPECT_FUNCTION(cuDeviceGetAttribute);
  EXPECT_FUNCTION(cuDevicePrimaryCtxRetain);
  EXPECT_FUNCTION(cuDevicePrimaryCtxRelease);
  EXPECT_FUNCTION(cuCtxSetCurrent);
  EXPECT_FUNCTION(cuCtxSynchronize);
  EXPECT_FUNCTION(cuMemGetInfo);
  EXPECT_FUNCTION(cuMemAlloc);
  EXPECT_FUNCTION(cuMemFree);
  EXPECT_FUNCTION(cuMemsetD8);
  EXPECT_FUNCTION(cuMemcpyHtoD);
  EXPECT_FUNCTION(cuMemcpyDtoH);
  EXPECT_FUNCTION(cuPointerSetAttribute);
  EXPECT_FUNCTION(cuMemGetHandleForAddressRange);
  expect_all_checked("cuda_api.hpp", [](const std::string& /*name*/) { return true; });
#else
  GTEST_SKIP() << "there is no cuda.h of CUDA 12.8 or later";
#endif
}

TEST_F(VendorHeader, Hip) {
#ifdef HAS_HIP_HEADER
  namespace ours = rdmabench::rocm;
  EXPECT_CONSTANT(success, hipSuccess);
  EXPECT_CONSTANT(out_of_memory, hipErrorOutOfMemory);
  EXPECT_CONSTANT(no_device, hipErrorNoDevice);
  EXPECT_CONSTANT(copy_host_to_device, hipMemcpyHostToDevice);
  EXPECT_CONSTANT(copy_device_to_host, hipMemcpyDeviceToHost);
  EXPECT_FUNCTION(hipInit);
  EXPECT_FUNCTION(hipRuntimeGetVersion);
  EXPECT_FUNCTION(hipGetErrorString);
  EXPECT_FUNCTION(hipGetDeviceCount);
  EXPECT_FUNCTION(hipSetDevice);
  EXPECT_FUNCTION(hipDeviceGetName);
  EXPECT_FUNCTION(hipDeviceGetPCIBusId);
  EXPECT_FUNCTION(hipDeviceTotalMem);
  EXPECT_FUNCTION(hipDeviceSynchronize);
  EXPECT_FUNCTION(hipDeviceReset);
  EXPECT_FUNCTION(hipMemGetInfo);
  EXPECT_FUNCTION(hipMalloc);
  EXPECT_FUNCTION(hipFree);
  EXPECT_FUNCTION(hipMemset);
  EXPECT_FUNCTION(hipMemcpy);
  expect_all_checked("rocm_api.hpp", [](const std::string& name) { return !name.starts_with("hsa_"); });
#else
  GTEST_SKIP() << "there is no hip/hip_runtime_api.h";
#endif
}

TEST_F(VendorHeader, Hsa) {
#ifdef HAS_HSA_HEADER
  namespace ours = rdmabench::rocm;
  EXPECT_CONSTANT(hsa_success, HSA_STATUS_SUCCESS);
  EXPECT_FUNCTION(hsa_amd_portable_export_dmabuf);
  expect_all_checked("rocm_api.hpp", [](const std::string& name) { return name.starts_with("hsa_"); });
#else
  GTEST_SKIP() << "there is no hsa/hsa_ext_amd.h with the dma-buf export";
#endif
}

}  // namespace
}  // namespace gpus
