#include "tools/cli/run_flags.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ranges>
#include <set>

#include "common/error.hpp"
#include "common/result_reader.hpp"
#include "common/text.hpp"
#include "harness/plan/axis.hpp"
#include "tools/cli/benchmark_help.hpp"
#include "tools/cli/end_flags.hpp"
#include "tools/cli/perftest_flags.hpp"
#include "tools/cli/stream_flags.hpp"
#include "tools/suspects/by_node.hpp"
#include "tools/sweep/like.hpp"

namespace rdmabench {
namespace {

// Without the flags that say where the result goes, or that a second look at some points would change.
Arguments command_for_the_plan(const Arguments& arguments) {
  static const std::set<std::string> with_value = {"-o",
                                                   "--output",
                                                   "--label",
                                                   "--seed",
                                                   "--repetitions",
                                                   "--benchmark_repetitions",
                                                   "--benchmark_filter",
                                                   "--benchmark_format",
                                                   "--benchmark_out",
                                                   "--benchmark_out_format"};
  Arguments command = {"run"};
  for (size_t index = 0; index < arguments.size(); ++index) {
    const std::string& word = arguments[index];
    const std::string flag = word.substr(0, word.starts_with("--") ? word.find('=') : 2);
    if (with_value.contains(flag)) {
      if (word == flag || word == flag + '=') ++index;
    } else if (flag != "--resume" && flag != "--dry-run") {
      command.push_back(word);
    }
  }
  return without_secrets(command);
}

Flags::Take on_or_off(std::optional<bool>& setting) {
  return [&setting](const std::string& text) {
    static const AnyAxis toggle{.kind = AnyAxis::Kind::toggle};
    try {
      setting = std::get<bool>(parse_sweep(toggle, text).back().value);
    } catch (const std::exception&) {
      throw UsageError(fmt::format("'{}' is not allowed; use on or off", text));
    }
  };
}

Flags::Take one_of_the_formats(std::string& format) {
  return [&format](const std::string& text) {
    if (text != "console" && text != "json" && text != "csv")
      throw UsageError(fmt::format("'{}' is not allowed; use console, json or csv", text));
    format = text;
  };
}

class RunParser {
 public:
  std::optional<RunFlags> parse(const Arguments& given) {
    flags_.positional("name", "a benchmark, a built-in suite or a suite file; 'rdmabench list' shows them",
                      result_.name);
    flags_.strays([](const std::string& word) {
      return fmt::format("'{0}' is one word too many; if it is the server, as in perftest, give --peer {0}",
                         word);
    });
    add_length();
    add_course();
    add_ends();
    stream_.add_to(flags_, overrides_.ends);
    result_.cluster.add_to(flags_);
    add_output();
    add_google();
    add_axes();
    if (!given.empty() && all_benchmarks().contains(given.front()))
      narrow_help(find_benchmark(given.front()));
    const Arguments arguments =
        without_perftest_flags(given, [this](const std::string& flag) { return flags_.has(flag); });
    if (!flags_.parse(arguments)) return std::nullopt;
    if (like_ && request_.suite.entries.empty()) return parse_like(arguments);
    if (like_) name_what_is_repeated();
    check_together();
    request_.command = command_for_the_plan(arguments);
    return result_;
  }

 private:
  // Once more, with the flags that the earlier result supplies.
  std::optional<RunFlags> parse_like(const Arguments& given) const {
    if (!overrides_.sweeps.empty()) {
      throw UsageError(
          fmt::format("--like takes every axis from the result; leave out {}, and choose points with "
                      "--benchmark_filter",
                      find_axis(overrides_.sweeps.begin()->first)->flag()));
    }
    const Result earlier = read_result(*like_);
    if (fleet::is_node_check(earlier))
      throw UsageError("--like: 'node' chooses its paths by what the host has; give its command again");
    RunParser again;
    again.request_.suite = suite_like(earlier, *like_);
    Arguments arguments = flags_like(earlier, given);
    if (!arguments.empty()) {
      again.result_.inherited =
          fmt::format("as in {}: {}", *like_, fmt::join(std::views::transform(arguments, shell_quoted), " "));
    }
    if (std::ranges::count(arguments, "--ssh") > 0 && uses_of_flags(given, "--ssh-command=").empty())
      *again.result_.inherited +=
          "; an --ssh-command is never taken from a file, so give it if there was one";
    arguments.insert(arguments.end(), given.begin(), given.end());
    return again.parse(arguments);
  }

