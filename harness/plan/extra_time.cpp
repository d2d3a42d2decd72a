#include "harness/plan/extra_time.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/error.hpp"
#include "common/text.hpp"

namespace rdmabench {

ExtraTime parse_extra_time(const std::string& text) {
  const std::string_view given = trim(text);
  if (!given.ends_with('%')) return {.time = parse_duration(text)};
  const auto percent = to_unsigned(trim(given.substr(0, given.size() - 1)));
  if (!percent) throw UsageError(fmt::format("'{}' is not allowed; write it like 50%, 2min or 0", text));
  return {.share = static_cast<double>(*percent) / 100};
}

void TimeBudget::count_planned(Duration took) {
  ++done_;
  done_in_ += took;
}

bool TimeBudget::has_time() const {
  // Until the plan is through, its length follows from the part that is.
  const double plan_seconds = to_seconds(done_in_) * static_cast<double>(planned_) /
                              static_cast<double>(std::max<uint64_t>(done_, 1));
  return spent_ < allowed_.time || to_seconds(spent_) < allowed_.share * plan_seconds ||
         (done_ == 0 && planned_ > 0 && allowed_.share > 0);
}

bool TimeBudget::grant_retry(bool was_disturbed, Duration took) {
  // A host that has disturbed this many in a row is steadily busy, and a retry would be no better.
  constexpr int most_in_a_row = 8;
  disturbed_in_a_row_ = was_disturbed ? disturbed_in_a_row_ + 1 : 0;
  if (!was_disturbed || disturbed_in_a_row_ > most_in_a_row || !has_time()) return false;
  spend(took);
  return true;
}

}  // namespace rdmabench
