#include "harness/verbs/region.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include "common/error.hpp"
#include "common/units.hpp"
#include "harness/verbs/queue_sizes.hpp"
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

Region::Region(const ThreadContext& context, const RegionSpec& spec)
    : memory_(spec.shared ? spec.shared : spec.allocate(context.options().memory_node)),
      stride_(spec.stride) {
  if (!spec.kind->cpu_accessible) staging_ = host_memory().allocate(memory_->size(), memory_->node());
  const auto base = reinterpret_cast<uint64_t>(memory_->data());
  first_address_ = round_up(base + spec.headroom, spec.align) + spec.offset;
  first_for_cpu_ = (staging_ ? staging_->data() : memory_->data()) + (first_address_ - base);
  const uint64_t last_end =
      spec.registered_bytes ? address(0) + *spec.registered_bytes : base + memory_->size();
  uint64_t start = base;
  for (uint64_t part = 1; part <= spec.registrations; ++part) {
    context.options().keep_going();
    const uint64_t end =
        part == spec.registrations ? last_end : address(part * (spec.slots / spec.registrations));
    registrations_.push_back(
        register_memory(context.pd_for_memory(), *memory_, start, end - start, spec.access));
    start = end;
  }
}

RegionName Region::name(uint32_t ibv_mr::* key) const {
  RegionName name{address(0), {}};
  for (const MrHandle& registration : registrations_) name.keys.push_back(registration.get()->*key);
  return name;
}

void Region::upload() const {
  if (staging_) memory_->copy_in(staging_->data());
}

void Region::download() const {
  if (staging_) memory_->copy_out(staging_->data());
}

MrHandle register_memory(ibv_pd* pd, const Memory& memory, uint64_t address, size_t bytes, unsigned access) {
  auto* start = reinterpret_cast<std::byte*>(address);
  MrHandle registration(memory.register_with(pd, start, bytes, access));
  // Some devices have only relaxed ordering. No point that polls a payload is planned on them, and a credit
  // does not depend on the order of its bytes.
  if (!registration && errno == EOPNOTSUPP)
    registration.reset(memory.register_with(pd, start, bytes, access | IBV_ACCESS_RELAXED_ORDERING));
  if (registration) return registration;
  const int error = errno;
  const std::string cause = fmt::format("cannot register {}: {}", format_size(bytes), error_text(error));
  if (error == ENOMEM || error == EPERM) throw Unsupported(cause + "; " + locked_memory_advice(bytes));
  throw Failure(cause + "; see dmesg");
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
