// write-card-sysfs FOLDER: writes, for each model, the files that a process on that card sees as
// /sys/class/infiniband*, and as /dev/infiniband. The build runs it, so that on-card has nothing to clean up.

#include <fmt/format.h>

#include <filesystem>
#include <fstream>
#include <span>

#include "tests/cards/model.hpp"

namespace cards {
namespace {

namespace fs = std::filesystem;

void put(const fs::path& file, const std::string& text) {
  fs::create_directories(file.parent_path());
  std::ofstream stream;
  stream.exceptions(std::ios::failbit | std::ios::badbit);
  stream.open(file);
  stream << text << '\n' << std::flush;
}

// The link is relative, so that the build folder can move.
void link_folder(const fs::path& link, const fs::path& target) {
  fs::create_directories(link.parent_path());
  fs::create_directories(target);
  fs::create_directory_symlink(
      target.parent_path().lexically_relative(link.parent_path()) / target.filename(), link);
}

std::string in_groups(std::span<const uint8_t> bytes) {
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += 2)
    text += fmt::format("{}{:02x}{:02x}", at == 0 ? "" : ":", bytes[at], bytes[at + 1]);
  return text;
}

// An identifier, the read-only fields and the end tag, as the PCI specification lays them out.
std::string vital_product_data() {
  const auto resource = [](char tag, const std::string& data) {
    return std::string{tag, static_cast<char>(data.size()), '\0'} + data;
  };
  return resource('\x82', "Emulated card, not a NIC  ") + resource('\x90', "EC\002A1PN\016EMULATED-PN   ") +
         '\x78';
}

// libibverbs chooses the provider by the modalias.
void write_pci_function(const Model& model, const fs::path& root, const fs::path& function) {
  const uint32_t part = model.attributes.vendor_part_id;
  put(function / "modalias",
      fmt::format("pci:v{0:08X}d{1:08X}sv{0:08X}sd00000007bc02sc{2}i00", model.pci_vendor, part,
                  model.port.link == Link::infiniband ? "07" : "00"));
  put(function / "vendor", fmt::format("{:#06x}", model.pci_vendor));
  put(function / "device", fmt::format("{:#06x}", part));
  if (!model.chip.empty()) put(function / "vpd", vital_product_data());
  put(function / "numa_node", "0");
  for (const fs::path& end : {function, function.parent_path()}) {
    for (const std::string kind : {"current", "max"}) {
      put(end / (kind + "_link_speed"), "16.0 GT/s PCIe");
      put(end / (kind + "_link_width"), "16");
    }
  }
  link_folder(function / "subsystem", root / "sys/bus/pci");
  link_folder(function / "driver", root / "sys/bus/pci/drivers" / model.kernel_module);
}

void write_counters(const fs::path& owner, const std::vector<std::string>& names) {
  for (const std::string& name : names) put(owner / "hw_counters" / name, "0");
  if (!names.empty()) put(owner / "hw_counters/lifespan", "10");
}

void write_port(const Model& model, const fs::path& folder) {
  const Port& port = model.port;
  put(folder / "state", "4: ACTIVE");
  put(folder / "phys_state", "5: LinkUp");
  const bool is_efa = port.link == Link::efa;
  put(folder / "rate", is_efa ? "100 Gb/sec (4X EDR)" : "200 Gb/sec (4X HDR)");
  put(folder / "link_layer", is_efa ? "Unknown" : port.is_roce() ? "Ethernet" : "InfiniBand");
  put(folder / "lid", fmt::format("{:#x}", port.lid()));
  for (size_t index = 0; index < port.gid_table_length; ++index) {
    const std::string name = std::to_string(index);
    const GidEntry entry = index < port.gid_count() ? port.gid(index) : GidEntry{};
    put(folder / "gids" / name, in_groups(entry.gid));
    if (index >= port.gid_count()) continue;
    put(folder / "gid_attrs/types" / name, entry.is_roce_v2 ? "RoCE v2" : "IB/RoCE v1");
    if (port.is_roce()) put(folder / "gid_attrs/ndevs" / name, "lo");
  }
  for (size_t index = 0; index < port.pkey_table_length; ++index)
    put(folder / "pkeys" / std::to_string(index), index == 0 ? "0xffff" : "0x0000");
  write_counters(folder, model.hardware_counters);
  // These come from InfiniBand's performance agent, which an EFA lacks.
  if (is_efa) return;
  for (const char* counter :
       {"symbol_error", "link_downed", "link_error_recovery", "port_rcv_errors", "port_xmit_discards",
        "port_xmit_wait", "port_xmit_data", "port_rcv_data", "port_xmit_packets", "port_rcv_packets"})
    put(folder / "counters" / counter, "0");
}

void write_tree(const Model& model, const fs::path& root) {
  const fs::path function = root / "sys/devices/pci0000:40/0000:40:01.1/0000:41:00.0";
  const fs::path device = function / "infiniband" / model.device;
  write_pci_function(model, root, function);
  link_folder(root / "sys/class/infiniband" / model.device, device);
  link_folder(device / "device", function);
  const Gid first_gid = model.port.gid(0).gid;
  for (const char* name : {"node_guid", "sys_image_guid"})
    put(device / name, in_groups(std::span(first_gid).last(8)));
  put(device / "node_type", model.port.link == Link::efa ? "7: unspecified" : "1: CA");
  put(device / "node_desc", "emulated " + model.device);
  if (model.chip.empty()) {
    put(device / "fw_ver", "");
  } else {
    put(device / "fw_ver", fmt::format("{}.{}.{}", model.firmware[0], model.firmware[1], model.firmware[2]));
    put(device / "hca_type", model.chip);
    put(device / "board_id", "EMULATED_NOT_A_NIC");
  }
  write_counters(device, model.device_counters);
  write_port(model, device / "ports/1");

  const fs::path verbs = root / "sys/class/infiniband_verbs";
  put(verbs / "abi_version", std::to_string(IB_USER_VERBS_ABI_VERSION));
  put(verbs / "uverbs0/abi_version", std::to_string(model.driver_abi));
  put(verbs / "uverbs0/ibdev", model.device);
  link_folder(verbs / "uverbs0/device", function);
  // libibverbs wants a character device with the number that sysfs gives, and /dev/null is 1:3.
  put(verbs / "uverbs0/dev", "1:3");
  fs::create_directories(root / "dev/infiniband");
  fs::create_symlink("/dev/null", root / "dev/infiniband/uverbs0");
}

}  // namespace
}  // namespace cards

int main(int count, char** words) try {
  if (count != 2) {
    std::fputs("usage: write-card-sysfs FOLDER\n", stderr);
    return 2;
  }
  for (const cards::Model& model : cards::all_models()) {
    const auto root = std::filesystem::absolute(words[1]) / model.name;
    std::filesystem::remove_all(root);
    cards::write_tree(model, root);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "write-card-sysfs: %s\n", error.what());
  return 1;
}
