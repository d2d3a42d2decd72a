#pragma once

#include "harness/control/address.hpp"
#include "harness/control/meet.hpp"

namespace rdmabench {

std::unique_ptr<Rendezvous> meet_through_registry(const Address& registry,
                                                  const std::vector<std::string>& names,
                                                  const MeetOptions& options);

}  // namespace rdmabench
