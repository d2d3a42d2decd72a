#include <fmt/format.h>

#include <algorithm>

#include "common/error.hpp"
#include "common/files.hpp"
#include "common/interrupt.hpp"
#include "common/json.hpp"
#include "common/pattern.hpp"
#include "common/result_file.hpp"
#include "harness/run/diagnostics.hpp"
#include "harness/run/flow_groups.hpp"
#include "harness/run/point_runner.hpp"
#include "tools/perftest/environment.hpp"
#include "tools/perftest/ports.hpp"
#include "tools/perftest/printer.hpp"
#include "tools/perftest/stand_in.hpp"
#include "tools/perftest/translation.hpp"
#include "tools/sweep/runner.hpp"

namespace rdmabench::stand_in {
namespace {

// perftest's server would wait for ever for what is lost, or its client report what was only sent.
std::optional<std::string> loss_in(const Tally& tally, const Transport& transport) {
  const uint64_t sent = tally.sent.value_or(0);
  const uint64_t lost = sent - std::min(sent, tally.received.value_or(sent));
  if (lost == 0) return std::nullopt;
  return fmt::format(
      "{}{} of {} {} messages were lost, and the row counts only the rest; check the ports' counters for "
      "drops, or raise -r if the receiver ran out of RECVs",
      tally.arrival_samples ? "about " : "", lost, sent, transport.title());
}

class Client {
 public:
  explicit Client(const CommandLine& line)
      : survey_(survey_ports()),
        line_(on_named_device(line, survey_)),
        printer_(line_, survey_),
        end_(find_end(line_, survey_)),
        launch_(name_launch(line.program().name)),
        runner_(coordinator_options()) {
    if (const auto folder = folder_for_results()) {
      result_path_ = *folder + '/' + launch_.file_name;
      try {
        make_folder_for(*result_path_, results_variable);
      } catch (const UsageError&) {
        throw UsageError(fmt::format("cannot write in '{}'; set {} to a folder that you can write to",
                                     *folder, results_variable));
      }
    }
  }

  void run() {
    std::optional<std::string> stopped;
    try {
      measure();
    } catch (const std::exception& error) {
      stopped = interrupted() && dynamic_cast<const RunEnded*>(&error) != nullptr ? cause_of_interrupt
                                                                                  : error.what();
    }
    runner_.dismiss(stopped);
    printer_.close();
    if (is_endless_ && printer_.has_rows() && stopped == cause_of_interrupt) {
      if (file_) file_->end_point(0, Status::ok);
      stopped.reset();
    }
    if (file_) file_->finish(stopped);
    if (stopped) throw RunEnded(*stopped);
    printer_.conclude();
  }

 private:
  CoordinatorOptions coordinator_options() {
    const CommandLine& line = end_.line;
    CoordinatorOptions options{.peers = {address_of_server(line).text()},
                               .meet = {.launch_id = launch_.id,
                                        .token = token_from_environment(),
                                        .purpose = Purpose::perftest,
                                        .source = line.text("bind_source_ip")},
                               .rdma_cm = line.has("rdma_cm"),
                               .paths = std::nullopt,
                               .leader = rank_options(end_, survey_)};
    if (const auto timeout = timeout_from_environment())
      options.meet.timeout = options.meet.wait_for_agents = *timeout;
    printer_.watch(options.leader);
    options.chooser = [this](const std::vector<Candidates>& ends, const std::vector<RankInfo>& ranks) {
      server_ = End::from_terms(ranks.at(1).terms);
      check_ends_agree(end_.line, server_->line);
      return choose_named_ports(ends, end_.line, server_->line);
    };
    return options;
  }

  void measure() {
    const std::vector<RankInfo>& ranks = runner_.coordinator().ranks();
    const Translation test(end_, *server_, ports_in_use(ranks, Traffic::to_peers),
                           ranks.front().ports.front().info.kind == "hardware");
    is_endless_ = test.is_endless();
    std::vector<PreparedPoint> points;
    for (const Point& point : runner_.plan(test.benchmark(), test.sweeps())) {
      PreparedPoint& prepared = points.emplace_back(runner_.prepare(point, test.settings()));
      if (prepared.result.status == Status::skipped) throw UsageError(prepared.result.reason.value());
      test.complete_name(prepared.result);
      test.complete_order(prepared.order);
    }
    open_result(test.warnings());
    for (size_t position = 0; position < points.size(); ++position) measure_point(points[position], position);
  }

  void open_result(const std::vector<std::string>& warnings) {
    Result header = runner_.describe_set_up();
    header.started_at = launch_.started_at;
    header.seed = seed_;
    header.sections["perftest"] = dump({{"program", end_.line.program().name},
                                        {"client", end_.line.arguments()},
                                        {"server", server_->line.arguments()}});
    header.warnings.insert(header.warnings.end(), warnings.begin(), warnings.end());
    Diagnostics governors = diagnostics_of(runner_.coordinator().ranks());
    std::erase_if(governors, [](const Diagnostic& diagnostic) { return diagnostic.check != "governor"; });
    const auto unwanted = end_.line.has("CPU-freq") ? as_warnings(governors) : std::vector<std::string>{};
    for (const std::string& warning : header.warnings) {
      if (std::ranges::count(unwanted, warning) == 0) printer_.warn(warning);
    }
    if (result_path_) file_.emplace(*result_path_, header, [this] { runner_.coordinator().note_progress(); });
  }

  void measure_point(const PreparedPoint& point, size_t position) {
    if (file_) file_->begin_point(position, point.result);
    try {
      repeat(point, position, true);
      while (is_endless_) repeat(point, position, false);
    } catch (const RunEnded&) {
      throw;
    } catch (const std::exception& error) {
      if (file_) file_->end_point(position, Status::failed, error.what());
      throw;
    }
    if (file_) file_->end_point(position, Status::ok);
  }

  void repeat(const PreparedPoint& point, size_t position, bool is_first) {
    const Measurement measurement = runner_.repeat(point, mix_bits(seed_ + ++repetitions_), is_first);
    if (file_) file_->add(position, measurement);
    for (const std::string& warning : measurement.warnings) printer_.warn(warning);
    printer_.show(measurement);
    runner_.coordinator().tell(dump(Json(measurement)));
    if (const auto loss = loss_in(measurement.repetition.total, end_.line.transport())) throw Failure(*loss);
  }

  Survey survey_;
  CommandLine line_;
  Printer printer_;
  End end_;
  LaunchName launch_;
  std::optional<End> server_;
  PointRunner runner_;
  uint64_t seed_ = random_seed();
  uint64_t repetitions_ = 0;
  bool is_endless_ = false;
  std::optional<std::string> result_path_;
  std::optional<ResultFile> file_;
};

}  // namespace

void run_client(const CommandLine& line) {
  Client(line).run();
}

}  // namespace rdmabench::stand_in
