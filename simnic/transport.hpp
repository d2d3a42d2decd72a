// The transports. An ibv_qp_type cannot name them, since SRD and DC are both IBV_QPT_DRIVER.
#pragma once

#include <cstdint>

namespace simnic {

enum class Transport : uint8_t { rc, uc, ud, srd, dc, xrc };

// DC and XRC have a kind of QP for each direction. An XRC SRQ has a QP that the program never sees, through
// which senders find its RECVs, CQ and PD.
enum class QpRole : uint8_t { both, initiator, target, xrc_srq };

constexpr bool is_reliable(Transport transport) {
  return transport != Transport::uc && transport != Transport::ud;
}

constexpr bool has_qkey(Transport transport) {
  return transport == Transport::ud || transport == Transport::srd;
}

// Each request names its destination.
constexpr bool is_connectionless(Transport transport) {
  return has_qkey(transport) || transport == Transport::dc;
}

}  // namespace simnic
