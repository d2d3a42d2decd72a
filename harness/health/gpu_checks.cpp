#include "harness/health/gpu_checks.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "common/pcie_link.hpp"
#include "common/sysfs.hpp"
#include "common/text.hpp"
#include "common/units.hpp"
#include "harness/health/pci_bus.hpp"
#include "harness/memory/gpu.hpp"

namespace rdmabench {
namespace {

std::optional<Diagnostic> check_bar(const GpuInfo& gpu) {
  if (!gpu.bar_bytes || *gpu.bar_bytes >= std::min<uint64_t>(gpu.memory_bytes, gibibyte)) return std::nullopt;
  return Diagnostic{
      .check = "gpu-bar",
      .subject = gpu.memory,
      .seen = fmt::format("its BAR1 is {}", format_size(*gpu.bar_bytes)),
      .matters =
          "all GPU memory that is registered with a NIC must fit in BAR1, which is shared with the driver "
          "and other programs",
      .fix =
          "turn on 'Above 4G Decoding' and 'Resizable BAR' in the BIOS; where the GPU has no larger one, "
          "lower "
          "--size, --working-set or --qps"};
}

std::optional<Diagnostic> check_gpu_link(const GpuInfo& gpu, const PciPlace& place) {
  const PcieInfo& card = place.function;
  const bool has_slot =
      !place.bridges.empty() && !is_emulated_bridge(pci_folder(place.bridges.back().address.value()));
  const PcieInfo* slot = has_slot ? &place.bridges.back() : nullptr;
  const auto now = PcieLink::of(card.speed, card.width);
  const auto best = PcieLink::of(card.max_speed, card.max_width);
  const std::string address = shell_word(place.outermost);
  if (!now || !best) {
    return Diagnostic{.check = "gpu-link",
                      .severity = Severity::note,
                      .subject = gpu.memory,
                      .seen = "its PCIe link is unknown: the kernel does not show it",
                      .matters = "a link that has trained low would go unnoticed",
                      .fix = "in a virtual machine, look with 'lspci -vv' on the host"};
  }
  if (now->bits_per_second() >= best->bits_per_second()) return std::nullopt;
  const PcieLink offered = (has_slot ? PcieLink::of(slot->max_speed, slot->max_width) : best).value_or(*best);
  const bool is_narrow = now->lanes < std::min(best->lanes, offered.lanes);
  const bool is_slow = now->gigatransfers < std::min(best->gigatransfers, offered.gigatransfers);
  Diagnostic found{
      .check = "gpu-link",
      .subject = gpu.memory,
      .seen = fmt::format("its PCIe link runs at {}, and the GPU can do {}", now->text(), best->text()),
      .matters = "that lowers the bandwidth to and from its memory",
      .fix = fmt::format("reseat the GPU and its riser; 'lspci -vv -s {}' shows the link", address)};
  constexpr double fastest_at_rest = 8;
  if (is_narrow || (is_slow && now->gigatransfers > fastest_at_rest)) return found;
  found.severity = Severity::note;
  if (is_slow) {
    found.matters = "an idle GPU slows its link to save power, so whether this is a fault is unknown";
    found.fix = "run 'rdmabench run node', which measures it";
  } else {
    found.seen += fmt::format("; its slot has {}", offered.text());
    found.fix = "move it to a better slot, if the server has one";
  }
  return found;
}

// A GPU and the PCI function through which a port reaches it.
class GpuPath {
 public:
  GpuPath(const PciTree& tree, const GpuInfo& gpu, const DeviceInfo& port)
      : tree_(tree),
        gpu_(gpu),
        port_(port),
        gpu_place_(tree.find(gpu.pcie)),
        port_place_(port.data_direct_address ? tree.find(*port.data_direct_address) : tree.find(port.pcie)) {}

