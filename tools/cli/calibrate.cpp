#include <fmt/format.h>

#include <algorithm>

#include "common/clock.hpp"
#include "common/error.hpp"
#include "common/files.hpp"
#include "common/interrupt.hpp"
#include "common/topology.hpp"
#include "harness/kernels/ceiling.hpp"
#include "harness/plan/resolver.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/known_answers.hpp"
#include "tools/cli/process.hpp"

namespace rdmabench {
namespace {

Workload small_requests(const std::string& benchmark, std::map<std::string, std::string> sweeps) {
  constexpr int64_t plenty = 1 << 20;
  const Capabilities anything{.protocol = "infiniband",
                              .max_inline = {{"rc", 0}},
                              .mtu = 4096,
                              .max_message = plenty,
                              .max_qps = plenty,
                              .max_depth = plenty,
                              .max_cq_entries = plenty,
                              .max_reads_sent = 16,
                              .max_reads_served = 16};
  sweeps.insert({{"transport", "rc"}, {"size", "32"}});
  return Workload(resolve(make_plan(find_benchmark(benchmark), {.sweeps = sweeps}).front(), {}, {anything}));
}

Workload small_writes(int postlist, int signal_every) {
  return small_requests("postlist", {{"op", "write"},
                                     {"postlist", std::to_string(postlist)},
                                     {"signal_every", std::to_string(signal_every)}});
}

double floor_of_one_read() {
  return latency_floor_ns(small_requests("latency", {{"op", "read"}}));
}

void print_own_costs() {
  const Clock& clock = Clock::get();
  fmt::print("Clock\n  source {}, resolution {}, cost {} a reading\n\n", clock.source,
             format_time(clock.resolution_ns), format_time(clock.cost_ns));
  fmt::print(
      "rdmabench's own overhead, with verbs calls that do nothing. It is never subtracted from a result.\n");
  for (const auto& [postlist, signal_every] : {std::pair{1, 64}, {1, 1}, {16, 16}}) {
    const double ceiling = ceiling_ops_per_second(small_writes(postlist, signal_every));
    fmt::print("  postlist {:>2}, signal every {:>2}: {} per operation, a ceiling of {}\n", postlist,
               signal_every, format_time(1e9 / ceiling), format_rate(ceiling, "ops/s"));
  }
  fmt::print("  one timed request: a floor of {}\n\n", format_time(floor_of_one_read()));
}

void print_answer(const KnownAnswer& answer) {
  const auto with_unit = [&](double value) {
    return answer.is_latency ? fmt::format("{:.0f} ns", value) : format_rate(value, answer.unit);
  };
  fmt::print("  {:<48}{:>13}{:>13}{:>+9.2f}%{:>9}  {}\n", answer.what, with_unit(answer.known),
             with_unit(answer.measured), 100 * answer.error(),
             answer.tolerance ? fmt::format("{:.2f}%", 100 * *answer.tolerance) : "-",
             !answer.tolerance ? ""
             : answer.passed() ? "ok"
                               : "OFF");
  std::fflush(stdout);
}

void print_headroom(const KnownAnswers::Reading& reading) {
  fmt::print("The overhead beside {}, in loopback\n", reading.device);
  fmt::print("  32 B WRITE rate: {}, {:.2f}% of the ceiling\n", format_rate(reading.ops_per_second, "ops/s"),
             100 * reading.ops_per_second / ceiling_ops_per_second(small_writes(1, 64)));
  fmt::print("  32 B READ median: {}, of which the floor is {:.2f}%\n\n", format_time(reading.latency_ns),
             100 * floor_of_one_read() / reading.latency_ns);
}

}  // namespace

int calibrate_command(const Arguments& arguments) {
  Flags flags(
      "calibrate",
      "Checks rdmabench itself on this host: the clock, its own cost per operation, and how closely it\n"
      "measures a simulated NIC whose timing is known.",
      "It takes about 20 s and needs two idle CPUs. The exit status is 1 if an error is above its limit.\n"
      "Example: rdmabench calibrate");
  Arguments device_flags;
  std::string output;
  const auto pass_on = [&](const char* flag) {
    return [&device_flags, flag](const std::string& text) {
      device_flags.insert(device_flags.end(), {flag, text});
    };
  };
  flags.value("-d,--device", "NAME",
              "also measure this device, to compare rdmabench's own cost with its figures", pass_on("-d"));
  flags.value("-i,--ib-port", "N", "the port of that device", pass_on("-i"));
  flags.value("-x,--gid-index", "N", "the GID index", pass_on("-x"));
  flags.value("-o,--output", "FILE", "write the points and the errors as a result file",
              [&](const std::string& text) { output = text; });
  if (!flags.parse(arguments)) return exit_ok;
  if (!output.empty()) check_writable(output, "--output");
  catch_interrupts();
  // The runs below meet their agent directly.
  unsetenv("HRD_REGISTRY_IP");

  KnownAnswers known(print_answer);
  const auto reading = device_flags.empty() ? std::nullopt : std::optional(known.read_device(device_flags));
  print_own_costs();
  if (reading) print_headroom(*reading);
  if (Topology::get().cpus.size() < 2)
    print_notice("warning: with one CPU the two ends take turns, which adds to the errors");
  fmt::print(
      "Known answers, on the SIMULATED NIC: these are not hardware's figures\n  "
      "{:<48}{:>13}{:>13}{:>10}{:>9}\n",
      "", "known", "measured", "error", "limit");
  known.check_delay();
  known.check_link();
  known.check_short_read();
  known.check_doorbells();
  if (!is_on_path("ib_read_lat"))
    print_notice("the 2 us READ has no limit, which is ib_read_lat's error; install perftest");

  if (!output.empty()) write_keeping_backup(output, known.merged_result(), print_notice);
  if (std::ranges::all_of(known.answers(), &KnownAnswer::passed)) return exit_ok;
  print_notice("some errors are above their limits; if this machine is busy, try again when it is idle");
  return exit_failed;
}

}  // namespace rdmabench