  void name_what_is_repeated() {
    const Suite& suite = request_.suite;
    if (!result_.name.empty() && result_.name != suite.name) {
      throw UsageError(fmt::format("--like measures the points of '{}' in its result; leave out '{}'",
                                   suite.name, result_.name));
    }
    const Benchmark* first = suite.entries.front().benchmark;
    result_.name =
        std::ranges::count(suite.entries, first, &SuiteEntry::benchmark) == std::ssize(suite.entries)
            ? first->name
            : "--like";
  }

  void narrow_help(const Benchmark& benchmark) {
    std::vector<std::string> flags = {"--iterations", "--duration", "--repetitions",
                                      "--device",     "--peer",     "--output"};
    if (std::ranges::any_of(benchmark.kernel.all, &KernelType::is_one_series))
      flags.insert(flags.end(), {"--bytes", "--forever", "--interval"});
    if (benchmark.traffic == Traffic::chain)
      flags.insert(flags.end(), {"--via", "--via-device", "--via-ib-port"});
    const bool scans = benchmark.name == "fleet";
    if (scans || is_pattern(benchmark.traffic)) flags.insert(flags.end(), {"--hosts", "--ssh", "--ranks"});
    std::string description = outline_benchmark(benchmark);
    if (benchmark.name == "node") {
      flags = {"--matrix", "--expect-nics", "--expect-gpus", "--threshold", "--limit", "--output"};
      description +=
          "\nIt needs no peer. It tests every port and GPU unless -d, -i or --memory names some.\n"
          "--memory host leaves out the GPUs. Each path gets 3 repetitions of 10ms; see --repetitions and "
          "-D.\n";
    }
    if (scans) {
      flags.insert(flags.end(), {"--partners", "--pairs-from", "--only", "--expect-nics", "--threshold",
                                 "--limit", "--lead-only"});
    }
    flags_.replace_help(fmt::format(
        "{}\nCommon flags ('rdmabench run --help' has the rest):\n{}\nExample: rdmabench run {} -d sim\n",
        description, flags_.help_on(flags), benchmark.name));
  }

  void add_axes() {
    // There are too many for one page: a benchmark's own help shows those that it takes.
    flags_.group("");
    for (const AnyAxis* each : all_axes()) {
      const AnyAxis& axis = *each;
      if (flags_.has(axis.flag()))
        throw UsageError(fmt::format("'run' has a flag {} already; give the axis another name", axis.flag()));
      const auto take = [this, &axis](const std::string& text) {
        overrides_.sweeps[axis.name] = load_sweep(axis, text);
      };
      if (axis.kind == AnyAxis::Kind::toggle) {
        flags_.swept_toggle(flag_names(axis), axis.help, take);
      } else {
        flags_.list(flag_names(axis), placeholder_of(axis), help_of(axis), take, axis.separator());
      }
    }
  }

  void add_length() {
    GivenSettings& settings = overrides_.settings;
    flags_.group("How each point is measured (these override a suite's settings)");
    flags_.value("-n,--iterations", "COUNT",
                 "end each repetition after this many operations or round trips in each flow",
                 [&](const std::string& text) { settings.iterations = parse_iterations(text); });
    flags_.value("-D,--duration", "TIME",
                 "length of each repetition (default: 100ms; 1s for stream and relay)",
                 [&](const std::string& text) { settings.duration = parse_positive_duration(text); });
    flags_.value(
        "--warmup", "TIME",
        "run this long before each repetition is timed (default: a fifth of the repetition, at most 200ms)",
        [&](const std::string& text) { settings.warmup = parse_duration(text); });
    flags_.value("--benchmark_repetitions,--repetitions", "N",
                 "how often to measure each point, each time on new QPs and memory (default: 5)",
                 [&](const std::string& text) {
                   settings.repetitions = static_cast<int>(parse_in_range(text, 1, most_repetitions));
                 });
    flags_.swept_toggle("--also-alone",
                        "also measure without the background flows, and report the share of that performance "
                        "that is kept under load",
                        on_or_off(settings.also_alone));
    flags_.toggle("--no-verify", "do not check the data that arrives", no_verify_);
    flags_.toggle("--verify", "check the data even if the suite turns that off", verify_);
    flags_.value(
        "--check-messages", "COUNT",
        "check the data of this many messages for each point (default: 400, or fewer on a slow link)",
        [&](const std::string& text) { settings.check_messages = parse_count(text); });
    flags_.value("--soak", "TIME", "also run each point for this long with every message checked",
                 [&](const std::string& text) { settings.soak = parse_positive_duration(text); });
  }

