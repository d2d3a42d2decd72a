#include "simnic/nic.hpp"

#include <arpa/inet.h>
#include <endian.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "simnic/ip_addresses.hpp"
#include "simnic/path.hpp"
#include "simnic/server_memory.hpp"
#include "simnic/simnic.hpp"

namespace simnic {
namespace {

namespace fs = std::filesystem;

// Never destroyed: other threads may still be polling while the process exits.
Nic* the_nic = nullptr;

// Replaces the file in one step, since another thread may be reading it.
void write_file(const fs::path& path, const std::string& line) {
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);
  const fs::path draft = the_nic->node.device_folder() / ".draft";
  std::ofstream(draft) << line << '\n';
  fs::rename(draft, path, ignored);
}

}  // namespace

Nic& nic() {
  return *the_nic;
}

Nic::Nic() : ibv_device{.name = "sim0"} {
  std::snprintf(dev_name, sizeof(dev_name), "%s", name);
  std::snprintf(dev_path, sizeof(dev_path), "%s", node.device_folder().c_str());
  std::snprintf(ibdev_path, sizeof(ibdev_path), "%s", node.device_folder().c_str());
}

Nic& Nic::find_or_create() {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  const std::string wanted = chosen_profile();
  const bool inherited_by_fork = the_nic && the_nic->tables.pid != getpid();
  const bool exists = the_nic && !inherited_by_fork;
  if (exists && (the_nic->profile.source == wanted || the_nic->open_contexts > 0)) return *the_nic;

  Profile profile = load_profile(wanted);
  const DrivenClock* driven = DrivenClock::get();
  if (!exists) {
    the_nic = new Nic();
    std::atexit([] { the_nic->node.remove_folder(); });
  }
  the_nic->tables.driven_clock = driven ? driven->identity() : 0;
  the_nic->apply(std::move(profile));
  return *the_nic;
}

void Nic::apply(Profile new_profile) {
  profile = std::move(new_profile);
  for (auto& times : times_broken) times = 0;
  const bool unspecified = profile.link_layer == IBV_LINK_LAYER_UNSPECIFIED;
  node_type = unspecified ? IBV_NODE_UNSPECIFIED : IBV_NODE_CA;
  transport_type = unspecified ? IBV_TRANSPORT_UNSPECIFIED : IBV_TRANSPORT_IB;
  qps_created = 0;
  requests_toward_failure = 0;
  requests_toward_event = 0;
  tables.moves_data = profile.moves_data;
  tables.gid_count = 0;
  for (const GidEntry& entry : gids_of(1)) tables.gids[tables.gid_count++] = {entry.gid, entry.type};

  const fs::path folder = node.device_folder();
  fs::remove_all(folder);
  write_file(folder / "simulated_profile", profile.source);
  write_file(folder / "moves_data", profile.moves_data && profile.copy_payloads ? "1" : "0");
  write_file(folder / "board_id", profile.board_id);
  write_file(folder / "fw_ver", profile.firmware);
  for (uint8_t port = 1; has_port(port); ++port) {
    ports[port].gids = gids_of(port);
    ports[port].regions.reset(profile.region_cache_entries);
    ports[port].pages.reset(profile.page_cache_entries);
    ports[port].requests_toward_stall = 0;
    tables.ports[port].listed_gbps =
        profile.port_gbps.empty() ? std::nullopt : std::optional(profile.link_gbps_of(port));
    for (const GidEntry& entry : ports[port].gids) {
      if (entry.netdev.empty()) continue;
      write_file(port_folder(port) / "gid_attrs/ndevs" / std::to_string(entry.index), entry.netdev);
    }
    if (profile.rdma_cm && !profile.ethernet())
      write_file(port_folder(port) / "ipoib_address", ipoib_address(port));
    tables.ports[port].part = no_part;
    tables.ports[port].down = false;
    write_counter_files(port);
  }
  build_server();
}