  std::optional<Diagnostic> check_distance(const std::vector<GpuInfo>& gpus) const {
    if (shares_switches()) return std::nullopt;
    // A guest is often shown no switch where its host has one.
    if (distance_ == PciDistance::unknown || (distance_ != PciDistance::across_sockets && is_in_guest())) {
      return Diagnostic{
          .check = "gpu-distance",
          .severity = Severity::note,
          .subject = gpu_.memory,
          .seen = fmt::format("its distance from {} is unknown", port_name()),
          .matters = "their traffic may pass through the CPU, or between sockets",
          .fix = "give a container /sys, and a virtual machine the host's PCI layout and NUMA nodes"};
    }
    const auto distance_of = [&](const GpuInfo& gpu) { return distance_between(tree_, gpu, port_); };
    const GpuInfo& nearest = gpus.empty() ? gpu_ : *std::ranges::min_element(gpus, {}, distance_of);
    // Many servers have no switch, and nothing better to offer.
    const bool could_be_better =
        distance_ == PciDistance::across_sockets || distance_of(nearest) <= PciDistance::switches;
    return Diagnostic{
        .check = "gpu-distance",
        .severity = could_be_better ? Severity::warning : Severity::note,
        .subject = gpu_.memory,
        .seen = fmt::format("relative to {}, it is {}", port_name(), describe_distance(distance_)),
        .matters =
            "their traffic passes through the CPU, which on many servers is slow, most of all for reads "
            "from the GPU",
        .fix = distance_of(nearest) < distance_
                   ? fmt::format("use that port with {}, which is nearer, or fit a NIC beside this GPU",
                                 nearest.memory)
                   : "fit the NIC and the GPU under one PCIe switch, or at least on one socket"};
  }

  std::optional<Diagnostic> check_acs() const {
    if (gpu_place_ == nullptr || port_place_ == nullptr) return std::nullopt;
    std::vector<std::string> redirecting;
    bool all_were_read = true;
    for (const std::string& bridge : bridges_crossed()) {
      const auto redirects = redirects_peer_traffic(bridge);
      all_were_read &= redirects.has_value();
      if (redirects.value_or(false)) redirecting.push_back(bridge);
    }
    if (is_in_guest()) return check_ats(!redirecting.empty());
    if (redirecting.empty() && all_were_read) return std::nullopt;
    Diagnostic found{
        .check = "acs",
        .severity = Severity::note,
        .seen = "whether ACS is on between the GPUs and the NICs is unknown: only root may read it",
        .matters = acs_matters,
        .fix = "run 'sudo rdmabench doctor' outside any container"};
    if (redirecting.empty()) return found;
    found.subject = gpu_.memory;
    found.seen =
        fmt::format("ACS redirects its traffic with {}, at {}", port_name(), fmt::join(redirecting, " and "));
    if (port_.data_direct_address) {
      found.fix = "compare with the server maker's ACS settings for data-direct, which leave some of it on";
      return found;
    }
    found.severity = Severity::warning;
    found.fix = fmt::format(
        "unless this host runs guests, turn ACS off in the BIOS, or until the next boot with 'for b in {}; "
        "do setpci "
        "-s $b ECAP_ACS+0x6.w=0000; done'",
        fmt::join(redirecting, " "));
    return found;
  }

  // It is the NIC that makes the requests, so its domain counts.
  std::optional<Diagnostic> check_iommu() const {
    if (port_place_ == nullptr || is_in_guest()) return std::nullopt;
    const std::string folder = pci_folder(port_address());
    if (!read_link_name(folder + "/iommu_group")) return std::nullopt;
    const auto domain = read_text(folder + "/iommu_group/type");
    if (domain == "identity") return std::nullopt;
    Diagnostic found{
        .check = "iommu",
        .seen =
            fmt::format("the IOMMU translates the NICs' addresses (their domain is {})", domain.value_or("")),
        .matters =
            "traffic with a GPU must then go up to the CPU, and can be slow or end in protection errors",
        .fix = "boot with 'iommu=pt' on the kernel's command line"};
    if (!domain) {
      found.severity = Severity::note;
      found.seen = "the IOMMU is on, and whether it translates the NICs' addresses is unknown";
    } else if (read_link_name(folder + "/iommu").value_or("").starts_with("smmu")) {
      found.severity = Severity::note;
      found.fix =
          "follow the server's guide: some Arm servers need it, and others want 'iommu.passthrough=1'";
    }
    return found;
  }

