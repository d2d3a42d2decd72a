// XRC's domains, and the requests that name an SRQ in one. Processes on a fabric share a domain by its file.
//
// An XRC_RECV QP lives until its own process drops its last handle. Another process can open it, but neither
// keeps it alive nor changes it. The mlx5 provider of rdma-core 44 and 65 crashes in ibv_destroy_qp on a QP
// from ibv_open_qp, as it frees a doorbell record that it never made. Closing the device drops such a handle.
#pragma once

#include "tests/cards/card.hpp"

namespace cards {

// The caller holds a CardLock for these three. The first two may throw a Refusal.
const Xrcd& open_domain(Card& card, Context& context, const ib_uverbs_open_xrcd& input);
void check_shared_qp(Card& card, const Xrcd& xrcd, uint32_t qp_number);
// For a request whose SRQ is not in the process that has the responder's QP.
Answer send_in_legs(Card& card, Header header, Bytes payload, Buffer& fetched);

// These two are the responder's.
Answer deliver_to_srq(Card& card, const Admission& admission, const Header& header, Bytes payload,
                      Buffer& fetched);
Answer answer_search(const Card& card, const Header& header);

}  // namespace cards
