#include "harness/verbs/region.hpp"

#include <sys/resource.h>

#include <algorithm>

#include "common/error.hpp"
#include "common/units.hpp"
#include "harness/verbs/flushing_read.hpp"
#include "harness/verbs/queue_sizes.hpp"
#include "harness/verbs/registration.hpp"
#include "harness/verbs/thread_context.hpp"

namespace rdmabench {

uint64_t RegionSpec::bytes() const {
  // The product could otherwise wrap round to a buffer that is too small for its slots.
  if (static_cast<double>(slots) * static_cast<double>(stride) > 0x1p60)
    throw Unsupported("the buffers fit no memory; use a smaller --size, or fewer --qps");
  // Memory starts on a page, so only a larger alignment needs room to be found in.
  const uint64_t slack = align > 4 * kibibyte ? align : 0;
  return round_up(headroom, align) + slack + offset + slots * stride + tailroom;
}

std::shared_ptr<Memory> RegionSpec::allocate(const ThreadContext& context, int node) const {
  return allocate_memory(is_payload ? context.options().memory : "host", bytes(), node);
}

Region::Region(const ThreadContext& context, const RegionSpec& spec, bool is_inbox)
    : context_(context),
      is_inbox_(is_inbox),
      memory_(spec.shared ? spec.shared : spec.allocate(context, context.options().memory_node)),
      stride_(spec.stride) {
  if (spec.is_payload && !context.cpu_reaches_payload() && spec.registrations > 0)
    staging_ = allocate_memory("host", memory_->size(), memory_->node());
  const auto base = reinterpret_cast<uint64_t>(memory_->data());
  first_address_ = round_up(base + spec.headroom, spec.align) + spec.offset;
  first_for_cpu_ = (staging_ ? staging_->data() : memory_->data()) + (first_address_ - base);
  const uint64_t last_end =
      spec.registered_bytes ? address(0) + *spec.registered_bytes : base + memory_->size();
  const uint64_t parts = std::min(spec.registrations, std::max<uint64_t>(spec.slots, 1));
  const auto start_of = [&](uint64_t part) {
    return part == 0 ? base : part == parts ? last_end : address(part * (spec.slots / parts)) - spec.headroom;
  };
  for (uint64_t index = 0; index < spec.registrations; ++index) {
    context.options().keep_going();
    const uint64_t start = start_of(index % parts);
    registrations_.push_back(
        register_memory(context, *memory_, start, start_of(index % parts + 1) - start, spec.access));
  }
}

Region::~Region() = default;

RegionName Region::name(uint32_t ibv_mr::* key) const {
  RegionName name{address(0), {}};
  for (const MrHandle& registration : registrations_) name.keys.push_back(registration.get()->*key);
  return name;
}

void Region::flush() const {
  if (!is_inbox_ || memory_->gpu() == nullptr) return;
  if (!flushing_read_) flushing_read_ = std::make_unique<FlushingRead>(context_, *memory_);
  flushing_read_->flush();
}

// A write of the warm-up that landed after the poison would pass for one of the timed phase.
void Region::upload(std::span<const std::byte> part) const {
  if (!staging_) return;
  if (part.data() == nullptr) part = {staging_->data(), memory_->size()};
  flush();
  memory_->copy_in(part.data() - staging_->data(), part.data(), part.size());
}

void Region::download(std::span<std::byte> part) const {
  if (!staging_) return;
  if (part.data() == nullptr) part = {staging_->data(), memory_->size()};
  flush();
  memory_->copy_out(part.data() - staging_->data(), part.data(), part.size());
}

void raise_resource_limits() {
  for (const auto resource : {RLIMIT_MEMLOCK, RLIMIT_NOFILE}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0) continue;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(resource, &limit);
  }
}

}  // namespace rdmabench
