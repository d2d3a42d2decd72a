#include <fmt/format.h>

#include <array>

#include "common/error.hpp"
#include "harness/memory/cuda_api.hpp"
#include "harness/memory/gpu.hpp"
#include "harness/memory/vendor_library.hpp"

namespace rdmabench::cuda {
namespace {

struct Driver {
  VendorLibrary library{
      {"libcuda.so.1"},
      "install NVIDIA's driver, or start the container with its GPUs, as with '--gpus all'"};
  cuInit* init = library.required<cuInit>("cuInit");
  cuDriverGetVersion* get_version = library.required<cuDriverGetVersion>("cuDriverGetVersion");
  cuGetErrorName* error_name = library.required<cuGetErrorName>("cuGetErrorName");
  cuGetErrorString* error_string = library.required<cuGetErrorString>("cuGetErrorString");
  cuDeviceGetCount* device_count = library.required<cuDeviceGetCount>("cuDeviceGetCount");
  cuDeviceGet* get_device = library.required<cuDeviceGet>("cuDeviceGet");
  cuDeviceGetName* device_name = library.required<cuDeviceGetName>("cuDeviceGetName");
  cuDeviceGetPCIBusId* pci_address = library.required<cuDeviceGetPCIBusId>("cuDeviceGetPCIBusId");
  cuDeviceTotalMem_v2* total_memory = library.required<cuDeviceTotalMem_v2>("cuDeviceTotalMem_v2");
  cuDeviceGetAttribute* attribute = library.required<cuDeviceGetAttribute>("cuDeviceGetAttribute");
  cuDevicePrimaryCtxRetain* retain_context =
      library.required<cuDevicePrimaryCtxRetain>("cuDevicePrimaryCtxRetain");
  cuDevicePrimaryCtxRelease_v2* release_context =
      library.required<cuDevicePrimaryCtxRelease_v2>("cuDevicePrimaryCtxRelease_v2");
  cuCtxSetCurrent* set_context = library.required<cuCtxSetCurrent>("cuCtxSetCurrent");
  cuCtxSynchronize* synchronize = library.required<cuCtxSynchronize>("cuCtxSynchronize");
  cuMemGetInfo_v2* memory_info = library.required<cuMemGetInfo_v2>("cuMemGetInfo_v2");
  cuMemAlloc_v2* allocate = library.required<cuMemAlloc_v2>("cuMemAlloc_v2");
  cuMemFree_v2* free = library.required<cuMemFree_v2>("cuMemFree_v2");
  cuMemsetD8_v2* set_bytes = library.required<cuMemsetD8_v2>("cuMemsetD8_v2");
  cuMemcpyHtoD_v2* copy_in = library.required<cuMemcpyHtoD_v2>("cuMemcpyHtoD_v2");
  cuMemcpyDtoH_v2* copy_out = library.required<cuMemcpyDtoH_v2>("cuMemcpyDtoH_v2");
  cuPointerSetAttribute* set_pointer_attribute =
      library.required<cuPointerSetAttribute>("cuPointerSetAttribute");
  cuMemGetHandleForAddressRange* export_range =
      library.optional<cuMemGetHandleForAddressRange>("cuMemGetHandleForAddressRange");

  std::string describe(Result result) const {
    const char* name = nullptr;
    const char* text = nullptr;
    // The toolkit's stub library has no words even for its own error.
    if (error_name(result, &name) != success || error_string(result, &text) != success)
      return fmt::format("CUDA error {}", result);
    return fmt::format("{}: {}", name, text);
  }

  template <typename Error = Failure>
  void check(Result result, const char* call) const {
    if (result != success)
      throw Error(fmt::format("{} failed ({}); see nvidia-smi and dmesg", call, describe(result)));
  }

  // Like 12080 for CUDA 12.8.
  int version() const {
    int number = 0;
    check<Unsupported>(get_version(&number), "cuDriverGetVersion");
    return number;
  }

  Device device_numbered(int number) const {
    Device device = 0;
    check<Unsupported>(get_device(&device, number), "cuDeviceGet");
    return device;
  }
};

const Driver& driver() {
  static const Driver loaded;
  return loaded;
}

DevicePointer pointer_to(const std::byte* start) {
  return reinterpret_cast<DevicePointer>(start);
}

class CudaGpu final : public Gpu {
 public:
  CudaGpu(const GpuInfo& info, int number) : Gpu(info), device_(cuda_.device_numbered(number)) {
    if (const Result result = cuda_.retain_context(&context_, device_); result != success) {
      throw Unsupported(fmt::format(
          "{} gives no context ({}); end any job that fills its memory or holds it exclusively, or see dmesg",
          info.memory, cuda_.describe(result)));
    }
  }

  ~CudaGpu() override {
    cuda_.set_context(nullptr);
    cuda_.release_context(device_);
  }

  uint64_t free_bytes() override {
    size_t free = 0;
    size_t total = 0;
    enter();
    cuda_.check(cuda_.memory_info(&free, &total), "cuMemGetInfo");
    return free;
  }

