#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "tools/search/find.hpp"

namespace rdmabench::search {

enum class Answer { shows, clear, unclear };

// Asks whether a load shows one particular anomaly, which other anomalies and ordinary costs can both mimic.
class Probe {
 public:
  // `others` are the anomalies found so far.
  Probe(Ledger& ledger, const Find& find, std::vector<Find> others)
      : ledger_(ledger), find_(find), others_(std::move(others)) {}

  // A `wary` question takes a low rate for this anomaly only if breaking one of its conditions cures it.
  Answer ask(const Load& load, bool wary = false);
  // Measures the load as it is, and remembers that it was looked at.
  Verdict examine(const Load& load);
  const std::vector<Load>& examined() const { return examined_; }

  // Whether it lies in an anomaly that would hide this one.
  bool is_masked(const Load& load) const;
  bool is_as_slow_as_witness(const Load& load) const;

  using Question = std::function<Answer(const Load&)>;
  // Narrows an edge in one number down to a factor of two.
  static Edge bisect(Edge edge, const Question& question);

  // Narrows an upper edge in the size until the larger messages go faster than the smaller, which no fixed cost
  // for each request can cause. Nothing if they never do.
  std::optional<Edge> find_step(Edge edge, const Question& question);

 private:
  Answer ask_about_rate(const Load& load, const Verdict& verdict, bool wary);
  std::optional<double> share_of_twin(const Load& load);
  double witness_share() const;

  Ledger& ledger_;
  const Find& find_;
  std::vector<Find> others_;
  std::vector<Load> examined_;
};

}  // namespace rdmabench::search
