#include "tools/cli/known_answers.hpp"

#include <fmt/format.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <cmath>
#include <sstream>

#include "common/clock.hpp"
#include "common/descriptor.hpp"
#include "common/error.hpp"
#include "common/files.hpp"
#include "common/host.hpp"
#include "common/json.hpp"
#include "common/statistics.hpp"
#include "common/text.hpp"
#include "common/user_file.hpp"
#include "harness/control/token.hpp"
#include "tools/cli/process.hpp"

namespace rdmabench {
namespace {

using namespace std::chrono_literals;

constexpr Duration longest_run = 2min;
constexpr int short_read_iterations = 20'000;

Json read_json(const std::filesystem::path& path) {
  return parse_json(read_user_text(path));
}

std::string free_port() {
  const Descriptor bound(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t length = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (bind(bound.get(), generic, length) != 0 || getsockname(bound.get(), generic, &length) != 0) {
    throw RunEnded("no TCP port is free on 127.0.0.1: " + error_text(errno));
  }
  return std::to_string(ntohs(address.sin_port));
}

// The row under the heading has bytes, iterations, then the least, greatest and typical times in
// microseconds.
std::optional<double> typical_latency_ns(const std::string& output) {
  const size_t heading = output.find("t_typical");
  if (heading == std::string::npos) return std::nullopt;
  std::istringstream row(output.substr(std::min(output.find('\n', heading), output.size())));
  double field = 0;
  for (int index = 0; index < 5; ++index) row >> field;
  return row ? std::optional(field * 1000) : std::nullopt;
}

}  // namespace

bool KnownAnswer::passed() const {
  return !tolerance || std::abs(error()) <= *tolerance;
}

KnownAnswers::KnownAnswers(Show show) : show_(std::move(show)) {
  std::string name = std::filesystem::temp_directory_path() / "rdmabench-calibrate-XXXXXX";
  if (mkdtemp(name.data()) == nullptr)
    throw RunEnded(fmt::format("cannot make {}: {}; set TMPDIR", name, error_text(errno)));
  folder_ = name;
}

KnownAnswers::~KnownAnswers() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

void KnownAnswers::add(KnownAnswer answer) {
  show_(answers_.emplace_back(std::move(answer)));
}

std::string KnownAnswers::write_profile(const std::string& name, const std::string& contents) const {
  std::string path = folder_ / (name + ".profile.json");
  OutputFile(path).write(contents);
  return path;
}

// The median over the repetitions, so that one which was interrupted counts for little.
std::vector<KnownAnswers::PointValue> KnownAnswers::measure(const std::string& name, Arguments arguments,
                                                            const std::string& metric) {
  const auto output = folder_ / (name + ".json");
  arguments.insert(arguments.begin(), {own_executable(), "run"});
  arguments.insert(arguments.end(), {"-c", "rc", "-o", output});
  Child run(arguments, folder_ / "run.log");
  const auto status = run.wait(longest_run);
  if (status == 2) throw UsageError(split(run.output(), '\n').back());
  if (status != 0)
    throw RunEnded(fmt::format("the '{}' run did not succeed: {}", name, split(run.output(), '\n').back()));
  const Json result = read_json(output);
  std::vector<PointValue> found;
  for (const Json& point : result.at("points")) {
    std::vector<double> values;
    for (const Json& repetition : point.at("repetitions"))
      values.push_back(repetition.at("metrics").at(metric));
    found.push_back({upper_case(point.at("params").at("op").get<std::string>()),
                     point.at("params").at("postlist"), median(values)});
  }
  if (!name.starts_with("device")) add_once(simulated_runs_, name);
  return found;
}

void KnownAnswers::check_delay() {
  constexpr double one_way = 200'000;
  const std::string profile = write_profile("delay", R"({"latency_ns": 200000})");
  for (const PointValue& found : measure(
           "delay", {"latency", "-d", "sim:" + profile, "--op", "write,send,read", "-s", "32", "-n", "200"},
           "latency_p50_ns")) {
    const bool round_trip = found.op == "READ";
    add({.what = fmt::format("200 us one way: {} median, {}", found.op,
                             round_trip ? "round trip" : "half round trip"),
         .known = round_trip ? 2 * one_way : one_way,
         .measured = found.value,
         .tolerance = 0.02});
  }
}

void KnownAnswers::check_link() {
  const std::string profile = write_profile("link", R"({"link_gbps": 10, "latency_ns": 1000})");
  for (const PointValue& found :
       measure("link", {"bandwidth", "-d", "sim:" + profile, "--op", "write,send,read", "-s", "64K"},
               "bits_per_second")) {
    add({fmt::format("10 Gb/s link: {} of 64 KiB", found.op), false, "b/s", 10e9, found.value, 0.02});
  }
}

void KnownAnswers::check_doorbells() {
  // Well above the CPU time that simulating a request takes.
  constexpr int doorbell_ns = 10'000;
  constexpr int request_ns = 1000;
  const std::string profile = write_profile(
      "doorbell", fmt::format(R"({{"doorbell_ns": {}, "request_ns": {}}})", doorbell_ns, request_ns));
  for (const PointValue& found :
       measure("doorbell", {"postlist", "-d", "sim:" + profile, "--op", "write", "-t", "1024"},
               "ops_per_second")) {
    const auto postlist = static_cast<double>(found.postlist);
    add({fmt::format("10 us a doorbell, 1 us a request: postlist {}", found.postlist), false, "ops/s",
         1e9 * postlist / (doorbell_ns + postlist * request_ns), found.value, 0.05});
  }
}

double KnownAnswers::own_read_latency(const std::string& profile) {
  const std::string port = free_port();
  // For the two children, so that calibrating leaves no token in the home folder.
  setenv(token_variable, Token::random().text().c_str(), 1);
  const Child agent({own_executable(), "serve", "-d", "sim:" + profile, "--listen", "127.0.0.1", "-p", port},
                    folder_ / "agent.log");
  // As ib_read_lat posts here. The simulated ibv_wr_* calls take CPU time before the delay starts.
  return measure(
             "short-read",
             {"latency", "-d", "sim:" + profile, "--peer", "127.0.0.1:" + port, "--op", "read", "-s", "32",
              "-n", std::to_string(short_read_iterations), "--repetitions", "1", "--post-api", "post-send"},
             "latency_p50_ns")
      .front()
      .value;
}

std::optional<double> KnownAnswers::perftest_read_latency(const std::string& profile) const {
  if (!is_on_path("ib_read_lat")) return std::nullopt;
  Arguments words = {own_executable(),
                     "with-sim",
                     profile,
                     "--",
                     "ib_read_lat",
                     "-F",
                     "-s",
                     "32",
                     "-n",
                     std::to_string(short_read_iterations),
                     "-p",
                     free_port()};
  Child server(words, folder_ / "server.log");
  words.emplace_back("127.0.0.1");
  // Its client gives up at once if the server is not listening yet.
  for (const Deadline deadline = deadline_in(20s); !server.wait(100ms) && !has_passed(deadline);) {
    Child client(words, folder_ / "client.log");
    if (client.wait(longest_run) == 0) return typical_latency_ns(client.output());
  }
  throw RunEnded("ib_read_lat did not run on the simulated NIC: " + split(server.output(), '\n').back());
}

// Both run between two processes, as ib_read_lat must. A copy between those would take longer than the READ.
void KnownAnswers::check_short_read() {
  constexpr double known = 2000;
  constexpr int rounds = 5;
  const std::string profile = write_profile("short-read", R"({"latency_ns": 1000, "copy_payloads": false})");
  std::vector<double> ours;
  std::vector<double> theirs;
  for (int round = 0; round < rounds; ++round) {
    ours.push_back(own_read_latency(profile));
    if (const auto latency = perftest_read_latency(profile)) theirs.push_back(*latency);
  }
  // The two cannot be told apart within a step of the clock, plus half a step of its output and of our
  // histogram.
  const double rounding = Clock::get().resolution_ns + 5 + 8;
  const auto tolerance =
      theirs.empty() ? std::nullopt : std::optional((std::abs(median(theirs) - known) + rounding) / known);
  add({.what = "2 us READ: median", .known = known, .measured = median(ours), .tolerance = tolerance});
  if (tolerance)
    add({.what = "2 us READ: ib_read_lat's, for comparison", .known = known, .measured = median(theirs)});
}

KnownAnswers::Reading KnownAnswers::read_device(const Arguments& device_flags) {
  const auto on_device = [&](Arguments arguments) {
    arguments.insert(arguments.end(), device_flags.begin(), device_flags.end());
    return arguments;
  };
  Reading reading;
  reading.ops_per_second =
      measure("device-rate", on_device({"postlist", "--op", "write", "-l", "1"}), "ops_per_second")
          .front()
          .value;
  reading.latency_ns =
      measure("device-latency", on_device({"latency", "--op", "read", "-s", "32"}), "latency_p50_ns")
          .front()
          .value;
  reading.device = describe_device(
      read_json(folder_ / "device-rate.json").at("hosts").at(0).at("devices").at(0).get<DeviceInfo>());
  return reading;
}

std::string KnownAnswers::merged_result() const {
  Json merged = read_json(folder_ / (simulated_runs_.front() + ".json"));
  merged["points"] = Json::array();
  for (Json& host : merged["hosts"]) host["devices"][0]["profile"] = "calibration";
  for (const std::string& name : simulated_runs_) {
    Json result = read_json(folder_ / (name + ".json"));
    for (Json& point : result["points"]) {
      point["name"] = fmt::format("{}/known:{}", point["name"].get<std::string>(), name);
      point["axes"]["known"] = name;
      merged["points"].push_back(std::move(point));
    }
  }
  for (const KnownAnswer& answer : answers_) {
    merged["calibration"].push_back({{"what", answer.what},
                                     {"unit", answer.is_latency ? "ns" : answer.unit},
                                     {"known", answer.known},
                                     {"measured", answer.measured},
                                     {"error", answer.error()},
                                     {"tolerance", answer.tolerance},
                                     {"passed", answer.tolerance ? Json(answer.passed()) : Json()}});
  }
  return dump(merged) + "\n";
}

}  // namespace rdmabench
