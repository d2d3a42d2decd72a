#include "tools/characterize/ceilings.hpp"

#include <fmt/format.h>

#include "common/pcie_link.hpp"
#include "common/text.hpp"
#include "harness/run/overhead.hpp"
#include "tools/characterize/findings.hpp"

namespace rdmabench::characterize {
namespace {

std::optional<double> pcie_bits_per_second(const std::optional<std::string>& speed,
                                           std::optional<uint64_t> lanes) {
  const auto link = PcieLink::of(speed, lanes);
  return link ? std::optional(link->bits_per_second()) : std::nullopt;
}

std::optional<double> slot_of(const DeviceInfo& device) {
  return device.pcie ? pcie_bits_per_second(device.pcie->speed, device.pcie->width) : std::nullopt;
}

std::optional<double> lower_of(std::optional<double> one, std::optional<double> other) {
  return one && other ? std::min(one, other) : one ? one : other;
}

double share_of_ceiling(double amount, std::optional<double> ceiling) {
  return ceiling.value_or(0) > 0 ? amount / *ceiling : 0;
}

}  // namespace

std::optional<double> link_ceiling(const Ends& ends) {
  return lower_of(ends.device.link.data_rate(), ends.peer_device.link.data_rate());
}

std::optional<double> pcie_ceiling(const Ends& ends) {
  return lower_of(slot_of(ends.device), slot_of(ends.peer_device));
}

std::optional<double> last_thread_gain(const Sweep& threads) {
  const std::vector<double> rates =
      undisturbed_values(threads.curve(Statistic::ops_per_second), Better::higher);
  if (rates.size() < 2) return std::nullopt;
  return rates.back() / rates[rates.size() - 2];
}

Bottleneck judge_bottleneck(const Ends& ends, const Trial& peak, std::optional<double> thread_gain) {
  // Headers take up to a tenth of a link, and up to a quarter of PCIe.
  constexpr double fills_link = 0.87;
  constexpr double fills_pcie = 0.72;
  constexpr double still_scaling = 1.3;

  const double carried = peak.value(Statistic::bits_per_second);
  const double of_link = share_of_ceiling(carried, link_ceiling(ends));
  const double of_pcie = share_of_ceiling(carried, pcie_ceiling(ends));
  // Loopback on a real NIC bypasses the link, and can outrun it.
  if (of_link >= fills_link && of_link < 1.02)
    return {"link", fmt::format("the link, of which it fills {:.0f}%", 100 * of_link)};
  if (of_pcie >= fills_pcie)
    return {"pcie", fmt::format("PCIe, of which it fills {:.0f}% before headers", 100 * of_pcie)};

  if (ends.device.kind == "software") return {"cpu", "the CPU, which does a software device's work"};
  Metrics overhead = peak.result.overhead;
  const double sender = overhead["sender_busy_share"].value_or(0);
  const double receiver = overhead["receiver_busy_share"].value_or(0);
  if (std::max(sender, receiver) >= cpu_bound_share) {
    const char* threads =
        !thread_gain ? ""
        : thread_gain >= still_scaling
            ? ", and the last doubling of threads still gained"
            : "; more threads add little, so they may share a core or wait on their doorbells";
    return {"cpu", fmt::format("the CPU{}: a {} thread was busy for {:.0f}% of the time{}",
                               ends.device.kind == "simulated" ? ", which also does the simulating" : "",
                               sender >= receiver ? "sending" : "receiving", 100 * std::max(sender, receiver),
                               threads)};
  }
  const std::string waited =
      fmt::format("the sending threads kept up for {:.0f}% of the time", 100 * (1 - sender));
  if (thread_gain >= still_scaling) {
    return {"unknown", fmt::format("too few QPs or requests in flight: {}, yet the last doubling of threads "
                                   "gave {:.1f} times as much",
                                   waited, *thread_gain)};
  }
  return {"nic", fmt::format("{}: no ceiling is near, and {}",
                             ends.device.kind == "simulated" ? "the simulated NIC"
                                                             : "the NIC itself, or the path beyond it",
                             waited)};
}

std::vector<std::string> describe_narrow_slots(const Ends& ends) {
  std::vector<std::string> sentences;
  for (const auto& [device, port] : {std::pair{&ends.device, &ends.own}, {&ends.peer_device, &ends.peer}}) {
    const auto has = slot_of(*device);
    if (!has) continue;
    const auto could = pcie_bits_per_second(device->pcie->max_speed, device->pcie->max_width);
    if (could <= has) continue;
    add_once(sentences,
             fmt::format("The PCIe link of {} runs at {}, and the card can take {}: try another slot.",
                         port->name, format_bits(*has), format_bits(*could)));
  }
  return sentences;
}

}  // namespace rdmabench::characterize
