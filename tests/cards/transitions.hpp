// MODIFY_QP and QUERY_QP: the states of a QP, and the attributes that each change of state takes.
#pragma once

#include "tests/cards/card.hpp"

namespace cards {

// Throws a Refusal, and then has changed nothing.
void change_qp(Card& card, Qp& qp, ib_uverbs_modify_qp change);
void describe_qp(const Qp& qp, ib_uverbs_query_qp_resp& description);

// Throws a Refusal for an address that the kernel would not take, in a QP or an address handle.
void check_path(const Port& port, const Path& path);

}  // namespace cards
