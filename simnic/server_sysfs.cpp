// The files from which hwloc and rdmabench learn a server's layout.
#include <sched.h>

#include <algorithm>
#include <array>
#include <cinttypes>
#include <cstdio>
#include <fstream>

#include "simnic/server.hpp"

namespace simnic {
namespace {

namespace fs = std::filesystem;

using Cpus = std::vector<uint32_t>;

template <class... Values>
std::string printed(const char* format, Values... values) {
  std::array<char, 128> text{};
  std::snprintf(text.data(), text.size(), format, values...);
  return text.data();
}

void put(const fs::path& path, const std::string& text, const char* ending = "\n") {
  fs::create_directories(path.parent_path());
  if (!(std::ofstream(path) << text << ending << std::flush))
    throw std::system_error(errno, std::generic_category(), "cannot write " + path.string());
}

void put_link(const fs::path& path, const fs::path& target) {
  fs::create_directories(path.parent_path());
  fs::create_symlink(target.lexically_relative(path.parent_path()), path);
}

std::string as_list(const Cpus& cpus) {
  std::string list;
  for (const uint32_t cpu : cpus) list += (list.empty() ? "" : ",") + std::to_string(cpu);
  return list;
}

std::string as_mask(const Cpus& cpus) {
  std::vector<uint32_t> words(cpus.back() / 32 + 1);
  for (const uint32_t cpu : cpus) words[cpu / 32] |= 1U << cpu % 32;
  std::string mask;
  for (const uint32_t word : words) mask.insert(0, printed(mask.empty() ? "%08x" : "%08x,", word));
  return mask;
}

// Those that this process may use, so that threads can be pinned to them. If they are too few for each socket
// to have one, the last sockets get CPUs that it may not use.
Cpus cpus_for(size_t sockets) {
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof(allowed), &allowed);
  Cpus cpus;
  for (uint32_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
  }
  while (cpus.size() < sockets) cpus.push_back(cpus.empty() ? 0 : cpus.back() + 1);
  return cpus;
}

class SysfsWriter {
 public:
  SysfsWriter(const Server& server, const fs::path& root)
      : server_(server), sys_(root / "sys"), folders_(server.size() + 1) {}

  std::vector<fs::path> write() {
    const size_t sockets = std::ranges::count(server_, Part::Kind::socket, &Part::kind);
    const Cpus all = cpus_for(sockets);
    put(sys_ / "devices/system/cpu/online", as_list(all));
    for (const char* file : {"online", "has_memory"})
      put(sys_ / "devices/system/node" / file, printed("0-%zu", sockets - 1));
    fs::create_directories(sys_ / "bus/pci/drivers/sim-gpu");
    for (const Part& socket : server_) {
      if (socket.kind != Part::Kind::socket) continue;
      socket_ = &socket;
      cpus_.assign(all.begin() + all.size() * socket.number / sockets,
                   all.begin() + all.size() * (socket.number + 1) / sockets);
      write_cpus();
      // Each slot has a host bridge of its own, as on recent Xeons.
      for (const Part& part : server_) {
        if (part.holder != socket.id) continue;
        const uint32_t bus = ++last_bus_;
        write_slot(sys_ / printed("devices/pci0000:%02x", bus), bus, 0, part);
      }
    }
    return folders_;
  }

 private:
  static constexpr uint32_t bridge_class = 0x060400;
  static constexpr uint32_t infiniband_class = 0x020700;
  static constexpr uint32_t gpu_class = 0x030200;

  void write_cpus() const {
    const fs::path node = sys_ / printed("devices/system/node/node%u", socket_->number);
    put(node / "cpulist", as_list(cpus_));
    put(node / "cpumap", as_mask(cpus_));
    for (const uint32_t cpu : cpus_) {
      const fs::path folder = sys_ / printed("devices/system/cpu/cpu%u/topology", cpu);
      put(folder / "physical_package_id", std::to_string(socket_->number));
      put(folder / "core_id", std::to_string(cpu));
      put(folder / "core_siblings", as_mask(cpus_));
      put(folder / "thread_siblings", as_mask({cpu}));
    }
  }

