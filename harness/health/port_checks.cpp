#include <fmt/format.h>

#include <filesystem>

#include "common/pci_tree.hpp"
#include "common/pcie_link.hpp"
#include "common/sysfs.hpp"
#include "harness/health/checks.hpp"
#include "harness/health/pci_bus.hpp"
#include "harness/verbs/capabilities.hpp"

namespace rdmabench {
namespace {

constexpr int full_mtu = 4096;

std::optional<Diagnostic> check_pcie_training(const HostView& /*host*/, const DeviceInfo& port) {
  if (!port.pcie) return std::nullopt;
  const auto now = PcieLink::of(port.pcie->speed, port.pcie->width);
  const auto best = PcieLink::of(port.pcie->max_speed, port.pcie->max_width);
  if (!now || !best || now->bits_per_second() >= best->bits_per_second()) return std::nullopt;
  return Diagnostic{
      .check = "pcie-link",
      .seen = fmt::format("its PCIe link runs at {}, and the card can do {}", now->text(), best->text()),
      .matters = "that lowers its bandwidth and message rate",
      .fix = fmt::format("reseat the card, or move it to a slot with {}; 'lspci -vv -s {}' shows the link",
                         best->text(), shell_word(port.pcie->address.value_or("ADDRESS")))};
}

// A PCIe switch on the way to the CPU may have a slower link than the card's own.
std::optional<Diagnostic> check_pcie_rate(const HostView& host, const DeviceInfo& port) {
  if (!port.pcie) return std::nullopt;
  auto slowest = PcieLink::of(port.pcie->speed, port.pcie->width);
  if (!slowest) return std::nullopt;
  std::string address = port.pcie->address.value_or("ADDRESS");
  const std::string function =
      port.kind == "simulated" ? pci_folder(address) : host.folder_of(port) + "/device";
  std::error_code ignored;
  for (auto bridge = std::filesystem::canonical(function, ignored).parent_path(); bridge.has_relative_path();
       bridge = bridge.parent_path()) {
    const auto link =
        PcieLink::of(read_text(bridge / "current_link_speed"), read_number(bridge / "current_link_width"));
    if (!link || link->bits_per_second() >= slowest->bits_per_second() || is_emulated_bridge(bridge))
      continue;
    slowest = link;
    address = bridge.filename();
  }
  const double port_rate = port.link.data_rate().value_or(0);
  if (slowest->bits_per_second() >= port_rate) return std::nullopt;
  return Diagnostic{
      .check = "pcie-rate",
      .seen = fmt::format("the PCIe link at {} ({}) carries at most {:.0f} Gb/s, and the port {:.0f} Gb/s",
                          address, slowest->text(), slowest->bits_per_second() / 1e9, port_rate / 1e9),
      .matters = "no benchmark can reach the line rate",
      .fix = fmt::format("move the card to a faster or wider slot; 'lspci -vv -s {}' shows the link",
                         shell_word(address))};
}

std::optional<Diagnostic> check_mtu(const HostView& /*host*/, const DeviceInfo& port) {
  if (port.mtu == 0 || port.mtu >= full_mtu || port.link.protocol == "efa") return std::nullopt;
  return Diagnostic{.check = "mtu",
                    .severity = port.kind == "simulated" ? Severity::note : Severity::warning,
                    .seen = fmt::format("its MTU is {}, not {}", port.mtu, full_mtu),
                    .matters = "large messages need more packets, which lowers their bandwidth",
                    .fix = how_to_raise_mtu(port)};
}

std::optional<Diagnostic> check_bond(const HostView& /*host*/, const DeviceInfo& port) {
  const auto members = port.link.bond_members;
  if (!members) return std::nullopt;
  return Diagnostic{
      .check = "bond",
      .severity = Severity::note,
      .seen = fmt::format("it is on a bond of {} links", *members),
      .matters = fmt::format("a QP stays on one link, so one QP reaches 1/{} of the bond's rate", *members),
      .fix = fmt::format("leave --qps at its default, which for bandwidth is {} here",
                         qps_to_fill_link(0, *members, Op::write))};
}

std::optional<Diagnostic> check_nearby_cpus(const HostView& host, const DeviceInfo& port) {
  if (!port.numa_node || !host.topology.cpus_on(port.numa_node).empty()) return std::nullopt;
  return Diagnostic{
      .check = "cpu-distance",
      .seen = fmt::format("it is on NUMA node {}, where this process may use no CPU", *port.numa_node),
      .matters = "every doorbell and completion crosses between sockets, which adds latency",
      .fix = fmt::format("start rdmabench under 'numactl --cpunodebind={}', or widen the job's CPU set",
                         *port.numa_node)};
}

}  // namespace

std::string how_to_raise_mtu(const DeviceInfo& port) {
  if (port.link.protocol == "infiniband")
    return "raise the MTU of the switch's port, and of the partition in the subnet manager's settings";
  return fmt::format("run 'ip link set dev {} mtu 4200', if the switches and the peer accept jumbo frames",
                     shell_word(port.netdev.value_or("NETDEV")));
}

Diagnostics check_port(const HostView& host, const DeviceInfo& port) {
  Diagnostics diagnostics;
  for (const auto check : {check_pcie_training, check_pcie_rate, check_mtu, check_bond, check_nearby_cpus}) {
    auto diagnostic = check(host, port);
    if (!diagnostic) continue;
    diagnostic->subject = fmt::format("{} port {}", port.name, port.port);
    diagnostics.push_back(std::move(*diagnostic));
  }
  return diagnostics;
}

}  // namespace rdmabench
