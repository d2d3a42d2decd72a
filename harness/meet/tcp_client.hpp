#pragma once

#include "harness/meet/meet.hpp"

namespace rdmabench {

std::unique_ptr<Rendezvous> meet_over_tcp(const std::vector<std::string>& peers, const MeetOptions& options);

}  // namespace rdmabench
