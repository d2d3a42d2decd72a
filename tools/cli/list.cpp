#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ranges>

#include "common/error.hpp"
#include "common/metrics.hpp"
#include "harness/plan/axis.hpp"
#include "harness/plan/benchmark.hpp"
#include "harness/plan/suite.hpp"
#include "tools/cli/benchmark_help.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/device_flags.hpp"
#include "tools/cli/simulator.hpp"

namespace rdmabench {
namespace {

void list_benchmarks() {
  fmt::print("Benchmarks, with their default sweeps; 'rdmabench list NAME' shows all the axes of one:\n");
  for (const auto& [name, benchmark] : all_benchmarks()) {
    fmt::print("  {:<20}{}\n", name, benchmark.question);
    for (const KeyAxis& axis : benchmark.axes)
      fmt::print("{:22}{} {}\n", "", find_axis(axis.name)->flag(), axis.sweep);
    for (const auto& [axis, value] : benchmark.defaults)
      fmt::print("{:22}{} {}\n", "", find_axis(axis)->flag(), value);
  }
}

void list_suites() {
  fmt::print("Suites; 'rdmabench list suites NAME' prints one, as a start for your own:\n");
  for (const auto& [name, text] : builtin_suites())
    fmt::print("  {:<18}{}\n", name, parse_suite(text, name).description);
}

void print_suite(const std::string& name) {
  if (!builtin_suites().contains(name)) {
    throw UsageError(fmt::format("there is no built-in suite '{}'; choose one of {}", name,
                                 fmt::join(std::views::keys(builtin_suites()), ", ")));
  }
  fmt::print("{}", builtin_suites().at(name));
}

void list_axes() {
  fmt::print("Axes; each takes 4, 1,2,4, 2..8M (doubling), 0..256+16 (stepped) or =other-axis:\n");
  for (const AnyAxis* each : all_axes()) {
    const AnyAxis& axis = *each;
    fmt::print("  {:3}{:<20}{}\n{:27}{}; default {}\n",
               axis.short_flag == 0 ? "" : fmt::format("-{}", axis.short_flag), axis.flag(), axis.help, "",
               axis.describe_values(), to_text(axis.fallback));
  }
}

void list_metrics() {
  fmt::print("Metrics, with their short names and which way is better:\n");
  for (const Metric& metric : all_metrics()) {
    const char* better = metric.better == Better::higher  ? "higher"
                         : metric.better == Better::lower ? "lower"
                                                          : "neither";
    fmt::print("  {:<32}{:<11}{:<9}{}\n", metric.name, metric.short_name, better, metric.help);
  }
}

void list_profiles() {
  fmt::print("Profiles of the simulated NIC, for -d sim:PROFILE:\n");
  for (const auto& [name, description] : simulator_profiles()) fmt::print("  {:<18}{}\n", name, description);
}

void print_port(const PortSurvey& port, const std::string& problem) {
  const DeviceInfo& info = port.info;
  std::vector<std::string> facts = {info.link.protocol};
  if (info.link.bits_per_second) facts.push_back(format_rate(*info.link.bits_per_second, "b/s"));
  if (info.mtu > 0) facts.push_back(fmt::format("MTU {}", info.mtu));
  if (info.lid) facts.push_back(fmt::format("LID {}", *info.lid));
  if (info.firmware) facts.push_back("firmware " + *info.firmware);
  if (info.numa_node) facts.push_back(fmt::format("NUMA node {}", *info.numa_node));
  facts.push_back(problem.empty() ? "active" : "NOT USABLE: " + problem);
  std::erase(facts, "");
  fmt::print("  {}: {}\n", describe_device(info), printable(fmt::format("{}", fmt::join(facts, ", "))));
  const auto best = best_gid(port.reach(), {});
  for (const Gid& gid : port.reach()) {
    fmt::print("      {} {}{}\n", gid.type == "ip" ? "address" : fmt::format("GID {}:", gid.index),
               printable(gid.describe()),
               !gid.visible                   ? " (in another network namespace)"
               : gid.index == best->gid.index ? " <- default: " + best->why
                                              : "");
  }
}

// Whether any port can be used.
bool list_devices(const PortRequest& request) {
  const Survey survey = survey_ports();
  if (!request.devices.empty() || !request.ports.empty()) check_offer(survey, request);
  fmt::print("Devices:\n");
  if (survey.ports.empty())
    fmt::print("  none: {}. To try rdmabench without one, use -d sim\n", survey.why_none);
  bool any_usable = false;
  for (const PortSurvey& port : survey.ports) {
    if (!request.devices.empty() && std::ranges::count(request.devices, port.info.name) == 0) continue;
    if (!request.ports.empty() && std::ranges::count(request.ports, port.info.port) == 0) continue;
    const std::string problem = problem_with(port);
    print_port(port, problem);
    any_usable |= problem.empty();
  }
  return any_usable;
}

}  // namespace

int list_command(const Arguments& arguments) {
  Flags flags("list", "Shows what can be measured, and on what.",
              "'list devices' exits with 1 if no port can be used.\nExample: rdmabench list devices");
  std::string topic;
  std::string suite;
  DeviceFlags device;
  flags.positional("topic", "benchmarks, axes, suites, profiles, devices, metrics or a benchmark's name",
                   topic);
  flags.positional("suite", "after 'suites': the built-in suite to print", suite);
  device.add_to(flags);
  if (!flags.parse(arguments)) return exit_ok;
  if (!suite.empty() && topic != "suites" && topic != "suite")
    throw UsageError(fmt::format("'list {}' takes nothing more; leave out '{}'", topic, suite));
  if (!suite.empty() || builtin_suites().contains(topic)) {
    print_suite(suite.empty() ? topic : suite);
    return exit_ok;
  }
  device.apply();
  if (topic == "devices") return list_devices(device.request) ? exit_ok : exit_failed;
  const std::map<std::string, void (*)()> topics = {{"benchmarks", list_benchmarks},
                                                    {"axes", list_axes},
                                                    {"suites", list_suites},
                                                    {"profiles", list_profiles},
                                                    {"metrics", list_metrics}};
  if (topics.contains(topic)) {
    topics.at(topic)();
    return exit_ok;
  }
  if (all_benchmarks().contains(topic)) {
    fmt::print("{}", describe_benchmark(find_benchmark(topic)));
    return exit_ok;
  }
  if (!topic.empty())
    throw UsageError(
        fmt::format("there is no list of '{}'; ask for benchmarks, axes, suites, profiles, devices, metrics "
                    "or a benchmark",
                    topic));
  for (const auto list : {list_benchmarks, list_suites, list_axes, list_profiles}) {
    list();
    fmt::print("\n");
  }
  list_devices(device.request);
  return exit_ok;
}

}  // namespace rdmabench
