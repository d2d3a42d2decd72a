#include "benchmarks/mix/class_figures.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "common/error.hpp"
#include "common/metrics.hpp"
#include "harness/run/tally.hpp"

namespace rdmabench::mix {
namespace {

std::pair<std::string, std::string> count_names(const std::string& what, size_t of_class) {
  const std::string name = name_of_class(of_class) + '_' + what;
  return {name, name + "_bytes"};
}

// Those of each class, and then their sum.
std::vector<Amount> sum_amounts(Reports reports, const std::string& what, size_t classes) {
  std::vector<Amount> amounts;
  Amount all;
  for (size_t index = 0; index < classes; ++index) {
    const auto [messages, bytes] = count_names(what, index);
    amounts.push_back({sum_of(reports, messages), sum_of(reports, bytes)});
    all = {all.messages + amounts.back().messages, all.bytes + amounts.back().bytes};
  }
  if (all.messages == 0)
    throw Failure("a rank's report lacks its classes; run the same version at both ends");
  amounts.push_back(all);
  return amounts;
}

}  // namespace

void report_amounts(WorkerReport& report, const std::string& what, const std::vector<Amount>& amounts) {
  for (size_t index = 0; index < amounts.size(); ++index) {
    const auto [messages, bytes] = count_names(what, index);
    report.counts[messages] = amounts[index].messages;
    report.counts[bytes] = amounts[index].bytes;
  }
}

ClassFigures::ClassFigures(const Draw& draw, const PairShape& shape)
    : draw_(draw), recorders_(draw.lap().classes.size()) {
  const uint64_t ring = round_up(draw.lap().requests.size(), std::lcm(shape.postlist, shape.signal_every));
  for (uint64_t place = shape.signal_every - 1; place < ring; place += shape.signal_every)
    of_signalled_.push_back(&recorders_[draw.request(0, place).of_class]);
  of_signalled_.push_back(nullptr);
}

void ClassFigures::report(Worker& worker) {
  const Lap& lap = draw_.lap();
  WorkerReport& report = worker.report();
  std::vector<Amount> posted(lap.classes.size());
  for (size_t qp = 0; qp < worker.sent_counts.words.size(); ++qp) {
    draw_.for_each_posted(qp, worker.sent_counts.words[qp],
                          [&](uint64_t /*place*/, const Request& drawn, uint64_t times) {
                            posted[drawn.of_class].messages += times;
                            posted[drawn.of_class].bytes += times * drawn.size;
                          });
  }
  report_amounts(report, "posted", posted);
  if (!worker.workload().is_check_run() && !has_the_shares(posted, report.sent)) {
    report.warnings.emplace_back(
        "a repetition was so short that a class missed its share by over 10%; raise --duration or "
        "--iterations");
  }
  for (size_t index = 0; index < lap.classes.size(); ++index) {
    Histogram latencies = recorders_[index].take();
    if (!lap.classes[index].is_oversampled) report.latencies.merge(latencies);
    if (!lap.is_sequence) report.other_times[name_of_class(index) + "_latency"] = std::move(latencies);
  }
}

bool ClassFigures::has_the_shares(const std::vector<Amount>& posted, uint64_t all) const {
  const double laps = static_cast<double>(all) / static_cast<double>(draw_.lap().requests.size());
  return std::ranges::equal(draw_.lap().classes, posted, [&](const Class& each, const Amount& amount) {
    const double due = static_cast<double>(each.count) * laps;
    return std::abs(static_cast<double>(amount.messages) - due) <= due / 10;
  });
}

void add_class_metrics(const Workload& workload, Reports reports, Tally& tally) {
  const Lap lap(workload.params);
  Metrics& metrics = tally.metrics;
  const auto per_operation = [&](uint64_t amount, const Amount& all) {
    return static_cast<double>(amount) * lap.steps / static_cast<double>(all.messages);
  };
  const std::vector<Amount> posted = sum_amounts(reports, "posted", lap.classes.size());
  if (metrics.contains("sent_ops_per_second"))
    metrics["sent_bits_per_second"] =
        *metrics["sent_ops_per_second"] * 8 * per_operation(posted.back().bytes, posted.back());
  const std::vector<Amount> done =
      workload.reliable() ? posted : sum_amounts(reports, "arrived", lap.classes.size());
  const Amount& all = done.back();
  const double rate = *metrics.at("ops_per_second");
  tally.bytes = std::llround(static_cast<double>(tally.operations) * per_operation(all.bytes, all));
  metrics["bits_per_second"] = rate * 8 * per_operation(all.bytes, all);
  for (size_t index = 0; !lap.is_sequence && index < lap.classes.size(); ++index) {
    const std::string name = name_of_class(index);
    metrics[name + "_share_ratio"] = per_operation(done[index].messages, all);
    metrics[name + "_ops_per_second"] = rate * per_operation(done[index].messages, all);
    metrics[name + "_bits_per_second"] = rate * 8 * per_operation(done[index].bytes, all);
  }
}

}  // namespace rdmabench::mix
