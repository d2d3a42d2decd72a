#include "harness/verbs/arrival_samples.hpp"

#include <algorithm>

#include "common/pattern.hpp"
#include "common/units.hpp"

namespace rdmabench {
namespace {

// Small samples lie side by side. Overlapping ones need columns, and so many would strain the NIC's page
// cache.
uint64_t step_between_places(const SlotLayout& layout, uint64_t align) {
  const uint64_t least = std::clamp<uint64_t>(align, 64, 4 * kibibyte);
  return layout.size <= kibibyte ? round_up(layout.size, least) : least;
}

}  // namespace

ArrivalSamples::ArrivalSamples(const SlotLayout& layout, uint64_t align, double messages)
    : step_(step_between_places(layout, align)),
      per_stage_(std::max<uint64_t>(std::clamp<uint64_t>(512 * kibibyte / step_, 256, 2048) / layout.qps, 4)),
      // A working set that was asked for must take most of the traffic.
      first_interval_(layout.slots > 1 && layout.slots * layout.stride > 4 * kibibyte ? 4 : 1),
      stay_whole_(layout.size <= step_) {
  constexpr uint64_t most_stages = 24;
  per_stage_ = static_cast<uint64_t>(std::min(static_cast<double>(per_stage_), messages));
  do ++stages_;
  while (stages_ < most_stages && static_cast<double>(at(size()).first) < messages);
  // Relaxed ordering lets neighbouring WRITEs pass each other, so neighbours go to different columns.
  columns_ = stay_whole_ ? 1 : std::clamp<uint64_t>(64 * kibibyte / layout.stride / layout.qps, 1, size());
  column_bytes_ = round_up(layout.size, step_) + (size() - 1) / columns_ * step_;
}

ArrivalSamples::Sample ArrivalSamples::at(uint64_t index) const {
  const uint64_t growth = uint64_t{1} << (2 * (index / per_stage_));
  const uint64_t interval = first_interval_ * growth;
  const uint64_t first = per_stage_ * first_interval_ * (growth - 1) / 3 + index % per_stage_ * interval;
  // At a fixed place in its interval, a sample could keep step with a periodic loss.
  return {first + (index == 0 ? 0 : mix_bits(index) % interval), first, interval};
}

uint64_t ArrivalSamples::offset_of(uint64_t index) const {
  return index % columns_ * column_bytes_ + ((size() - 1) / columns_ - index / columns_) * step_;
}

}  // namespace rdmabench
