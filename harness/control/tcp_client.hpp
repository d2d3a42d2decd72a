#pragma once

#include "harness/control/meet.hpp"

namespace rdmabench {

std::unique_ptr<Rendezvous> meet_over_tcp(const std::vector<std::string>& peers, const MeetOptions& options);

}  // namespace rdmabench
