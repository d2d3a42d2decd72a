#pragma once

#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "tools/characterize/trial.hpp"
#include "tools/curves/curve.hpp"

namespace rdmabench::characterize {

// results/findings.schema.json describes the JSON form.

enum class FindingUnit { bytes, ns, bits_per_second, ops_per_second, count, ratio };

using Detail = std::variant<std::monostate, bool, int64_t, double, std::string, std::vector<int64_t>>;

struct Finding {
  std::string key;
  std::string title;
  FindingUnit unit = FindingUnit::count;
  std::optional<double> value;
  std::optional<double> low;
  std::optional<double> high;
  std::optional<std::string> reason;  // if and only if there is no value
  std::vector<std::string> points;
  std::string text;
  std::vector<std::pair<std::string, Detail>> details;

  // The point's figure, between its lowest and highest repetition.
  void take_value(const Trial& trial, Statistic statistic);
  void take_place(double place, const Bracket& bracket);
  void take_ratio(const Trial& of, const Trial& to, Statistic statistic);

  // Also makes the reason the text.
  void not_found(const std::string& why);

  void cite(const std::vector<std::string>& names);
  void note(const std::string& name, Detail detail) { details.emplace_back(name, std::move(detail)); }
};

// Everything that the experiments have to say.
struct Conclusions {
  std::vector<Finding> findings;
  std::vector<std::string> settings;  // sentences of advice
  std::vector<std::string> limits;    // sentences on what seems to hold the results down
};

// The `findings` object of a result.
std::string findings_json(const std::vector<Finding>& findings);

// With a capital and a full stop.
std::string as_sentence(std::string text);

std::string format_roughly(double bytes);  // "15 KiB"
std::string format_bits(double bits_per_second);
std::string format_ops(double ops_per_second);

}  // namespace rdmabench::characterize
