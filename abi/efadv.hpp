#pragma once

// The bits of efadv_device_attr::device_caps that came after rdma-core 28; see verbs.hpp.

#include <infiniband/efadv.h>

#include <cstdint>

namespace efa_abi {

constexpr uint32_t sets_rnr_retry = 1 << 1;
constexpr uint32_t can_write = 1 << 3;

}  // namespace efa_abi
