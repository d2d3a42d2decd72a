#include "tools/doctor/access.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "common/sysfs.hpp"
#include "common/text.hpp"

namespace rdmabench::doctor {
namespace {

bool is_there(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

// The modules that add RDMA to the Ethernet drivers that are loaded.
std::vector<std::string> missing_modules(const std::string& root) {
  static const std::map<std::string, std::string> companions = {
      {"mlx5_core", "mlx5_ib"}, {"mlx4_core", "mlx4_ib"}, {"ice", "irdma"},     {"i40e", "irdma"},
      {"bnxt_en", "bnxt_re"},   {"qede", "qedr"},         {"cxgb4", "iw_cxgb4"}};
  std::vector<std::string> modules;
  for (const std::string& netdev : list_folder(root + "/sys/class/net")) {
    const auto driver = read_link_name(fmt::format("{}/sys/class/net/{}/device/driver", root, netdev));
    if (driver && companions.contains(*driver)) add_once(modules, companions.at(*driver));
  }
  return modules;
}

Diagnostic no_device(const std::string& root) {
  const auto modules = missing_modules(root);
  const std::string fix =
      modules.empty()
          ? "run 'modprobe ib_uverbs' and load the NIC's driver. Without a NIC, 'rdma link add rxe0 type "
            "rxe netdev NETDEV' makes a software device, and '-d sim' needs nothing"
          : fmt::format("run 'modprobe -a ib_uverbs {}'", fmt::join(modules, " "));
  if (!is_there(root + "/sys/class/infiniband")) {
    return {.check = "kernel-support",
            .seen = "the kernel has no RDMA support loaded: there is no /sys/class/infiniband",
            .matters = "no RDMA device can be used",
            .fix = fix};
  }
  return {.check = "no-device",
          .seen = "the kernel has no RDMA device, or none in this network namespace",
          .matters = "there is nothing to measure",
          .fix = fix};
}

std::optional<std::string> device_file_of(const std::string& device, const std::string& root) {
  const std::string folder = root + "/sys/class/infiniband_verbs/";
  for (const std::string& name : list_folder(folder)) {
    if (read_text(folder + name + "/ibdev") == device) return "/dev/infiniband/" + name;
  }
  return std::nullopt;
}

// For a device that the kernel has and libibverbs does not list, or cannot open.
Diagnostic out_of_reach(const std::string& device, const std::string& root, const std::string& refusal) {
  const auto file = device_file_of(device, root);
  Diagnostic diagnostic{.subject = device, .matters = "no program can open the device"};
  const auto found = [&](const char* check, std::string seen, std::string fix) {
    diagnostic.check = check;
    diagnostic.seen = std::move(seen);
    diagnostic.fix = std::move(fix);
    return diagnostic;
  };
  if (!file)
    return found("kernel-support", "the kernel does not offer it to programs", "run 'modprobe ib_uverbs'");
  if (!is_there(root + *file)) {
    return found(
        "device-file", fmt::format("its device file, {}, is missing", *file),
        "in a container, pass it in with 'docker run --device /dev/infiniband'; else run 'udevadm trigger'");
  }
  if (access((root + *file).c_str(), R_OK | W_OK) != 0) {
    return found("permission", fmt::format("this user may not read and write {}", *file),
                 fmt::format("run 'chmod a+rw {}', or join the group that owns it", shell_word(*file)));
  }
  if (!refusal.empty()) {
    return found("permission", refusal.substr(0, refusal.find(';')),
                 "in a container, allow it with 'docker run --device /dev/infiniband'; else see dmesg");
  }
  const auto driver = read_link_name(fmt::format("{}/sys/class/infiniband/{}/device/driver", root, device));
  return found(
      "provider",
      fmt::format("libibverbs has no provider library for {}", driver ? "its driver, " + *driver : "it"),
      "run 'apt install ibverbs-providers' or 'dnf install libibverbs', or install the vendor's");
}

// What to call the port's interface in a command. A port that is down may have no GID to tell.
std::string interface_of(const PortSurvey& port, const std::string& folder) {
  const auto own = list_folder(folder + "/device/net");
  if (own.size() == 1) return shell_word(own.front());
  if (const auto parent = read_text(folder + "/parent")) return shell_word(*parent);
  return port.gids.empty() || port.gids.front().netdev.empty() ? "NETDEV"
                                                               : shell_word(port.gids.front().netdev);
}

Diagnostic inactive_port(const PortSurvey& port, const std::string& folder) {
  // These read "2: INIT" and "3: Disabled".
  const auto word_in = [&](const char* file) {
    return split(read_text(fmt::format("{}/ports/{}/{}", folder, port.info.port, file)).value_or(""), ':')
        .back();
  };
  const std::string state = word_in("state");
  const std::string physical = word_in("phys_state");
  if (port.protocol() == "infiniband" && (state == "INIT" || state == "ARMED")) {
    return {.check = "subnet-manager",
            .seen = "its link is up, but no subnet manager has configured it",
            .matters = "it has no address or routes, so it carries nothing",
            .fix = "run 'systemctl start opensm' on one host of the fabric, or enable the switch's own"};
  }
  return {.check = "port-down",
          .seen = state.empty() || physical.empty()
                      ? port.problem.substr(0, port.problem.find(';'))
                      : fmt::format("its state is {}, and its physical state {}", state, physical),
          .matters = "it carries nothing",
          .fix = is_ethernet(port.protocol())
                     ? fmt::format("run 'ip link set dev {} up', and check the cable and the switch's port",
                                   interface_of(port, folder))
                 : physical == "Disabled" ? fmt::format("run 'ibportstate -C {0} -P {1} -D 0 {1} enable'",
                                                        shell_word(port.info.name), port.info.port)
                                          : "check the cable, and that the switch's port is enabled"};
}

Diagnostic without_address(const PortSurvey& port, const std::string& folder) {
  return {.check = "no-gid",
          .seen = port.protocol() == "iwarp" ? "its interface has no IP address"
                  : port.gids.empty()        ? "its GID table is empty"
                                             : "its GIDs are all on interfaces in another network namespace",
          .matters = "without a GID, no QP can be connected",
          .fix = fmt::format(
              "run 'ip addr add ADDRESS/BITS dev {}'; in a container, use the host's network ('docker run "
              "--network host'), or a macvlan or SR-IOV interface on the NIC",
              interface_of(port, folder))};
}

Diagnostic unusable_port(const PortSurvey& port, const std::string& root) {
  // Only an open device tells its protocol.
  if (port.protocol().empty()) return out_of_reach(port.info.name, root, port.problem);
  if (port.manages_nvswitches) {
    return {.check = "nvswitch-port",
            .subject = port.info.name,
            .seen = "it manages this host's NVSwitches",
            .matters = "it reaches no other host, so runs leave it out",
            .fix = "measure the ports of the fabric"};
  }
  const std::string folder = root + "/sys/class/infiniband/" + port.info.name;
  Diagnostic diagnostic = port.problem.empty() ? without_address(port, folder) : inactive_port(port, folder);
  diagnostic.subject = fmt::format("{} port {}", port.info.name, port.info.port);
  return diagnostic;
}

}  // namespace

bool is_wanted(const DeviceInfo& port, const PortRequest& request) {
  return (request.devices.empty() || std::ranges::count(request.devices, port.name) > 0) &&
         std::ranges::count(request.excluded, port.name) == 0 &&
         (request.ports.empty() || std::ranges::count(request.ports, port.port) > 0);
}

Diagnostics check_access(const Survey& survey, const PortRequest& request, const std::string& root) {
  Diagnostics diagnostics;
  bool any_usable = false;
  for (const PortSurvey& port : survey.ports) {
    if (!is_wanted(port.info, request)) continue;
    const bool usable = problem_with(port).empty();
    if (!usable) diagnostics.push_back(unusable_port(port, root));
    any_usable |= usable;
  }
  const auto in_kernel = list_folder(root + "/sys/class/infiniband");
  for (const std::string& name : in_kernel) {
    const auto is_this = [&](const PortSurvey& port) { return port.info.name == name; };
    if (std::ranges::none_of(survey.ports, is_this) &&
        is_wanted({.name = name}, {.devices = request.devices, .excluded = request.excluded}))
      diagnostics.push_back(out_of_reach(name, root, ""));
  }
  if (survey.ports.empty() && in_kernel.empty()) diagnostics.push_back(no_device(root));
  // A run needs every port that its flags name.
  const bool has_choice = any_usable && request.port_count() == 1;
  for (Diagnostic& diagnostic : diagnostics)
    diagnostic.severity = has_choice ? Severity::note : Severity::error;
  return diagnostics;
}

}  // namespace rdmabench::doctor