  // A root port or a switch's downstream port, and the part that is plugged into it.
  void write_slot(const fs::path& above, uint32_t bus, uint32_t device, const Part& part) {
    const fs::path slot = write_function(above, bus, device, bridge_class, part.trained, socket_->best);
    const uint32_t own_bus = ++last_bus_;
    const uint32_t code = part.kind == Part::Kind::port  ? infiniband_class
                          : part.kind == Part::Kind::gpu ? gpu_class
                                                         : bridge_class;
    const fs::path folder = folders_[part.id] =
        write_function(slot, own_bus, 0, code, part.trained, part.best);
    if (part.kind == Part::Kind::pcie_switch) {
      const uint32_t inner_bus = ++last_bus_;
      uint32_t slots = 0;
      for (const Part& held : server_) {
        if (held.holder == part.id) write_slot(folder, inner_bus, slots++, held);
      }
      write_bridge_header(folder, own_bus, inner_bus);
    } else {
      put(folder / "config", std::string(header_bytes, '\0'), "");
    }
    if (part.kind == Part::Kind::gpu) write_gpu(folder, part);
    write_bridge_header(slot, bus, own_bus);
  }

  fs::path write_function(const fs::path& above, uint32_t bus, uint32_t device, uint32_t code,
                          PcieLink trained, PcieLink best) const {
    fs::path folder = above / printed("0000:%02x:%02x.0", bus, device);
    put(folder / "class", printed("0x%06x", code));
    for (const char* file : {"vendor", "device"}) put(folder / file, "0x0000");
    put(folder / "numa_node", std::to_string(socket_->number));
    put(folder / "local_cpus", as_mask(cpus_));
    for (const auto& [which, link] : {std::pair("current", trained), std::pair("max", best)}) {
      put(folder / printed("%s_link_speed", which), printed("%.1f GT/s PCIe", link.speed));
      put(folder / printed("%s_link_width", which), std::to_string(link.width));
    }
    put_link(folder / "subsystem", sys_ / "bus/pci");
    put_link(sys_ / "bus/pci/devices" / folder.filename(), folder);
    return folder;
  }

  // Once every bus below it has its number.
  void write_bridge_header(const fs::path& folder, uint32_t primary_bus, uint32_t secondary_bus) const {
    std::string header(header_bytes, '\0');
    header[0x0e] = 1;
    header[0x18] = static_cast<char>(primary_bus);
    header[0x19] = static_cast<char>(secondary_bus);
    header[0x1a] = static_cast<char>(last_bus_);
    put(folder / "config", header, "");
  }

  void write_gpu(const fs::path& folder, const Part& gpu) const {
    constexpr uint64_t prefetchable_memory = 0x14220c;
    const uint64_t start = uint64_t{gpu.id} << 40;
    put(folder / "resource", printed("0x%016" PRIx64 " 0x%016" PRIx64 " 0x%016" PRIx64, start,
                                     start + gpu.bar_bytes - 1, prefetchable_memory));
    if (gpu.down) return;
    put_link(folder / "driver", sys_ / "bus/pci/drivers/sim-gpu");
    put_link(sys_ / "bus/pci/drivers/sim-gpu" / folder.filename(), folder);
  }

  // As much of the configuration space as a user who is not root may read.
  static constexpr size_t header_bytes = 64;

  const Server& server_;
  fs::path sys_;
  std::vector<fs::path> folders_;
  const Part* socket_ = nullptr;
  Cpus cpus_;
  uint32_t last_bus_ = 0x0f;
};

}  // namespace

std::vector<fs::path> write_sysfs(const Server& server, const fs::path& root) {
  return SysfsWriter(server, root).write();
}

}  // namespace simnic