  std::byte* allocate(size_t bytes) override {
    DevicePointer start = 0;
    enter();
    const Result result = cuda_.allocate(&start, bytes);
    if (result == out_of_memory) return nullptr;
    cuda_.check(result, "cuMemAlloc");
    // Without this a copy may return while a NIC would still see the old bytes.
    const unsigned on = 1;
    const Result marked = cuda_.set_pointer_attribute(&on, pointer_attribute_sync_memops, start);
    if (marked != success) cuda_.free(start);
    cuda_.check(marked, "cuPointerSetAttribute");
    return reinterpret_cast<std::byte*>(start);
  }

  void release(std::byte* start) noexcept override {
    cuda_.set_context(context_);
    cuda_.free(pointer_to(start));
  }

  void clear(std::byte* start, size_t bytes) override {
    enter();
    cuda_.check(cuda_.set_bytes(pointer_to(start), 0, bytes), "cuMemsetD8");
    cuda_.check(cuda_.synchronize(), "cuCtxSynchronize");
  }

  void copy_in(std::byte* start, const std::byte* host, size_t bytes) override {
    enter();
    cuda_.check(cuda_.copy_in(pointer_to(start), host, bytes), "cuMemcpyHtoD");
  }

  void copy_out(const std::byte* start, std::byte* host, size_t bytes) override {
    enter();
    cuda_.check(cuda_.copy_out(host, pointer_to(start), bytes), "cuMemcpyDtoH");
  }

  DmaBuf export_dma_buf(std::byte* start, size_t bytes, bool for_data_direct) override {
    if (!info().exports_dma_buf) {
      throw Unsupported(
          "CUDA cannot export a dma-buf from this GPU; that needs CUDA 11.7, NVIDIA's open kernel module and "
          "a data-centre "
          "GPU");
    }
    if (for_data_direct && cuda_.version() < 12080) throw Unsupported("it needs a driver for CUDA 12.8");
    int descriptor = -1;
    enter();
    const Result result = cuda_.export_range(&descriptor, pointer_to(start), bytes, range_handle_dma_buf,
                                             for_data_direct ? range_flag_pcie_mapping : 0);
    cuda_.check<Unsupported>(result, "cuMemGetHandleForAddressRange");
    return {Descriptor(descriptor)};
  }

  std::string peer_memory_advice() const override {
    return "run 'modprobe nvidia-peermem', which needs NVIDIA's RDMA drivers (DOCA or MLNX_OFED)";
  }

 private:
  // A context is current on one thread, and any thread may call.
  void enter() const { cuda_.check(cuda_.set_context(context_), "cuCtxSetCurrent"); }

  const Driver& cuda_ = driver();
  Device device_;
  Context context_ = nullptr;
};

GpuInfo describe(const Driver& cuda, int number) {
  const Device device = cuda.device_numbered(number);
  std::array<char, 256> name{};
  std::array<char, 32> address{};
  size_t bytes = 0;
  cuda.check<Unsupported>(cuda.device_name(name.data(), name.size() - 1, device), "cuDeviceGetName");
  cuda.check<Unsupported>(cuda.pci_address(address.data(), address.size() - 1, device),
                          "cuDeviceGetPCIBusId");
  cuda.check<Unsupported>(cuda.total_memory(&bytes, device), "cuDeviceTotalMem");
  GpuInfo info = describe_gpu("cuda", number, address.data());
  info.model = name.data();
  info.memory_bytes = bytes;
  info.api_version = fmt::format("{}.{}", cuda.version() / 1000, cuda.version() % 1000 / 10);
  // A driver before CUDA 11.7 refuses the question.
  int exports = 0;
  info.exports_dma_buf = cuda.export_range != nullptr &&
                         cuda.attribute(&exports, attribute_dma_buf_supported, device) == success &&
                         exports != 0;
  return info;
}

std::vector<GpuInfo> find_all() {
  const Driver& cuda = driver();
  const Result started = cuda.init(0);
  if (started == stub_library) {
    throw Unsupported(
        "libcuda.so.1 is the toolkit's stub; take its 'stubs' folder out of LD_LIBRARY_PATH, and install "
        "NVIDIA's "
        "driver");
  }
  int count = 0;
  if (started != no_device) {
    cuda.check<Unsupported>(started, "cuInit");
    cuda.check<Unsupported>(cuda.device_count(&count), "cuDeviceGetCount");
  }
  if (count == 0) throw Unsupported("CUDA finds no GPU; see nvidia-smi, and CUDA_VISIBLE_DEVICES");
  std::vector<GpuInfo> gpus;
  gpus.reserve(count);
  for (int number = 0; number < count; ++number) gpus.push_back(describe(cuda, number));
  return gpus;
}

const RegisterMemory kind({
    .name = "cuda",
    .cpu_accessible = false,
    .find_gpus = find_all,
    .open_gpu = [](const GpuInfo& info, int number) -> std::unique_ptr<Gpu> {
      return std::make_unique<CudaGpu>(info, number);
    },
});

}  // namespace
}  // namespace rdmabench::cuda
