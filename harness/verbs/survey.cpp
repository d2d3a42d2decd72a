#include "harness/verbs/survey.hpp"

#include <endian.h>
#include <fmt/format.h>

#include <filesystem>
#include <map>
#include <span>

#include <fstream>
#include <sstream>
#include "common/error.hpp"
#include "common/pci_tree.hpp"
#include "common/sysfs.hpp"
#include "common/text.hpp"
#include "harness/verbs/gid_table.hpp"
#include "harness/verbs/mlx5/library.hpp"

namespace rdmabench {
namespace {

class DeviceList {
 public:
  DeviceList() : list_(ibv_get_device_list(&count_)), error_(errno) {}
  DeviceList(const DeviceList&) = delete;
  DeviceList& operator=(const DeviceList&) = delete;
  ~DeviceList() {
    if (list_ != nullptr) ibv_free_device_list(list_);
  }

  std::span<ibv_device*> devices() const {
    return {list_, list_ == nullptr ? 0 : static_cast<size_t>(count_)};
  }

  std::string why_empty() const {
    if (list_ == nullptr && error_ != ENOSYS)
      return "libibverbs cannot list the devices: " + error_text(error_);
    if (list_folder("/sys/class/infiniband").empty()) {
      return list_ == nullptr ? "the kernel has no RDMA support loaded; load ib_uverbs and the NIC's driver"
                              : "the kernel has no RDMA device; load the NIC's RDMA driver, such as mlx5_ib";
    }
    if (list_folder("/dev/infiniband").empty()) {
      return "the kernel has RDMA devices but /dev/infiniband is empty; load ib_uverbs, or pass that folder "
             "into the container";
    }
    return "libibverbs has no provider for the kernel's RDMA devices; install ibverbs-providers";
  }

