#include "benchmarks/mix/lap.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/pattern.hpp"
#include "harness/plan/workload.hpp"

namespace rdmabench::mix {
namespace {

// A distribution's classes end at 256 B, 1 KiB, 4 KiB and so on.
uint64_t end_of_range(uint32_t size) {
  uint64_t end = 256;
  while (end < size) end *= 4;
  return end;
}

// std::shuffle differs between libraries, and both ends must draw alike.
template <typename Item>
void permute(std::vector<Item>& items, uint64_t seed) {
  for (size_t left = items.size(); left > 1; --left)
    std::swap(items[left - 1], items[mix_bits(seed + left) % left]);
}

// Deals sorted requests to so many stretches, there and back, and shuffles each. So a part of a lap has
// nearly the shares and the mean size of the whole.
std::vector<Request> shuffled(const std::vector<Request>& sorted, size_t count, uint64_t seed) {
  std::vector<std::vector<Request>> stretches(count);
  for (size_t index = 0; index < sorted.size(); ++index) {
    const size_t turn = index % (2 * count);
    stretches[std::min(turn, 2 * count - 1 - turn)].push_back(sorted[index]);
  }
  permute(stretches, seed = mix_bits(seed));
  std::vector<Request> all;
  for (std::vector<Request>& stretch : stretches) {
    permute(stretch, seed = mix_bits(seed));
    all.insert(all.end(), stretch.begin(), stretch.end());
  }
  return all;
}

}  // namespace

std::vector<Entry> entries_of(const Params& params) {
  std::vector<Entry> entries = parse_entries(params[params.has(sequence_axis) ? sequence_axis : mix_axis]);
  for (Entry& entry : entries) {
    if (!entry.size && !params.has(sizes_axis)) entry.size = params[axis::size];
  }
  return entries;
}

std::vector<uint64_t> apportion(const std::vector<Entry>& entries, int64_t requests) {
  int64_t whole = 0;
  for (const Entry& entry : entries) whole += entry.millionths.value_or(1);
  std::vector<uint64_t> counts(entries.size(), 1);
  std::vector<int64_t> owed;
  owed.reserve(entries.size());
  for (const Entry& entry : entries) owed.push_back(entry.millionths.value_or(1) * requests - whole);
  for (int64_t left = requests - std::ssize(entries); left > 0; --left) {
    const auto most = std::ranges::max_element(owed);
    *most -= whole;
    ++counts[most - owed.begin()];
  }
  return counts;
}

Lap::Lap(const Params& params) : is_sequence(params.has(sequence_axis)) {
  const std::vector<Entry> entries = entries_of(params);
  const int64_t length = params[lap_axis];
  if (is_sequence) steps = entries.size();
  expect_of_plan(length >= std::ssize(entries) && length % steps == 0 &&
                 !(is_sequence && params.has(sizes_axis)));
  const std::vector<uint64_t> counts = apportion(entries, length);
  for (size_t index = 0; index < entries.size(); ++index) {
    const Entry& entry = entries[index];
    add(entry, entry.size ? std::vector<uint32_t>(counts[index], *entry.size)
                          : SizeDistribution(params[sizes_axis]).slices(counts[index]));
  }
  if (is_sequence) std::ranges::stable_sort(requests, {}, &Request::turn);
}

void Lap::add(const Entry& entry, const std::vector<uint32_t>& sizes) {
  uint64_t end = 0;
  for (const uint32_t size : sizes) {
    if (const uint64_t last_end = std::exchange(end, end_of_range(size)); end != last_end) {
      const std::string which = entry.size ? format_size(size)
                                : end == 256
                                    ? "up to 256 B"
                                    : fmt::format("over {} up to {}", format_size(end / 4), format_size(end));
      classes.push_back({fmt::format("{} {}{}", to_text(entry.op), which, entry.is_fenced ? ", fenced" : ""),
                         entry.op, entry.is_fenced, size});
    }
    Class& own = classes.back();
    own.largest = std::max(own.largest, size);
    requests.push_back({static_cast<uint32_t>(classes.size() - 1), size, static_cast<uint32_t>(own.count++)});
  }
}

void Lap::shuffle(uint64_t seed, uint64_t signal_every) {
  if (is_sequence) return;
  // Taken at even steps through the sorted requests, they are a fair sample.
  std::vector<std::vector<Request>> timed(classes.size());
  std::vector<Request> others;
  const uint64_t signals = requests.size() / signal_every;
  for (size_t index = 0; index < requests.size(); ++index) {
    const bool is_timed = index % signal_every == signal_every / 2 && index / signal_every < signals;
    (is_timed ? timed[requests[index].of_class] : others).push_back(requests[index]);
  }
  for (uint32_t rare = 0; rare < classes.size(); ++rare) {
    std::vector<Request>& most = *std::ranges::max_element(timed, {}, &std::vector<Request>::size);
    if (!timed[rare].empty() || most.size() < 2) continue;
    timed[rare].push_back(std::exchange(*std::ranges::find(others, rare, &Request::of_class), most.back()));
    most.pop_back();
    classes[rare].is_oversampled = true;
  }
  std::vector<Request> signalled;
  for (const std::vector<Request>& of_class : timed)
    signalled.insert(signalled.end(), of_class.begin(), of_class.end());
  const size_t stretches = std::max<size_t>(requests.size() / 256, 1);
  signalled = shuffled(signalled, stretches, seed);
  others = shuffled(others, stretches, ~seed);
  std::vector<uint32_t> turns(classes.size());
  for (size_t place = 0; place < requests.size(); ++place) {
    std::vector<Request>& from = (place + 1) % signal_every == 0 ? signalled : others;
    requests[place] = from.back();
    requests[place].turn = turns[from.back().of_class]++;
    from.pop_back();
  }
}

double Lap::mean_size() const {
  double bytes = 0;
  for (const Request& request : requests) bytes += request.size;
  return bytes / static_cast<double>(requests.size());
}

bool Lap::any(bool (*is_such)(Op)) const {
  return std::ranges::any_of(classes, is_such, &Class::op);
}

}  // namespace rdmabench::mix
