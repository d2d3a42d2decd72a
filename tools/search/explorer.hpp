#pragma once

#include <optional>
#include <random>
#include <vector>

#include "tools/search/ledger.hpp"

namespace rdmabench::search {

// Chooses the next load to try.
class Explorer {
 public:
  virtual ~Explorer() = default;

  // The loads to try before any other.
  virtual std::vector<Load> first(const Space& /*space*/) { return {}; }
  // One that is new and in none of the anomalies found so far; nothing once there is no more to try.
  virtual std::optional<Load> next(const Ledger& ledger, const std::vector<Box>& found) = 0;
};

// Tries the published triggers. Then it draws thousands of anomalies that there might be, strikes out those
// that a measured point would have shown, and chooses the load that would show most of the rest. That leads
// to the corners of the space first, where many bounds are met at once, and to its inside later.
class CoveringExplorer final : public Explorer {
 public:
  explicit CoveringExplorer(uint64_t seed) : random_(seed) {}

  std::vector<Load> first(const Space& space) override;
  std::optional<Load> next(const Ledger& ledger, const std::vector<Box>& found) override;

  struct Guess {
    Box box;
    Load load;  // one inside it
  };

 private:
  void refill(const Ledger& ledger);
  void strike_out(const Ledger& ledger);
  std::pair<double, Load> climb(Load load, const Ledger& ledger, const std::vector<Box>& found);

  std::mt19937_64 random_;
  std::vector<Guess> guesses_;
  size_t trials_seen_ = 0;
  size_t refill_below_ = 1;
  int generation_ = 0;
};

// The share of anomalies with two to four conditions, drawn at random, in which some point was judged.
double coverage_of(const Ledger& ledger);

}  // namespace rdmabench::search
