#include <fmt/format.h>
#include <sys/utsname.h>

#include <array>
#include <cstdlib>

#include "common/error.hpp"
#include "common/sysfs.hpp"
#include "harness/memory/gpu.hpp"
#include "harness/memory/rocm_api.hpp"
#include "harness/memory/vendor_library.hpp"

namespace rdmabench::rocm {
namespace {

// ROCm's installer does not always tell the dynamic linker of its folder.
std::vector<std::string> hip_libraries() {
  const char* root = std::getenv("ROCM_PATH");
  std::vector<std::string> files;
  for (const std::string& folder :
       {std::string(), fmt::format("{}/lib/", root != nullptr ? root : "/opt/rocm")}) {
    for (const int version : {7, 6, 5}) files.push_back(fmt::format("{}libamdhip64.so.{}", folder, version));
  }
  return files;
}

struct Runtime {
  VendorLibrary library{hip_libraries(), "install ROCm's HIP runtime, or set ROCM_PATH to its folder"};
  hipInit* init = library.required<hipInit>("hipInit");
  hipRuntimeGetVersion* get_version = library.required<hipRuntimeGetVersion>("hipRuntimeGetVersion");
  hipGetErrorString* error_string = library.required<hipGetErrorString>("hipGetErrorString");
  hipGetDeviceCount* device_count = library.required<hipGetDeviceCount>("hipGetDeviceCount");
  hipSetDevice* set_device = library.required<hipSetDevice>("hipSetDevice");
  hipDeviceGetName* device_name = library.required<hipDeviceGetName>("hipDeviceGetName");
  hipDeviceGetPCIBusId* pci_address = library.required<hipDeviceGetPCIBusId>("hipDeviceGetPCIBusId");
  hipDeviceTotalMem* total_memory = library.required<hipDeviceTotalMem>("hipDeviceTotalMem");
  hipDeviceSynchronize* synchronize = library.required<hipDeviceSynchronize>("hipDeviceSynchronize");
  hipDeviceReset* reset = library.required<hipDeviceReset>("hipDeviceReset");
  hipMemGetInfo* memory_info = library.required<hipMemGetInfo>("hipMemGetInfo");
  hipMalloc* allocate = library.required<hipMalloc>("hipMalloc");
  hipFree* free = library.required<hipFree>("hipFree");
  hipMemset* set_bytes = library.required<hipMemset>("hipMemset");
  hipMemcpy* copy = library.required<hipMemcpy>("hipMemcpy");
  // HIP has loaded this library, and only that copy knows its allocations.
  VendorLibrary hsa{{"libhsa-runtime64.so.1"}, "install ROCm's HSA runtime"};
  hsa_amd_portable_export_dmabuf* export_range =
      hsa.optional<hsa_amd_portable_export_dmabuf>("hsa_amd_portable_export_dmabuf");

  template <typename Error = Failure>
  void check(Result result, const char* call) const {
    if (result != success)
      throw Error(fmt::format("{} failed ({}); see rocm-smi and dmesg", call, error_string(result)));
  }
};

const Runtime& runtime() {
  static const Runtime loaded;
  return loaded;
}

// Without either option the export and the registration succeed, and amdgpu moves the buffer to the host's
// memory. Empty if the kernel is known to have both.
std::string doubt_about_kernel() {
  utsname system{};
  uname(&system);
  for (const char* pattern : {"{}/boot/config-{}", "{}/lib/modules/{}/config"}) {
    const auto config = read_text(fmt::format(fmt::runtime(pattern), host_root(), system.release));
    if (!config) continue;
    const char* missing = config->find("CONFIG_PCI_P2PDMA=y") == std::string::npos ? "CONFIG_PCI_P2PDMA"
                          : config->find("CONFIG_DMABUF_MOVE_NOTIFY is not set") != std::string::npos
                              ? "CONFIG_DMABUF_MOVE_NOTIFY"
                              : nullptr;
    if (missing == nullptr) return "";
    return fmt::format(
        "this kernel lacks {}, so amdgpu would move the buffers to host memory; boot one that has it",
        missing);
  }
  return fmt::format(
      "amdgpu moves the buffers to host memory on some kernels, and this one's options are unknown; let this "
      "process read /boot/config-{}, in a container with '-v /boot:/boot:ro'",
      system.release);
}

// Empty if it can.
std::string why_no_dma_buf(const Runtime& hip, const GpuInfo& gpu) {
  if (hip.export_range == nullptr) return "this ROCm cannot export a dma-buf; that needs version 5.6";
  return gpu.driver == "amdgpu" ? doubt_about_kernel() : "";
}

class RocmGpu final : public Gpu {
 public:
  RocmGpu(const GpuInfo& info, int number) : Gpu(info), device_(number) {
    hip_.check<Unsupported>(hip_.set_device(device_), "hipSetDevice");
  }

