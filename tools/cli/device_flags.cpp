#include "tools/cli/device_flags.hpp"

#include <fmt/format.h>

#include <algorithm>
#include "common/error.hpp"
#include "common/text.hpp"
#include "tools/cli/simulator.hpp"

namespace rdmabench {

void DeviceFlags::add_to(Flags& flags) {
  flags.list(
      "-d,--device", "NAME[,NAME]",
      "the RDMA device (default: the fastest); ^NAME excludes one, and sim[:PROFILE] is the simulated NIC",
      [this](const std::string& text) { take_devices(text); });
  flags.list("-i,--ib-port", "N[,N]", "the port of that device (default: an active one)",
             [this](const std::string& text) { take_ports(text); });
  flags.value("-x,--gid-index", "N", "the GID index (default: the best one for reaching the peer)",
              [this](const std::string& text) { take_gid_index(text); });
}

void DeviceFlags::add_twins_to(Flags& flags) {
  flags.list("--peer-device", "NAME[,NAME]",
             "--device for the other end; without --peer it names a second card in this host",
             [this](const std::string& text) { take_devices(text); });
  flags.list("--peer-ib-port", "N[,N]", "--ib-port for the other end",
             [this](const std::string& text) { take_ports(text); });
  flags.value("--peer-gid-index", "N", "--gid-index for the other end",
              [this](const std::string& text) { take_gid_index(text); });
  add_address_to(flags, "choose the other end's port and GID by this IP address");
}

void DeviceFlags::add_address_to(Flags& flags, const std::string& help) {
  flags.value("--data-address", "IP", help, [this](const std::string& text) {
    if (!parse_address(text))
      throw UsageError(fmt::format("'{}' is not an IPv4 or IPv6 address; give it in numbers", text));
    request.address = text;
  });
}

void DeviceFlags::take_devices(const std::string& text) {
  // As in NCCL_IB_HCA, one ^ serves the whole list.
  if (text.starts_with('^')) {
    for (const std::string& name : split(text, ','))
      request.excluded.push_back(name.substr(name.starts_with('^') ? 1 : 0));
    if (std::ranges::any_of(request.excluded, &std::string::empty))
      throw UsageError("a name is empty; 'rdmabench list devices' shows this host's");
    return;
  }
  if (!text.starts_with("sim:") && text.find('^') != std::string::npos)
    throw UsageError("name the devices to use, or after ^ those to leave out, but not both");
  // A profile is a path, which may have commas.
  if (text.starts_with("sim:")) {
    profile = text.substr(4);
    if (profile->empty())
      throw UsageError("'sim:' names no profile; 'rdmabench list profiles' shows the built-in ones");
  }
  request.devices = profile ? std::vector<std::string>{"sim"} : split(text, ',');
  simulated = request.devices.front() == "sim";
  for (std::string& name : request.devices) {
    if (name.empty()) throw UsageError("a name is empty; 'rdmabench list devices' shows this host's");
    if ((name == "sim") != simulated || name.starts_with("sim:")) {
      throw UsageError(
          "the simulated NIC takes the place of all others; for two ports, give a profile 'ports' and use -i "
          "1,2");
    }
    if (simulated) name = simulated_device;
  }
}

void DeviceFlags::take_ports(const std::string& text) {
  for (const std::string& port : split(text, ','))
    request.ports.push_back(static_cast<int>(parse_in_range(port, 1, 255)));
}

void DeviceFlags::take_gid_index(const std::string& text) {
  // An address handle has one byte for it.
  request.gid_index = parse_in_range(text, 0, 255);
}

void DeviceFlags::apply() const {
  if (simulated) switch_to_simulator(profile);
}

std::optional<std::string> registry_from_environment() {
  const char* address = std::getenv("HRD_REGISTRY_IP");
  return address == nullptr || *address == 0 ? std::nullopt : std::optional<std::string>(address);
}

}  // namespace rdmabench