  void add_course() {
    flags_.group("The whole run");
    flags_.swept_toggle("--shuffle",
                        "interleave the points' repetitions in random order (default: on for a suite)",
                        on_or_off(overrides_.shuffle));
    flags_.value("--extra-time", "TIME|N%",
                 "time allowed for measuring disturbed or noisy points again (default: 100% if the suite has "
                 "thresholds and --repetitions is not given)",
                 [&](const std::string& text) { overrides_.extra_time = parse_extra_time(text); });
    flags_.value("--seed", "N",
                 "seed for the payloads and the order (default: random; the result records it)",
                 [&](const std::string& text) { request_.seed = parse_in_range(text, 0, largest_seed); });
    flags_.toggle("--dry-run", "print the plan and how long it will take, and measure nothing",
                  result_.dry_run);
    flags_.toggle("--json", "with --dry-run, print the plan as JSON", result_.plan_as_json);
    flags_.value("--like", "RESULT",
                 "measure that result's points again, with exactly the settings that it used",
                 [&](const std::string& text) { like_ = text; });
    flags_.toggle("--resume", "continue the interrupted run whose result is --output", request_.resume);
  }

  void add_ends() {
    CoordinatorOptions& coordinator = request_.coordinator;
    flags_.group("This end");
    result_.own.add_to(flags_);
    add_cpus_flag(flags_, overrides_.ends.cpus);
    flags_.group("The other end");
    add_peer_flag(flags_, "HOST[:PORT],...", coordinator);
    peer_.add_twins_to(flags_);
    add_peer_cpus_flag(flags_, overrides_.ends.peer_cpus);
    add_rdma_cm_flag(flags_, coordinator);
    add_registry_flag(flags_, coordinator);
    add_timeout_flag(flags_, coordinator);
    result_.token.add_to(flags_);
    flags_.value("--ranks", "N",
                 "without --peer, the number of ranks on this host, including this one (default: 2)",
                 [&](const std::string& text) {
                   coordinator.local_ranks = static_cast<int>(parse_in_range(text, 2, 256));
                   result_.ranks_given = true;
                 });
  }

  void add_output() {
    flags_.group("Output");
    flags_.value(
        "-o,--output", "FILE",
        "the result file, or - for stdout (default: results/NAME-TIME-ID.json); an old file is kept as a "
        "backup",
        [&](const std::string& text) {
          if (text.empty()) throw UsageError("the name is empty; give one like result.json");
          if (to_unsigned(text))
            throw UsageError(fmt::format(
                "this names the result file, unlike perftest's -o; use --read-depth {0}, or -o ./{0}", text));
          request_.output = text;
        });
    flags_.value("--label", "TEXT", "a name for this run in figures and reports",
                 [&](const std::string& text) { request_.label = text; });
  }

  void add_google() {
    GoogleFlags& google = result_.google;
    flags_.group("Google Benchmark's flags");
    flags_.value("--benchmark_filter", "REGEX",
                 "measure only the points whose names match; a leading '-' inverts that",
                 [&](const std::string& text) { overrides_.filter = text; });
    flags_.toggle("--benchmark_list_tests", "print the points' names, and measure nothing",
                  google.list_tests);
    flags_.swept_toggle("--benchmark_enable_random_interleaving", "the same as --shuffle",
                        on_or_off(overrides_.shuffle));
    flags_.value("--benchmark_format", "FORMAT", "what stdout gets: console (the table), json or csv",
                 one_of_the_formats(google.format));
    flags_.value("--benchmark_out", "FILE",
                 "also write the results to this file, in Google Benchmark's format",
                 [&](const std::string& text) { google.out = text; });
    flags_.value("--benchmark_out_format", "FORMAT", "the format of that file (default: json)",
                 one_of_the_formats(google.out_format));
    flags_.group("");
    flags_.value("--benchmark_min_time", "", "", [](const std::string&) {
      throw UsageError("a point runs for a fixed time here; use --duration");
    });
    flags_.value("--benchmark_min_warmup_time", "", "",
                 [](const std::string&) { throw UsageError("use --warmup"); });
  }