  // HIP has no context to release. This gives back the queues and staging buffers that it made on first use.
  ~RocmGpu() override {
    if (hip_.set_device(device_) == success) hip_.reset();
  }

  uint64_t free_bytes() override {
    size_t free = 0;
    size_t total = 0;
    enter();
    hip_.check(hip_.memory_info(&free, &total), "hipMemGetInfo");
    return free;
  }

  std::byte* allocate(size_t bytes) override {
    void* start = nullptr;
    enter();
    const Result result = hip_.allocate(&start, bytes);
    if (result == out_of_memory) return nullptr;
    hip_.check(result, "hipMalloc");
    return static_cast<std::byte*>(start);
  }

  void release(std::byte* start) noexcept override {
    hip_.set_device(device_);
    hip_.free(start);
  }

  void clear(std::byte* start, size_t bytes) override {
    enter();
    finish(hip_.set_bytes(start, 0, bytes), "hipMemset");
  }

  void copy_in(std::byte* start, const std::byte* host, size_t bytes) override {
    enter();
    finish(hip_.copy(start, host, bytes, copy_host_to_device), "hipMemcpy");
  }

  void copy_out(const std::byte* start, std::byte* host, size_t bytes) override {
    enter();
    finish(hip_.copy(host, start, bytes, copy_device_to_host), "hipMemcpy");
  }

  DmaBuf export_dma_buf(std::byte* start, size_t bytes, bool for_data_direct) override {
    if (for_data_direct) throw Unsupported("only CUDA exports memory for it");
    if (!info().exports_dma_buf) throw Unsupported(why_no_dma_buf(hip_, info()));
    int descriptor = -1;
    uint64_t offset = 0;
    if (const HsaStatus status = hip_.export_range(start, bytes, &descriptor, &offset);
        status != hsa_success) {
      throw Unsupported(fmt::format(
          "hsa_amd_portable_export_dmabuf failed (status {:#x}); the kernel needs CONFIG_PCI_P2PDMA "
          "and CONFIG_DMABUF_MOVE_NOTIFY",
          status));
    }
    return {Descriptor(descriptor), offset};
  }

  std::string peer_memory_advice() const override {
    return "install ROCm's own amdgpu module, after RDMA drivers that have the peer-memory interface";
  }

 private:
  // The device is chosen for one thread, and any thread may call.
  void enter() const { hip_.check(hip_.set_device(device_), "hipSetDevice"); }

  // Such a call may return before the GPU's memory has changed.
  void finish(Result result, const char* call) const {
    hip_.check(result, call);
    hip_.check(hip_.synchronize(), "hipDeviceSynchronize");
  }

  const Runtime& hip_ = runtime();
  int device_;
};

GpuInfo describe(const Runtime& hip, int device) {
  std::array<char, 256> name{};
  std::array<char, 32> address{};
  size_t bytes = 0;
  int version = 0;
  hip.check<Unsupported>(hip.device_name(name.data(), name.size() - 1, device), "hipDeviceGetName");
  hip.check<Unsupported>(hip.pci_address(address.data(), address.size() - 1, device), "hipDeviceGetPCIBusId");
  hip.check<Unsupported>(hip.total_memory(&bytes, device), "hipDeviceTotalMem");
  hip.check<Unsupported>(hip.get_version(&version), "hipRuntimeGetVersion");
  GpuInfo info = describe_gpu("rocm", device, address.data());
  info.model = name.data();
  info.memory_bytes = bytes;
  info.api_version = fmt::format("{}.{}", version / 10'000'000, version / 100'000 % 100);
  info.exports_dma_buf = why_no_dma_buf(hip, info).empty();
  return info;
}

std::vector<GpuInfo> find_all() {
  const Runtime& hip = runtime();
  int count = 0;
  // Versions differ in which of these calls fails without a GPU, and in how.
  Result result = hip.init(0);
  if (result == success) result = hip.device_count(&count);
  if (result != success || count == 0) {
    throw Unsupported(
        fmt::format("ROCm finds no GPU ({}); see rocm-smi and HIP_VISIBLE_DEVICES, and that this user may "
                    "open /dev/kfd and "
                    "/dev/dri",
                    hip.error_string(result == success ? no_device : result)));
  }
  std::vector<GpuInfo> gpus;
  gpus.reserve(count);
  for (int device = 0; device < count; ++device) gpus.push_back(describe(hip, device));
  return gpus;
}

const RegisterMemory kind({
    .name = "rocm",
    .cpu_accessible = false,
    .find_gpus = find_all,
    .open_gpu = [](const GpuInfo& info, int number) -> std::unique_ptr<Gpu> {
      return std::make_unique<RocmGpu>(info, number);
    },
});

}  // namespace
}  // namespace rdmabench::rocm
