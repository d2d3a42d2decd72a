#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ranges>

#include "common/error.hpp"
#include "common/metrics.hpp"
#include "common/text.hpp"
#include "harness/plan/axis.hpp"
#include "harness/plan/benchmark.hpp"
#include "harness/plan/suite.hpp"
#include "tools/cli/benchmark_help.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/device_flags.hpp"
#include "tools/cli/simulator.hpp"
#include "tools/console/labels.hpp"

namespace rdmabench {
namespace {

// Prints the words of `text` after `start`, over as many lines as they need.
void print_wrapped(const std::string& start, const std::string& text) {
  fmt::print("{}", wrap(start, split(text, ' '), " "));
}

// A name, what it means, and a line of detail under that.
void print_entry(size_t name_width, const std::string& name, const std::string& meaning,
                 const std::string& detail) {
  print_wrapped(fmt::format("  {:<{}} ", name, name_width), meaning);
  print_wrapped(std::string(name_width + 5, ' '), detail);
}

void list_benchmarks() {
  fmt::print(
      "Benchmarks, with what each runs by default. 'rdmabench list NAME' shows all the flags of one.\n");
  for (const auto& [name, benchmark] : all_benchmarks()) {
    fmt::print("  {:<20}{}\n", name, benchmark.question);
    for (const KeyAxis& axis : benchmark.axes)
      fmt::print("{:24}{} {}\n", "", find_axis(axis.name)->flag(), axis.sweep);
    for (const auto& [axis, value] : benchmark.defaults)
      fmt::print("{:24}{} {}\n", "", find_axis(axis)->flag(), value);
  }
}

void list_suites() {
  fmt::print(
      "Suites, which run several benchmarks. 'rdmabench list suites NAME' prints one for you to edit.\n");
  for (const auto& [name, text] : builtin_suites())
    print_wrapped(fmt::format("  {:<20}", name), parse_suite(text, name).description);
}

void print_suite(const std::string& name) {
  if (!builtin_suites().contains(name)) {
    throw UsageError(fmt::format("there is no built-in suite '{}'; choose one of {}", name,
                                 fmt::join(std::views::keys(builtin_suites()), ", ")));
  }
  fmt::print("{}", builtin_suites().at(name));
}

void list_axes() {
  fmt::print("Axes are the flags that can be swept.\n{}", sweep_syntax);
  for (const AnyAxis* axis : all_axes()) {
    print_entry(23, flag_names(*axis), axis->help,
                fmt::format("{}; default {}", axis->describe_values(), axis->format(axis->fallback)));
  }
}

void list_metrics() {
  fmt::print(
      "Metrics. The columns are the name, the short name, which direction is better, and the meaning.\n");
  for (const Metric& metric : all_metrics()) {
    const char* better = metric.better == Better::higher  ? "higher"
                         : metric.better == Better::lower ? "lower"
                                                          : "neither";
    fmt::print("  {:<32}{:<11}{:<9}{}\n", metric.name, metric.short_name, better, metric.help);
  }
}

void list_profiles() {
  fmt::print("Profiles of the simulated NIC, for -d sim:PROFILE. Their timings are made up, not measured.\n");
  for (const auto& row : simulator_profiles()) fmt::print("  {:<20}{}\n", row.at(0), row.at(1));
  fmt::print("PROFILE can also be a JSON file. 'rdmabench list profile-keys' shows what it may hold.\n");
}

void list_profile_keys() {
  fmt::print(
      "Keys of a profile file for the simulated NIC, as in -d sim:FILE. The file is one JSON object, and "
      "may\n"
      "have // comments. Every key is optional, and the defaults make the profile 'ideal'.\n");
  for (const auto& row : simulator_profile_keys()) {
    if (row.size() == 1) {
      fmt::print("\n{}:\n", row.front());
    } else {
      print_entry(25, row.at(0), row.at(1), row.at(2));
    }
  }
}

void list_rules() {
  fmt::print(
      "Rules of real NICs that the simulated NIC enforces. When a program breaks one, the NIC prints\n"
      "'simnic: rule N broken' with a remedy, and adds to its counter rule_violations.\n");
  for (const auto& row : simulator_rules()) print_entry(3, row.at(0), row.at(1), row.at(2));
}

// What fits on a screen or two, with the way to the rest.
void list_overview() {
  fmt::print(
      "Benchmarks, for 'rdmabench run NAME'. 'rdmabench list NAME' shows the flags and defaults of one.\n");
  for (const auto& [name, benchmark] : all_benchmarks()) fmt::print("  {:<20}{}\n", name, benchmark.question);
  fmt::print("\n");
  list_suites();
  std::vector<std::string> names;
  for (const AnyAxis* axis : all_axes()) names.push_back(axis->flag());
  fmt::print("\nAxes, the flags that can be swept. 'rdmabench list axes' explains them.\n{}",
             wrap("  ", names, " "));
  names.clear();
  for (const auto& row : simulator_profiles()) names.push_back(row.front());
  fmt::print(
      "\nProfiles of the simulated NIC, for -d sim:PROFILE. 'rdmabench list profiles' explains them.\n{}\n",
      wrap("  ", names, " "));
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
  Flags flags("list", "Shows the benchmarks, their settings and this host's RDMA devices.",
              "Topics (with none, you get an overview):\n"
              "  benchmarks      every benchmark, and what it runs by default\n"
              "  NAME            the flags and defaults of that benchmark\n"
              "  suites [NAME]   the built-in suites, or the file of one\n"
              "  axes            the flags that can be swept, and their values\n"
              "  metrics         what a result can hold\n"
              "  devices         this host's ports and GIDs; the exit status is 1 if no port can be used\n"
              "  profiles        the built-in profiles of the simulated NIC\n"
              "  profile-keys    the keys of a profile file for the simulated NIC\n"
              "  rules           the hardware rules that the simulated NIC enforces\n"
              "\nExample: rdmabench list devices");
  std::string topic;
  std::string suite;
  DeviceFlags device;
  flags.positional("topic", "What to list; see below", topic);
  flags.positional("suite", "After 'suites', the built-in suite to print", suite);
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
  const std::vector<std::pair<std::string, void (*)()>> topics = {{"benchmarks", list_benchmarks},
                                                                  {"axes", list_axes},
                                                                  {"suites", list_suites},
                                                                  {"metrics", list_metrics},
                                                                  {"profiles", list_profiles},
                                                                  {"profile-keys", list_profile_keys},
                                                                  {"rules", list_rules}};
  for (const auto& [name, print] : topics) {
    if (name != topic) continue;
    print();
    return exit_ok;
  }
  if (all_benchmarks().contains(topic)) {
    fmt::print("{}", describe_benchmark(find_benchmark(topic)));
    return exit_ok;
  }
  if (!topic.empty())
    throw UsageError(fmt::format("there is no list of '{}'; ask for {}, devices or a benchmark's name", topic,
                                 fmt::join(std::views::keys(topics), ", ")));
  list_overview();
  list_devices(device.request);
  return exit_ok;
}

}  // namespace rdmabench
