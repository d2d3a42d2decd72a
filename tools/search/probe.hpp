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
  Probe(Ledger& ledger, const Find& find, std::vector<Find> others);

  // A `wary` question takes a low rate for this anomaly only if breaking one of its conditions cures it.
  Answer ask(const Load& load, bool wary = false);
  // Measures the load as it is, and remembers that it was looked at.
  Verdict examine(const Load& load);
  const std::vector<Load>& examined() const { return examined_; }

  // Whether it lies in an anomaly that would hide this one.
  bool is_masked(const Load& load) const;
  // Whether it is slow, and no anomaly found so far accounts for that.
  bool is_newly_slow(const Load& load);
  bool is_as_slow_as_witness(const Load& load) const;
  // The loads one step away that are not masked, leaving one dimension as it is.
  std::vector<Load> ways_out(const Load& masked, Dim kept) const;

  using Question = std::function<Answer(const Load&)>;
  Question question() {
    return [this](const Load& load) { return ask(load); };
  }
  // Narrows an edge in one number down to a factor of two.
  Edge bisect(Edge edge, const Question& ask_about);
  // Narrows an upper edge in the size until the larger messages go faster than the smaller, which no fixed
  // cost for each request can cause. Nothing if they never do.
  std::optional<Edge> find_step(Edge edge, const Question& ask_about);

 private:
  Answer ask_about_rate(const Load& load, bool wary);
  std::vector<Load> twins_of(const Load& load) const;
  void sidestep(Edge& edge, int64_t value, const Question& ask_about);
  double share_of(const Load& load) const { return ledger_.verdict(load).share.value_or(0); }

  Ledger& ledger_;
  const Find& find_;
  std::vector<Find> others_;
  std::vector<Load> examined_;
};

}  // namespace rdmabench::search
