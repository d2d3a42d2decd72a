#include "common/range.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "common/error.hpp"
#include "common/text.hpp"
#include "common/units.hpp"

namespace rdmabench {

std::vector<int64_t> expand_range(std::string_view text) {
  return expand_range(text, parse_size);
}

std::vector<int64_t> expand_range(std::string_view text, int64_t (*parse)(std::string_view)) {
  const size_t dots = text.find("..");
  if (dots == std::string_view::npos) return {parse(text)};

  const auto malformed = [&](std::string_view cause) {
    return UsageError(fmt::format(
        "the range '{}' {}; write FIRST..LAST to double (2..8M) or FIRST..LAST+STEP to step (0..256+16)",
        text, cause));
  };
  const auto part = [&](std::string_view spelled, std::string_view name) {
    try {
      // "1...8" would otherwise be read as ending at 0.8.
      if (!spelled.starts_with('.')) return parse(spelled);
    } catch (const UsageError&) {
      throw malformed(fmt::format("has no valid {}", name));
    }
    throw malformed("has too many dots");
  };
  const std::string_view rest = text.substr(dots + 2);
  const size_t plus = rest.find('+');
  const int64_t first = part(text.substr(0, dots), "first value");
  const int64_t last = part(rest.substr(0, plus), "last value");
  std::optional<int64_t> step;
  if (plus != std::string_view::npos) step = part(rest.substr(plus + 1), "step");
  if (last < first) throw malformed("runs backwards");
  if (step == 0) throw malformed("has a step of 0");

  std::vector<int64_t> values;
  for (int64_t value = first; value <= last; value += step.value_or(std::max<int64_t>(value, 1))) {
    if (values.size() == most_values_in_range) {
      throw UsageError(
          fmt::format("the range '{}' has over {} values; use a larger step", text, most_values_in_range));
    }
    values.push_back(value);
  }
  return values;
}

std::vector<int> expand_cpu_list(std::string_view text) {
  constexpr uint64_t highest_cpu = 65'535;
  std::vector<int> cpus;
  std::vector<bool> listed(highest_cpu + 1);
  for (const std::string& item : split(text, ',')) {
    const auto ends = split(item, '-');
    const auto first = to_unsigned(ends.front());
    const auto last = to_unsigned(ends.back());
    if (ends.size() > 2 || !first || !last || *last < *first || *last > highest_cpu) {
      throw UsageError(fmt::format("'{}' is not a list of CPUs; write it like 2,4 or 0-3,8", text));
    }
    for (uint64_t cpu = *first; cpu <= *last; ++cpu) {
      if (!listed[cpu]) cpus.push_back(static_cast<int>(cpu));
      listed[cpu] = true;
    }
  }
  return cpus;
}

}  // namespace rdmabench
