#include "simnic/server.hpp"

#include <algorithm>
#include <map>

#include "simnic/object_reader.hpp"

namespace simnic {
namespace {

using Kind = Part::Kind;

constexpr uint32_t max_sockets = 8;
// A PCI bus has no more device numbers.
constexpr size_t max_held = 32;

// Each name that a part may have.
std::map<std::string, Part> possible_parts() {
  std::map<std::string, Part> parts;
  const auto add = [&](const std::string& word, Kind kind, uint32_t first, uint32_t count) {
    for (uint32_t number = first; number < first + count; ++number)
      parts[word + " " + std::to_string(number)] = {.kind = kind, .number = number};
  };
  add("socket", Kind::socket, 0, max_sockets);
  add("switch", Kind::pcie_switch, 0, max_parts);
  add("port", Kind::port, 1, max_ports);
  add("gpu", Kind::gpu, 0, max_parts);
  return parts;
}

void read_pcie_link(ObjectReader& reader, const std::string& key, const PcieLink& slots, Part& part) {
  const Choices<double> speeds = {{2.5, 2.5}, {5, 5}, {8, 8}, {16, 16}, {32, 32}, {64, 64}};
  const Choices<uint32_t> widths = {{1, 1}, {2, 2}, {4, 4}, {8, 8}, {16, 16}};
  part.best = slots;
  reader.choice("max_speed", part.best.speed, speeds,
                "The best speed of its PCIe link, in GT/s. A socket's is the default of all that it holds.");
  if (part.kind == Kind::socket) return;
  reader.choice("max_width", part.best.width, widths, "The lanes of its PCIe link, or of a switch's uplink.");
  const double fastest = std::min(part.best.speed, slots.speed);
  part.trained = {fastest, part.best.width};
  reader.choice("speed", part.trained.speed, speeds,
                "The speed that the link has trained to, if not its best.");
  reader.choice("width", part.trained.width, widths,
                "The width that the link has trained to, if not its best.");
  if (part.trained.speed > fastest)
    reject(key + ".speed", part.trained.speed, "at most its own and its socket's max_speed");
  if (part.trained.width > part.best.width)
    reject(key + ".width", part.trained.width, "at most its max_width");
}

// `slots` is the best link of its socket. Returns the names of the parts that it holds, if any.
const json* read_part(ObjectReader& reader, const std::string& key, const PcieLink& slots, Part& part) {
  constexpr uint64_t highest_gbps = 100'000;
  const json* held = nullptr;
  if (part.kind == Kind::socket || part.kind == Kind::pcie_switch) {
    held =
        reader.find("holds", "The parts that are plugged into it.", R"(a list such as ["port 1", "gpu 0"])");
  }
  read_pcie_link(reader, key, slots, part);
  reader.positive("rate_share", part.rate_share, 1,
                  "Its link, or a socket's memory, runs at this share of its rate. Sysfs does not show it.");
  if (part.kind == Kind::socket) {
    reader.positive("memory_gbps", part.memory_gbps, highest_gbps,
                    "The rate of its memory, for reads and writes together.");
    reader.positive("link_gbps", part.link_gbps, highest_gbps, "The rate to the other sockets, each way.");
    reader.positive("peer_gbps", part.peer_gbps, highest_gbps,
                    "The rate between devices that share no switch.");
  } else if (part.kind == Kind::pcie_switch) {
    reader.flag("redirects", part.redirects,
                "Traffic between its devices goes up to the socket and back, as with ACS.");
  } else {
    reader.flag("down", part.down,
                "A port has no link. A GPU has no driver, so the numbers of later GPUs move down by one.");
    reader.flag(
        "reads_fail", part.reads_fail,
        "A payload that comes from it fails with IBV_WC_LOC_PROT_ERR, or a READ with IBV_WC_REM_OP_ERR.");
    reader.number("corrupt", part.corrupt, 1, "This share of its messages is damaged.");
  }
  if (part.kind == Kind::gpu) {
    reader.positive("read_share", part.read_share, 1, "Reads from it run at this share of their rate.");
    reader.whole("bar_bytes", part.bar_bytes, uint64_t{1} << 25, uint64_t{1} << 40, "The size of its BAR.");
  }
  return held;
}

class ServerReader {
 public:
  explicit ServerReader(const json& object) : object_(object) {}

