#include "tools/node/degraded.hpp"

#include <fmt/format.h>

#include <map>

#include "common/units.hpp"
#include "tools/node/evidence.hpp"
#include "tools/suspects/bounds.hpp"

namespace rdmabench::node {
namespace {

std::string model_of(const DeviceInfo& port) {
  return fleet::Node{.device = port}.model();
}

// Loopback does not show a link that came up slow.
void compare_links(const Layout& layout, std::vector<DegradedPart>& found) {
  std::map<std::string, std::vector<double>> rates;
  for (const DeviceInfo& port : layout.ports()) {
    if (const auto rate = fleet::line_rate_of(port)) rates[model_of(port)].push_back(*rate);
  }
  for (size_t index = 0; index < layout.ports().size(); ++index) {
    const DeviceInfo& port = layout.ports()[index];
    const auto rate = fleet::line_rate_of(port);
    const double usual = rate ? best_quarter(rates.at(model_of(port))) : 0;
    if (!rate || *rate >= usual) continue;
    found.push_back({index,
                     index,
                     {.kind = "degraded",
                      .text = fmt::format("its link runs at {}, and others of its model at {}",
                                          bits_text(*rate), bits_text(usual)),
                      .quantity = "link",
                      .metric = "bits_per_second",
                      .value = rate,
                      .best = usual}});
  }
}

// Nor does it need more of a GPU's memory than the smallest BAR shows, though a real job does.
void compare_bars(const Layout& layout, std::vector<DegradedPart>& found) {
  std::map<std::string, std::vector<double>> sizes;
  for (const GpuInfo& gpu : layout.gpus()) {
    if (gpu.bar_bytes) sizes[gpu.model].push_back(static_cast<double>(*gpu.bar_bytes));
  }
  for (const Path& path : layout.own_paths()) {
    const auto index = layout.stores()[path.from].gpu;
    if (!index || path.from != path.to || !layout.gpus()[*index].bar_bytes) continue;
    const GpuInfo& gpu = layout.gpus()[*index];
    const auto usual = static_cast<uint64_t>(best_quarter(sizes.at(gpu.model)));
    if (gpu.bar_bytes >= usual) continue;
    found.push_back(
        {layout.ports().size() + *index,
         path.port,
         {"degraded",
          fmt::format("its BAR is {}, while other GPUs of its model have {}; check Resizable BAR in the BIOS",
                      format_size(*gpu.bar_bytes), format_size(usual))}});
  }
}

// A GPU in a narrow slot has all that its link was designed for, so its paths are held against no others.
void compare_gpu_slots(const Layout& layout, std::vector<DegradedPart>& found) {
  std::map<std::string, std::vector<double>> widths;  // by model
  std::map<size_t, std::pair<size_t, double>> slots;  // a port and the lanes, by GPU
  for (const Path& path : layout.own_paths()) {
    for (const Use use : layout.uses(path)) {
      const Hop& hop = layout.hops()[use.hop];
      if (hop.kind != Hop::Kind::gpu || !hop.designed) continue;
      const size_t gpu = hop.parts.front() - layout.ports().size();
      const auto lanes = static_cast<double>(hop.designed->lanes);
      if (slots.try_emplace(gpu, path.port, lanes).second) widths[layout.gpus()[gpu].model].push_back(lanes);
    }
  }
  for (const auto& [gpu, slot] : slots) {
    const auto [port, lanes] = slot;
    const double usual = best_quarter(widths.at(layout.gpus()[gpu].model));
    if (lanes >= usual) continue;
    found.push_back({layout.ports().size() + gpu,
                     port,
                     {"degraded", fmt::format("its PCIe slot has {} lanes, while other GPUs of its model "
                                              "have {}; check the slot, and bifurcation in the BIOS",
                                              lanes, usual)}});
  }
}

}  // namespace

std::vector<DegradedPart> find_degraded_parts(const Layout& layout) {
  std::vector<DegradedPart> found;
  compare_links(layout, found);
  compare_bars(layout, found);
  compare_gpu_slots(layout, found);
  return found;
}

}  // namespace rdmabench::node
