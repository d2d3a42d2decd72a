#include "tools/sweep/extra_rounds.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "common/pattern.hpp"
#include "common/text.hpp"

namespace rdmabench {

void ExtraRounds::run(uint64_t seed) const {
  constexpr int64_t most_times_the_plan = 10;
  const auto count_at = [&](size_t position) { return std::ssize(points.at(position).point.repetitions); };
  const auto may_get_more = [&](size_t position) {
    return budget.has_time() &&
           count_at(position) < most_times_the_plan * plan.points[position].settings->repetitions;
  };
  std::vector<size_t> noisy;
  for (const auto& [position, begun] : points) noisy.push_back(position);
  for (int64_t round = -1;; --round) {
    std::erase_if(noisy, [&](size_t position) {
      return points.at(position).has_ended || can_be_judged(points.at(position).point);
    });
    if (std::ranges::none_of(noisy, may_get_more)) break;
    if (round == -1)
      notice(
          fmt::format("giving more repetitions to {}, too noisy to judge", counted(noisy.size(), "point")));
    for_each_turn(std::vector(noisy.size(), 1), true, mix_bits(seed + round), [&](const Turn& turn) {
      const size_t position = noisy[turn.position];
      if (may_get_more(position)) take({position, static_cast<int>(count_at(position)), turn.seed, round});
    });
  }
  if (noisy.empty()) return;
  notice(
      fmt::format("{} {} still noisy, such as {}, so 'compare' may be inconclusive; keep the hosts idle, or "
                  "raise --extra-time or --duration",
                  counted(noisy.size(), "point"), noisy.size() == 1 ? "is" : "are",
                  plan.points[noisy.front()].point.name));
}

}  // namespace rdmabench
