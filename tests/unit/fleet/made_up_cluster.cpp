#include "tests/unit/fleet/made_up_cluster.hpp"

#include <fmt/format.h>

#include <condition_variable>
#include <mutex>

#include "common/json.hpp"
#include "harness/meet/session.hpp"
#include "harness/meet/wire.hpp"

namespace rdmabench::fleet {
namespace {

std::string made_up_host(int host) {
  return fmt::format("node{:04}", host);
}

// Turns a message into its JSON, and back, with the harness's own conversions.
class Scribe final : public Rendezvous {
 public:
  Json held;

  void publish(const std::string&, const Json& value, const std::vector<int>&) override { held = value; }
  Json look_up(int, const std::string&) override { return held; }

  int rank() const override { return 0; }
  int ranks() const override { return 1; }
  std::string kind() const override { return ""; }
  Duration timeout() const override { return {}; }
  bool is_copy() const override { return false; }
  Vitals& vitals() override { return vitals_; }
  std::string name_of(int) const override { return ""; }
  void barrier(const std::string&, const std::vector<int>&) override {}
  std::optional<Json> collect(int, const std::string&) override { return std::nullopt; }
  void split_step(std::vector<std::vector<int>>) override {}
  std::vector<Abort> aborts() override { return {}; }
  std::map<int, std::string> lost() override { return {}; }
  void check() override {}
  void abort_step(Status, const std::string&) override {}
  std::vector<Abort> end_step() override { return {}; }
  void end_run(const std::string&) noexcept override {}

 private:
  Vitals vitals_;
};

class PlayedRanks final : public Backend {
 public:
  PlayedRanks(const MadeUpFleet& fleet, uint64_t seed, ControlTraffic& traffic)
      : fleet_(fleet), random_(seed), traffic_(traffic), windows_(fleet.hosts + 1) {
    for (int host = 0; host < fleet.hosts; ++host) {
      const std::string name = made_up_host(host);
      answer(host + 1, 0, "introduction",
             Introduction{.host = {.hostname = name, .tool_version = tool_version()},
                          .machine = name,
                          .topology = {{{0, 0}, {1, 0}}, {0}},
                          .survey = fleet.survey(host)});
    }
  }

  std::string kind() const override { return "mpi"; }
  bool can_fall_silent() const override { return false; }

  void send(const Message& message) override {
    const std::lock_guard lock(mutex_);
    if (message.kind == Message::Kind::heartbeat) return;
    for (const int rank : message.to) {
      count({.kind = message.kind, .key = message.key, .value = message.value});
      if (message.kind != Message::Kind::value || windows_[rank] < 0) continue;
      scribe_.held = Json::parse(message.value);
      (this->*(message.key == "order" ? &PlayedRanks::obey : &PlayedRanks::open_ports))(rank, message.step);
    }
    changed_.notify_one();
  }

  std::vector<Message> receive(Deadline deadline) override {
    std::unique_lock lock(mutex_);
    if (inbox_.empty()) changed_.wait_until(lock, deadline);
    return std::exchange(inbox_, {});
  }

  void wake() override { changed_.notify_one(); }

 private:
  void count(const Message& message) {
    ++traffic_.messages;
    traffic_.bytes += encode_message(message).size();
  }

  template <typename Answer>
  void answer(int rank, uint64_t step, const std::string& key, const Answer& value) {
    publish(scribe_, key, value, {});
    count(inbox_.emplace_back(Message{
        .kind = Message::Kind::value, .from = rank, .step = step, .key = key, .value = dump(scribe_.held)}));
    finish(rank, step);
  }

  void finish(int rank, uint64_t step) {
    count(inbox_.emplace_back(Message{.kind = Message::Kind::done, .from = rank, .step = step}));
  }

  void open_ports(int rank, uint64_t step) {
    Assignment assignment = look_up<Assignment>(scribe_, 0, "");
    std::vector<OpenPort> ports;
    for (const PortChoice& choice : assignment.ports.at(rank)) {
      lanes_[rank].push_back((rank - 1) * fleet_.nics + std::stoi(choice.info.name.substr(3)));
      ports.push_back({choice.info,
                       {.name = choice.info.name,
                        .protocol = "infiniband",
                        .max_inline = {{"rc", 220}},
                        .mtu = 4096,
                        .max_message = gibibyte,
                        .max_qps = 1024,
                        .max_depth = 8192,
                        .max_cq_entries = 65536,
                        .max_reads_sent = 16,
                        .max_reads_served = 16,
                        .moves_data = true}});
    }
    answer(rank, step, "ports", ports);
  }

  size_t node_at(const EndOrder& end) const { return lanes_.at(end.rank).at(end.lane); }