 private:
  int count_ = 0;
  ibv_device** list_;
  int error_;
};

std::optional<std::string> driver_of(const std::string& folder, const ibv_device_attr& device) {
  constexpr uint32_t rxe_vendor = 0xffffff;
  constexpr uint32_t siw_vendor = 0x626d74;
  if (device.vendor_id == siw_vendor) return "siw";
  if (device.vendor_id == rxe_vendor || read_text(folder + "/node_desc") == "rxe") return "rdma_rxe";
  return read_link_name(folder + "/device/driver");
}

std::optional<std::string> pci_id_of(const std::string& function) {
  const auto vendor = read_text(function + "/vendor");
  const auto device = read_text(function + "/device");
  if (!vendor || !device || !vendor->starts_with("0x") || !device->starts_with("0x")) return std::nullopt;
  return vendor->substr(2) + ':' + device->substr(2);
}

// A virtual function has none until its administrator gives it one.
std::optional<std::string> guid_text(uint64_t guid) {
  if (guid == 0) return std::nullopt;
  return fmt::format("{:04x}:{:04x}:{:04x}:{:04x}", guid >> 48, guid >> 32 & 0xffff, guid >> 16 & 0xffff,
                     guid & 0xffff);
}

void locate_on_bus(DeviceInfo& info, const std::string& folder) {
  const std::string function = folder + "/device";
  if (read_link_name(function + "/subsystem") == "pci")
    info.pcie = read_pcie_link(function, read_link_name(function));
  if (const auto node = read_number(function + "/numa_node")) info.numa_node = static_cast<int>(*node);
}

// Of the GID that the port would use, since the first in its table may be another namespace's.
std::string netdev_of(const PortSurvey& survey) {
  const auto best = best_gid(survey.reach(), {});
  return best ? best->gid.netdev : "";
}

void add_ethernet_rate(LinkInfo& link, const PortSurvey& survey, const Network& network) {
  const auto members = network.bond_members(netdev_of(survey), survey.info.name);
  if (members.empty()) {
    if (survey.netdev_bits_per_second) link.bits_per_second = survey.netdev_bits_per_second;
    return;
  }
  link.bits_per_second = 0;
  for (const std::string& member : members)
    *link.bits_per_second += network.bits_per_second(member).value_or(0);
  if (members.size() > 1) link.bond_members = members.size();
}

LinkInfo link_of(const std::string& folder, const ibv_port_attr& port, const PortSurvey& survey,
                 const Network& network) {
  LinkInfo link = survey.info.link;
  // Software devices invent a speed.
  if (survey.info.kind == "software") return link;
  link.lanes = lanes_of_width(port.active_width);
  if (const auto lane = lane_bits_per_second(port.active_speed); lane && link.lanes) {
    link.bits_per_second = *lane * *link.lanes;
  }
  if (survey.info.kind != "hardware") return link;
  // The newest speeds do not fit active_speed, and on Ethernet the kernel only approximates it.
  const auto gigabits = read_number(fmt::format("{}/ports/{}/rate", folder, survey.info.port));
  if (gigabits) link.bits_per_second = static_cast<double>(*gigabits) * 1e9;
  if (is_ethernet(link.protocol)) add_ethernet_rate(link, survey, network);
  if (const auto share = share_left_by_line_coding(port.active_speed);
      share && link.bits_per_second && link.protocol == "infiniband") {
    link.data_bits_per_second = *link.bits_per_second * *share;
  }
  return link;
}

// HGX servers have InfiniBand functions that reach only the host's NVSwitches. Only root may read the mark.
bool manages_nvswitches(const std::string& folder) {
  std::ostringstream data;
  data << std::ifstream(folder + "/device/vpd", std::ios::binary).rdbuf();
  return data.view().find("SW_MNG") != std::string_view::npos;
}

std::string problem_of(const ibv_port_attr& port, const PortSurvey& survey) {
  if (survey.manages_nvswitches) return "it reaches only this host's NVSwitches; choose a port of the fabric";
  if (port.state == IBV_PORT_INIT && survey.protocol() == "infiniband") {
    return "it is waiting for a subnet manager; start opensm, or the switch's own";
  }
  if (port.state != IBV_PORT_ACTIVE) {
    return fmt::format("it is {}; check the cable, and that its interface is up",
                       ibv_port_state_str(port.state));
  }
  return "";
}

PortSurvey survey_port(ibv_context* context, DeviceInfo info, int number, const Network& network) {
  info.port = number;
  ibv_port_attr port{};
  if (const int error = ibv_query_port(context, number, &port))
    return {.info = std::move(info), .problem = "it cannot be queried: " + verb_error(error)};
  return describe_port(context->device->ibdev_path, std::move(info), context->device->transport_type, port,
                       read_gid_table(context, number, port), network);
}

// Of the kernel's drivers, only efa leaves its transport unspecified.
const char* protocol_of(ibv_transport_type transport, const ibv_port_attr& port) {
  if (transport == IBV_TRANSPORT_IWARP) return "iwarp";
  if (transport == IBV_TRANSPORT_UNSPECIFIED) return "efa";
  return port.link_layer == IBV_LINK_LAYER_ETHERNET ? "roce" : "infiniband";
}

std::string cannot_open(int error) {
  return fmt::format(
      "it cannot be opened: {}; {}", error_text(error),
      error == EMFILE ? "raise the limit with 'ulimit -n'" : "check the permissions in /dev/infiniband");
}

}  // namespace

PortSurvey describe_port(const std::string& folder, DeviceInfo info, ibv_transport_type transport,
                         const ibv_port_attr& port, GidTable gids, const Network& network) {
  PortSurvey survey{.info = std::move(info), .gids = std::move(gids)};
  // In a made-up server, each port of the one device is a card of its own.
  if (survey.info.kind == "simulated")
    locate_on_bus(survey.info, fmt::format("{}/ports/{}", folder, survey.info.port));
  survey.info.link.protocol = protocol_of(transport, port);
  if (survey.protocol() != "roce") {
    std::vector<std::string> netdevs = Network::netdevs_of_port(folder, survey.info.port);
    for (const Gid& gid : survey.gids) {
      if (!gid.netdev.empty()) add_once(netdevs, gid.netdev);
    }
    survey.addresses = network.addresses_on(netdevs);
    // A port that the kernel does not know has no netdev, so its folder gives its address.
    const auto stated = read_text(fmt::format("{}/ports/{}/ipoib_address", folder, survey.info.port));
    if (const auto bytes = parse_address(stated.value_or("")))
      survey.addresses.push_back({.bytes = *bytes, .type = "ip"});
  } else if (survey.info.kind != "simulated") {
    network.mark_own(survey.gids);
  }
  if (survey.info.kind != "simulated")
    survey.netdev_bits_per_second = network.bits_per_second(netdev_of(survey));
  survey.info.link = link_of(folder, port, survey, network);
  survey.info.mtu = 128 << port.active_mtu;
  if (survey.protocol() == "infiniband") {
    survey.info.lid = port.lid;
    survey.manages_nvswitches = manages_nvswitches(folder);
  }
  survey.needs_grh = survey.protocol() == "roce" || (port.flags & IBV_QPF_GRH_REQUIRED) != 0;
  survey.problem = problem_of(port, survey);
  return survey;
}

DeviceInfo describe_device_at(const std::string& folder, const std::string& name,
                              const ibv_device_attr& attributes) {
  DeviceInfo info{.name = name, .profile = read_text(folder + "/simulated_profile")};
  const std::string firmware(attributes.fw_ver, strnlen(attributes.fw_ver, sizeof attributes.fw_ver));
  if (!firmware.empty()) info.firmware = firmware;
  info.driver = info.profile ? "simnic" : driver_of(folder, attributes);
  info.board = read_text(folder + "/board_id");
  info.chip = read_text(folder + "/hca_type");
  info.pci_id = pci_id_of(folder + "/device");
  info.guid = guid_text(be64toh(attributes.node_guid));
  // Only a device that the kernel shows on a bus is called hardware.
  std::error_code ignored;
  const bool on_bus = std::filesystem::exists(folder + "/device", ignored);
  const bool software = info.driver == "siw" || info.driver == "rdma_rxe" || !on_bus;
  info.kind = info.profile ? "simulated" : software ? "software" : "hardware";
  if (info.driver) info.driver_version = read_text("/sys/module/" + *info.driver + "/version");
  if (info.kind == "hardware") locate_on_bus(info, folder);
  return info;
}

std::optional<int> lanes_of_width(int active_width) {
  static const std::map<int, int> lanes = {{1, 1}, {2, 4}, {4, 8}, {8, 12}, {16, 2}};
  const auto found = lanes.find(active_width);
  return found == lanes.end() ? std::nullopt : std::optional(found->second);
}

std::optional<double> lane_bits_per_second(int active_speed) {
  static const std::map<int, double> gigabits = {{1, 2.5}, {2, 5},   {4, 10},    {8, 10},   {16, 14},
                                                 {32, 25}, {64, 50}, {128, 100}, {256, 200}};
  const auto found = gigabits.find(active_speed);
  return found == gigabits.end() ? std::nullopt : std::optional(found->second * 1e9);
}

// SDR, DDR and QDR use 8b/10b. FDR signals at 14.0625 Gb/s with 64b/66b. FDR10 and later speeds are named
// for what is left.
std::optional<double> share_left_by_line_coding(int active_speed) {
  if (active_speed == 1 || active_speed == 2 || active_speed == 4) return 0.8;
  return active_speed == 16 ? std::optional(14.0625 * 64 / 66 / 14) : std::nullopt;
}

Survey survey_ports() {
  const DeviceList list;
  const Network network = Network::of_this_process();
  Survey survey;
  for (ibv_device* device : list.devices()) {
    const ContextHandle context(ibv_open_device(device));
    ibv_device_attr attributes{};
    const int error = context ? ibv_query_device(context.get(), &attributes) : errno;
    DeviceInfo info = describe_device_at(device->ibdev_path, ibv_get_device_name(device), attributes);
    if (!context || error != 0) {
      survey.ports.push_back({.info = info, .problem = cannot_open(error)});
      continue;
    }
    info.data_direct_address = mlx5::data_direct_address(context.get());
    for (int port = 1; port <= attributes.phys_port_cnt; ++port) {
      survey.ports.push_back(survey_port(context.get(), info, port, network));
    }
  }
  if (survey.ports.empty()) survey.why_none = list.why_empty();
  return survey;
}

ContextHandle open_device(const std::string& name) {
  const DeviceList list;
  for (ibv_device* device : list.devices()) {
    if (name != ibv_get_device_name(device)) continue;
    ContextHandle context(ibv_open_device(device));
    if (!context) throw Failure(name + ": " + cannot_open(errno));
    return context;
  }
  throw Failure(name + " is gone; see dmesg");
}

}  // namespace rdmabench
