#include "tests/cards/xrc.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "tests/cards/delivery.hpp"

namespace cards {
namespace {

bool is_found(Card& card, uint32_t station, Leg leg, const Domain& domain, uint32_t qp_number = 0) {
  const Header header{.destination_qp = qp_number, .leg = leg, .last_leg = {.admission = {.domain = domain}}};
  Buffer nothing;
  return card.ask(station, header, {}, nothing).kind == Answer::Kind::done;
}

bool is_open_anywhere(Card& card, const Domain& domain) {
  for (uint32_t station = 1; station <= Fabric::last_station; ++station)
    if (is_found(card, station, Leg::find_domain, domain)) return true;
  return false;
}

}  // namespace

const Xrcd& open_domain(Card& card, Context& context, const ib_uverbs_open_xrcd& input) {
  if ((card.model.attributes.device_cap_flags & IBV_DEVICE_XRC) == 0)
    refuse(EOPNOTSUPP, "this card has no XRC");
  auto xrcd = card.xrcds.draft(context);
  xrcd->domain = {.inode = uint64_t{card.fabric.station()} << 32 | xrcd->handle};
  if (const auto descriptor = static_cast<int>(input.fd); descriptor != -1) {
    struct stat status{};
    if (fstat(descriptor, &status) != 0)
      forbid(EBADF, "an XRC domain's descriptor {} is not open", descriptor);
    xrcd->domain = {status.st_dev, status.st_ino};
    if ((input.oflags & O_CREAT) == 0 && !is_open_anywhere(card, xrcd->domain))
      refuse(EAGAIN, "a file has no XRC domain, and O_CREAT is not given");
    if ((input.oflags & O_EXCL) != 0 && is_open_anywhere(card, xrcd->domain))
      refuse(EINVAL, "a file has an XRC domain already, and O_EXCL is given");
    xrcd->inode_holder = open(fmt::format("/proc/self/fd/{}", descriptor).c_str(), O_PATH | O_CLOEXEC);
    if (xrcd->inode_holder < 0) refuse(errno, "an XRC domain's file cannot be opened through /proc");
  }
  return card.xrcds.add(std::move(xrcd));
}

void check_shared_qp(Card& card, const Xrcd& xrcd, uint32_t qp_number) {
  if (!is_found(card, card.fabric.station_of(qp_number), Leg::find_shared_qp, xrcd.domain, qp_number))
    refuse(EINVAL, "the XRC domain has no receiving QP {:#x}", qp_number);
}

Answer send_in_legs(Card& card, Header header, Bytes payload, Buffer& fetched) {
  const uint32_t qp_station = card.fabric.station_of(header.destination_qp);
  Buffer nothing;
  header.leg = Leg::admit;
  header.last_leg = card.ask(qp_station, header, {}, nothing);
  if (header.last_leg.kind != Answer::Kind::done) return header.last_leg;
  header.leg = Leg::deliver;
  header.last_leg = card.ask(card.fabric.station_of(header.srq_number), header, payload, fetched);
  if (header.last_leg.kind == Answer::Kind::none) {
    note("QP {:#x} names SRQ {:#x}, which no live process has", header.source_qp, header.srq_number);
    header.last_leg = {.kind = Answer::Kind::refused, .status = IBV_WC_REM_INV_REQ_ERR};
  }
  header.leg = Leg::settle;
  card.ask(qp_station, header, {}, nothing);
  return header.last_leg;
}

Answer deliver_to_srq(Card& card, const Admission& admission, const Header& header, Bytes payload,
                      Buffer& fetched) {
  Srq* srq = card.srqs.find(header.srq_number);
  if (srq == nullptr || !srq->xrcd || srq->xrcd->domain != admission.domain) {
    return reject(header.destination_qp, IBV_WC_REM_INV_REQ_ERR,
                  fmt::format("a request for SRQ {:#x}, which {}", header.srq_number,
                              srq == nullptr ? "does not exist" : "is not in its XRC domain"));
  }
  const Target target{.qp_number = header.destination_qp,
                      .admission = admission,
                      .pd = srq->pd.get(),
                      .cq = srq->cq.get(),
                      .srq = srq,
                      .receives = srq->ring.get(),
                      .user_index = srq->user_index,
                      .creating_thread = srq->creating_thread};
  return deliver(card, target, header, payload, fetched);
}

Answer answer_search(const Card& card, const Header& header) {
  const Domain& domain = header.last_leg.admission.domain;
  const Qp* qp = card.qps.find(header.destination_qp);
  const bool is_here =
      header.leg == Leg::find_domain
          ? std::ranges::any_of(card.xrcds.all(),
                                [&](const auto& entry) { return entry.second->domain == domain; })
          : qp != nullptr && qp->service == Service::xrc_recv && qp->domain == domain;
  return {.kind = is_here ? Answer::Kind::done : Answer::Kind::none};
}

}  // namespace cards
