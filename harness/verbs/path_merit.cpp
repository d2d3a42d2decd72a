#include "harness/verbs/path_merit.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace rdmabench {
namespace {

// A link-local address proves nothing, and nor does InfiniBand's default prefix, which looks like one.
bool is_routable(const Gid& gid) {
  return gid.visible && !gid.is_link_local();
}

bool have_common_subnet(const GidTable& own, const GidTable& others) {
  return std::ranges::any_of(own, [&](const Gid& gid) {
    return is_routable(gid) && std::ranges::any_of(others, [&](const Gid& other) {
             return other.visible && on_subnet_of(gid, other);
           });
  });
}

int longest_route(const PortSurvey& from, const PortSurvey& to, const GidTable& routes) {
  int longest = -1;
  for (const Gid& route : routes) {
    const auto leaves_by = [&](const Gid& gid) { return gid.visible && gid.netdev == route.netdev; };
    const auto leads_to = [&](const Gid& gid) {
      return is_routable(gid) && gid.is_ipv4() == route.is_ipv4() && on_subnet_of(route, gid);
    };
    if (std::ranges::any_of(from.reach(), leaves_by) && std::ranges::any_of(to.reach(), leads_to))
      longest = std::max(longest, route.prefix_bits.value_or(0));
  }
  return longest;
}

}  // namespace

std::string name_of_port(const DeviceInfo& port) {
  return fmt::format("{} port {}", port.name, port.port);
}

bool can_talk(const PortSurvey& one, const PortSurvey& other) {
  return one.protocol() == other.protocol() &&
         (one.info.kind == "simulated") == (other.info.kind == "simulated");
}

bool has_routable_address(const PortSurvey& port) {
  return !is_ethernet(port.protocol()) || std::ranges::any_of(port.reach(), is_routable);
}

double speed_of(const PortSurvey& port) {
  return port.info.link.bits_per_second.value_or(port.netdev_bits_per_second.value_or(0));
}

PathMerit merit_of_path(const PortSurvey& from, const PortSurvey& to, bool is_remote, const GidTable& routes,
                        const std::vector<PortPair>& unreachable) {
  const PortPair names(name_of_port(from.info), name_of_port(to.info));
  const bool on_subnet =
      have_common_subnet(from.gids, to.gids) || have_common_subnet(from.addresses, to.addresses);
  // Each trial may take seconds, so a port that has failed twice gets no more, but for one on its own subnet.
  const bool is_given_up =
      !on_subnet && (std::ranges::count(unreachable, names.first, &PortPair::first) >= 2 ||
                     std::ranges::count(unreachable, names.second, &PortPair::second) >= 2);
  return {.can_talk = can_talk(from, to),
          .untried = !is_given_up && std::ranges::count(unreachable, names) == 0,
          .hardware = from.info.kind == "hardware" && to.info.kind == "hardware",
          .routable = !is_remote || (has_routable_address(from) && has_routable_address(to)),
          .speed = std::min(speed_of(from), speed_of(to)),
          .on_subnet = on_subnet,
          .route_bits = longest_route(from, to, routes),
          .namesake = names.first == names.second};
}

std::string explain_merit(const PathMerit& best, const std::vector<PathMerit>& all) {
  std::string why = "active";
  const auto note = [&](auto PathMerit::* member, const char* reason) {
    if (std::ranges::any_of(all, [&](const PathMerit& other) { return other.*member < best.*member; }))
      why += std::string(", ") + reason;
  };
  note(&PathMerit::can_talk, "of the peer's kind");
  note(&PathMerit::untried, "not found to be cut off");
  note(&PathMerit::hardware, "hardware");
  note(&PathMerit::routable, "with a routable address");
  note(&PathMerit::unused, "not in use already");
  note(&PathMerit::own_speed, "faster");
  note(&PathMerit::on_subnet, "on the peer's subnet");
  if (!best.on_subnet) note(&PathMerit::route_bits, "routed to the peer");
  note(&PathMerit::namesake, "named like the peer's");
  return fmt::format("{}; the first such of {}", why, all.size());
}

}  // namespace rdmabench
