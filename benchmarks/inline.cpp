#include <algorithm>

#include "common/text.hpp"
#include "harness/kernels/kernels.hpp"

namespace rdmabench {
namespace {

bool is_swept(const Surroundings& here, const char* axis, const char* word) {
  const auto sweep = here.sweeps.find(axis);
  return sweep != here.sweeps.end() && lower_case(sweep->second).find(word) != std::string::npos;
}

// On mlx5 an inlined WRITE takes one more 64-byte block after 28 B, a SEND after 44 B and a datagram after
// 60 B, and again every 64 B: the sweep stands on both sides of the first steps, and of the limit.
std::string sizes_around_the_limit(const Surroundings& here) {
  const int64_t limit = std::max<int64_t>(here.max_inline(), 1);
  std::vector<int64_t> sizes = {4, limit, limit + 1, limit + 64};
  const auto add_steps_from = [&](int64_t first) {
    for (int64_t step = first; step < 256; step += 64) sizes.insert(sizes.end(), {step, step + 1});
  };
  add_steps_from(28);
  if (is_swept(here, "op", "send")) add_steps_from(44);
  if (is_swept(here, "transport", "ud")) add_steps_from(60);
  for (int64_t size = 348; size < std::min<int64_t>(limit, 1024); size += 128) sizes.push_back(size);
  std::erase_if(sizes, [&](int64_t size) { return size > limit + 64; });
  std::ranges::sort(sizes);
  return comma_separated({sizes.begin(), sizes.end()});
}

const RegisterBenchmark inlining({
    .name = "inline",
    .question = "At which message sizes does inlining help?",
    .axes = {{"op", "write"},
             {"transport", "auto"},
             {"measure", "rate,latency"},
             {"inline", "off,max"},
             {"size", "from 4 to past the inline limit", sizes_around_the_limit}},
    .kernel = rate_or_latency_kernels(),
});

}  // namespace
}  // namespace rdmabench