 private:
  static constexpr const char* acs_matters =
      "ACS sends traffic between devices up to the CPU and back, which slows it or makes it fail";

  bool shares_switches() const { return distance_ <= PciDistance::switches; }
  std::string port_name() const { return fmt::format("{} port {}", port_.name, port_.port); }
  const std::string& port_address() const { return port_place_->function.address.value(); }

  // Traffic that passes through the CPU anyway has nothing to lose, so then there are none.
  std::vector<std::string> bridges_crossed() const {
    std::vector<std::string> addresses;
    if (!shares_switches()) return addresses;
    const size_t all = gpu_place_->bridges.size() + port_place_->bridges.size();
    const size_t common = (all - bridges_between(*gpu_place_, *port_place_)) / 2;
    for (const PciPlace* place : {gpu_place_, port_place_}) {
      for (const PcieInfo& bridge : std::span(place->bridges).subspan(common))
        addresses.push_back(bridge.address.value());
    }
    return addresses;
  }

  // Only x86 has a flag for it.
  bool is_in_guest() const {
    const auto flags = split(read_field(host_root() + "/proc/cpuinfo", "flags").value_or(""), ' ');
    return std::ranges::count(flags, "hypervisor") > 0 ||
           std::ranges::any_of(port_place_->bridges, [](const PcieInfo& bridge) {
             return is_emulated_bridge(pci_folder(bridge.address.value()));
           });
  }

  // A guest's devices are kept apart by ACS, which it may not even see. Only translated requests get past.
  std::optional<Diagnostic> check_ats(bool acs_is_seen) const {
    const auto ats = uses_ats(port_address());
    if (ats.value_or(false)) return std::nullopt;
    return Diagnostic{
        .check = "acs",
        .severity = ats && acs_is_seen ? Severity::warning : Severity::note,
        .seen = fmt::format("this is a virtual machine, {}, and {}",
                            acs_is_seen ? "with ACS on" : "whose host's ACS is unknown",
                            ats ? "its NICs do not use ATS" : "only root may read whether its NICs use ATS"),
        .matters = acs_matters,
        .fix =
            "leave ACS on, and have the host turn on ATS in each NIC, as with 'mlxconfig -d DEVICE set "
            "ATS_ENABLED=true', and direct translated traffic in its switches"};
  }

  const PciTree& tree_;
  const GpuInfo& gpu_;
  const DeviceInfo& port_;
  const PciPlace* gpu_place_;
  const PciPlace* port_place_;
  PciDistance distance_ = distance_between(gpu_place_, port_place_);
};

Diagnostics those_found(std::initializer_list<std::optional<Diagnostic>> outcomes) {
  Diagnostics diagnostics;
  for (const auto& outcome : outcomes) {
    if (outcome) diagnostics.push_back(*outcome);
  }
  return diagnostics;
}

}  // namespace

Diagnostics check_gpu(const PciTree& tree, const GpuInfo& gpu) {
  const PciPlace* place = tree.find(gpu.pcie);
  return those_found({check_bar(gpu), place != nullptr ? check_gpu_link(gpu, *place) : std::nullopt});
}

Diagnostics check_gpu_path(const PciTree& tree, const GpuInfo& gpu, const DeviceInfo& port,
                           const std::vector<GpuInfo>& gpus) {
  const GpuPath path(tree, gpu, port);
  return those_found({path.check_distance(gpus), path.check_acs(), path.check_iommu()});
}

}  // namespace rdmabench
