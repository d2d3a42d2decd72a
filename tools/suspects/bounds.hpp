#pragma once

#include <optional>
#include <vector>

#include "common/criteria.hpp"
#include "tools/suspects/readings.hpp"

namespace rdmabench::fleet {

// What PCIe's headers leave, with payloads of 128 bytes.
constexpr double usable_share_of_pcie = 0.8;

// What a model must reach whatever its other nodes do, since a uniformly bad fleet has no outliers.
struct Bound {
  double value = 0;
  std::optional<std::string> given;  // the user's limit, as it was written
  double capacity = 0;               // otherwise what the link carries
  bool is_pcie = false;              // the card's PCIe link carries less than its port
};

// Nothing for a software device, which makes its rate up.
std::optional<double> line_rate_of(const DeviceInfo& device);

// The user's strictest limit on the quantity, or else the share of the fastest link between two of the
// members' hosts that healthy NICs reach.
std::optional<Bound> bound_for(const Nodes& nodes, const Readings& readings, const Group& members,
                               const Quantity& quantity, const std::vector<AbsoluteLimit>& limits);

// Throws UsageError for a limit that a scan of these nodes cannot apply.
void check_limits(const Nodes& nodes, const std::vector<Quantity>& quantities,
                  const std::vector<AbsoluteLimit>& limits);

}  // namespace rdmabench::fleet
