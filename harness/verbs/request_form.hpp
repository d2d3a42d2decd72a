#pragma once

#include "harness/verbs/qp_group.hpp"

namespace rdmabench {

// What all the requests of a QP have in common, so that a way of posting can be compiled for just that.
struct RequestForm {
  // How the payload is attached. `any` looks at each request, also for its opcode.
  enum Data { one_sge, inlined, sge_list, any };

  ibv_wr_opcode opcode = IBV_WR_SEND;
  Data data = any;
  bool datagram = false;

  constexpr ibv_wr_opcode opcode_of(const ibv_send_wr& request) const {
    return data == any ? request.opcode : opcode;
  }
};

template <ibv_wr_opcode opcode, bool datagram = false, typename Make>
auto make_for_payload(const QpSpec& sender, Make make) {
  if (sender.mixed) return make.template operator()<RequestForm{.datagram = datagram}>();
  if (sender.sges != 1)
    return make.template operator()<RequestForm{opcode, RequestForm::sge_list, datagram}>();
  return sender.inline_bytes > 0
             ? make.template operator()<RequestForm{opcode, RequestForm::inlined, datagram}>()
             : make.template operator()<RequestForm{opcode, RequestForm::one_sge, datagram}>();
}

// Returns `make<form>()` for the form of this QP's requests.
template <typename Make>
auto make_for_form(const QpSpec& sender, Make make) {
  if (sender.operations.empty()) return make.template operator()<RequestForm{}>();
  const bool datagram = !sender.transport->connected;
  switch (*sender.operations.begin()) {
    case Op::write:
      return make_for_payload<IBV_WR_RDMA_WRITE>(sender, make);
    case Op::read:
      return make_for_payload<IBV_WR_RDMA_READ>(sender, make);
    case Op::send:
      return datagram ? make_for_payload<IBV_WR_SEND, true>(sender, make)
                      : make_for_payload<IBV_WR_SEND>(sender, make);
    case Op::write_imm:
      return make_for_payload<IBV_WR_RDMA_WRITE_WITH_IMM>(sender, make);
    case Op::send_imm:
      return datagram ? make_for_payload<IBV_WR_SEND_WITH_IMM, true>(sender, make)
                      : make_for_payload<IBV_WR_SEND_WITH_IMM>(sender, make);
    case Op::fetch_add:
      return make_for_payload<IBV_WR_ATOMIC_FETCH_AND_ADD>(sender, make);
    case Op::compare_swap:
      break;
  }
  return make_for_payload<IBV_WR_ATOMIC_CMP_AND_SWP>(sender, make);
}

}  // namespace rdmabench
