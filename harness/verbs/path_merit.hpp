#pragma once

#include <string>
#include <vector>

#include "harness/verbs/survey.hpp"

namespace rdmabench {

// "mlx5_0 port 1".
std::string name_of_port(const DeviceInfo& port);

// By those names, the caller's first.
using PortPair = std::pair<std::string, std::string>;

bool can_talk(const PortSurvey& one, const PortSurvey& other);
bool has_routable_address(const PortSurvey& port);

// 0 if unknown.
double speed_of(const PortSurvey& port);

// How good a pair of ports looks. It is compared member by member, so the order is the order of importance.
// A shared subnet comes after the speed: management ports have one, and routed rails do not.
struct PathMerit {
  bool can_talk = true;
  bool untried = true;
  bool hardware = false;
  bool routable = true;
  bool unused = true;
  double speed = 0;
  bool on_subnet = false;
  int route_bits = -1;  // the prefix of the caller's best route to the other, through its own port
  bool namesake = false;
  double own_speed = 0;

  auto operator<=>(const PathMerit&) const = default;
};

// All but `unused` and `own_speed`, which depend on the end that chooses.
PathMerit merit_of_path(const PortSurvey& from, const PortSurvey& to, bool is_remote, const GidTable& routes,
                        const std::vector<PortPair>& unreachable);

// Names each merit that set the winner above some other port.
std::string explain_merit(const PathMerit& best, const std::vector<PathMerit>& all);

}  // namespace rdmabench
