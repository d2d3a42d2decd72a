#include "tools/doctor/gpus.hpp"

#include <fmt/format.h>

#include <fstream>

#include "common/error.hpp"
#include "common/units.hpp"
#include "harness/memory/gpu.hpp"
#include "tests/unit/doctor/made_up_host.hpp"

namespace rdmabench::doctor {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// Two sockets. The first has a switch with a NIC and a GPU, and the second has nothing yet. Root looks at it.
class GpuHost : public MadeUpHost {
 protected:
  static constexpr const char* nic_slot = "0000:12:00.0";
  static constexpr const char* gpu_slot = "0000:12:01.0";
  static constexpr const char* nic = "0000:13:00.0";
  static constexpr const char* gpu = "0000:14:00.0";

  GpuHost() {
    setenv("HWLOC_FSROOT", host.root.c_str(), 1);
    write("sys/devices/system/cpu/online", "0-1");
    for (const int socket : {0, 1}) {
      const std::string folder = fmt::format("sys/devices/system/cpu/cpu{}/topology/", socket);
      write(folder + "physical_package_id", std::to_string(socket));
      for (const char* file : {"core_siblings", "thread_siblings"})
        write(folder + file, std::to_string(1 << socket));
      write(fmt::format("sys/devices/system/node/node{}/cpumap", socket), std::to_string(1 << socket));
    }
    add_bridge("0000:10:00.0", 0x11, 0x1f);
    add_bridge("0000:11:00.0", 0x12, 0x1f);
    add_bridge(nic_slot, 0x13, 0x13);
    add_bridge(gpu_slot, 0x14, 0x1f);
    add_function(nic, "0x020700", "0x15b3");
    add_gpu(gpu);
    ports.push_back({.name = "mlx5_0", .kind = "hardware", .pcie = PcieInfo{nic}});
  }
  ~GpuHost() override { unsetenv("HWLOC_FSROOT"); }

  static void set(const std::string& address, const std::string& file, const std::string& text) {
    write(pci_folder(address) + '/' + file, text);
  }

  static void set_config(const std::string& address, int offset, const std::vector<uint8_t>& bytes) {
    std::fstream file(pci_folder(address) + "/config");
    file.seekp(offset).write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  }

  static void add_function(const std::string& address, const std::string& code, const std::string& vendor) {
    const int socket = address >= "0000:80" ? 1 : 0;
    set(address, "class", code);
    set(address, "vendor", vendor);
    set(address, "numa_node", std::to_string(socket));
    set(address, "local_cpus", std::to_string(1 << socket));
    for (const std::string which : {"current", "max"}) {
      set(address, which + "_link_speed", "32.0 GT/s PCIe");
      set(address, which + "_link_width", "16");
    }
    set(address, "config", std::string(4095, '\0'));
  }

  static void add_bridge(const std::string& address, uint8_t first_bus, uint8_t last_bus,
                         const std::string& vendor = "0x1000") {
    add_function(address, "0x060400", vendor);
    set_config(address, 0x0e, {1});
    set_config(address, 0x18,
               {static_cast<uint8_t>(std::stoi(address.substr(5), nullptr, 16)), first_bus, last_bus});
  }

  void add_gpu(const std::string& address) {
    add_function(address, "0x030200", "0x10de");
    link(pci_folder(address) + "/driver", "sys/bus/pci/drivers/nvidia");
    set(address, "resource",
        "0x00000000a0000000 0x00000000a0ffffff 0x40200\n0x2000000000 0x3fffffffff 0x14220c");
    visible.push_back(address);
  }

  // Each comes second in the list, after error reporting.
  static void set_capability(const std::string& address, uint8_t id, uint16_t control) {
    set_config(address, 0x100, {0x01, 0x00, 0x81, 0x14});
    set_config(address, 0x148,
               {id, 0x00, 0x01, 0x00, 0x7f, 0x00, static_cast<uint8_t>(control),
                static_cast<uint8_t>(control >> 8)});
  }
  static void set_acs(const std::string& address, uint16_t control) {
    set_capability(address, 0x0d, control);
  }

  static void look_as_a_user() {
    for (const auto& entry : std::filesystem::directory_iterator(pci_folder("")))
      std::filesystem::resize_file(entry.path() / "config", 64);
  }

  GpuReport examine(const std::optional<std::string>& memory = "cuda") const {
    const auto find = [&](const std::string& kind) {
      if (visible.empty())
        throw Unsupported("the library does not load (no file; none); start it with '--gpus all'");
      std::vector<GpuInfo> gpus;
      for (const std::string& address : visible) {
        GpuInfo& info = gpus.emplace_back(describe_gpu(kind, static_cast<int>(gpus.size()), address));
        info.memory_bytes = 80 * gibibyte;
        info.exports_dma_buf = gpu_exports_dma_buf;
      }
      return gpus;
    };
    const auto takes_dma_buf = [&](const DeviceInfo&) { return nic_takes_dma_buf; };
    return examine_gpus({memory, ports, [](const DeviceInfo&) { return true; }}, {find, takes_dma_buf});
  }
  Diagnostics findings() const { return examine().diagnostics; }

