// The keys of a profile, each with the help that `rdmabench list profile-keys` prints.
#include <arpa/inet.h>

#include <bit>

#include "simnic/object_reader.hpp"
#include "simnic/simnic.hpp"

namespace simnic {
namespace {

constexpr uint64_t longest_ns = 60'000'000'000;
constexpr uint64_t largest_count = uint64_t{1} << 53;

void read_gid_keys(ObjectReader& reader, GidEntry& entry, std::string& address) {
  std::optional<uint32_t> index;
  reader.whole("index", index, 0, gid_table_length - 1, "Its place in the table, which may have holes.");
  entry = {.index = index.value_or(0), .netdev = "simeth0"};
  reader.text("gid", address, "An IPv6 or IPv4 address.");
  reader.choice("type", entry.type, {{"v1", GidType::roce_v1}, {"v2", GidType::roce_v2}},
                "The RoCE version.");
  reader.text("netdev", entry.netdev, "The name of its network interface.");
}

GidEntry read_gid(const json& object, const std::string& name) {
  if (!object.is_object() || !object.contains("index") || !object.contains("gid")) {
    reject(name, object, R"(an object such as {"index": 3, "gid": "::ffff:192.0.2.1", "type": "v2"})");
  }
  GidEntry entry;
  std::string address;
  ObjectReader reader(object, name + ".");
  read_gid_keys(reader, entry, address);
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

void read_device(ObjectReader& reader, Profile& profile) {
  std::string description;
  reader.find("like", "A built-in profile to start from. Your keys are merged over its keys.",
              "a name from 'rdmabench list profiles', other than null");
  reader.text("description", description, "A note for people who read the file.");
  reader.text("firmware", profile.firmware, "The firmware version that the device reports.");
  reader.text("board_id", profile.board_id, "The board ID that the device reports.");
  reader.whole("vendor_id", profile.vendor_id, 0, 0xfffffe,
               "The vendor's ID. Some of rdmabench's defaults differ for NVIDIA (713) and Broadcom (5348).");
  reader.whole("vendor_part_id", profile.vendor_part_id, 0, 0xffff,
               "The part's ID. perftest uses ibv_wr_*, and so DC, only on a part that it knows.");
  reader.choice(
      "link_layer", profile.link_layer,
      {{"infiniband", IBV_LINK_LAYER_INFINIBAND},
       {"ethernet", IBV_LINK_LAYER_ETHERNET},
       {"unspecified", IBV_LINK_LAYER_UNSPECIFIED}},
      R"(The ports' link layer. "unspecified" is an EFA's: it has one GID, no LID and no rdma_cm.)");
  reader.whole("ports", profile.ports, 1, max_ports, "The number of ports. Each can reach all the others.");
  reader.choice("mtu", profile.mtu, {{256, 256}, {512, 512}, {1024, 1024}, {2048, 2048}, {4096, 4096}},
                "The ports' active MTU.");
  if (const json* list = reader.find(
          "gids", "The GID table of every port. By default it has four entries on Ethernet, else one.",
          "a list of objects; see below"))
    profile.gids = read_gids(*list);
  if (const json* server = reader.find("server", "Sockets, PCIe switches and GPUs around the ports.",
                                       "an object with a key for each part; see below")) {
    profile.server = read_server(*server);
    const uint32_t ports = std::ranges::count(profile.server, Part::Kind::port, &Part::kind);
    if (reader.has("ports") && profile.ports != ports)
      reject("ports", profile.ports, "the server's " + std::to_string(ports) + ", or leave it out");
    profile.ports = ports;
  }
}

void read_limits(ObjectReader& reader, Profile& profile) {
  reader.whole("max_msg_sz", profile.max_msg_sz, 4096, max_message_bytes,
               "The largest message, in bytes. It does not limit SRD's READs and WRITEs.");
  reader.whole("max_sge", profile.max_sge, 1, max_sges, "The most SGEs in a request.");
  reader.whole("max_inline", profile.max_inline, 0, 65536, "The most inline data in a request, in bytes.");
  reader.whole("max_qp_wr", profile.max_qp_wr, 1, 1 << 20, "The deepest send or receive queue.");
  reader.whole("max_cqe", profile.max_cqe, 1, 1 << 22, "The deepest CQ.");
  reader.whole("max_rd_atomic", profile.max_rd_atomic, 0, 255,
               "The most READs and atomics in flight on a QP.");
  reader.whole("dci_streams", profile.dci_streams, 1, 1 << 16,
               "The most streams in a DCI, as a power of two. With 1 the device has no streams.");
  if (!std::has_single_bit(profile.dci_streams)) reject("dci_streams", profile.dci_streams, "a power of two");
  reader.flag("memlock", profile.memlock,
              "Regions count against 'ulimit -l', unless the process is root's or has CAP_IPC_LOCK.");
  reader.whole("memlock_bytes", profile.memlock_bytes, 0, largest_count,
               "A limit on registered memory that applies to every user.");
}

void read_features(ObjectReader& reader, Profile& profile) {
  if (const json* list = reader.find("transports", "The QP types. By default they are rc, uc and ud.",
                                     "a list of " + names_of(transport_names())))
    profile.transports = read_transports(*list);
  reader.flag("srd_read", profile.srd_read, "SRD has RDMA READ.");
  reader.flag("srd_write", profile.srd_write, "SRD has RDMA WRITE.");
  reader.flag("atomics", profile.atomics, "The device has atomics.");
  reader.flag("srq", profile.srq, "The device has shared receive queues.");
  reader.flag("wr_api", profile.wr_api, "The device has the ibv_wr_* calls.");
  reader.flag("thread_domains", profile.thread_domains, "The device has thread domains.");
  reader.flag("extended_cq", profile.extended_cq, "The device has extended CQs.");
  reader.flag("timestamps", profile.timestamps,
              "Completions can have timestamps, in nanoseconds of CLOCK_MONOTONIC or of the driven clock.");
  reader.flag("dma_buf", profile.dma_buf, "The device registers dma-bufs. A memfd stands in for one.");
  reader.flag(
      "rdma_cm", profile.rdma_cm,
      "rdma_cm can connect the ports. Turning it on in a profile like efa makes the link InfiniBand.");
  if (profile.rdma_cm && profile.link_layer == IBV_LINK_LAYER_UNSPECIFIED) {
    if (reader.has("link_layer"))
      reject("link_layer", "unspecified", R"("rdma_cm": false too, since such a port has no IP address)");
    profile.link_layer = Profile{}.link_layer;
  }
  reader.flag("signal_all_required", profile.signal_all_required,
              "An unsignalled request fails with EINVAL.");
  reader.flag("relaxed_ordering_required", profile.relaxed_ordering_required,
              "Registering a region without relaxed ordering fails with EOPNOTSUPP.");
  reader.flag("ignores_inline", profile.ignores_inline,
              "A QP can be created with any inline size, as on Azure's MANA.");
  reader.flag("reports_max_msg_sz", profile.reports_max_msg_sz,
              "If false, a port reports a largest message of 0 bytes, as on Azure's MANA.");
}

void read_timing(ObjectReader& reader, Profile& profile) {
  reader.number("latency_ns", profile.latency_ns, longest_ns, "The one-way delay.");
  if (const json* rates =
          reader.find("link_gbps", "The payload rate of each port, in each direction. 0 means no limit.",
                      "a number, or a list with a number for each port; default 0"))
    read_link_rates(*rates, reader.has("ports") || reader.has("server"), profile);
  reader.number("doorbell_ns", profile.doorbell_ns, longest_ns,
                "How long each post holds the port's pipeline.");
  reader.number("request_ns", profile.request_ns, longest_ns,
                "How much each request in the post adds to that.");
  reader.number("srd_jitter_ns", profile.srd_jitter_ns, longest_ns,
                "Each SRD message is delayed by a random time up to this, so messages overtake each other.");
  reader.number(
      "dc_reconnect_ns", profile.dc_reconnect_ns, longest_ns,
      "How long a DCI, or one of its streams, waits before its first request to a different target.");
  reader.number("launch_spread", profile.launch_spread, 1,
                "Noise between runs. Each opening of the device multiplies every time above by a log-normal "
                "factor with this deviation, such as 0.02.");
  reader.number("rate_spread", profile.rate_spread, 1,
                "Noise between QPs. Each QP's payloads take longer by the size of a normal draw with this "
                "deviation, such as 0.01.");
  reader.whole("qp_cache_entries", profile.qp_cache_entries, 0, 1 << 24,
               "The size of a first-in, first-out cache of sending QPs. With 0, all of them fit.");
  reader.number("qp_cache_miss_ns", profile.qp_cache_miss_ns, longest_ns,
                "What a miss there adds to a post.");
  reader.whole("region_cache_entries", profile.region_cache_entries, 0, 1 << 20,
               "The size of a first-in, first-out cache of remote regions. With 0, all of them fit.");
  reader.number("region_cache_miss_ns", profile.region_cache_miss_ns, longest_ns,
                "What a miss there adds to the requester's post.");
  reader.whole(
      "page_cache_entries", profile.page_cache_entries, 0, 1 << 22,
      "The same for the first remote page of each request. A page is 4 KiB here, even in huge pages.");
  reader.number("page_cache_miss_ns", profile.page_cache_miss_ns, longest_ns,
                "What a miss there adds to the requester's post.");
  reader.whole("stall_every", profile.stall_every, 0, largest_count,
               "The port's pipeline stalls once in this many requests. With 0 it never does.");
  reader.number("stall_ns", profile.stall_ns, longest_ns, "How long each stall lasts.");
  reader.flag("copy_payloads", profile.copy_payloads,
              "If false, no data moves, but timing and rules stay. Use it for delays that are shorter than a "
              "copy between processes.");
}

void read_faults(ObjectReader& reader, Profile& profile) {
  if (const json* list = reader.find(
          "anomalies",
          "Workloads that the NIC handles badly. If several match, the worst of each effect applies.",
          "a list of objects; see below"))
    profile.anomalies = read_anomalies(*list, profile.ethernet());
  reader.number("lost_updates", profile.lost_updates, 1,
                "This share of atomics is answered, but leaves the word unchanged.");
  reader.number("loss", profile.loss, 1, "This share of UC and UD messages is lost.");
  reader.number("corrupt", profile.corrupt, 1,
                "This share of messages has one byte inverted, in the first half of the payload.");
  reader.whole("fail_after", profile.fail_after, 0, largest_count,
               "After this many send requests in the process, the next completes with IBV_WC_GENERAL_ERR.");
  reader.whole(
      "event_after", profile.event_after, 0, largest_count,
      "After this many send requests, the next raises IBV_EVENT_PATH_MIG_ERR on its QP, and succeeds.");
  reader.whole("seed", profile.seed, 0, largest_count, "The seed for all random faults, jitter and noise.");
}

struct KeyGroup {
  const char* heading;
  void (*read)(ObjectReader&, Profile&);
};

// Later groups depend on the values of earlier ones.
constexpr std::array key_groups = {KeyGroup{"The device", read_device}, KeyGroup{"Limits", read_limits},
                                   KeyGroup{"Features", read_features}, KeyGroup{"Timing", read_timing},
                                   KeyGroup{"Faults", read_faults}};

std::string describe_keys() {
  std::string text;
  const auto add = [&](const std::string& heading, const std::vector<KeyHelp>& keys) {
    text += heading + "\n";
    for (const KeyHelp& key : keys) text += key.name + "\t" + key.meaning + "\t" + key.values + "\n";
  };
  Profile profile;
  for (const KeyGroup& group : key_groups)
    add(group.heading, keys_read_by([&](ObjectReader& reader) { group.read(reader, profile); }));
  GidEntry entry;
  std::string address;
  add(R"(Each entry of "gids", which needs an index and a gid)",
      keys_read_by([&](ObjectReader& reader) { read_gid_keys(reader, entry, address); }));
  add(R"(Each entry of "anomalies", which needs "when" and at least one effect)", anomaly_keys());
  add(R"(The conditions in an anomaly's "when". Bounds are inclusive)", condition_keys());
  add(R"(Each part of "server": "socket N", "switch N" and "gpu N" count from 0, and "port N" from 1)",
      part_keys());
  return text;
}

}  // namespace

Profile read_profile(const json& object) {
  if (!object.is_object())
    throw std::runtime_error(R"(not a JSON object; write one such as {"latency_ns": 1000})");
  Profile profile;
  ObjectReader reader(object, "");
  for (const KeyGroup& group : key_groups) group.read(reader, profile);
  reader.refuse_other_keys();
  return profile;
}

}  // namespace simnic

const char* rdmabench_simnic_profile_keys() {
  static const std::string lines = simnic::describe_keys();
  return lines.c_str();
}
