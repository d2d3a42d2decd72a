#include "tools/cli/stream_flags.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "benchmarks/stream/chain_ports.hpp"
#include "common/error.hpp"
#include "common/text.hpp"

namespace rdmabench {
namespace {

Flags::Take names_into(std::vector<std::string>& names) {
  return [&names](const std::string& text) {
    names = split(text, ',');
    if (std::ranges::any_of(names, &std::string::empty)) throw UsageError("an entry of the list is empty");
  };
}

// What the list says of that relay's way in and way out; empty where it leaves the choice open.
std::pair<std::string, std::string> sides_of(const std::vector<std::string>& list, const char* flag,
                                             size_t relay, size_t relays) {
  if (list.empty()) return {};
  if (list.size() != 1 && list.size() != relays)
    throw UsageError(fmt::format("{}: give one entry, or one for each of the {} relays", flag, relays));
  const auto sides = split(list[std::min(relay, list.size() - 1)], ':');
  if (sides.size() > 2) throw UsageError(fmt::format("{}: an entry is IN or IN:OUT", flag));
  return {sides.front(), sides.back()};
}

PortRequest relay_side(const std::string& device, const std::string& port) {
  PortRequest request;
  if (!device.empty()) request.devices = {device};
  if (!port.empty()) request.ports = {static_cast<int>(parse_in_range(port, 1, 255))};
  return request;
}

}  // namespace

void StreamFlags::add_to(Flags& flags, Settings& settings) {
  flags.group("Streams and relays");
  flags.value("--bytes", "BYTES", "end each repetition after this many bytes", [&](const std::string& text) {
    settings.bytes = parse_size(text);
    if (settings.bytes < 1) throw UsageError("a stream needs at least 1");
  });
  flags.toggle("--forever", "run one repetition until Ctrl-C", settings.forever);
  flags.value("--interval", "TIME", "print the rate at this interval", [&](const std::string& text) {
    settings.interval = parse_duration(text);
    if (settings.interval < std::chrono::milliseconds(1)) throw UsageError("give 1ms or more");
  });
  flags.list("--via", "HOST[:PORT],...", "relay through these agents, in order, on the way to --peer",
             names_into(via_));
  flags.list("--via-device", "IN[:OUT],...",
             "each relay's incoming and outgoing device (default: the best for each hop)",
             names_into(devices_));
  flags.list("--via-ib-port", "IN[:OUT],...", "each relay's incoming and outgoing port", names_into(ports_));
}

void StreamFlags::apply(const std::string& name, bool ranks_given, RunRequest& request) const {
  const Settings& own = request.overrides.ends;
  GivenSettings& given = request.overrides.settings;
  const bool is_relay = name == "relay";
  if (!is_relay && name != "stream" && (own.bytes || own.forever || own.interval))
    throw UsageError(
        "--bytes, --forever and --interval are for 'run stream' and 'run relay'; leave them out");
  if (!is_relay && !(via_.empty() && devices_.empty() && ports_.empty()))
    throw UsageError("--via and its kin are for 'run relay'; leave them out");
  const auto lengths = {own.bytes.has_value(), own.forever, given.duration.has_value(),
                        given.iterations.has_value()};
  if (std::ranges::count(lengths, true) > 1)
    throw UsageError("give only one of --duration, --iterations, --bytes and --forever");
  if (own.forever && given.repetitions > 1)
    throw UsageError("--forever is one repetition; leave out --repetitions");
  if (own.forever) given.repetitions = 1;
  if (is_relay) line_up(ranks_given, request.coordinator);
}

void StreamFlags::line_up(bool ranks_given, CoordinatorOptions& coordinator) const {
  if (via_.empty() != coordinator.peers.empty() || coordinator.peers.size() > 1) {
    throw UsageError(
        "a relay takes --via for the agents on the way and one --peer for the last; without either, all the "
        "ranks are local");
  }
  coordinator.peers.insert(coordinator.peers.begin(), via_.begin(), via_.end());
  if (!ranks_given) coordinator.local_ranks = 3;
  const size_t relays = via_.empty() ? coordinator.local_ranks - 2 : via_.size();
  if (relays == 0) throw UsageError("a relay needs a rank between the two ends; give --ranks 3 or more");
  std::vector<RelayPorts> ports;
  for (size_t relay = 0; relay < relays; ++relay) {
    const auto [device_in, device_out] = sides_of(devices_, "--via-device", relay, relays);
    const auto [port_in, port_out] = sides_of(ports_, "--via-ib-port", relay, relays);
    ports.push_back({relay_side(device_in, port_in), relay_side(device_out, port_out)});
  }
  coordinator.paths = Traffic::chain;
  coordinator.chooser = [first = coordinator.own, ports, last = coordinator.peer](
                            const std::vector<Candidates>& ranks, const std::vector<RankInfo>&) {
    return choose_chain_ports(ranks, first, ports, last);
  };
}

}  // namespace rdmabench
