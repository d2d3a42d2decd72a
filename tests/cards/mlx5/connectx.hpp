// A card like a ConnectX-6. None of it has been compared with a card in operation. Its sources are:
//
// - Linux 6.12.122: the masks of the QP transitions, DC's and XRC's too; the commands' checks and error
//   numbers; the sizes of rings; that ds has 6 bits, so a WQE has at most 1,008 B; 30 segments and 512 B for
//   a READ; when data is scattered to a CQE; the syndromes' numbers; and the IPv4 form of the GRH.
// - `ibv_devinfo -v` of a ConnectX-6 on InfiniBand and a ConnectX-5 on RoCE: the numbers of QPs, queue
//   entries, CQEs and READs in flight; the largest message; the GID and P_Key tables' lengths; and the MTUs.
// - The provider's manual pages: how a DCI's streams behave.
//
// These belong to the firmware, and are not confirmed: the WQE of 1,024 B that the provider is told of, and
// so its inline limits; BlueFlame registers of 512 B; which fault gives which syndrome; that data lands in
// order; DC's 16 streams and READ depth of 16; and the statuses for a wrong DC key or SRQ number.
#pragma once

#include "tests/cards/model.hpp"

namespace cards::mlx5 {

constexpr uint32_t block_size = 64;    // a send queue is made of these
constexpr uint32_t segment_size = 16;  // and a WQE of these
constexpr uint32_t largest_send_wqe = 1024;
constexpr uint32_t largest_receive_wqe = 512;
constexpr uint32_t largest_read_wqe = 512;
constexpr uint32_t largest_queue = 1U << 15;  // in blocks or RECVs
constexpr uint32_t blueflame_register_size = 512;
constexpr uint8_t log_reads_at_once = 4;
constexpr uint8_t log_most_streams = 4;  // of a DCI, in all and in error

Model connectx6(std::string name, Link link);

}  // namespace cards::mlx5
