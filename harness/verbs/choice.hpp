#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "harness/verbs/path_merit.hpp"
#include "harness/verbs/survey.hpp"

namespace rdmabench {

// What the flags say about one end. Two devices, or two ports, carry two flows at once.
struct PortRequest {
  std::vector<std::string> devices;
  std::vector<int> ports;
  std::optional<int> gid_index;
  std::optional<std::string> address;
  std::vector<std::string> excluded;  // devices

  size_t port_count() const { return std::max({devices.size(), ports.size(), size_t{1}}); }
};

// One rank's ports, and what limits the choice among them.
struct Candidates {
  std::string host;
  bool local = false;  // in the leader's process
  Survey survey;
  PortRequest offered;  // an agent's own flags: any of these, unless the leader asks for another
  GidTable routes;      // known only at the leader
  std::vector<PortPair> unreachable;  // from the rank that calls this one
};

// A port, and how it is addressed.
struct PortChoice {
  DeviceInfo info;
  std::optional<Gid> gid;
  std::optional<Gid> address;  // for rdma_cm
  bool gid_was_asked = false;
  bool needs_grh = false;
  uint64_t run_mark = 0;  // the same at every rank of a run; see PortClaim
  // For the leader alone.
  bool has_rivals = false;  // another pair of ports might reach where this one does not
  std::optional<std::string> warning;
};

// For each rank, as many ports as were asked for, chosen so that rank 0's can reach the others'. Throws
// UsageError.
std::vector<std::vector<PortChoice>> choose_ports(const std::vector<Candidates>& ranks,
                                                  const PortRequest& own, const PortRequest& peer);

// Takes those devices out of a survey, and returns the names that it had.
std::vector<std::string> exclude_devices(Survey& survey, const std::vector<std::string>& names);

// Why the port cannot be used; empty if it can.
std::string problem_with(const PortSurvey& port);

// Throws UsageError unless each device and port named is there.
void check_offer(const Survey& survey, const PortRequest& offered);

}  // namespace rdmabench
