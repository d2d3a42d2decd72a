#pragma once

#include <optional>
#include <string>

namespace rdmabench {

// What a card's maker has written in its PCI Vital Product Data (VPD).
struct VitalProductData {
  std::optional<std::string> product;
  std::optional<std::string> part_number;
};

// From the PCI function's folder in sysfs. Only root may read that file, and a virtual function has none.
VitalProductData read_vital_product_data(const std::string& function);

}  // namespace rdmabench
