#include "tools/sweep/dry_run.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/error.hpp"
#include "common/json.hpp"
#include "common/text.hpp"
#include "harness/plan/benchmark.hpp"
#include "tools/console/console.hpp"
#include "tools/console/heading.hpp"
#include "tools/console/progress_bar.hpp"
#include "tools/console/skipped.hpp"

namespace rdmabench {
namespace {

// Rough costs in seconds, and a rate for a link that states none.
struct TypicalCosts {
  double repetition;  // threads, barriers and reports
  double qp;
  double buffer_byte;  // to map, register, fill and check
  double round_trip;
  double streamed_operation;
  double bits_per_second;
};

TypicalCosts typical_costs(const std::string& kind) {
  if (kind == "simulated") return {5e-3, 50e-6, 3e-9, 3e-6, 0.6e-6, 40e9};
  if (kind == "software") return {50e-3, 2e-3, 10e-9, 200e-6, 50e-6, 1e9};
  return {10e-3, 2e-3, 3e-9, 4e-6, 0.2e-6, 100e9};
}

double seconds_per_repetition(const Result& header, const PointResult& point) {
  const DeviceInfo* device = point.flows.empty() ? nullptr : find_device(header.hosts, point.flows[0].from);
  const bool is_hardware = device != nullptr && device->kind == "hardware";
  const TypicalCosts costs = typical_costs(device != nullptr ? device->kind : "");
  const Params params(point.params);
  const auto number = [&](const std::string& name, int64_t otherwise = 0) {
    return static_cast<double>(params.given(name).value_or(otherwise));
  };
  const auto of_a_thread = [&](const std::string& prefix) {
    return number(prefix + "qps", 1) * costs.qp + number(prefix + "working_set") * costs.buffer_byte;
  };
  double set_up = costs.repetition;
  for (const Flow& flow : point.flows) {
    const std::string prefix = flow.group ? *flow.group + '.' : "";
    set_up += number(prefix + "threads", 1) * of_a_thread(prefix);
  }
  const double warmup = number("warmup_ns") / 1e9;
  if (const auto rate = params.has("rate") ? bit_rate_of(params.at("rate")) : std::nullopt;
      rate && !params.has("duration_ns"))
    return set_up + warmup +
           8 * (number("bytes") + number("iterations") * number("size")) / static_cast<double>(*rate);
  if (params.has("bytes")) return set_up + warmup + 8 * number("bytes") / costs.bits_per_second;
  if (!params.given("iterations")) return set_up + warmup + number("duration_ns") / 1e9;

  const double link =
      is_hardware ? device->link.bits_per_second.value_or(costs.bits_per_second) : costs.bits_per_second;
  const double on_wire = 8 * number("size") * number("batch", 1) / link;
  const double operation =
      point.latency_kind ? costs.round_trip + 2 * on_wire : std::max(costs.streamed_operation, on_wire);
  return set_up + std::min(warmup, number("warmup_iterations", INT64_MAX) * operation) +
         number("iterations") * operation;
}

void add_to_forecast(Forecast& forecast, const Result& header, const PointResult& point) {
  const uint64_t repetitions = repetitions_to_come(point);
  if (repetitions == 0) return;
  ++forecast.points;
  forecast.repetitions += repetitions;
  const bool also_alone =
      point.params.find(param::also_alone) != nullptr ||
      (find_benchmark(point.benchmark).also_alone && Params(point.params).given("background") > 0);
  forecast.seconds +=
      static_cast<double>(repetitions) * (also_alone ? 2 : 1) * seconds_per_repetition(header, point);
  forecast.seconds += static_cast<double>(Params(point.params).given("soak_ns").value_or(0)) / 1e9 *
                      static_cast<double>(repetitions) /
                      static_cast<double>(repetitions + point.repetitions.size());
  forecast.is_guess |= point.params.find("duration_ns") == nullptr;
}

std::string describe_length_to_come(const PointResult& point) {
  const Params params(point.params);
  if (params.has("forever")) return "until interrupted";
  if (const auto bytes = params.given("bytes"))
    return fmt::format("{} x {}", repetitions_to_come(point), format_size(*bytes));
  const auto iterations = params.given("iterations");
  return fmt::format("{} x {}", repetitions_to_come(point),
                     iterations ? counted(*iterations, "iteration")
                                : format_duration(Duration(params.given("duration_ns").value_or(0))));
}

std::string describe_benchmark_plan(const Result& header, const BenchmarkPoints& group) {
  Forecast forecast;
  size_t width = 0;
  for (const PointResult* point : group.runnable) {
    add_to_forecast(forecast, header, *point);
    width = std::max(width, point->name.size());
  }
  std::string text = fmt::format("{}: {}\n", group.benchmark, describe_forecast(forecast));
  for (const PointResult* point : group.runnable) {
    text += fmt::format("  {:{}}  {}\n", printable(point->name), width,
                        repetitions_to_come(*point) == 0 ? "done" : describe_length_to_come(*point));
  }
  return text + describe_skipped(group.skipped) + '\n';
}

}  // namespace

Forecast forecast_run(const Result& header, const std::vector<PointResult>& planned) {
  Forecast forecast;
  for (const PointResult& point : planned) add_to_forecast(forecast, header, point);
  return forecast;
}

std::string describe_forecast(const Forecast& forecast) {
  if (forecast.points == 0) return "nothing to measure";
  return fmt::format("{}, {}, {} {}", counted(forecast.points, "point"),
                     counted(forecast.repetitions, "repetition"),
                     forecast.is_guess ? "very roughly" : "about", format_wait(forecast.seconds));
}

std::string describe_extra_time(const ExtraTime& extra) {
  if (extra.is_none()) return "";
  const std::string time = format_wait(to_seconds(extra.time));
  const std::string share = fmt::format("{:g}%", 100 * extra.share);
  return fmt::format(" (on a noisy host, up to {} more)", extra.share == 0 ? time
                                                          : extra.time == Duration::zero()
                                                              ? share
                                                              : share + " or " + time);
}

std::string describe_plan(const Result& header, const std::vector<PointResult>& planned,
                          const SweepPlan& plan) {
  std::string text;
  for (const BenchmarkPoints& group : by_benchmark(planned)) text += describe_benchmark_plan(header, group);
  const Forecast forecast = forecast_run(header, planned);
  text += fmt::format("In all: {}{}; {} skipped; {}.\n", describe_forecast(forecast),
                      describe_extra_time(plan.extra_time),
                      std::ranges::count(planned, Status::skipped, &PointResult::status),
                      plan.shuffled ? "shuffled" : "in this order");
  if (forecast.is_guess)
    text += "The time for points that count iterations is a guess; give --duration for a firm estimate.\n";
  return text;
}

std::string plan_as_json(const std::vector<PointResult>& planned) {
  Json points = Json::array();
  for (const PointResult& value : planned) {
    Json& json = points.emplace_back();
    RDMABENCH_WRITE_MEMBERS(name, benchmark, axes, params)
    if (value.status == Status::skipped) json["reason"] = value.reason;
  }
  return dump({{"points", std::move(points)}}, 1) + '\n';
}

}  // namespace rdmabench
