#include "harness/health/pci_bus.hpp"

#include <linux/pci_regs.h>

#include <fstream>

#include "common/pci_tree.hpp"
#include "common/sysfs.hpp"

namespace rdmabench {
namespace {

std::optional<std::string> gpu_kind_at(const std::string& folder, const std::optional<std::string>& driver) {
  const std::string code = read_text(folder + "/class").value_or("");
  const bool is_display = code.starts_with("0x03");
  const bool is_accelerator = code.starts_with("0x12");
  if ((!is_display && !is_accelerator) || driver == "vfio-pci") return std::nullopt;
  const auto vendor = read_text(folder + "/vendor");
  if (vendor == "0x10de" && is_display) return "cuda";
  // Old servers have a VGA chip of ATI's for their console.
  if (vendor == "0x1002" && (driver == "amdgpu" || !code.starts_with("0x0300"))) return "rocm";
  // No maker has that number, which the simulated NIC gives to its made-up parts.
  if (driver == "sim-gpu" || vendor == "0x0000") return "sim-gpu";
  return std::nullopt;
}

// The control register of one of the function's extended capabilities; 0 if it lacks that one.
std::optional<uint32_t> read_control(const std::string& address, uint32_t capability, uint32_t offset) {
  std::ifstream file;
  // Each word that is read is a transaction on the bus.
  file.rdbuf()->pubsetbuf(nullptr, 0);
  file.open(pci_folder(address) + "/config", std::ios::binary);
  const auto read = [&](uint32_t at, int bytes) -> std::optional<uint32_t> {
    std::string text(bytes, '\0');
    if (!file.seekg(at).read(text.data(), bytes)) return std::nullopt;
    uint32_t value = 0;
    for (int index = 0; index < bytes; ++index)
      value |= uint32_t{static_cast<uint8_t>(text[index])} << (8 * index);
    return value;
  };
  uint32_t at = PCI_CFG_SPACE_SIZE;
  // A broken list may lead in a circle.
  for (int left = PCI_CFG_SPACE_EXP_SIZE / 8; left > 0; --left) {
    const auto header = read(at, 4);
    if (!header || *header == UINT32_MAX) break;
    if (PCI_EXT_CAP_ID(*header) == capability) return read(at + offset, 2);
    at = PCI_EXT_CAP_NEXT(*header);
    if (at < PCI_CFG_SPACE_SIZE) return 0;
  }
  return std::nullopt;
}

}  // namespace

std::vector<BusGpu> gpus_on_bus() {
  std::vector<BusGpu> gpus;
  for (const std::string& address : list_folder(pci_folder(""))) {
    const auto driver = read_link_name(pci_folder(address) + "/driver");
    if (const auto kind = gpu_kind_at(pci_folder(address), driver)) gpus.push_back({address, *kind, driver});
  }
  return gpus;
}

bool is_emulated_bridge(const std::filesystem::path& folder) {
  const std::string vendor = read_text(folder / "vendor").value_or("");
  const std::string model = vendor + ':' + read_text(folder / "device").value_or("");
  // QEMU's own, VMware's, and the old Intel and TI chips that QEMU imitates.
  return vendor == "0x1b36" || vendor == "0x15ad" || model == "0x8086:0x3420" || model == "0x104c:0x8232" ||
         model == "0x104c:0x8233";
}

// Linux goes by these three bits when it decides whether two devices reach each other directly.
std::optional<bool> redirects_peer_traffic(const std::string& bridge) {
  const auto control = read_control(bridge, PCI_EXT_CAP_ID_ACS, PCI_ACS_CTRL);
  return control ? std::optional((*control & (PCI_ACS_RR | PCI_ACS_CR | PCI_ACS_EC)) != 0) : std::nullopt;
}

std::optional<bool> uses_ats(const std::string& function) {
  const auto control = read_control(function, PCI_EXT_CAP_ID_ATS, PCI_ATS_CTRL);
  return control ? std::optional((*control & PCI_ATS_CTRL_ENABLE) != 0) : std::nullopt;
}

}  // namespace rdmabench