void Nic::build_server() {
  fs::remove_all(node.server_root());
  make_up_numa_nodes(std::ranges::count(profile.server, Part::Kind::socket, &Part::kind));
  if (profile.server.empty()) return;
  const std::vector<fs::path> folders = write_sysfs(profile.server, node.server_root());
  for (const Part& part : profile.server) {
    record_part(tables.parts[part.id], part);
    if (part.kind != Part::Kind::port) continue;
    tables.ports[part.number].part = part.id;
    tables.ports[part.number].down = part.down;
    fs::create_directories(port_folder(part.number));
    fs::create_symlink(folders[part.id], port_folder(part.number) / "device");
  }
}

uint64_t Nic::guid(uint8_t port) const {
  constexpr uint64_t locally_administered = uint64_t{2} << 56;
  return htobe64(locally_administered | uint64_t{tables.node} << 8 | port);
}

std::vector<GidEntry> Nic::gids_of(uint8_t port) const {
  if (profile.gids) {
    std::vector<GidEntry> entries = *profile.gids;
    for (GidEntry& entry : entries) {
      if (!profile.ethernet()) entry = {entry.index, entry.gid, GidType::ib};
    }
    return entries;
  }
  ibv_gid link_local{.raw = {0xfe, 0x80}};
  link_local.global.interface_id = guid(profile.infiniband() ? port : 0);
  if (!profile.ethernet()) return {{0, link_local, GidType::ib}};
  ibv_gid ipv4{};
  inet_pton(AF_INET6, "::ffff:192.0.2.1", ipv4.raw);
  return {{0, link_local, GidType::roce_v1, "simeth0"},
          {1, link_local, GidType::roce_v2, "simeth0"},
          {2, ipv4, GidType::roce_v1, "simeth0"},
          {3, ipv4, GidType::roce_v2, "simeth0"}};
}

const GidEntry* Nic::find_gid(uint32_t port, uint32_t index) const {
  for (const GidEntry& entry : ports[port].gids) {
    if (entry.index == index) return &entry;
  }
  return nullptr;
}

fs::path Nic::port_folder(uint8_t port) const {
  return node.device_folder() / "ports" / std::to_string(port);
}

void Nic::write_counter_files(uint8_t port) {
  if (!profile.moves_data) return;
  const std::lock_guard lock(files_mutex_);
  CounterValues values = counters.sum(port);
  values[out_of_buffer] = tables.ports[port].out_of_buffer;
  for (size_t counter = 0; counter < values.size(); ++counter) {
    if (counter == rx_pause && !profile.ethernet()) continue;
    write_file(port_folder(port) / "hw_counters" / counter_names[counter], std::to_string(values[counter]));
  }
}

int broken_rule(Rule rule, uint8_t port, const std::string& what_and_remedy, int error) {
  // A loop that breaks a rule does so millions of times.
  constexpr uint64_t reports_per_rule = 10;
  nic().counters.add(nic().has_port(port) ? port : 1, rule_violations);
  const uint64_t times = ++nic().times_broken[rule.index()];
  if (times <= reports_per_rule) {
    std::fprintf(stderr, "simnic: rule %d broken: %s%s\n", rule.number(), what_and_remedy.c_str(),
                 times == reports_per_rule ? " (further cases are only counted)" : "");
  }
  return error;
}

}  // namespace simnic

const char* rdmabench_simnic_rules() {
  static const std::string lines = [] {
    std::string text;
    for (const auto& [number, requirement, outcome] : simnic::rules)
      text += std::to_string(number) + "\t" + requirement + "\tIf broken: " + outcome + "\n";
    return text;
  }();
  return lines.c_str();
}

const char* rdmabench_simnic_server_root() {
  thread_local std::string root;
  try {
    if (simnic::load_profile(simnic::chosen_profile()).server.empty()) return nullptr;
    root = simnic::Nic::find_or_create().node.server_root();
    return root.c_str();
  } catch (const std::exception&) {
    return nullptr;  // listing the devices will say why
  }
}