  std::vector<std::string> visible;
  std::vector<DeviceInfo> ports;
  bool nic_takes_dma_buf = true;
  bool gpu_exports_dma_buf = true;
};

TEST_F(GpuHost, AHealthyOneHasItsPortAndNoFinding) {
  // The root port is on no path between the two.
  set_acs("0000:10:00.0", 0x1d);
  set_acs(gpu_slot, 0x01);
  const GpuReport report = examine(std::nullopt);
  EXPECT_THAT(report.diagnostics, IsEmpty());
  ASSERT_EQ(report.gpus.size(), 1);
  ASSERT_EQ(report.gpus[0].ports.size(), 1);
  EXPECT_EQ(report.gpus[0].ports[0].distance, PciDistance::same_switch);
  EXPECT_EQ(report.gpus[0].ports[0].registration, "dma-buf");
}

TEST_F(GpuHost, AConsolesChipAndAGuestsGpuAreNoGpus) {
  link(pci_folder(gpu) + "/driver", "sys/bus/pci/drivers/vfio-pci");
  add_function("0000:01:00.0", "0x030000", "0x1a03");
  add_function("0000:02:00.0", "0x030000", "0x1002");
  add_function("0000:03:00.0", "0x068000", "0x10de");
  visible.clear();
  const GpuReport report = examine(std::nullopt);
  EXPECT_THAT(report.diagnostics, IsEmpty());
  EXPECT_THAT(report.gpus, IsEmpty());
}

TEST_F(GpuHost, AMissingLibraryMattersOnlyIfItsMemoryIsAskedFor) {
  visible.clear();
  EXPECT_THAT(findings(), is_only("gpu-library", Severity::error, "(no file; none)", "--gpus all"));
  const GpuReport report = examine(std::nullopt);
  EXPECT_THAT(report.diagnostics, is_only("gpu-library", Severity::note, "does not load", "--gpus all"));
  EXPECT_EQ(report.gpus.at(0).address, gpu);
  EXPECT_EQ(report.gpus.at(0).ports.at(0).distance, PciDistance::same_switch);
}

TEST_F(GpuHost, AGpuWithoutADriverIsNamedAndOneThatIsHiddenIsOnlyListed) {
  add_gpu("0000:81:00.0");
  visible.pop_back();
  EXPECT_THAT(findings(), IsEmpty());
  EXPECT_EQ(examine().gpus.at(1).problem, "hidden from this process");
  std::filesystem::remove(pci_folder("0000:81:00.0") + "/driver");
  EXPECT_THAT(findings(), is_only("gpu-driver", Severity::warning, "no driver", "dmesg"));
}

TEST_F(GpuHost, ItSaysWhichSideLacksDmaBufUnlessThereIsAPeerMemoryModule) {
  nic_takes_dma_buf = false;
  EXPECT_THAT(findings(), is_only("gpu-registration", Severity::warning, "takes no dma-buf", "Linux 5.12"));
  gpu_exports_dma_buf = false;
  EXPECT_THAT(findings(),
              is_only("gpu-registration", Severity::warning, "exports no dma-buf", "open kernel"));
  write("sys/module/nvidia_peermem/version", "550.54");
  EXPECT_THAT(findings(), IsEmpty());
  EXPECT_EQ(examine().gpus.at(0).ports.at(0).registration, "peer-memory");
}

TEST_F(GpuHost, ASmallBar) {
  set(gpu, "resource", "0x00000000a0000000 0x00000000a0ffffff 0x40200\n0x2000000000 0x200fffffff 0x14220c");
  EXPECT_THAT(findings(), is_only("gpu-bar", Severity::warning, "256 MiB", "Resizable BAR"));
}

TEST_F(GpuHost, ANarrowLinkIsAFaultButAnIdleOneOrASlotsLimitNeedNotBe) {
  set(gpu, "current_link_speed", "2.5 GT/s PCIe");
  EXPECT_THAT(findings(), is_only("gpu-link", Severity::note, "2.5 GT/s x16", "run node"));
  set(gpu, "current_link_speed", "16.0 GT/s PCIe");
  EXPECT_THAT(findings(), is_only("gpu-link", Severity::warning, "16 GT/s x16", "reseat"));
  set(gpu_slot, "max_link_speed", "16.0 GT/s PCIe");
  EXPECT_THAT(findings(), is_only("gpu-link", Severity::note, "its slot has 16 GT/s x16", "better slot"));
  set(gpu, "current_link_width", "8");
  EXPECT_THAT(findings(), is_only("gpu-link", Severity::warning, "16 GT/s x8", gpu));
  set(gpu, "current_link_speed", "Unknown");
  EXPECT_THAT(findings(), is_only("gpu-link", Severity::note, "unknown", "lspci"));
}

TEST_F(GpuHost, AnAmdGpusLinkIsThatOfItsOwnSwitch) {
  std::filesystem::remove_all(pci_folder(gpu));
  add_bridge(gpu, 0x15, 0x16, "0x1002");
  add_bridge("0000:15:00.0", 0x16, 0x16, "0x1002");
  add_function("0000:16:00.0", "0x120000", "0x1002");
  link(pci_folder("0000:16:00.0") + "/driver", "sys/bus/pci/drivers/amdgpu");
  visible = {"0000:16:00.0"};
  EXPECT_THAT(examine("rocm").diagnostics, IsEmpty());
  set(gpu, "current_link_width", "4");
  EXPECT_THAT(examine(std::nullopt).diagnostics, is_only("gpu-link", Severity::note, "x4", gpu));
  const PciTree tree = PciTree::read();
  const PciPlace* place = tree.find(visible.front());
  EXPECT_EQ(place->function.width, 4);
  EXPECT_EQ(place->function.address, visible.front());
  EXPECT_EQ(place->bridges.size(), 3);
}

TEST_F(GpuHost, AcsIsOnOrUnknown) {
  set_acs(nic_slot, 0x1d);
  EXPECT_THAT(findings(), is_only("acs", Severity::warning, nic_slot, "in 0000:12:00.0; do setpci"));
  look_as_a_user();
  EXPECT_THAT(findings(), is_only("acs", Severity::note, "unknown", "sudo"));
}

TEST_F(GpuHost, ACircleOfCapabilitiesIsUnknown) {
  set_config(nic_slot, 0x100, {0x01, 0x00, 0x01, 0x10});
  EXPECT_THAT(findings(), is_only("acs", Severity::note, "unknown", "sudo"));
}

TEST_F(GpuHost, AGuestKeepsAcsAndNeedsAts) {
  write("proc/cpuinfo", "processor\t: 0\nflags\t\t: fpu hypervisor lahf_lm");
  EXPECT_THAT(findings(), is_only("acs", Severity::note, "host's ACS is unknown", "leave ACS on"));
  set_acs(gpu_slot, 0x5d);
  set_capability(nic, 0x0f, 0);
  EXPECT_THAT(findings(), is_only("acs", Severity::warning, "do not use ATS", "ATS_ENABLED"));
  set_capability(nic, 0x0f, 0x8000);
  EXPECT_THAT(findings(), IsEmpty());
  look_as_a_user();
  EXPECT_THAT(findings(), is_only("acs", Severity::note, "only root", "leave ACS on"));
}

TEST_F(GpuHost, AnIommuMayOnlyPassThrough) {
  link(pci_folder(nic) + "/iommu_group", "sys/kernel/iommu_groups/7");
  EXPECT_THAT(findings(), is_only("iommu", Severity::note, "unknown", "iommu=pt"));
  set(nic, "iommu_group/type", "identity");
  EXPECT_THAT(findings(), IsEmpty());
  set(nic, "iommu_group/type", "DMA-FQ");
  EXPECT_THAT(findings(), is_only("iommu", Severity::warning, "DMA-FQ", "iommu=pt"));
  link(pci_folder(nic) + "/iommu", "sys/class/iommu/smmu3.0x0000000011000000");
  EXPECT_THAT(findings(), is_only("iommu", Severity::note, "DMA-FQ", "server's guide"));
}

TEST_F(GpuHost, AGpuFarFromEveryPort) {
  ports.emplace_back(ports.front()).port = 2;
  add_gpu("0000:81:00.0");
  EXPECT_THAT(findings(), is_only("gpu-distance", Severity::warning, "on another socket", "with cuda:0"));
  visible = {};
  add_gpu("0000:21:00.0");
  EXPECT_THAT(findings(), is_only("gpu-distance", Severity::note, "another host bridge", "one PCIe switch"));
  for (const char* address : {nic, "0000:21:00.0"}) set(address, "numa_node", "-1");
  EXPECT_THAT(findings(), is_only("gpu-distance", Severity::note, "the same NUMA node", "one PCIe switch"));
  write("proc/cpuinfo", "flags\t\t: hypervisor");
  EXPECT_THAT(findings(),
              testing::Contains(is_diagnostic("gpu-distance", Severity::note, "unknown", "layout")));
  visible = {"0000:ee:00.0"};
  EXPECT_THAT(findings(), is_only("gpu-distance", Severity::note, "unknown", "/sys"));
}

TEST_F(GpuHost, GpusWithOneFindingShareIt) {
  add_gpu("0000:81:00.0");
  add_gpu("0000:82:00.0");
  EXPECT_THAT(findings(), ElementsAre(testing::Field(&Diagnostic::subject, "cuda:1, cuda:2")));
  EXPECT_THAT(examine("cuda:0").diagnostics, IsEmpty());
}

}  // namespace
}  // namespace rdmabench::doctor