  Server read() {
    if (!object_.is_object() || !object_.contains("socket 0"))
      reject("server", object_, R"(an object such as {"socket 0": {"holds": ["port 1", "gpu 0"]}})");
    for (uint32_t socket = 0; socket < max_sockets; ++socket) {
      const std::string name = "socket " + std::to_string(socket);
      if (!object_.contains(name)) break;
      add(name, no_part);
    }
    for (const auto& item : object_.items()) {
      if (placed_.contains(item.key())) continue;
      std::string names;
      for (const std::string& name : placed_) add_to_list(names, name);
      throw std::runtime_error("the server has no " + json(item.key()).dump() +
                               "; number sockets from 0, and list any other part in a \"holds\". It has " +
                               names);
    }
    const uint32_t ports = std::max<uint32_t>(std::ranges::count(server_, Kind::port, &Part::kind), 1);
    for (uint32_t port = 1; port <= ports; ++port) {
      if (find_part(server_, Kind::port, port) != no_part) continue;
      throw std::runtime_error("nothing in the server holds \"port " + std::to_string(port) +
                               "\"; number the ports from 1, without a gap");
    }
    return server_;
  }

 private:
  void add(const std::string& name, PartId holder) {
    if (server_.size() == max_parts)
      throw std::runtime_error("the server has over " + std::to_string(max_parts) + " parts; remove some");
    placed_.insert(name);
    Part part = possible_.at(name);
    part.id = server_.size() + 1;
    part.holder = holder;
    part.socket = holder == no_part ? part.id : server_[holder - 1].socket;

    const std::string key = "server." + name;
    const json settings = object_.value(name, json::object());
    if (!settings.is_object()) reject(key, settings, R"(an object such as {"rate_share": 0.5})");
    ObjectReader reader(settings, key + ".");
    const json* held =
        read_part(reader, key, holder == no_part ? PcieLink{} : server_[part.socket - 1].best, part);
    reader.refuse_other_keys();
    server_.push_back(part);
    if (held) add_held(key + ".holds", *held, part.id);
  }

  void add_held(const std::string& key, const json& names, PartId holder) {
    if (!names.is_array() || names.size() > max_held)
      reject(key, names, R"(a list of up to 32 parts, such as ["port 1", "gpu 0"])");
    for (const json& entry : names) {
      const auto found = possible_.find(entry.is_string() ? entry.get<std::string>() : "");
      if (found == possible_.end() || found->second.kind == Kind::socket)
        reject(key, names,
               R"(names such as "switch 0", "gpu 0" and "port 1" to "port 8", not )" + entry.dump());
      if (placed_.contains(found->first)) reject(key, names, entry.dump() + " only one place in the server");
      const uint32_t gpus = std::ranges::count(server_, Kind::gpu, &Part::kind);
      if (found->second.kind == Kind::gpu && found->second.number != gpus) {
        reject(key, names,
               "\"gpu " + std::to_string(gpus) + "\" for " + entry.dump() +
                   ", since GPUs are numbered from 0 in the order of the bus");
      }
      add(found->first, holder);
    }
  }

  const json& object_;
  const std::map<std::string, Part> possible_ = possible_parts();
  std::set<std::string> placed_;
  Server server_;
};

}  // namespace

Server read_server(const json& object) {
  return ServerReader(object).read();
}

std::vector<KeyHelp> part_keys() {
  std::vector<KeyHelp> keys;
  std::map<std::string, std::string> takers;
  for (const auto& [word, kind] : {std::pair{"socket", Kind::socket},
                                   {"switch", Kind::pcie_switch},
                                   {"port", Kind::port},
                                   {"gpu", Kind::gpu}}) {
    Part part{.kind = kind};
    for (const KeyHelp& key : keys_read_by([&](ObjectReader& reader) { read_part(reader, "", {}, part); })) {
      if (!takers.contains(key.name)) keys.push_back(key);
      add_to_list(takers[key.name], word);
    }
  }
  for (KeyHelp& key : keys) key.meaning += " Parts: " + takers[key.name] + ".";
  return keys;
}

PartId find_part(const Server& server, Part::Kind kind, uint32_t number) {
  const auto found = std::ranges::find_if(
      server, [&](const Part& part) { return part.kind == kind && part.number == number; });
  return found == server.end() ? no_part : found->id;
}

}  // namespace simnic
