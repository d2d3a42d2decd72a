#include "common/range.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/error.hpp"
#include "common/units.hpp"
#include "tests/properties/drawing.hpp"

namespace rdmabench {
namespace {

RC_GTEST_PROP(Ranges, APrintedSizeReadsBack, ()) {
  const uint64_t bytes = draw_bits(29) << draw(0, 30);
  RC_ASSERT(static_cast<uint64_t>(parse_size(format_size(bytes))) == bytes);
}

RC_GTEST_PROP(Ranges, ASteppedOneHasEveryStepUpToItsEnd, ()) {
  const uint64_t first = draw_bits(50);
  const uint64_t step = 1 + draw_bits(40);
  std::vector<int64_t> expected(draw(1, 200));
  for (size_t index = 0; index < expected.size(); ++index) expected[index] = first + index * step;
  const uint64_t last = expected.back() + draw(0, step - 1);
  RC_ASSERT(expand_range(fmt::format("{}..{}+{}", format_size(first), format_size(last), step)) == expected);
}

RC_GTEST_PROP(Ranges, ADoublingOneGoesAsFarAsItCan, ()) {
  const auto first = static_cast<int64_t>(draw_bits(30));
  const auto last = static_cast<int64_t>(first + draw_bits(59));
  const auto after = [](int64_t value) { return value == 0 ? 1 : 2 * value; };
  const auto values = expand_range(fmt::format("{}..{}", first, last));
  RC_ASSERT(values.front() == first && values.back() <= last && after(values.back()) > last);
  for (size_t index = 1; index < values.size(); ++index) RC_ASSERT(values[index] == after(values[index - 1]));
}

RC_GTEST_PROP(Ranges, AnyTextGivesRisingValuesOrAUsageError, ()) {
  const std::vector<std::string> pieces = {"0", "1", "9", "64", ".", "..", "+", "-", "e", "K", "G", " ", "x"};
  std::string text;
  for (uint64_t left = draw(0, 8); left > 0; --left) text += *rc::gen::elementOf(pieces);
  try {
    const auto values = expand_range(text);
    RC_ASSERT(!values.empty() && values.size() <= most_values_in_range && values.front() >= 0);
    RC_ASSERT(std::ranges::is_sorted(values));
  } catch (const UsageError& error) {
    RC_ASSERT(std::string(error.what()).find(text) != std::string::npos);
  }
}

}  // namespace
}  // namespace rdmabench
