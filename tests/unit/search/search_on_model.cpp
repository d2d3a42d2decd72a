// For ci/search-accuracy: searches a model of a profile, in the product's way or a rival's. The judge and the
// reduction are the same for all; only the choice of the next load differs.
//
//   search_on_model covering|random|annealing SEED POINTS < profile.json

#include <cmath>
#include <iostream>
#include <iterator>

#include "tests/unit/search/model_nic.hpp"

namespace rdmabench::search {
namespace {

// Each dimension is drawn evenly from its levels, until the load is one that may be tried.
class RandomExplorer : public Explorer {
 public:
  explicit RandomExplorer(uint64_t seed) : random_(seed) {}

  std::optional<Load> next(const Ledger& ledger, const std::vector<Box>& found) override {
    for (int attempt = 0; attempt < most_attempts; ++attempt) {
      Load load;
      for (const Dim dim : all_dims) load[dim] = level_of(ledger.space(), dim);
      // These have no choice, and drawing them would make UD rare.
      if (load[Dim::transport] == ud) load[Dim::mtu] = ledger.space().mtu;
      if (may_try(load, ledger, found)) return load;
    }
    return std::nullopt;
  }

 protected:
  static constexpr int most_attempts = 10000;

  static bool may_try(const Load& load, const Ledger& ledger, const std::vector<Box>& found) {
    return ledger.space().has(load) && ledger.find(load) == nullptr && !is_in_any(found, load);
  }

  int64_t level_of(const Space& space, Dim dim) {
    const auto levels = space.levels(dim);
    return levels[random_() % levels.size()];
  }

  std::mt19937_64 random_;
};

// Changes one dimension at a time, towards a lower share of the expected rate. It starts again when it is
// cold.
class AnnealingExplorer final : public RandomExplorer {
 public:
  using RandomExplorer::RandomExplorer;

  std::optional<Load> next(const Ledger& ledger, const std::vector<Box>& found) override {
    if (tried_) weigh(ledger);
    if (!current_ || temperature_ < coldest || is_in_any(found, *current_)) {
      temperature_ = hottest;
      return tried_ = current_ = RandomExplorer::next(ledger, found);
    }
    for (int attempt = 0; attempt < most_attempts; ++attempt) {
      const Dim dim = all_dims.at(random_() % all_dims.size());
      tried_ = ledger.space().moved(*current_, dim, level_of(ledger.space(), dim));
      if (may_try(*tried_, ledger, found)) return tried_;
    }
    return std::nullopt;
  }

 private:
  static constexpr double hottest = 0.2;
  static constexpr double coldest = 0.01;

  void weigh(const Ledger& ledger) {
    const double rise =
        ledger.verdict(*tried_).share.value_or(1) - ledger.verdict(*current_).share.value_or(1);
    if (static_cast<double>(random_() % 1000) < 1000 * std::exp(-rise / temperature_)) current_ = tried_;
    temperature_ *= 0.85;
  }

  double temperature_ = hottest;
  std::optional<Load> current_;
  std::optional<Load> tried_;
};

Json search_as(const std::string& way, uint64_t seed, size_t points, const Json& profile) {
  ModelSearch search(profile, seed, points);
  RandomExplorer random(seed);
  AnnealingExplorer annealing(seed);
  return way == "random" ? search.run(random) : way == "annealing" ? search.run(annealing) : search.run();
}

}  // namespace
}  // namespace rdmabench::search

int main(int count, char** words) try {
  using namespace rdmabench;
  const std::vector<std::string> arguments(words + 1, words + count);
  const Json profile = parse_json(std::string(std::istreambuf_iterator<char>(std::cin), {}));
  std::cout << dump(search::search_as(arguments.at(0), std::stoull(arguments.at(1)),
                                      std::stoull(arguments.at(2)), profile));
  return 0;
} catch (const std::exception& error) {
  std::cerr << "search_on_model: " << error.what() << '\n';
  return 2;
}
