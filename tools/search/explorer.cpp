#include "tools/search/explorer.hpp"

#include <algorithm>

#include "tools/search/known_loads.hpp"

namespace rdmabench::search {
namespace {

using Guess = CoveringExplorer::Guess;

// Draws boxes that hold some load of a space.
class Guesser {
 public:
  Guesser(const Space& space, std::mt19937_64& random) : space_(space), random_(random) {
    for (const Dim dim : all_dims) levels_.push_back(space.levels(dim));
  }

  std::optional<Guess> draw(size_t most_conditions) {
    Box box;
    const size_t conditions = 2 + random_() % (most_conditions - 1);
    auto dims = all_dims;
    for (size_t index = 0, count = 0; index < dims.size() && count < conditions; ++index) {
      std::swap(dims.at(index), dims.at(index + random_() % (dims.size() - index)));
      count += restrict(box, dims.at(index));
    }
    const Load load = cheapest_in(box);
    return space_.has(load) && box.contains(load) ? std::optional(Guess{box, load}) : std::nullopt;
  }

 private:
  // Returns the number of conditions that it added. Limits of a NIC are more often exceeded than undercut.
  size_t restrict(Box& box, Dim dim) {
    const auto& levels = levels_[static_cast<size_t>(dim)];
    if (levels.size() < 2) return 0;
    if (!is_numeric(dim)) {
      box.fix(dim,
              levels.size() == 2 ? levels[random_() % 4 == 0 ? 0 : 1] : levels[random_() % levels.size()]);
      return 1;
    }
    const size_t step = 1 + random_() % (levels.size() - 1);
    const uint64_t form = random_() % 10;
    if (form < 4) {
      box.set_high(dim, levels[step - 1]);
      return 1;
    }
    box.set_low(dim, levels[step]);
    if (form < 8) return 1;
    box.set_high(dim, levels[std::min<size_t>(step + random_() % 4, levels.size() - 1)]);
    return 2;
  }

  Load cheapest_in(const Box& box) const {
    Load load = space_.plain().with(Dim::size, space_.lowest(Dim::size));
    for (const Dim dim : all_dims) {
      if (!box.admits(dim, load[dim]))
        load = space_.moved(load, dim, std::clamp(load[dim], box.low(dim), box.high(dim)));
    }
    return load;
  }

  const Space& space_;
  std::mt19937_64& random_;
  std::vector<std::vector<int64_t>> levels_;
};

bool meets_all_but(const Box& box, const Load& load, Dim free) {
  return std::ranges::all_of(all_dims, [&](Dim dim) {
    return dim == free || box.admits(dim, load[dim]) ||
           (dim == Dim::size && (free == Dim::mixed_sizes || box.admits(dim, load.small_size())));
  });
}

}  // namespace

std::vector<Load> CoveringExplorer::first(const Space& space) {
  return trigger_loads(space);
}

// Later generations have more conditions, since the simple guesses have been ruled out by then.
void CoveringExplorer::refill(const Ledger& ledger) {
  constexpr size_t wanted = 3000;
  constexpr int most_draws = 12000;
  std::vector<Load> healthy;
  for (const Trial& trial : ledger.trials()) {
    if (ledger.verdict(trial.load).is_healthy()) healthy.push_back(trial.load);
  }
  Guesser guesser(ledger.space(), random_);
  const size_t most_conditions = 4 + std::min(generation_++ / 2, 2);
  for (int draw = 0; draw < most_draws && guesses_.size() < wanted; ++draw) {
    const auto guess = guesser.draw(most_conditions);
    if (guess && std::ranges::none_of(healthy, [&](const Load& load) { return guess->box.contains(load); }))
      guesses_.push_back(*guess);
  }
  refill_below_ = guesses_.size() / 4 + 1;
  trials_seen_ = ledger.trials().size();
}

// A point that was not healthy may hide an anomaly, but must not be tried over and over, so it counts half.
void CoveringExplorer::strike_out(const Ledger& ledger) {
  for (; trials_seen_ < ledger.trials().size(); ++trials_seen_) {
    const Trial& trial = ledger.trials()[trials_seen_];
    const bool is_healthy = ledger.verdict(trial.load).is_healthy();
    std::erase_if(guesses_, [&](const Guess& guess) {
      return guess.box.contains(trial.load) && (is_healthy || random_() % 2 == 0);
    });
  }
}

// Sets one dimension after another to the value that meets most guesses for its cost.
std::pair<double, Load> CoveringExplorer::climb(Load load, const Ledger& ledger,
                                                const std::vector<Box>& found) {
  const Space& space = ledger.space();
  double best = 0;
  auto dims = all_dims;
  for (size_t turn = 0; turn < 2 * dims.size(); ++turn) {
    const size_t index = turn % dims.size();
    std::swap(dims.at(index), dims.at(index + random_() % (dims.size() - index)));
    const Dim dim = dims.at(index);
    std::vector<const Box*> near;
    for (const Guess& guess : guesses_) {
      if (meets_all_but(guess.box, load, dim)) near.push_back(&guess.box);
    }
    const Load from = load;
    for (const int64_t value : space.levels(dim)) {
      const Load to = space.moved(from, dim, value);
      if (!space.has(to) || ledger.find(to) != nullptr || is_in_any(found, to)) continue;
      const auto met =
          from.with(dim, value) == to
              ? std::ranges::count_if(near, [&](const Box* box) { return box->contains(to); })
              : std::ranges::count_if(guesses_, [&](const Guess& one) { return one.box.contains(to); });
      const double score = static_cast<double>(met) / (1 + space.cost(to));
      if (score <= best) continue;
      best = score;
      load = to;
    }
  }
  return {best, load};
}

std::optional<Load> CoveringExplorer::next(const Ledger& ledger, const std::vector<Box>& found) {
  constexpr int starts = 4;
  constexpr int most_starts = 200;
  strike_out(ledger);
  if (guesses_.size() < refill_below_) refill(ledger);
  std::pair<double, Load> best;
  for (int start = 0; !guesses_.empty() && start < (best.first > 0 ? starts : most_starts); ++start) {
    const auto guess = guesses_.begin() + static_cast<ptrdiff_t>(random_() % guesses_.size());
    const auto reached = climb(guess->load, ledger, found);
    if (reached.first == 0) guesses_.erase(guess);
    best = std::max(best, reached);
  }
  return best.first > 0 ? std::optional(best.second) : std::nullopt;
}

double coverage_of(const Ledger& ledger) {
  constexpr int draws = 2000;
  std::vector<Load> judged;
  for (const Trial& trial : ledger.trials()) {
    const Verdict verdict = ledger.verdict(trial.load);
    if (verdict.is_healthy() || (!verdict.symptoms.empty() && !verdict.excuse)) judged.push_back(trial.load);
  }
  std::mt19937_64 random(1);  // NOLINT(cert-msc51-cpp): every search is held to the same draw
  Guesser guesser(ledger.space(), random);
  double drawn = 0;
  double met = 0;
  for (int draw = 0; draw < draws; ++draw) {
    const auto guess = guesser.draw(4);
    if (!guess) continue;
    ++drawn;
    if (std::ranges::any_of(judged, [&](const Load& load) { return guess->box.contains(load); })) ++met;
  }
  return met / std::max(drawn, 1.0);
}

}  // namespace rdmabench::search
