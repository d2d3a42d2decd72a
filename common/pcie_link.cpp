#include "common/pcie_link.hpp"

#include <fmt/format.h>

#include <cstdlib>

namespace rdmabench {

std::optional<PcieLink> PcieLink::of(const std::optional<std::string>& speed, std::optional<uint64_t> width) {
  const PcieLink link{std::strtod(speed.value_or("").c_str(), nullptr), width.value_or(0)};
  return link.gigatransfers > 0 && link.lanes > 0 && link.lanes <= 32 ? std::optional(link) : std::nullopt;
}

double PcieLink::bits_per_second() const {
  const double coding = gigatransfers < 8 ? 0.8 : gigatransfers < 64 ? 128.0 / 130 : 242.0 / 256;
  return gigatransfers * 1e9 * coding * static_cast<double>(lanes);
}

std::string PcieLink::text() const {
  return fmt::format("{:g} GT/s x{}", gigatransfers, lanes);
}

}  // namespace rdmabench
