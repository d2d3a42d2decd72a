#include "harness/verbs/region.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include "common/error.hpp"
#include "common/units.hpp"
#include "harness/verbs/thread_context.hpp"

namespace rdmabench {
namespace {

uint64_t bytes_for(const RegionShape& shape) {
  // Else the product could wrap round to a buffer that is too small for its slots.
  if (static_cast<double>(shape.slots) * static_cast<double>(shape.stride) > 0x1p60)
    throw Unsupported("the buffers fit no memory; use a smaller --size, or fewer --qps");
  // A mapping starts on a page, so only a larger alignment needs room to be found in.
  const uint64_t lead = (shape.headroom + shape.align - 1) / shape.align * shape.align;
  const uint64_t slack = shape.align > 4 * kibibyte ? shape.align : 0;
  return lead + slack + shape.offset + shape.slots * shape.stride + shape.tailroom;
}

std::byte* first_slot(const Buffer& buffer, const RegionShape& shape) {
  const auto start = reinterpret_cast<uint64_t>(buffer.data());
  const uint64_t aligned = (start + shape.headroom + shape.align - 1) / shape.align * shape.align;
  return buffer.data() + (aligned - start) + shape.offset;
}

}  // namespace

Region::Region(const ThreadContext& domain, const RegionShape& shape, unsigned access)
    : buffer_(bytes_for(shape), domain.options().memory_node, shape.huge_pages),
      first_(first_slot(buffer_, shape)),
      stride_(shape.stride) {
  std::byte* start = buffer_.data();
  for (uint64_t part = 1; part <= shape.registrations; ++part) {
    domain.options().keep_going();
    std::byte* end = part == shape.registrations ? buffer_.data() + buffer_.size()
                                                 : slot(part * (shape.slots / shape.registrations));
    registrations_.push_back(register_memory(domain.for_memory(), start, end - start, access));
    start = end;
  }
}

RegionName Region::name(uint32_t ibv_mr::* key) const {
  RegionName name{address(0), {}};
  for (const RegionHandle& registration : registrations_) name.keys.push_back(registration.get()->*key);
  return name;
}

RegionHandle try_to_register(ibv_pd* domain, std::byte* start, size_t bytes, unsigned access) {
  // The macro of the same name would pick the newer entry point for any flags that are not constant.
  return RegionHandle((access & IBV_ACCESS_OPTIONAL_RANGE) != 0
                          ? ibv_reg_mr_iova2(domain, start, bytes, reinterpret_cast<uint64_t>(start), access)
                          : (ibv_reg_mr)(domain, start, bytes, static_cast<int>(access)));
}

RegionHandle register_memory(ibv_pd* domain, std::byte* start, size_t bytes, unsigned access) {
  RegionHandle registration = try_to_register(domain, start, bytes, access);
  // Some devices have only relaxed ordering. No point that watches a payload is planned on them, and a credit
  // does not depend on the order of its bytes.
  if (!registration && errno == EOPNOTSUPP)
    registration = try_to_register(domain, start, bytes, access | IBV_ACCESS_RELAXED_ORDERING);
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
