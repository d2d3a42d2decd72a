#include "tools/doctor/gpus.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "abi/verbs.hpp"
#include "common/error.hpp"
#include "common/sysfs.hpp"
#include "common/text.hpp"
#include "harness/health/gpu_checks.hpp"
#include "harness/health/pci_bus.hpp"
#include "harness/memory/gpu.hpp"
#include "harness/verbs/survey.hpp"

namespace rdmabench::doctor {
namespace {

// A kernel that has the call gets as far as the descriptor, which is none.
bool answers_dma_buf_calls(const DeviceInfo& port) {
  if (ibv_reg_dmabuf_mr == nullptr) return false;
  const ContextHandle context = open_device(port.name);
  const PdHandle pd(ibv_alloc_pd(context.get()));
  if (!pd) throw Failure(fmt::format("{}: ibv_alloc_pd failed: {}; see dmesg", port.name, error_text(errno)));
  const MrHandle region(ibv_reg_dmabuf_mr(pd.get(), 0, 0, 0, -1, 0));
  return region || (errno != EOPNOTSUPP && errno != EPROTONOSUPPORT);
}

bool has_peer_memory_module(const std::string& kind) {
  // A simulated GPU's memory is the host's, which any device takes.
  if (kind == "sim-gpu") return true;
  const std::vector<std::string> folders =
      kind == "cuda" ? std::vector<std::string>{"module/nvidia_peermem", "kernel/mm/memory_peers/nv_mem",
                                                "kernel/mm/memory_peers/nv_mem_nc"}
                     : std::vector<std::string>{"kernel/mm/memory_peers/amdkfd", "kernel/memory_peers/amdkfd",
                                                "memory_peers/amdkfd"};
  return std::ranges::any_of(folders, [](const std::string& folder) {
    return read_text(fmt::format("{}/sys/{}/version", host_root(), folder)).has_value();
  });
}

Diagnostic no_registration(const std::string& kind, const GpuInfo& gpu, const DeviceInfo& port) {
  const bool is_cuda = kind == "cuda";
  const char* for_dma_buf =
      gpu.exports_dma_buf
          ? "use Linux 5.12 or later, rdma-core 34 or later, and a NIC and a driver that have dma-buf"
      : is_cuda ? "use CUDA 11.7 or later, NVIDIA's open kernel module and a data-centre GPU"
                : "use ROCm 5.6 or later, on a kernel with CONFIG_PCI_P2PDMA and CONFIG_DMABUF_MOVE_NOTIFY, "
                  "and let this process read its options in /boot";
  return {.check = "gpu-registration",
          .subject = gpu.exports_dma_buf ? port.name : gpu.memory,
          .seen = fmt::format("it {} no dma-buf, and no peer-memory module shows in /sys",
                              gpu.exports_dma_buf ? "takes" : "exports"),
          .matters = "a NIC reaches GPU memory only in one of those two ways",
          .fix = fmt::format("{}; or, with RDMA drivers that have the peer-memory interface, {}", for_dma_buf,
                             is_cuda ? "run 'modprobe nvidia-peermem'" : "install ROCm's own amdgpu module")};
}

Diagnostic no_driver(const BusGpu& gpu) {
  return {.check = "gpu-driver",
          .subject = "the GPU at " + gpu.address,
          .seen = "it has no driver",
          .matters = "no program can use it, and the GPUs after it have other numbers than usual",
          .fix = "load its driver; if that is loaded, dmesg says why it left this GPU out"};
}

class GpuExaminer {
 public:
  GpuExaminer(const GpuScope& scope, const GpuCalls& calls)
      : scope_(scope), calls_(calls), ports_(scope.ports) {
    // A software device is near no GPU, and gets a GPU's memory only on request.
    const auto is_on_no_bus = [](const DeviceInfo& port) { return !port.pcie; };
    if (!scope.memory || !std::ranges::all_of(ports_, is_on_no_bus)) std::erase_if(ports_, is_on_no_bus);
  }

  GpuReport run() {
    const std::vector<BusGpu> on_bus = gpus_on_bus();
    std::vector<std::string> kinds;
    for (const BusGpu& gpu : on_bus) add_once(kinds, gpu.kind);
    if (scope_.memory) kinds = {find_memory_kind(*scope_.memory).name};
    if (!kinds.empty()) tree_ = PciTree::read();
    for (const std::string& kind : kinds) examine_kind(kind, on_bus);
    return std::move(report_);
  }

