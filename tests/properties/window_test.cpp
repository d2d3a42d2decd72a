#include "harness/verbs/queue_sizes.hpp"
#include "harness/verbs/slot_layout.hpp"

#include <set>

#include "tests/properties/drawing.hpp"

namespace rdmabench {
namespace {

// Posts whole lists while they fit, and retires all that a signalled request covers.
bool queue_runs_dry(uint64_t postlist, uint64_t signal_every, uint64_t depth) {
  for (uint64_t posted = 0; posted <= postlist * signal_every; posted += postlist) {
    const uint64_t unretired = posted % signal_every;
    if (unretired + postlist > depth) return true;
  }
  return false;
}

RC_GTEST_PROP(SendWindow, TheLeastDepthIsEnoughAndNoLessIs, ()) {
  const uint64_t postlist = draw(1, 300);
  const uint64_t signal_every = draw(1, 300);
  const uint64_t depth = least_depth(postlist, signal_every);
  RC_ASSERT(!queue_runs_dry(postlist, signal_every, depth));
  RC_ASSERT(queue_runs_dry(postlist, signal_every, depth - 1));
}

RC_GTEST_PROP(SendWindow, TheDefaultSignalIntervalFitsTheDepth, ()) {
  const uint64_t postlist = draw(1, 300);
  const uint64_t depth = postlist + draw(0, 1000);
  RC_ASSERT(!queue_runs_dry(postlist, default_signal_interval(postlist, depth), depth));
}

RC_GTEST_PROP(SendWindow, CreditsHeldBackLeaveTheSenderAWholeList, ()) {
  const uint64_t rx_depth = draw(1, 600);
  const uint64_t rx_postlist = draw(1, 64);
  const uint64_t postlist = draw(1, 300);
  const auto leaves_a_list = [&](uint64_t batch) { return rx_depth >= batch - 1 + postlist; };
  const uint64_t batch = credit_batch(rx_depth, rx_postlist, postlist);
  RC_ASSERT((batch != 0) == leaves_a_list(rx_postlist));
  RC_ASSERT(batch == 0 || (batch % rx_postlist == 0 && leaves_a_list(batch)));
}

RC_GTEST_PROP(SendWindow, SlotsDivideThePeriodOrThePeriodThem, ()) {
  const uint64_t wanted = draw(1, 5000);
  const uint64_t period = draw(1, 1000);
  const uint64_t slots = slots_for_period(wanted, period);
  RC_ASSERT(slots >= 1 && slots <= wanted && (slots % period == 0 || period % slots == 0));
}

RC_GTEST_PROP(SendWindow, UsesOfASlotAreThoseCountedOneByOne, ()) {
  const uint64_t slots = draw(1, 50);
  const uint64_t slot = draw(0, slots - 1);
  const uint64_t first = draw_bits(60);
  const uint64_t count = draw(0, 500);
  uint64_t uses = 0;
  for (uint64_t message = first; message < first + count; ++message) uses += message % slots == slot ? 1 : 0;
  RC_ASSERT(uses_of_slot(slot, slots, first, count) == uses);
}

RC_GTEST_PROP(SendWindow, ScrambledSlotsEachHaveAPlace, ()) {
  const uint64_t slots = draw(1, 600);
  std::set<uint64_t> places;
  for (uint64_t slot = 0; slot < slots; ++slot) places.insert(SlotOrder(slots, true).place_of(slot));
  RC_ASSERT(places.size() == slots && *places.rbegin() == slots - 1);
}

}  // namespace
}  // namespace rdmabench
