#include "tools/perftest/printer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "common/error.hpp"
#include "common/files.hpp"
#include "common/text.hpp"
#include "harness/verbs/counters.hpp"
#include "tools/perftest/wording.hpp"

namespace rdmabench::stand_in {
namespace {

constexpr size_t rule_per_port = 163;

// Two ends often share a pipe, so each piece is written whole and at once.
void print_now(const std::string& text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  if (std::fflush(stdout) != 0 && errno != EPIPE)
    throw RunEnded("cannot write the table: " + error_text(errno));
}

std::string identity(const CommandLine& line, const Survey& survey) {
  const auto named = std::ranges::find(survey.ports, line.text("ib-dev"),
                                       [](const PortSurvey& port) { return port.info.name; });
  const std::string kind =
      survey.ports.empty() ? "" : (named == survey.ports.end() ? survey.ports.front() : *named).info.kind;
  return fmt::format("This is rdmabench standing in for perftest{}",
                     kind == "simulated"  ? ", on the SIMULATED NIC: its figures are not hardware's"
                     : kind == "software" ? ", on a software device: its figures are not a NIC's"
                                          : "");
}

// -W names a counter by its folder in sysfs and its file. Null if the port has no such counter.
template <typename Counters>
const typename Counters::mapped_type* find_counter(const std::string& path, const Counters& of_port,
                                                   const Counters& of_hardware) {
  const std::vector<std::string> parts = split(path, '/');
  if (parts.size() != 2 || (parts[0] != "counters" && parts[0] != "hw_counters")) return nullptr;
  const Counters& counters = parts[0] == "counters" ? of_port : of_hardware;
  return counters.contains(parts[1]) ? &counters.at(parts[1]) : nullptr;
}

std::vector<std::string> counters_named_by(const CommandLine& line) {
  const auto names = line.text("report-counters");
  return names ? split(*names, ',') : std::vector<std::string>{};
}

}  // namespace

Printer::Printer(const CommandLine& line, const Survey& survey) : line_(line) {
  if (const auto file = line.json_file()) check_writable(*file, "--out_json_file");
  // Beside a bare figure, scripts pass over only warnings.
  if (line.has("output")) warn(identity(line, survey));
  print_in_full(' ' + identity(line, survey) + '\n');
  for (const std::string& warning : line.warnings()) warn(warning);
  if (line.number("post_list") > 1 && !line.has("cq-mod"))
    print_in_full(rule() + "Post List requested - CQ moderation will be the size of the post list\n");
}

void Printer::print_in_full(const std::string& text) const {
  if (!line_.has("output")) print_now(text);
}

void Printer::watch(RankOptions& options) {
  options.connected = [this](const std::vector<const Worker*>& workers) { on_connection(workers); };
  if (line_.has("cpu_util"))
    options.timed_phase = [this](bool begins) { cpu_times_[begins ? 0 : 1] = read_cpu_times(); };
}

void Printer::announce_waiting() const {
  print_in_full(fmt::format("\n{0}\n* Waiting for client to connect... *\n{0}\n", std::string(36, '*')));
}

void Printer::warn(const std::string& warning) {
  if (warned_.insert(warning).second) std::fputs(warning_line(warning, line_.largest_size()).c_str(), stderr);
}

void Printer::on_connection(const std::vector<const Worker*>& workers) {
  const Worker& worker = *workers.front();
  size_ = worker.workload().params[axis::size];
  is_counted_ = worker.workload().limit.operations.has_value();
  if (banner_) return;
  const Port& port = worker.context().port();
  for (const std::string& path : counters_named_by(line_)) {
    const CounterReading known = read_counters(port);
    if (find_counter(path, known.port, known.hardware) != nullptr) continue;
    throw RunEnded(
        fmt::format("-W: {} has no '{}'; name a file in its port's counters or hw_counters in sysfs",
                    port.info().name, path));
  }
  banner_.emplace(line_, workers);
  print_in_full(banner_->text);
  for (const std::string& warning : banner_->warnings) warn(warning);
}

Row Printer::row_of(const Measurement& measurement) const {
  if (!line_.program().is_latency)
    return bandwidth_row(line_, size_, measurement.repetition, [](size_t) { return true; });
  return is_counted_ ? latency_row(line_, size_, measurement.latencies.at(0))
                     : mean_latency_row(line_, size_, measurement.repetition.total);
}

std::string Printer::header_of(const Row& row) const {
  return (line_.has("report-per-port") ? rule(rule_per_port) : rule()) + row.header +
         (shows_cpu() ? "    CPU_Util[%]\n" : "\n");
}

std::string Printer::line_of(const Row& row) const {
  return row.text +
         (shows_cpu() ? fmt::format("\t    {:.2f}\n", user_percent(cpu_times_[0], cpu_times_[1])) : "\n");
}

// Two ends on one port have one reading between them.
std::string Printer::counter_lines(const Measurement& measurement) const {
  const auto& ports = measurement.counters;
  auto own =
      std::ranges::find(ports, line_.host() ? 0 : 1, [](const PortCounters& port) { return port.end.rank; });
  if (own == ports.end()) own = ports.begin();
  std::string text;
  for (const std::string& path : counters_named_by(line_)) {
    const auto* change =
        own == ports.end() ? nullptr : find_counter(path, own->port_counters, own->hw_counters);
    // A counter that is stuck at its highest value tells nothing.
    text +=
        fmt::format("\t{}={}\n", path, change != nullptr && *change ? std::to_string(**change) : "unknown");
  }
  return text.empty() ? text : text + '\n';
}

void Printer::show(const Measurement& measurement) {
  if (!banner_) throw RunEnded("the client sent figures before any test");
  const Row row = row_of(measurement);
  best_average_ = std::max(best_average_, row.average);
  best_message_rate_ = std::max(best_message_rate_, row.message_rate);
  const uint64_t checked = measurement.repetition.total.checked_messages.value_or(0);
  checked_messages_ += checked;
  checked_bytes_ += checked * size_;
  last_ = {size_, measurement, row};
  if (takes_part() || (!line_.program().is_latency && !line_.has("all"))) print_last();
}

// As in perftest, an end that takes no part shows only the last size of a bandwidth, and nothing of a
// latency.
bool Printer::takes_part() const {
  return line_.sends() || line_.has("bidirectional") || consumes_receive(line_.op()) ||
         (line_.program().is_latency && !fetches(line_.op()));
}

void Printer::print_last() {
  const auto& [size, measurement, row] = *last_;
  write_json(row);
  if (line_.has("output")) return print_now(row.before + row.bare + '\n' + counter_lines(measurement));
  const std::string header = std::exchange(has_header_, true) ? "" : header_of(row);
  print_now(header + row.before + (row.before.empty() ? "" : header_of(row)) + line_of(row) +
            counter_lines(measurement));
  if (!line_.has("report-both") || !line_.has("bidirectional") || line_.has("run_infinitely")) return;
  if (line_.has("all") && size != line_.largest_size()) return;
  for (const bool is_local : {true, false}) {
    const Row one_way = bandwidth_row(line_, size, measurement.repetition, [&](size_t flow) {
      return (flow % 2 == 0) == (is_local == line_.sends());
    });
    print_now(fmt::format("{}\n {} results:{}\n{}{}", rule(), is_local ? "Local" : "Remote",
                          is_atomic(line_.op()) ? "" : " ", header_of(one_way), line_of(one_way)));
  }
}

// Scripts read it by lines, so each member has its own. Like perftest's, it holds the last row.
void Printer::write_json(const Row& row) const {
  const auto path = line_.json_file();
  if (!path) return;
  std::vector<std::string> results = row.json_members;
  if (shows_cpu())
    results.push_back(fmt::format("\"CPU_util\": {:.2f}", user_percent(cpu_times_[0], cpu_times_[1])));
  const std::string text = fmt::format("{{\n\"test_info\": {{\n{}\n}},\n\"results\": {{\n{}\n}}\n}}\n",
                                       fmt::join(banner_->json_members, ",\n"), fmt::join(results, ",\n"));
  replace_file(resolve_links(*path), [&](OutputFile& file) { file.write(text); });
}

void Printer::close() {
  if (!banner_ || std::exchange(is_closed_, true)) return;
  if (last_ && !takes_part() && !line_.program().is_latency && line_.has("all")) print_last();
  print_in_full(line_.has("report-per-port") ? rule(rule_per_port) : rule());
}

void Printer::conclude() const {
  for (const auto& [name, best] :
       {std::pair{"limit_bw", best_average_}, {"limit_msgrate", best_message_rate_}}) {
    if (const auto limit = line_.limit(name); limit > best)
      throw Failure(
          fmt::format("the best row has {:.6g}, which is below the --{} of {:g}", best, name, *limit));
  }
  if (!line_.has("data_validation")) return;
  if (checked_messages_ == 0)
    throw Failure("--data_validation: this device moves no data, so none was checked");
  print_now(fmt::format("VALIDATION: PASSED - {} chunks, {} bytes\n", checked_messages_, checked_bytes_));
}

}  // namespace rdmabench::stand_in
