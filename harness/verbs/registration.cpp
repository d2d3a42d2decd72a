#include "harness/verbs/registration.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include "abi/verbs.hpp"
#include "common/error.hpp"
#include "common/units.hpp"
#include "harness/memory/gpu.hpp"
#include "harness/verbs/locked_memory.hpp"
#include "harness/verbs/mlx5/library.hpp"
#include "harness/verbs/queue_sizes.hpp"
#include "harness/verbs/thread_context.hpp"

namespace rdmabench {
namespace {

struct Registered {
  MrHandle region;
  int error = 0;

  explicit Registered(ibv_mr* result) : region(result), error(result == nullptr ? errno : 0) {}
};

// A dma-buf is of whole host pages, and the region keeps it open.
Registered register_dma_buf(ibv_pd* pd, Gpu& gpu, bool is_direct, uint64_t address, size_t bytes,
                            int access) {
  if (ibv_reg_dmabuf_mr == nullptr)
    throw Unsupported("this host's libibverbs cannot register a dma-buf; install rdma-core 34 or later");
  const uint64_t page = sysconf(_SC_PAGESIZE);
  const uint64_t lead = address % page;
  const DmaBuf buffer = gpu.export_dma_buf(reinterpret_cast<std::byte*>(address - lead),
                                           round_up(lead + bytes, page), is_direct);
  const int descriptor = buffer.descriptor.get();
  return Registered(
      is_direct
          ? mlx5::register_data_direct(pd, buffer.offset, lead + bytes, address - lead, descriptor, access)
          : ibv_reg_dmabuf_mr(pd, buffer.offset + lead, bytes, address, descriptor, access));
}

Registered try_to_register(ibv_pd* pd, Gpu* gpu, const std::string& way, uint64_t address, size_t bytes,
                           unsigned access) {
  const auto attempt = [&](unsigned flags) {
    auto* start = reinterpret_cast<std::byte*>(address);
    if (gpu == nullptr) return Registered(register_pages(pd, start, bytes, flags));
    if (way == by_peer_memory) return Registered(gpu->register_as_peer(pd, start, bytes, flags));
    return register_dma_buf(pd, *gpu, way == by_data_direct, address, bytes, static_cast<int>(flags));
  };
  Registered first = attempt(access);
  // Some devices have only relaxed ordering. No point that polls a payload is planned on them, and a credit
  // does not depend on the order of its bytes.
  return first.error == EOPNOTSUPP ? attempt(access | IBV_ACCESS_RELAXED_ORDERING) : std::move(first);
}

}  // namespace

MrHandle register_memory(const ThreadContext& context, const Memory& memory, uint64_t address, size_t bytes,
                         unsigned access) {
  const std::string& way = context.options().gpu_registration;
  Gpu* gpu = memory.gpu();
  auto [region, error] = try_to_register(context.pd_for_memory(), gpu, way, address, bytes, access);
  if (region) return std::move(region);
  // A small region of this GPU has been registered before, so it is the amount that is refused.
  if (gpu != nullptr && (error == ENOMEM || error == EFAULT)) {
    throw Unsupported(
        fmt::format("cannot register {} of {} through {}: {}; its BAR1 may be full, so lower --size, "
                    "--working-set or --qps, "
                    "or {}",
                    format_size(bytes), gpu->info().memory, printable(way), error_text(error),
                    way == by_peer_memory ? "raise 'ulimit -l'" : "turn on Resizable BAR in the BIOS"));
  }
  const std::string cause = fmt::format("cannot register {}: {}", format_size(bytes), error_text(error));
  if (error == ENOMEM || error == EPERM) throw Unsupported(cause + "; " + locked_memory_advice(bytes));
  throw Failure(cause + "; see dmesg");
}

std::string find_gpu_registration(const Port& port, const Memory& memory,
                                  const std::vector<std::string>& ways) {
  const PdHandle pd(ibv_alloc_pd(port.context()));
  if (!pd) throw Unsupported("ibv_alloc_pd failed: " + error_text(errno));
  Gpu& gpu = *memory.gpu();
  std::vector<std::string> refusals;
  for (const std::string& way : ways) {
    if (way == by_data_direct && !port.info().data_direct_address) {
      if (ways.size() == 1) refusals.emplace_back("It has no data-direct interface; use dma-buf alone");
      continue;
    }
    try {
      const int error = try_to_register(pd.get(), &gpu, way, reinterpret_cast<uint64_t>(memory.data()),
                                        memory.size(), IBV_ACCESS_LOCAL_WRITE)
                            .error;
      if (error == 0) return way;
      const bool is_missing = error == EOPNOTSUPP || error == EPROTONOSUPPORT;
      refusals.push_back(fmt::format("Through {}: {}; {}", way, error_text(error),
                                     way == by_peer_memory ? gpu.peer_memory_advice()
                                     : is_missing ? "it takes Linux 5.12, and a NIC and a driver that have it"
                                     : error == ENOMEM
                                         ? "its BAR1 may be full, so end the job that has that GPU"
                                         : "see dmesg"));
    } catch (const Unsupported& reason) {
      refusals.push_back(fmt::format("Through {}: {}", way, reason.what()));
    }
  }
  throw Unsupported(fmt::format("{} cannot register the memory of {}. {}. 'rdmabench doctor' checks the host",
                                port.info().name, gpu.info().memory, fmt::join(refusals, ". ")));
}

}  // namespace rdmabench