 private:
  void examine_kind(const std::string& kind, const std::vector<BusGpu>& on_bus) {
    const std::vector<GpuInfo> gpus = find(kind);
    const bool has_number = scope_.memory.value_or(kind) != kind;
    for (size_t number = 0; number < gpus.size(); ++number) {
      const GpuInfo& gpu = gpus[number];
      if (has_number && gpu.memory != scope_.memory) continue;
      ExaminedGpu examined{kind, gpu.pcie ? gpu.pcie->address.value_or("") : "", gpu};
      examined.ports = ports_of(gpus, number);
      // A GPU that has nothing to do with the ports that were named is only listed.
      const auto is_wanted = [&](const PortOfGpu& port) { return scope_.is_wanted(port.info); };
      if (has_number || examined.ports.empty() || std::ranges::any_of(examined.ports, is_wanted))
        add(check_gpu(tree_, gpu));
      bool distance_is_told = false;
      for (PortOfGpu& port : examined.ports) {
        port.registration = gpu.exports_dma_buf && calls_.takes_dma_buf(port.info) ? "dma-buf"
                            : has_peer_memory_module(kind)                         ? "peer-memory"
                                                                                   : "";
        if (!is_wanted(port)) continue;
        if (port.registration.empty()) add({no_registration(kind, gpu, port.info)});
        Diagnostics of_path = check_gpu_path(tree_, gpu, port.info, gpus);
        // Its other ports are just as far.
        if (std::exchange(distance_is_told, true))
          std::erase_if(of_path, [](const Diagnostic& found) { return found.check == "gpu-distance"; });
        add(std::move(of_path));
      }
      report_.gpus.push_back(std::move(examined));
    }
    for (const BusGpu& gpu : on_bus) {
      const auto is_listed = [&](const ExaminedGpu& known) { return known.address == gpu.address; };
      if (has_number || gpu.kind != kind || std::ranges::any_of(report_.gpus, is_listed)) continue;
      if (!gpu.driver) add({no_driver(gpu)});
      const char* problem = !gpu.driver    ? "no driver"
                            : gpus.empty() ? "no library shows it"
                                           : "hidden from this process";
      report_.gpus.push_back(
          {kind, gpu.address, std::nullopt, problem, ports_of({{.pcie = PcieInfo{gpu.address}}}, 0)});
    }
  }

  std::vector<GpuInfo> find(const std::string& kind) {
    try {
      return calls_.find(kind);
    } catch (const Unsupported& problem) {
      const std::string message = problem.what();
      const size_t remedy = message.rfind("; ");
      add({{.check = "gpu-library",
            .severity = Severity::error,
            .subject = kind,
            .seen = message.substr(0, remedy),
            .matters = fmt::format("--memory {} cannot be used", kind),
            .fix = remedy == std::string::npos ? "install the GPU's driver" : message.substr(remedy + 2)}});
      return {};
    }
  }

  // Of the ports that are nearest to the GPU, those for which a run would choose it, if there are any.
  std::vector<PortOfGpu> ports_of(const std::vector<GpuInfo>& gpus, size_t number) const {
    std::vector<PortOfGpu> ports;
    ports.reserve(ports_.size());
    for (const DeviceInfo& port : ports_)
      ports.push_back({port, distance_between(tree_, gpus[number], port)});
    if (ports.empty()) return ports;
    const PciDistance least = std::ranges::min(ports, {}, &PortOfGpu::distance).distance;
    std::erase_if(ports, [&](const PortOfGpu& port) { return port.distance != least; });
    const auto takes_another = [&](const PortOfGpu& port) {
      return nearest_gpu(tree_, gpus, port.info, scope_.ports).number != number;
    };
    if (!std::ranges::all_of(ports, takes_another)) std::erase_if(ports, takes_another);
    return ports;
  }

  // Eight GPUs with one fault make one finding.
  void add(Diagnostics diagnostics) {
    for (Diagnostic& diagnostic : diagnostics) {
      if (!scope_.memory) diagnostic.severity = Severity::note;
      const auto same = std::ranges::find_if(report_.diagnostics, [&](const Diagnostic& known) {
        return known.seen == diagnostic.seen && known.fix == diagnostic.fix &&
               known.severity == diagnostic.severity;
      });
      if (same == report_.diagnostics.end()) {
        report_.diagnostics.push_back(std::move(diagnostic));
      } else if ((", " + same->subject + ',').find(", " + diagnostic.subject + ',') == std::string::npos) {
        same->subject += ", " + diagnostic.subject;
      }
    }
  }

  const GpuScope& scope_;
  const GpuCalls& calls_;
  std::vector<DeviceInfo> ports_;
  PciTree tree_;
  GpuReport report_;
};

}  // namespace

GpuCalls real_gpu_calls() {
  return {[](const std::string& kind) { return find_gpus(kind); }, answers_dma_buf_calls};
}

GpuReport examine_gpus(const GpuScope& scope, const GpuCalls& calls) {
  return GpuExaminer(scope, calls).run();
}

}  // namespace rdmabench::doctor