  void refuse_other_ends() const {
    const PortRequest& peer = peer_.request;
    const bool names_peer = !peer.devices.empty() || !peer.ports.empty() || peer.gid_index || peer.address ||
                            !peer.excluded.empty() || !overrides_.ends.peer_cpus.empty();
    const auto launcher = result_.cluster.launcher.value_or(Launcher::none);
    if (request_.coordinator.peers.empty() && !request_.coordinator.meet.registry && !result_.ranks_given &&
        !names_peer && launcher == Launcher::none)
      return;
    throw UsageError(
        "'node' checks this host alone; leave out --peer, --hosts, --ranks and the other flags for a second "
        "end, and start it on each host, as srun does");
  }

  void check_together() {
    CoordinatorOptions& coordinator = request_.coordinator;
    if (result_.name.empty()) throw UsageError("name " + describe_what_runs());
    // A mistake in a flag is not to be reported as one in a suite.
    for (const auto& [name, text] : overrides_.sweeps) parse_sweep(*find_axis(name), text);
    if (overrides_.settings.duration && overrides_.settings.iterations)
      throw UsageError("give --iterations or --duration, not both");
    if (verify_ && no_verify_) throw UsageError("give --verify or --no-verify, not both");
    if (request_.resume && request_.output.empty())
      throw UsageError(
          "--resume goes on with a result file; name it with -o, as in: -o before.json --resume");
    result_.cluster.check_together(coordinator, result_.name);
    if (result_.checks_node()) refuse_other_ends();
    if (request_.seed && result_.name == "permutation" && !like_)
      overrides_.sweeps.emplace("pattern_seed", std::to_string(*request_.seed));
    if (result_.ranks_given && !coordinator.peers.empty())
      throw UsageError("with --peer, each agent is one rank; leave out --ranks");
    if (peer_.profile && (!coordinator.peers.empty() || peer_.profile != result_.own.profile)) {
      throw UsageError(
          "--peer-device: each process has one simulated profile; give the other end's to 'rdmabench serve "
          "-d'");
    }
    if (peer_.simulated && coordinator.peers.empty() && !result_.own.simulated) {
      throw UsageError("--peer-device: a simulated NIC talks only to another; add -d sim");
    }
    // A variable left in the environment does not turn a loopback run into one that needs a server.
    if (!coordinator.meet.registry && !coordinator.peers.empty())
      coordinator.meet.registry = registry_from_environment();
    coordinator.own = result_.own.request;
    coordinator.peer = peer_.request;
    stream_.apply(result_.name, result_.ranks_given, request_);
    overrides_.ends.rdma_cm = coordinator.rdma_cm;
    if (verify_ || no_verify_) overrides_.settings.verify = verify_;
  }

  Flags flags_{
      "run", "Measures a benchmark or a suite, prints a table and writes a result file.",
      "Flags such as --op, --size and --qps are axes: they set or sweep the workload.\n"
      "'rdmabench run NAME --help' shows one benchmark's axes, and 'rdmabench list axes' all of them.\n"
      "\nExamples: rdmabench run latency --op read -s 8..4K --peer host-b\n"
      "          rdmabench run regression --peer host-b -o before.json"};
  RunFlags result_;
  RunRequest& request_ = result_.request;
  Overrides& overrides_ = request_.overrides;
  DeviceFlags peer_;
  StreamFlags stream_;
  std::optional<std::string> like_;
  bool no_verify_ = false;
  bool verify_ = false;
};

}  // namespace

std::optional<RunFlags> parse_run_flags(const Arguments& arguments) {
  return RunParser().parse(arguments);
}

}  // namespace rdmabench
