#include "harness/verbs/choice.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include <functional>
#include <map>
#include "common/error.hpp"
#include "common/text.hpp"
#include "harness/verbs/port_claim.hpp"

namespace rdmabench {
namespace {

// What one of a rank's ports must satisfy. An empty list allows anything.
struct PortConstraints {
  PortRequest allowed;
  std::string host;
  std::string gid_flag;
};

template <typename T>
bool allows(const std::vector<T>& list, const T& value) {
  return list.empty() || std::ranges::find(list, value) != list.end();
}

template <typename T>
std::vector<T> for_port_index(const std::vector<T>& asked, size_t port_index,
                              const std::vector<T>& otherwise) {
  return asked.empty() ? otherwise : std::vector<T>{asked[std::min(port_index, asked.size() - 1)]};
}

PortConstraints constraints_for(const Candidates& rank, const PortRequest& asked, size_t port_index,
                                bool is_peer) {
  // An agent's GID index and address belong to its own choice of device.
  const PortRequest offered = asked.devices.empty() || allows(rank.offered.devices, asked.devices.front())
                                  ? rank.offered
                                  : PortRequest{};
  return {{for_port_index(asked.devices, port_index, offered.devices),
           for_port_index(asked.ports, port_index, offered.ports),
           asked.gid_index || asked.address ? asked.gid_index : offered.gid_index,
           asked.gid_index || asked.address ? asked.address : offered.address},
          rank.host,
          is_peer ? "--peer-gid-index" : "--gid-index"};
}

std::string name_of(const PortSurvey& port) {
  return name_of_port(port.info);
}

// The ports that the flags name, usable or not.
std::vector<PortSurvey> named_ports(const Survey& survey, const PortConstraints& wanted) {
  if (survey.ports.empty()) {
    throw UsageError(
        fmt::format("there is no RDMA device on {}: {}. To try rdmabench without one, use -d sim",
                    wanted.host, survey.why_none));
  }
  std::vector<PortSurvey> ports;
  std::vector<std::string> all;
  for (const PortSurvey& port : survey.ports) {
    all.push_back(name_of(port));
    if (allows(wanted.allowed.devices, port.info.name) && allows(wanted.allowed.ports, port.info.port))
      ports.push_back(port);
  }
  if (!ports.empty()) return ports;
  const auto& devices = wanted.allowed.devices;
  const auto& numbers = wanted.allowed.ports;
  throw UsageError(fmt::format("{} has no device{}{}; choose from: {}", wanted.host,
                               devices.empty() ? "" : fmt::format(" '{}'", fmt::join(devices, ",")),
                               numbers.empty() ? "" : fmt::format(" with port {}", fmt::join(numbers, ",")),
                               fmt::join(all, ", ")));
}

// Leaves in the port's tables only what the flags allow. Returns why nothing is left.
std::string narrow(PortSurvey& port, const PortConstraints& wanted) {
  if (const auto index = wanted.allowed.gid_index) {
    const auto found = std::ranges::find(port.gids, *index, &Gid::index);
    if (found == port.gids.end()) {
      return fmt::format("it has no GID {}; leave out {}, or choose from: {}", *index, wanted.gid_flag,
                         list_gids(port.gids));
    }
    found->visible = true;
    port.gids = GidTable{*found};
  }
  if (const auto& address = wanted.allowed.address) {
    const auto bytes = parse_address(*address);
    if (!bytes)
      throw UsageError(fmt::format("--data-address: '{}' is not an IPv4 or IPv6 address", *address));
    GidTable& table = port.protocol() == "roce" ? port.gids : port.addresses;
    const std::string known = list_gids(table);
    std::erase_if(table, [&](const Gid& gid) { return gid.bytes != *bytes; });
    if (table.empty())
      return fmt::format("it does not have the --data-address {}, only: {}", *address, known);
  }
  return "";
}

std::vector<PortSurvey> usable_ports(const Survey& survey, const PortConstraints& wanted) {
  std::vector<PortSurvey> usable;
  std::vector<std::string> problems;
  for (PortSurvey& port : named_ports(survey, wanted)) {
    std::string problem = port.problem.empty() && !port.reach().empty() ? narrow(port, wanted) : "";
    if (problem.empty()) problem = problem_with(port);
    problems.push_back(name_of(port) + ": " + problem);
    if (problem.empty()) usable.push_back(std::move(port));
  }
  if (!usable.empty()) return usable;
  const bool named_nothing = wanted.allowed.devices.empty() && !wanted.allowed.gid_index;
  throw UsageError(fmt::format("no port can be used on {}. {}{}", wanted.host, fmt::join(problems, ". "),
                               named_nothing ? ". To try rdmabench without one, use -d sim" : ""));
}

bool is_simulated(const PortSurvey& port) {
  return port.info.kind == "simulated";
}

struct Pick {
  PortSurvey port;  // its tables hold only what was chosen
  PortChoice choice;
  GidTable all_gids;  // whatever the flags say
};

// `rate` gives the merit of one of the ports. The peers are those whose addresses it should suit.
Pick pick(const Survey& survey, const std::vector<PortSurvey>& ports, const PortConstraints& wanted,
          const std::function<PathMerit(const PortSurvey&)>& rate, const std::vector<PortSurvey>& peers,
          const std::vector<PortChoice>& taken) {
  std::vector<PathMerit> merits;
  for (const PortSurvey& port : ports) {
    PathMerit& merit = merits.emplace_back(rate(port));
    merit.unused = std::ranges::none_of(
        taken, [&](const PortChoice& other) { return name_of_port(other.info) == name_of(port); });
    merit.own_speed = speed_of(port);
  }
  const auto best = std::ranges::max_element(merits);
  PortSurvey port = ports[best - merits.begin()];
  PortChoice choice{.info = port.info,
                    .gid_was_asked = wanted.allowed.gid_index.has_value(),
                    .needs_grh = port.needs_grh,
                    .run_mark = mark_of_this_leader(),
                    .has_rivals = std::ranges::count(merits, true, &PathMerit::can_talk) > 1};
  for (size_t index = 0; index < ports.size(); ++index) {
    if (merits[index].routable || !merits[index].can_talk || has_routable_address(ports[index]) ||
        speed_of(ports[index]) <= speed_of(port))
      continue;
    choice.warning =
        fmt::format("{} on {} is faster than {}, but has only link-local addresses; give it one, or name it",
                    name_of(ports[index]), wanted.host, name_of(port));
  }
  const bool asked = wanted.allowed.devices.size() == 1 || wanted.allowed.address;
  choice.info.choices.push_back(fmt::format("{}: {}", name_of(port),
                                            ports.size() > 1 ? explain_merit(*best, merits)
                                            : asked          ? "as asked"
                                                             : "the only active port"));

  const auto choose_from = [&](GidTable PortSurvey::* table) {
    GidTable theirs;
    for (const PortSurvey& peer : peers) std::ranges::copy(peer.*table, std::back_inserter(theirs));
    auto chosen = best_gid(port.*table, theirs);
    port.*table = chosen ? GidTable{chosen->gid} : GidTable{};
    return chosen;
  };
  if (const auto chosen = choose_from(&PortSurvey::gids); chosen && port.protocol() != "iwarp") {
    const Gid& gid = choice.gid.emplace(chosen->gid);
    choice.info.gid = gid.text();
    choice.info.gid_index = gid.index;
    choice.info.gid_type = gid.type;
    if (!gid.netdev.empty()) choice.info.netdev = gid.netdev;
    if (port.protocol() == "roce") choice.address = gid;
    if (port.needs_grh || choice.gid_was_asked) {
      choice.info.choices.push_back(fmt::format("GID {} ({}): {}", gid.index, gid.describe(),
                                                choice.gid_was_asked ? "as asked" : chosen->why));
    }
  }
  if (const auto chosen = choose_from(&PortSurvey::addresses)) {
    choice.address = chosen->gid;
    if (!chosen->gid.netdev.empty()) choice.info.netdev = chosen->gid.netdev;
    if (port.protocol() == "iwarp")
      choice.info.choices.push_back(fmt::format("address {}: {}", chosen->gid.describe(), chosen->why));
  }
  const auto whole = std::ranges::find(survey.ports, name_of(port), name_of);
  return {std::move(port), std::move(choice), whole->gids};
}

void check_pair(const Pick& own, const PortConstraints& own_wanted, const Pick& peer,
                const PortConstraints& peer_wanted) {
  const auto describe = [](const Pick& end, const PortConstraints& wanted) {
    return fmt::format("{} on {} ({}{})", name_of(end.port), wanted.host,
                       is_simulated(end.port) ? "simulated " : "", end.port.protocol());
  };
  if (!can_talk(own.port, peer.port)) {
    throw UsageError(
        fmt::format("{} cannot talk to {}; choose ports of one kind with --device and --peer-device",
                    describe(own, own_wanted), describe(peer, peer_wanted)));
  }
  if (!is_ethernet(own.port.protocol()) || compatible(own.port.reach().front(), peer.port.reach().front()))
    return;
  const std::string flags =
      own.port.protocol() == "roce" ? flags_for_matching_gids(own.all_gids, peer.all_gids) : "";
  throw UsageError(fmt::format(
      "{} has the address {} and {} has {}, but both ends need the same RoCE version and IP family; {}",
      describe(own, own_wanted), list_gids(own.port.reach()), describe(peer, peer_wanted),
      list_gids(peer.port.reach()),
      flags.empty() ? "no two of their addresses match, so give both an address of one family, on NICs that "
                      "have a RoCE version in common"
                    : "use " + flags));
}

void check_port_count(const PortRequest& request, size_t port_count) {
  for (const size_t count : {request.devices.size(), request.ports.size()}) {
    if (count <= 1 || count == port_count) continue;
    throw UsageError(
        fmt::format("the lists of devices and ports are paired, so each needs 1 or {} entries, not {}",
                    port_count, count));
  }
}

}  // namespace

std::vector<std::string> exclude_devices(Survey& survey, const std::vector<std::string>& names) {
  std::vector<std::string> found;
  std::erase_if(survey.ports, [&](const PortSurvey& port) {
    const bool is_named = std::ranges::count(names, port.info.name) > 0;
    if (is_named) add_once(found, port.info.name);
    return is_named;
  });
  if (!found.empty())
    survey.why_none = fmt::format("'^{}' leaves out all that it has", fmt::join(found, ","));
  return found;
}

std::string problem_with(const PortSurvey& port) {
  if (!port.problem.empty()) return port.problem;
  if (port.protocol() == "iwarp")
    return port.addresses.empty() ? "its netdev has no IP address; give it one" : "";
  if (!port.needs_grh || std::ranges::any_of(port.gids, &Gid::visible)) return "";
  return fmt::format(
      "{}. A RoCE port gets its GIDs from the IP addresses of its netdev in this network namespace: give "
      "that "
      "netdev an address or, in a container, use the host's network or a macvlan or SR-IOV interface on the "
      "NIC",
      port.gids.empty() ? "its GID table is empty"
                        : "its GIDs are all on netdevs that cannot be seen from here");
}

void check_offer(const Survey& survey, const PortRequest& offered) {
  for (size_t port_index = 0; port_index < offered.port_count(); ++port_index) {
    const PortConstraints wanted = constraints_for({.host = "this host"}, offered, port_index, false);
    // A port that is down now may be up by the time of a run.
    if (offered.gid_index || offered.address) usable_ports(survey, wanted);
    named_ports(survey, wanted);
  }
}

std::vector<std::vector<PortChoice>> choose_ports(const std::vector<Candidates>& ranks,
                                                  const PortRequest& own, const PortRequest& peer) {
  const size_t port_count = std::max(own.port_count(), peer.port_count());
  check_port_count(own, port_count);
  check_port_count(peer, port_count);
  std::vector<std::vector<PortChoice>> choices(ranks.size());
  for (size_t port_index = 0; port_index < port_count; ++port_index) {
    const PortConstraints own_wanted = constraints_for(ranks.front(), own, port_index, false);
    const auto own_ports = usable_ports(ranks.front().survey, own_wanted);
    const bool twins_given = !peer.devices.empty() || !peer.ports.empty() || peer.gid_index || peer.address;
    const auto mirrors_leader = [&](const Candidates& rank) { return rank.local && !twins_given; };

    std::map<size_t, std::vector<PortSurvey>> ports_of_peers;
    std::vector<PortSurvey> peer_ports;
    for (size_t rank = 1; rank < ranks.size(); ++rank) {
      if (mirrors_leader(ranks[rank])) continue;
      ports_of_peers[rank] =
          usable_ports(ranks[rank].survey, constraints_for(ranks[rank], peer, port_index, true));
      std::ranges::copy(ports_of_peers[rank], std::back_inserter(peer_ports));
    }
    const auto rate_path = [&](const PortSurvey& from, size_t rank, const PortSurvey& to) {
      return merit_of_path(from, to, !ranks[rank].local, ranks.front().routes, ranks[rank].unreachable);
    };
    // A port is as good as its best path to the peer that it suits least.
    const auto rate_own = [&](const PortSurvey& port) {
      std::optional<PathMerit> worst;
      for (const auto& [rank, theirs] : ports_of_peers) {
        PathMerit best = rate_path(port, rank, theirs.front());
        for (const PortSurvey& other : theirs) best = std::max(best, rate_path(port, rank, other));
        worst = std::min(best, worst.value_or(best));
      }
      return worst.value_or(merit_of_path(port, port, false, {}, {}));
    };
    // Naming a local peer's port asks for a path between two.
    std::vector<PortChoice> taken = choices.front();
    if (ranks.back().local && !(peer.devices.empty() && peer.ports.empty())) {
      for (const PortSurvey& port : peer_ports) taken.push_back({.info = port.info});
    }
    Pick leader = pick(ranks.front().survey, own_ports, own_wanted, rate_own, peer_ports, taken);
    leader.choice.has_rivals &= !ports_of_peers.empty();
    choices.front().push_back(leader.choice);

    for (size_t rank = 1; rank < ranks.size(); ++rank) {
      if (mirrors_leader(ranks[rank])) {
        choices[rank].push_back(leader.choice);
        continue;
      }
      PortConstraints wanted = constraints_for(ranks[rank], peer, port_index, true);
      if (ranks[rank].local && wanted.allowed.devices.empty() && !wanted.allowed.address) {
        wanted.allowed.devices = {leader.port.info.name};
      }
      const Pick follower = pick(
          ranks[rank].survey, usable_ports(ranks[rank].survey, wanted), wanted,
          [&](const PortSurvey& port) { return rate_path(leader.port, rank, port); }, {leader.port},
          choices[rank]);
      check_pair(leader, own_wanted, follower, wanted);
      choices[rank].push_back(follower.choice);
    }
  }
  return choices;
}

}  // namespace rdmabench