  void obey(int rank, uint64_t step) {
    const auto order = look_up<Order>(scribe_, 0, "");
    if (order.flows.empty()) return finish(rank, step);
    const Params params(order.params);
    const auto check_rounds = params.given("check_rounds");
    if (const auto life = fleet_.dying_after.find(rank - 1);
        !check_rounds && life != fleet_.dying_after.end() && windows_[rank]++ == life->second) {
      windows_[rank] = -1;
      inbox_.push_back({.kind = Message::Kind::fault, .from = rank, .cause = "it crashed"});
      return;
    }
    const FlowOrder& flow = order.flows.front();
    if (fleet_.broken.contains(node_at(flow.source)) || fleet_.broken.contains(node_at(flow.target)))
      return answer(rank, step, "aborts", std::vector<Abort>{{rank, Status::failed, fleet_.failure}});
    WorkerReport worker{.verified_bytes = 8};
    if (check_rounds) {
      worker.checked_messages = *check_rounds * params.number("iterations");
    } else if (flow.source.rank == rank) {
      const double speed = fleet_.speed_between(node_at(flow.source), node_at(flow.target), random_);
      const auto latency = static_cast<uint64_t>(healthy_latency / speed);
      worker = {.is_source = true, .lasted = std::chrono::seconds(1)};
      worker.operations = worker.sent =
          static_cast<uint64_t>(healthy_rate * speed / 8 / static_cast<double>(params.number("size")));
      if (params.word("measure") == "latency")
        worker.latencies = {1, latency, latency, latency, {{Buckets::index_of(latency), 1}}};
    }
    answer(rank, step, "report", RankReport{{worker}});
  }

  const MadeUpFleet& fleet_;
  std::mt19937_64 random_;
  ControlTraffic& traffic_;
  std::vector<int> windows_;  // that each rank has been through; negative once it is dead
  std::map<int, std::vector<size_t>> lanes_;
  Scribe scribe_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Message> inbox_;
};

}  // namespace

Survey MadeUpFleet::survey(int host) const {
  Survey all;
  for (int nic = 0; nic < nics; ++nic) {
    PortSurvey& port = all.ports.emplace_back(PortSurvey{.info = {.name = fmt::format("nic{}", nic),
                                                                  .kind = "hardware",
                                                                  .firmware = "1.0",
                                                                  .board = "made up",
                                                                  .link = {"infiniband", 100e9, 4},
                                                                  .mtu = 4096},
                                                         .gids = {{.type = "ib", .visible = true}}});
    alter(host, port);
  }
  return all;
}

Nodes MadeUpFleet::nodes() const {
  std::vector<HostInfo> all;
  for (int host = 0; host < hosts; ++host) {
    all.push_back({.rank = host, .hostname = made_up_host(host)});
    for (const PortSurvey& port : survey(host).ports) all.back().devices.push_back(port.info);
  }
  return nodes_of(all);
}

double MadeUpFleet::speed_between(size_t from, size_t to, std::mt19937_64& random) const {
  double speed = slow_paths.contains(std::minmax(from, to)) ? 0.5 : 1;
  for (const size_t node : {from, to}) speed = std::min(speed, speeds.contains(node) ? speeds.at(node) : 1);
  return speed * std::exp(noise * std::normal_distribution<>()(random));
}

void MadeUpFleet::plant_slow_nodes(std::mt19937_64& random) {
  const int all = hosts * nics;
  while (std::ssize(speeds) < (all + 50) / 100) speeds[random() % all] = 0.8;
}

Scan scan_of(const MadeUpFleet& fleet, ScanOptions options) {
  return {fleet.nodes(),
          {{"latency", "latency_p50_ns", false}, {"rate", "bits_per_second", true}},
          std::move(options)};
}

int feed(Scan& scan, const MadeUpFleet& fleet, uint64_t seed) {
  std::mt19937_64 random(seed);
  int rounds = 0;
  for (; const auto round = scan.next_round(); ++rounds) {
    for (const Pair& pair : round->pairs) {
      const auto worse = [&] {
        return std::min(fleet.speed_between(pair.first, pair.second, random),
                        fleet.speed_between(pair.second, pair.first, random));
      };
      if (fleet.broken.contains(pair.first) || fleet.broken.contains(pair.second)) {
        scan.record({pair, {std::nullopt, std::nullopt}, fleet.failure});
      } else {
        scan.record({pair, {healthy_latency / worse(), healthy_rate * worse()}});
      }
    }
  }
  return rounds;
}

std::set<size_t> guilty_in(const Judgement& judgement) {
  std::set<size_t> nodes;
  for (const Charge& charge : judgement.confirmed) nodes.insert(charge.subject);
  return nodes;
}

FleetOutcome scan_made_up(const MadeUpFleet& fleet, const std::string& output, FleetOptions options,
                          uint64_t seed, ControlTraffic* traffic) {
  ControlTraffic uncounted;
  const Roster roster{.names = std::vector<std::string>(fleet.hosts + 1),
                      .timeout = std::chrono::minutes(2),
                      .outlives_ranks = true};
  RunRequest request{
      .suite = load_suite("fleet"), .output = output, .started_at = "2026-01-01T00:00:00Z", .seed = seed};
  request.label = "made-up measurements";
  request.team.meet = {.launch_id = std::to_string(seed), .notice = [](const std::string&) {}};
  request.team.launched = start_session(
      roster, std::make_unique<PlayedRanks>(fleet, seed, traffic != nullptr ? *traffic : uncounted));
  options.lead_only = true;
  return scan_fleet(request, options, nullptr);
}

}  // namespace rdmabench::fleet
