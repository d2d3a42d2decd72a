#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <map>
#include <string>

#include "harness/health/checks.hpp"
#include "harness/verbs/survey.hpp"
#include "tests/unit/common/scratch_folder.hpp"

namespace rdmabench {

// A kind of card, with the files that its driver has.
struct Card {
  std::string name;
  std::string driver;
  std::string protocol;
  double gigabits = 100;
  int mtu = 4096;
  std::string pcie_speed = "8.0 GT/s PCIe";
  std::string pcie_width = "16";
  bool has_board_id = false;
};

inline const Card hdr_card{"mlx5_0", "mlx5_core", "infiniband", 200, 4096, "16.0 GT/s PCIe", "16", true};
inline const Card roce_card{"mlx5_1", "mlx5_core", "roce", 100, 1024, "8.0 GT/s PCIe", "16", true};
// Old kernels spell the speed differently.
inline const Card roce_v1_card{"mlx4_0", "mlx4_core", "roce", 40, 4096, "8 GT/s", "8", true};
inline const Card e810_card{"irdma1", "ice", "roce", 100, 1024, "16.0 GT/s PCIe", "16"};
inline const Card iwarp_card{"qedr0", "qede", "iwarp", 10, 1024, "8.0 GT/s PCIe", "8"};

// /sys, /proc and /dev of a healthy host with two NUMA nodes, under the current folder.
class MadeUpHost : public Files {
 protected:
  static constexpr const char* bridge = "sys/devices/pci0000:3a/0000:3a:00.0";
  static inline const std::string function = std::string(bridge) + "/0000:3b:00.0";

  MadeUpHost() {
    set_memlock("unlimited");
    write("proc/self/status", "Name:\trdmabench\nVmPin:\t       0 kB\nCapEff:\t0000000000000000");
    write("proc/self/cgroup", "0::/jobs/7");
    write("proc/meminfo", "HugePages_Total:     512\nHugePages_Free:      512");
    write("sys/fs/cgroup/jobs/7/cpu.max", "max 100000");
    write("sys/devices/system/clocksource/clocksource0/current_clocksource", "tsc");
    for (const char* cpu : {"0", "1", "2", "3"}) set_governor(cpu, "performance");
  }

  static void write(const std::filesystem::path& path, const std::string& text) {
    std::filesystem::create_directories(path.parent_path());
    put(path, text + '\n');
  }

  static void link(const std::filesystem::path& path, const std::filesystem::path& target) {
    std::filesystem::create_directories(path.parent_path());
    std::filesystem::create_directories(target);
    std::filesystem::remove(path);
    std::filesystem::create_symlink(std::filesystem::absolute(target), path);
  }

  static void set_memlock(const std::string& bytes) {
    write("proc/self/limits",
          "Max open files            1024      4096      files\nMax locked memory         " + bytes +
              "     " + bytes + "     bytes");
  }

  static void set_governor(const std::string& cpu, const std::string& governor) {
    write("sys/devices/system/cpu/cpu" + cpu + "/cpufreq/scaling_governor", governor);
  }

  static std::string folder_of(const Card& card) { return "sys/class/infiniband/" + card.name; }

  static void install(const Card& card) {
    const std::string folder = folder_of(card);
    link(folder + "/device", function);
    link(function + "/driver", "sys/bus/pci/drivers/" + card.driver);
    link(function + "/subsystem", "sys/bus/pci");
    for (const std::string which : {"/current", "/max"}) {
      write(function + which + "_link_speed", card.pcie_speed);
      write(function + which + "_link_width", card.pcie_width);
    }
    write(function + "/numa_node", "1");
    write(function + "/net/eth2/dev_port", "0");
    if (card.has_board_id) write(folder + "/board_id", "MT_0000000001");
    write(folder + "/ports/1/state", "4: ACTIVE");
    write(folder + "/ports/1/phys_state", "5: LinkUp");
    write("sys/class/infiniband_verbs/uverbs0/ibdev", card.name);
    write("dev/infiniband/uverbs0", "");
  }

  // From the files as they are now, and what the verbs would add.
  DeviceInfo port_of(const Card& card) const {
    DeviceInfo port = describe_device_at(host.root + '/' + folder_of(card), card.name, {});
    port.link = {card.protocol, card.gigabits * 1e9, 4};
    port.mtu = card.mtu;
    if (card.protocol != "infiniband") port.netdev = "eth2";
    return port;
  }

  HostView host{.root = std::filesystem::current_path(),
                .topology = {{{0, 0}, {1, 0}, {2, 1}, {3, 1}}, {0, 1}},
                .clock = {.uses_counter = true, .resolution_ns = 10, .source = "tsc"}};
};

inline void PrintTo(const Diagnostic& diagnostic, std::ostream* out) {
  *out << diagnostic.check << ": " << diagnostic.seen << "; " << diagnostic.fix;
}

inline auto is_diagnostic(const std::string& check, Severity severity, const std::string& seen,
                          const std::string& fix) {
  using testing::Field, testing::HasSubstr;
  return testing::AllOf(Field(&Diagnostic::check, check), Field(&Diagnostic::severity, severity),
                        Field(&Diagnostic::seen, HasSubstr(seen)), Field(&Diagnostic::fix, HasSubstr(fix)));
}

inline auto is_only(const std::string& check, Severity severity, const std::string& seen,
                    const std::string& fix) {
  return testing::ElementsAre(is_diagnostic(check, severity, seen, fix));
}

}  // namespace rdmabench
