// What tells one card from another. A new card adds its models to all_models().
#pragma once

#include <infiniband/verbs.h>

#include <memory>
#include <string>
#include <vector>

#include "tests/cards/port.hpp"

namespace cards {

struct Card;
class Driver;

struct Model {
  std::string name;  // as on-card takes it
  std::string device;
  std::string kernel_module;
  int driver_abi = 0;
  uint16_t pci_vendor = 0;
  std::array<uint64_t, 3> firmware{};
  std::string chip;
  std::vector<std::string> hardware_counters;
  ibv_device_attr attributes{};  // the identity and the limits
  uint32_t completion_vectors = 0;
  Port port;
  std::unique_ptr<Driver> (*make_driver)(Card&) = nullptr;
};

std::vector<Model> all_models();

}  // namespace cards
