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
  std::string chip;  // empty if sysfs names neither chip nor board
  std::vector<std::string> hardware_counters;
  std::vector<std::string> device_counters;
  ibv_device_attr attributes{};  // the identity and the limits
  uint32_t largest_rdma = 0;     // a READ's or a WRITE's bytes
  uint32_t qp_bits = 0;          // of a QP's number that tell it from the others of its process
  uint32_t handle_limit = 0;     // the other objects' numbers stay below it
  bool has_clock = false;
  uint32_t completion_vectors = 0;
  Port port;
  std::unique_ptr<Driver> (*make_driver)(Card&) = nullptr;
};

std::vector<Model> all_models();

}  // namespace cards
