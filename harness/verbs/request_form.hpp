#pragma once

#include "harness/verbs/qp_group.hpp"

namespace rdmabench {

// What all the requests of a QP have in common, so that a way of posting can be compiled for just that.
struct RequestForm {
  // How the payload is attached. `any` looks at each request, also for its opcode.
  enum Data { one_sge, inlined, sge_list, any };
  // Where the destination is: in the QP, in `wr.ud`, or in a CarriedDestination.
  enum Target { connected, datagram, carried };

  ibv_wr_opcode opcode = IBV_WR_SEND;
  Data data = any;
  Target target = connected;

  constexpr ibv_wr_opcode opcode_of(const ibv_send_wr& request) const {
    return data == any ? request.opcode : opcode;
  }
};

template <ibv_wr_opcode opcode, RequestForm::Target target, typename Make>
auto make_for_payload(const QpSpec& sender, Make make) {
  if (sender.mixed) return make.template operator()<RequestForm{.target = target}>();
  if (sender.sges != 1) return make.template operator()<RequestForm{opcode, RequestForm::sge_list, target}>();
  return sender.inline_bytes > 0
             ? make.template operator()<RequestForm{opcode, RequestForm::inlined, target}>()
             : make.template operator()<RequestForm{opcode, RequestForm::one_sge, target}>();
}

// Returns `make<form>()` for the form of this QP's requests. Their target is that one, unless they are UD's.
template <RequestForm::Target target = RequestForm::connected, typename Make>
auto make_for_form(const QpSpec& sender, Make make) {
  if (sender.operations.empty()) return make.template operator()<RequestForm{}>();
  const bool datagram = target == RequestForm::connected && !sender.transport->connected;
  switch (*sender.operations.begin()) {
    case Op::write:
      return make_for_payload<IBV_WR_RDMA_WRITE, target>(sender, make);
    case Op::read:
      return make_for_payload<IBV_WR_RDMA_READ, target>(sender, make);
    case Op::send:
      return datagram ? make_for_payload<IBV_WR_SEND, RequestForm::datagram>(sender, make)
                      : make_for_payload<IBV_WR_SEND, target>(sender, make);
    case Op::write_imm:
      return make_for_payload<IBV_WR_RDMA_WRITE_WITH_IMM, target>(sender, make);
    case Op::send_imm:
      return datagram ? make_for_payload<IBV_WR_SEND_WITH_IMM, RequestForm::datagram>(sender, make)
                      : make_for_payload<IBV_WR_SEND_WITH_IMM, target>(sender, make);
    case Op::fetch_add:
      return make_for_payload<IBV_WR_ATOMIC_FETCH_AND_ADD, target>(sender, make);
    case Op::compare_swap:
      break;
  }
  return make_for_payload<IBV_WR_ATOMIC_CMP_AND_SWP, target>(sender, make);
}

}  // namespace rdmabench
