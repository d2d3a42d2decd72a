#include "simnic/profile.hpp"

#include <arpa/inet.h>

#include <bit>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>
#include <stdexcept>

#include "simnic/driven_clock.hpp"
#include "simnic/object_reader.hpp"
#include "simnic/simnic.hpp"

namespace simnic {
namespace {

GidEntry read_gid(const json& object, const std::string& name) {
  if (!object.is_object() || !object.contains("index") || !object.contains("gid")) {
    reject(name, object, R"(an object such as {"index": 3, "gid": "::ffff:192.0.2.1", "type": "v2"})");
  }
  GidEntry entry{.netdev = "simeth0"};
  std::string address;
  ObjectReader reader(object, name + ".");
  reader.whole("index", entry.index, 0, gid_table_length - 1);
  reader.text("gid", address);
  reader.choice("type", entry.type, {{"v1", GidType::roce_v1}, {"v2", GidType::roce_v2}});
  reader.text("netdev", entry.netdev);
  reader.refuse_other_keys();
  if (inet_pton(AF_INET6, address.c_str(), entry.gid.raw) != 1 &&
      inet_pton(AF_INET6, ("::ffff:" + address).c_str(), entry.gid.raw) != 1) {
    reject(name + ".gid", address, "an IPv6 or IPv4 address");
  }
  return entry;
}

std::vector<GidEntry> read_gids(const json& list) {
  if (!list.is_array()) reject("gids", list, "a list of objects with index, gid, type and netdev");
  std::vector<GidEntry> entries;
  std::set<uint32_t> indexes;
  for (const json& object : list) {
    const std::string name = "gids[" + std::to_string(entries.size()) + "]";
    entries.push_back(read_gid(object, name));
    const uint32_t index = entries.back().index;
    if (!indexes.insert(index).second) reject(name + ".index", index, "each entry its own index");
  }
  return entries;
}

std::vector<Transport> read_transports(const json& list) {
  if (!list.is_array() || list.empty()) reject("transports", list, R"(a list such as ["rc", "ud"])");
  std::vector<Transport> transports;
  for (const json& name : list) transports.push_back(choose("transports", name, transport_names()));
  return transports;
}

double read_gbps(const std::string& key, const json& value) {
  if (!value.is_number() || value < 0 || value > 100'000)
    reject(key, value, "a number from 0 to 100000, without quotes or a unit");
  if (value > 0 && value < 1e-6) reject(key, value, "at least 0.000001, or 0 for no limit");
  return value.get<double>();
}

void read_link_rates(const json& rates, bool ports_are_known, Profile& profile) {
  if (!rates.is_array()) {
    profile.link_gbps = read_gbps("link_gbps", rates);
    return;
  }
  if (ports_are_known && rates.size() != profile.ports)
    reject("link_gbps", rates, "one rate, or as many as there are ports: " + std::to_string(profile.ports));
  if (rates.empty() || rates.size() > max_ports)
    reject("link_gbps", rates, "a rate for each of 1 to " + std::to_string(max_ports) + " ports");
  profile.ports = rates.size();
  for (const json& rate : rates)
    profile.port_gbps.push_back(
        read_gbps("link_gbps[" + std::to_string(profile.port_gbps.size()) + "]", rate));
}

Profile read_profile(const json& object) {
  if (!object.is_object())
    throw std::runtime_error(R"(not a JSON object; write one such as {"latency_ns": 1000})");
  constexpr uint64_t longest_ns = 60'000'000'000;
  constexpr uint64_t largest_count = uint64_t{1} << 53;
  Profile profile;
  std::string description;
  ObjectReader reader(object, "");
  reader.text("description", description);
  reader.find("like");
  reader.text("firmware", profile.firmware);
  reader.text("board_id", profile.board_id);
  reader.whole("vendor_id", profile.vendor_id, 0, 0xfffffe);
  reader.whole("vendor_part_id", profile.vendor_part_id, 0, 0xffff);
  reader.choice("link_layer", profile.link_layer,
                {{"infiniband", IBV_LINK_LAYER_INFINIBAND},
                 {"ethernet", IBV_LINK_LAYER_ETHERNET},
                 {"unspecified", IBV_LINK_LAYER_UNSPECIFIED}});
  reader.whole("max_msg_sz", profile.max_msg_sz, 4096, max_message_bytes);
  reader.whole("max_sge", profile.max_sge, 1, max_sges);
  reader.whole("ports", profile.ports, 1, max_ports);
  reader.choice("mtu", profile.mtu, {{256, 256}, {512, 512}, {1024, 1024}, {2048, 2048}, {4096, 4096}});
  reader.whole("max_inline", profile.max_inline, 0, 65536);
  reader.whole("max_qp_wr", profile.max_qp_wr, 1, 1 << 20);
  reader.whole("max_cqe", profile.max_cqe, 1, 1 << 22);
  reader.whole("max_rd_atomic", profile.max_rd_atomic, 0, 255);
  if (const json* list = reader.find("transports")) profile.transports = read_transports(*list);
  reader.whole("dci_streams", profile.dci_streams, 1, 1 << 16);
  if (!std::has_single_bit(profile.dci_streams)) reject("dci_streams", profile.dci_streams, "a power of two");
  reader.flag("srd_read", profile.srd_read);
  reader.flag("srd_write", profile.srd_write);
  reader.flag("atomics", profile.atomics);
  reader.flag("srq", profile.srq);
  reader.flag("wr_api", profile.wr_api);
  reader.flag("thread_domains", profile.thread_domains);
  reader.flag("extended_cq", profile.extended_cq);
  reader.flag("timestamps", profile.timestamps);
  reader.flag("dma_buf", profile.dma_buf);
  reader.flag("rdma_cm", profile.rdma_cm);
  if (profile.rdma_cm && profile.link_layer == IBV_LINK_LAYER_UNSPECIFIED) {
    if (reader.find("link_layer") != nullptr)
      reject("link_layer", "unspecified", R"("rdma_cm": false too, since such a port has no IP address)");
    profile.link_layer = Profile{}.link_layer;
  }
  reader.flag("signal_all_required", profile.signal_all_required);
  reader.flag("relaxed_ordering_required", profile.relaxed_ordering_required);
  reader.flag("ignores_inline", profile.ignores_inline);
  reader.flag("reports_max_msg_sz", profile.reports_max_msg_sz);
  reader.flag("copy_payloads", profile.copy_payloads);
  reader.flag("memlock", profile.memlock);
  reader.whole("memlock_bytes", profile.memlock_bytes, 0, largest_count);
  if (const json* list = reader.find("gids")) profile.gids = read_gids(*list);
  reader.number("latency_ns", profile.latency_ns, longest_ns);
  if (const json* server = reader.find("server")) {
    profile.server = read_server(*server);
    const uint32_t ports = std::ranges::count(profile.server, Part::Kind::port, &Part::kind);
    if (object.contains("ports") && profile.ports != ports)
      reject("ports", profile.ports, "the server's " + std::to_string(ports) + ", or leave it out");
    profile.ports = ports;
  }
  if (const json* rates = reader.find("link_gbps"))
    read_link_rates(*rates, object.contains("ports") || object.contains("server"), profile);
  reader.number("doorbell_ns", profile.doorbell_ns, longest_ns);
  reader.number("request_ns", profile.request_ns, longest_ns);
  reader.number("srd_jitter_ns", profile.srd_jitter_ns, longest_ns);
  reader.number("dc_reconnect_ns", profile.dc_reconnect_ns, longest_ns);
  reader.number("launch_spread", profile.launch_spread, 1);
  reader.number("rate_spread", profile.rate_spread, 1);
  reader.whole("qp_cache_entries", profile.qp_cache_entries, 0, 1 << 24);
  reader.number("qp_cache_miss_ns", profile.qp_cache_miss_ns, longest_ns);
  reader.whole("region_cache_entries", profile.region_cache_entries, 0, 1 << 20);
  reader.number("region_cache_miss_ns", profile.region_cache_miss_ns, longest_ns);
  reader.whole("page_cache_entries", profile.page_cache_entries, 0, 1 << 22);
  reader.number("page_cache_miss_ns", profile.page_cache_miss_ns, longest_ns);
  reader.whole("stall_every", profile.stall_every, 0, largest_count);
  reader.number("stall_ns", profile.stall_ns, longest_ns);
  if (const json* list = reader.find("anomalies"))
    profile.anomalies = read_anomalies(*list, profile.ethernet());
  reader.number("lost_updates", profile.lost_updates, 1);
  reader.number("loss", profile.loss, 1);
  reader.number("corrupt", profile.corrupt, 1);
  reader.whole("fail_after", profile.fail_after, 0, largest_count);
  reader.whole("event_after", profile.event_after, 0, largest_count);
  reader.whole("seed", profile.seed, 0, largest_count);
  reader.refuse_other_keys();
  return profile;
}

// The parser alone would keep the last of two equal keys without a word.
json parse_refusing_repeats(std::istream& file) {
  std::vector<std::set<std::string>> open_objects;
  const auto watch_keys = [&](int depth, json::parse_event_t event, const json& parsed) {
    // Printing a value recurses.
    if (depth > 64) throw std::runtime_error("it nests over 64 deep; give the right file");
    if (event == json::parse_event_t::object_start) open_objects.emplace_back();
    if (event == json::parse_event_t::object_end) open_objects.pop_back();
    if (event == json::parse_event_t::key && !open_objects.back().insert(parsed.get<std::string>()).second) {
      throw std::runtime_error(parsed.dump() + " is given twice; remove one");
    }
    return true;
  };
  return json::parse(file, watch_keys, /*allow_exceptions=*/true, /*ignore_comments=*/true);
}

// json::update() merges inner objects only from 3.10.5 on.
void lay_over(json& base, const json& changes) {
  for (const auto& [key, value] : changes.items()) {
    if (value.is_object() && base[key].is_object()) {
      lay_over(base[key], value);
    } else {
      base[key] = value;
    }
  }
}

// The object over the built-in profile that its key `like` names.
json with_base(json object) {
  if (!object.contains("like")) return object;
  Choices<std::string_view> bases;
  for (const BuiltinProfile& builtin : builtin_profiles()) {
    if (builtin.name != "null") bases.emplace_back(builtin.name, builtin.json);
  }
  json base = json::parse(choose("like", object["like"], bases));
  lay_over(base, object);
  return base;
}

json find_profile(const std::string& name_or_path) {
  std::string names;
  for (const BuiltinProfile& builtin : builtin_profiles()) {
    if (builtin.name == name_or_path) return json::parse(builtin.json);
    add_to_list(names, builtin.name);
  }
  std::ifstream file(name_or_path);
  if (!file || std::filesystem::is_directory(name_or_path)) {
    throw std::runtime_error(std::string("cannot read it as a file (") +
                             std::strerror(file ? EISDIR : errno) +
                             "); give the path of a JSON file or one of " + names);
  }
  try {
    return with_base(parse_refusing_repeats(file));
  } catch (const json::exception& error) {
    const std::string what = error.what();
    throw std::runtime_error("not valid JSON (" + what.substr(what.find(' ') + 1) +
                             "); correct it there and save it as UTF-8");
  }
}

}  // namespace

std::string chosen_profile() {
  const char* variable = std::getenv("RDMABENCH_SIM_PROFILE");
  return variable && *variable ? variable : "ideal";
}

Profile load_profile(const std::string& name_or_path) {
  try {
    Profile profile = read_profile(find_profile(name_or_path));
    profile.source = name_or_path;
    profile.moves_data = name_or_path != "null";
    if (!profile.moves_data && DrivenClock::get())
      throw std::runtime_error("it has no timing for a clock to drive; unset RDMABENCH_SIM_CLOCK");
    return profile;
  } catch (const std::exception& error) {
    throw std::runtime_error("simulated NIC profile '" + name_or_path + "': " + error.what());
  }
}

}  // namespace simnic

const char* rdmabench_simnic_check_profile(const char* name_or_path) {
  thread_local std::string message;
  try {
    simnic::load_profile(name_or_path ? name_or_path : "");
    return nullptr;
  } catch (const std::exception& error) {
    message = error.what();
    return message.c_str();
  }
}
