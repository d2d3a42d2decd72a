#include "common/nearest.hpp"

#include <algorithm>

#include "common/text.hpp"

namespace rdmabench {
namespace {

// Letters added, dropped, replaced or swapped with a neighbour.
size_t slips_between(const std::string& typed, const std::string& meant) {
  std::vector slips(typed.size() + 1, std::vector<size_t>(meant.size() + 1));
  for (size_t t = 0; t <= typed.size(); ++t) {
    for (size_t m = 0; m <= meant.size(); ++m) {
      size_t& fewest = slips[t][m] = t + m;
      if (t == 0 || m == 0) continue;
      fewest = std::min({slips[t - 1][m] + 1, slips[t][m - 1] + 1,
                         slips[t - 1][m - 1] + (typed[t - 1] == meant[m - 1] ? 0 : 1)});
      if (t > 1 && m > 1 && typed[t - 1] == meant[m - 2] && typed[t - 2] == meant[m - 1])
        fewest = std::min(fewest, slips[t - 2][m - 2] + 1);
    }
  }
  return slips.back().back();
}

}  // namespace

const std::string& nearest_word(const std::string& word, const std::vector<std::string>& candidates) {
  constexpr size_t longest_typed = 64;
  constexpr size_t shared_start = 3;
  const std::string typed = lower_case(word.substr(0, longest_typed));
  // "reps" is meant for "repetitions", though other words are fewer slips away.
  const auto distance = [&](const std::string& meant) {
    const size_t slips = slips_between(typed, meant);
    const bool starts_alike =
        typed.size() >= shared_start && meant.starts_with(typed.substr(0, shared_start));
    return std::pair(starts_alike ? std::min<size_t>(slips, 2) : slips, slips);
  };
  return *std::ranges::min_element(candidates, {}, distance);
}

}  // namespace rdmabench
