#include "harness/verbs/port.hpp"

#include <endian.h>
#include <fmt/format.h>

#include "common/error.hpp"
#include "harness/verbs/addressing.hpp"
#include "harness/verbs/events.hpp"
#include "harness/verbs/gid_table.hpp"
#include "harness/verbs/network.hpp"
#include "harness/verbs/query_capabilities.hpp"

namespace rdmabench {

Port::Port(PortChoice choice, const std::string& host, bool wants_rdma_cm)
    : choice_(std::move(choice)),
      context_(open_device(choice_.info.name)),
      capabilities_(query_capabilities(context_.get(), choice_.info)) {
  capabilities_.name = fmt::format("{} on {}", choice_.info.name, host);
  for (const auto& [transport, classic] : capabilities_.max_inline)
    choice_.info.max_inline[transport] = capabilities_.listed_inline_limit(find_transport(transport));
  if (is_iwarp()) choice_.info.choices.emplace_back("rdma_cm: iWARP connects in no other way");
  if (!wants_rdma_cm && !is_iwarp()) return;
  try {
    cm_binding_ = std::make_unique<CmBinding>(choice_);
    // That context lasts as long as the process, so it may hold events from before this run.
    take_async_events(rdma_cm_context(), number());
    // siw's provider takes the mapping offset 0x90000 for an error, and refuses whichever queue the kernel
    // puts there. This CQ of 1 MiB comes first and covers it.
    if (choice_.info.driver == "siw")
      siw_spacer_.reset(ibv_create_cq(rdma_cm_context(), 32768, nullptr, nullptr, 0));
  } catch (const Unsupported& problem) {
    capabilities_.rdma_cm_problem =
        fmt::format("rdma_cm cannot use {}: {}", capabilities_.name, problem.what());
  }
}

uint16_t Port::index_of_pkey(uint16_t pkey) const {
  ibv_port_attr attributes{};
  ibv_query_port(context(), number(), &attributes);
  std::vector<uint16_t> table;
  for (__be16 entry = 0; table.size() < attributes.pkey_tbl_len; entry = 0) {
    ibv_query_pkey(context(), number(), static_cast<int>(table.size()), &entry);
    table.push_back(be16toh(entry));
  }
  if (const auto index = find_partition(table, pkey)) return *index;
  throw Unsupported(
      fmt::format("the port is not in partition {:#06x}; the subnet manager assigns them", pkey));
}

void Port::require_link() const {
  ibv_port_attr attributes{};
  const int error = ibv_query_port(context(), number(), &attributes);
  if (error != 0) {
    throw RunEnded(fmt::format("{} no longer answers ({}): it was removed or reset; see dmesg",
                               capabilities_.name, verb_error(error)));
  }
  if (attributes.state == IBV_PORT_ACTIVE) return;
  throw RunEnded(
      fmt::format("the link is down at port {} of {}; check the cable, the switch and the interface",
                  info().port, capabilities_.name));
}

std::string Port::addressing_advice() const {
  ibv_port_attr attributes{};
  ibv_query_port(context(), number(), &attributes);
  GidTable others = read_gid_table(context(), number(), attributes);
  if (info().kind != "simulated") Network::of_this_process().mark_own(others);
  std::erase_if(others, [&](const Gid& gid) { return !gid.visible || gid.index == info().gid_index; });
  return fmt::format(
      "check that {} can ping the peer's address{}",
      choice_.gid ? "GID " + list_gids({*choice_.gid}) : "this port",
      others.empty()
          ? ""
          : ", or choose another with --gid-index (at an agent, --peer-gid-index): " + list_gids(others));
}

}  // namespace rdmabench
