#include "tests/unit/fleet/made_up_cluster.hpp"

#include <fmt/format.h>

#include <condition_variable>
#include <mutex>

#include "common/json.hpp"
#include "common/pattern.hpp"
#include "harness/control/session.hpp"
#include "harness/control/wire.hpp"
#include "tools/suspects/rails.hpp"

namespace rdmabench::fleet {
namespace {

std::string made_up_host(int host) {
  return fmt::format("node{:04}", host);
}

constexpr const char* damage_found = "payload check failed: made up";

double factor_of(const std::map<size_t, double>& factors, size_t node) {
  return factors.contains(node) ? factors.at(node) : 1;
}

// How much of its speed one measurement has.
double chance_speed(const MadeUpFleet& fleet, size_t from, size_t to, std::mt19937_64& random) {
  const double speed = std::min({fleet.slow_paths.contains(std::minmax(from, to)) ? 0.5 : 1,
                                 factor_of(fleet.speeds, from), factor_of(fleet.speeds, to)});
  const bool is_disturbed = fleet.disturbed > 0 && std::bernoulli_distribution(fleet.disturbed)(random);
  return speed * std::exp(fleet.noise * std::normal_distribution<>()(random)) *
         (is_disturbed ? std::uniform_real_distribution(0.6, 0.9)(random) : 1);
}

std::vector<Quantity> usual_quantities() {
  return {{"latency", "latency_p50_ns", false}, {"rate", "bits_per_second", true, true}};
}

std::vector<size_t> numbers_of(const Nodes& nodes, const MadeUpFleet& fleet) {
  std::vector<size_t> numbers;
  for (const Node& node : nodes) numbers.push_back(fleet.number_of(node.rank, node.device.name));
  return numbers;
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
  Purpose purpose() const override { return Purpose::measure; }
  StepFlags& step_flags() override { return step_flags_; }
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
  StepFlags step_flags_;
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
      nodes_by_port_[rank].push_back(fleet_.number_of(rank - 1, choice.info.name));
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

  size_t node_at(const EndOrder& end) const { return nodes_by_port_.at(end.rank).at(end.port_index); }

  void obey(int rank, uint64_t step) {
    const auto order = look_up<Order>(scribe_, 0, "");
    if (order.flows.empty()) return finish(rank, step);
    const Params params(order.groups.at(0).params);
    const auto check_rounds = params.given("check_rounds");
    if (const auto life = fleet_.dying_after.find(rank - 1);
        !check_rounds && life != fleet_.dying_after.end() && windows_[rank]++ == life->second) {
      windows_[rank] = -1;
      inbox_.push_back({.kind = Message::Kind::fault, .from = rank, .cause = "it crashed"});
      return;
    }
    const FlowOrder& flow = order.flows.front();
    const size_t from = node_at(flow.source);
    const size_t to = node_at(flow.target);
    if (!fleet_.connects(from, to))
      return answer(rank, step, "aborts", std::vector<Abort>{{rank, Status::failed, fleet_.failure}});
    WorkerReport worker{.verified_bytes = 8};
    if (check_rounds) {
      worker.checked_messages = *check_rounds * params.number("iterations");
      if (flow.source.rank == rank &&
          fleet_.damages(from, *check_rounds * params.number("iterations"), random_))
        return answer(rank, step, "aborts", std::vector<Abort>{{rank, Status::failed, damage_found}});
    } else if (flow.source.rank == rank) {
      const auto latency = static_cast<uint64_t>(fleet_.latency_between(from, to, random_));
      worker = {.is_source = true, .lasted = std::chrono::seconds(1)};
      worker.operations = worker.sent = static_cast<uint64_t>(fleet_.rate_between(from, to, random_) / 8 /
                                                              static_cast<double>(params.number("size")));
      if (!params.has("measure") || params.word("measure") == "latency")
        worker.latencies = {1, latency, latency, latency, {{Buckets::index_of(latency), 1}}};
    }
    answer(rank, step, "report", RankReport{{worker}});
  }

  const MadeUpFleet& fleet_;
  std::mt19937_64 random_;
  ControlTraffic& traffic_;
  std::vector<int> windows_;  // that each rank has been through; negative once it is dead
  std::map<int, std::vector<size_t>> nodes_by_port_;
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

size_t MadeUpFleet::number_of(int host, const std::string& nic) const {
  const std::vector<PortSurvey> ports = survey(host).ports;
  const auto port = std::ranges::find(ports, nic, [](const PortSurvey& one) { return one.info.name; });
  return static_cast<size_t>(host) * nics + (port - ports.begin());
}

bool MadeUpFleet::connects(size_t one, size_t other) const {
  return one % nics == other % nics && !broken.contains(one) && !broken.contains(other) &&
         !dead_paths.contains(std::minmax(one, other));
}

bool MadeUpFleet::damages(size_t from, int64_t messages, std::mt19937_64& random) const {
  return damage.contains(from) &&
         std::bernoulli_distribution(1 -
                                     std::pow(1 - damage.at(from), static_cast<double>(messages)))(random);
}

double MadeUpFleet::rate_between(size_t from, size_t to, std::mt19937_64& random) const {
  return healthy_rate * chance_speed(*this, from, to, random) *
         std::min(factor_of(rates, from), factor_of(rates, to));
}

// Each end adds its own delay.
double MadeUpFleet::latency_between(size_t from, size_t to, std::mt19937_64& random) const {
  const bool is_far = from / nics / hosts_per_switch != to / nics / hosts_per_switch;
  return healthy_latency * (factor_of(delays, from) + factor_of(delays, to) - 1) * (is_far ? 1.2 : 1) /
         chance_speed(*this, from, to, random);
}

void MadeUpFleet::plant_slow_nodes(std::mt19937_64& random) {
  const int all = hosts * nics;
  while (std::ssize(speeds) < (all + 50) / 100) speeds[random() % all] = 0.8;
}

Scan scan_of(const MadeUpFleet& fleet, ScanOptions options) {
  return {fleet.nodes(), usual_quantities(), std::move(options)};
}

int feed(Scan& scan, const MadeUpFleet& fleet, uint64_t seed) {
  constexpr int64_t checked = 800;  // from each end: 400 for each quantity
  std::mt19937_64 random(seed);
  const std::vector<size_t> numbers = numbers_of(scan.nodes(), fleet);
  int rounds = 0;
  for (; const auto round = scan.next_round(); ++rounds) {
    for (const Pair& pair : round->pairs) {
      const size_t one = numbers[pair.first];
      const size_t other = numbers[pair.second];
      Reading reading{pair, {std::nullopt, std::nullopt}};
      if (!fleet.connects(one, other)) {
        reading.failure = fleet.failure;
      } else if (fleet.damages(one, checked, random) || fleet.damages(other, checked, random)) {
        reading.failure = damage_found;
      } else {
        reading.values = {
            std::max({fleet.latency_between(one, other, random), fleet.latency_between(other, one, random)}),
            std::min({fleet.rate_between(one, other, random), fleet.rate_between(other, one, random)})};
      }
      scan.record(std::move(reading));
    }
  }
  return rounds;
}

FleetFindings judge_made_up(const MadeUpFleet& fleet, ScanOptions options) {
  std::vector<Candidates> ranks;
  std::vector<RankInfo> rank_infos;
  for (int host = 0; host < fleet.hosts; ++host) {
    ranks.push_back({.host = made_up_host(host), .survey = fleet.survey(host)});
    rank_infos.push_back({.machine = made_up_host(host)});
  }
  Circumstances circumstances{.ports = plan_ports(ranks, rank_infos, {}, false), .is_over = true};
  for (int host = 0; host < fleet.hosts; ++host) {
    HostInfo& info = circumstances.hosts.emplace_back(HostInfo{.rank = host, .hostname = made_up_host(host)});
    for (const PortChoice& port : circumstances.ports.ports[host]) info.devices.push_back(port.info);
  }
  Nodes nodes = wired_nodes(circumstances.hosts, circumstances.ports);
  const std::vector<size_t> numbers = numbers_of(nodes, fleet);
  const RailTrial trial = try_rails(nodes, [&](const std::vector<Pair>& pairs) {
    std::vector<bool> reached;
    reached.reserve(pairs.size());
    for (const Pair& pair : pairs)
      reached.push_back(fleet.connects(numbers[pair.first], numbers[pair.second]));
    return reached;
  });
  circumstances.split_rails = trial.split;
  options.more_pairs = trial.failed_within_rails;
  Scan scan(std::move(nodes), usual_quantities(), options);
  circumstances.rounds = feed(scan, fleet, mix_bits(options.seed));
  return find_out(scan, circumstances);
}

std::function<void(int, PortSurvey&)> wired(int nics, NicNames names, Addresses addresses) {
  return [=](int host, PortSurvey& port) {
    const int rail = std::stoi(port.info.name.substr(3));
    const int place = static_cast<int>((rail + mix_bits(host + 1) % nics) % nics);
    if (names == NicNames::swapped) port.info.name = fmt::format("nic{}", place);
    if (names == NicNames::unlike) port.info.name = fmt::format("vf{}", host * nics + place);
    if (addresses == Addresses::none) return;
    // Routed addresses are handed out by name, so only a trial can tell the rails.
    const int block = addresses == Addresses::routed ? place : rail;
    const int bits = std::array{0, 8, 16, 27, 31}.at(static_cast<size_t>(addresses));
    const std::string address = fmt::format("10.{}.{}.{}", block, host / 128, host % 128 * 2);
    port.info.link.protocol = "roce";
    port.needs_grh = true;
    port.gids = {{.bytes = parse_address(address).value(), .type = "v2", .prefix_bits = 96 + bits}};
  };
}

std::set<size_t> guilty_in(const Judgement& judgement) {
  std::set<size_t> nodes;
  for (const Suspicion& suspicion : judgement.confirmed) nodes.insert(suspicion.subject);
  return nodes;
}

FleetOutcome scan_made_up(const MadeUpFleet& fleet, const std::string& output, FleetOptions options,
                          uint64_t seed, ControlTraffic* traffic) {
  ControlTraffic uncounted;
  const RankList rank_list{.names = std::vector<std::string>(fleet.hosts + 1),
                           .timeout = std::chrono::minutes(2),
                           .outlives_ranks = true};
  RunRequest request{
      .suite = load_suite("fleet"), .output = output, .started_at = "2026-01-01T00:00:00Z", .seed = seed};
  request.label = "made-up measurements";
  request.coordinator.meet = {.launch_id = std::to_string(seed), .notice = [](const std::string&) {}};
  request.coordinator.launched = start_session(
      rank_list, std::make_unique<PlayedRanks>(fleet, seed, traffic != nullptr ? *traffic : uncounted));
  options.lead_only = true;
  return scan_fleet(request, options, nullptr);
}

}  // namespace rdmabench::fleet
