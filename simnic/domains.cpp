// Protection, parent and thread domains, and the memory regions and address handles inside them.
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cstring>

#include "simnic/context.hpp"
#include "simnic/server_memory.hpp"

using namespace simnic;

namespace {

ibv_td* alloc_thread_domain(ibv_context* context, ibv_td_init_attr* /*attributes*/) {
  ++Context::of(context).domains;
  return new ThreadDomain{{context}};
}

int dealloc_thread_domain(ibv_td* td) {
  auto* domain = static_cast<ThreadDomain*>(td);
  if (domain->users > 0) {
    return broken_rule(70, 1, "a thread domain is still in use; free its parent domain first", EBUSY);
  }
  --Context::of(td->context).domains;
  delete domain;
  return 0;
}

ibv_pd* alloc_parent_domain(ibv_context* context, ibv_parent_domain_init_attr* attributes) {
  if (!attributes->pd) return refuse(EINVAL);
  auto* domain = new Domain{{context, attributes->pd->handle}};
  domain->wrapped = &Domain::of(attributes->pd);
  ++domain->wrapped->users;
  domain->thread_domain = static_cast<ThreadDomain*>(attributes->td);
  if (domain->thread_domain) ++domain->thread_domain->users;
  ++Context::of(context).domains;
  return domain;
}

struct Pages {
  uint64_t start;
  uint64_t bytes;
};

Pages pages_of(void* address, size_t length) {
  const uint64_t page = sysconf(_SC_PAGESIZE);
  const auto first = reinterpret_cast<uint64_t>(address);
  const uint64_t start = first / page * page;
  return {start, (first + length - start + page - 1) / page * page};
}

bool may_lock_any_amount() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> capabilities{};
  syscall(SYS_capget, &header, capabilities.data());
  return geteuid() == 0 || (capabilities[0].effective & CAP_TO_MASK(CAP_IPC_LOCK)) != 0;
}

uint64_t memlock_limit() {
  if (nic().profile.memlock_bytes) return *nic().profile.memlock_bytes;
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  if (nic().profile.memlock && !may_lock_any_amount()) getrlimit(RLIMIT_MEMLOCK, &limit);
  return limit.rlim_cur;
}

int charge_locked_memory(uint64_t bytes) {
  const uint64_t limit = memlock_limit();
  const uint64_t total = nic().registered_bytes += bytes;
  if (total <= limit) return 0;
  nic().registered_bytes -= bytes;
  return broken_rule(62, 1,
                     std::to_string(total) + " bytes would be registered, over the memlock limit of " +
                         std::to_string(limit) + "; raise ulimit -l or register less",
                     limit == 0 ? EPERM : ENOMEM);
}

int check_rights(unsigned access) {
  if ((access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) && !(access & IBV_ACCESS_LOCAL_WRITE)) {
    return broken_rule(31, 1, "a region has REMOTE_WRITE or REMOTE_ATOMIC alone; add LOCAL_WRITE");
  }
  if ((access & IBV_ACCESS_REMOTE_ATOMIC) && !nic().profile.atomics) {
    return broken_rule(31, 1,
                       "a region asks for REMOTE_ATOMIC on a device without atomics; check atomic_cap");
  }
  const Profile& profile = nic().profile;
  if (profile.has_rdma_only_on_srd() && (((access & IBV_ACCESS_REMOTE_READ) && !profile.srd_read) ||
                                         ((access & IBV_ACCESS_REMOTE_WRITE) && !profile.srd_write))) {
    return broken_rule(
        31, 1, "a region asks for a remote right that SRD lacks here; check efadv_query_device", EOPNOTSUPP);
  }
  if (profile.relaxed_ordering_required && !(access & IBV_ACCESS_RELAXED_ORDERING)) return EOPNOTSUPP;
  return (access & IBV_ACCESS_ON_DEMAND) ? EINVAL : 0;
}

struct Unmap {
  size_t bytes;
  void operator()(void* start) const { munmap(start, bytes); }
};
using Mapping = std::unique_ptr<void, Unmap>;

struct Region : ibv_mr {
  uint64_t locked_bytes = 0;
  Mapping mapping;  // of a dma-buf
};

// The NIC finds the bytes at `address`, and requests name them from `iova`.
Region* enter_region(ibv_pd* pd, void* address, size_t length, uint64_t iova, unsigned access) {
  const std::optional<uint32_t> index = nic().node.region_indexes.take();
  if (!index) return refuse(ENOMEM);
  RegionRecord& region = nic().tables.regions[*index];
  region.generation = region.generation % ((1 << key_generation_bits) - 1) + 1;
  region.domain = pd->handle;
  region.access = access;
  region.address = reinterpret_cast<uint64_t>(address);
  region.iova = (access & IBV_ACCESS_ZERO_BASED) ? 0 : iova;
  region.length = length;
  region.home = home_of(nic().profile.server, address, iova);
  const uint32_t lkey = *index << key_generation_bits | region.generation;
  region.lkey = lkey;
  ++Domain::of(pd).users;
  Domain::of(pd).flow().regions.add(iova, length, access);
  return new Region{{pd->context, pd, address, length, *index, lkey, lkey ^ remote_key_bit}};
}

std::atomic<uint32_t>& handles_like(const AddressHandle& handle) {
  const ibv_ah_attr& address = handle.address->attributes;
  return nic().tables.handles_for(handle.pd->handle, nic().profile.infiniband() ? address.dlid : 0,
                                  address.grh.dgid);
}

bool is_dma_buf(int fd) {
  std::error_code ignored;
  const std::string name = std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(fd), ignored);
  return name.starts_with("/memfd:") || name.starts_with("/dmabuf:");
}

}  // namespace

void simnic::install_domain_verbs(Context& context) {
  if (!nic().profile.thread_domains) return;
  context.alloc_td = alloc_thread_domain;
  context.dealloc_td = dealloc_thread_domain;
  context.alloc_parent_domain = alloc_parent_domain;
}

ibv_pd* ibv_alloc_pd(ibv_context* context) {
  static std::atomic<uint32_t> last_handle;
  ++Context::of(context).domains;
  return new Domain{{context, ++last_handle}};
}

int ibv_dealloc_pd(ibv_pd* pd) {
  Domain& domain = Domain::of(pd);
  if (domain.users > 0) {
    return broken_rule(70, 1, "a PD is still in use; destroy its QPs, SRQs, AHs and regions first", EBUSY);
  }
  if (domain.wrapped) --domain.wrapped->users;
  if (domain.thread_domain) --domain.thread_domain->users;
  --Context::of(pd->context).domains;
  delete &domain;
  return 0;
}

ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, size_t length, uint64_t iova, unsigned access) {
  if (length == 0) return refuse(EINVAL);
  if (const int error = check_rights(access)) return refuse(error);
  const Pages pages = pages_of(addr, length);
  const bool mapped = madvise(reinterpret_cast<void*>(pages.start), pages.bytes, MADV_NORMAL) == 0;
  // Linux cannot pin what the CPU may not read, such as a GPU's memory.
  char byte = 0;
  const iovec to{&byte, 1};
  const iovec from{addr, 1};
  if (!mapped || (process_vm_readv(getpid(), &to, 1, &from, 1, 0) < 0 && errno == EFAULT))
    return refuse(EFAULT);
  if (const int error = charge_locked_memory(pages.bytes)) return refuse(error);
  Region* region = enter_region(pd, addr, length, iova, access);
  if (region) {
    region->locked_bytes = pages.bytes;
  } else {
    nic().registered_bytes -= pages.bytes;
  }
  return region;
}

// The checks are Linux's, in its order. A memfd stands in for the dma-buf.
ibv_mr* ibv_reg_dmabuf_mr(ibv_pd* pd, uint64_t offset, size_t length, uint64_t iova, int fd, int access) {
  constexpr int allowed = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
                          IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_RELAXED_ORDERING;
  if (!nic().profile.dma_buf) return refuse(EOPNOTSUPP);
  const uint64_t page = sysconf(_SC_PAGESIZE);
  if (offset % page != iova % page) {
    return refuse(broken_rule(31, 1, "a dma-buf's offset and iova differ within a page; round both alike"));
  }
  if ((access & ~allowed) != 0) {
    return refuse(broken_rule(
        31, 1, "a dma-buf region has a flag that it cannot; give only rights and RELAXED_ORDERING"));
  }
  if (const int error = check_rights(access)) return refuse(error);
  struct stat file{};
  if (fstat(fd, &file) != 0) return refuse(EBADF);
  const auto size = static_cast<uint64_t>(file.st_size);
  if (!is_dma_buf(fd) || length == 0 || offset > size || length > size - offset) return refuse(EINVAL);

  // The NIC's own mapping keeps the memory once the descriptor is closed. Memlock does not count it.
  const Pages pages = pages_of(reinterpret_cast<void*>(offset), length);
  void* start = mmap(nullptr, pages.bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, pages.start);
  if (start == MAP_FAILED) return refuse(errno == ENOMEM ? ENOMEM : EOPNOTSUPP);
  Mapping mapping(start, {pages.bytes});
  Region* region = enter_region(pd, static_cast<std::byte*>(start) + offset % page, length, iova, access);
  if (!region) return nullptr;
  region->mapping = std::move(mapping);
  // As libibverbs has it.
  region->addr = reinterpret_cast<void*>(offset);
  return region;
}

// The parentheses keep verbs.h's macros of the same names away.
ibv_mr*(ibv_reg_mr_iova)(ibv_pd* pd, void* addr, size_t length, uint64_t iova, int access) {
  return ibv_reg_mr_iova2(pd, addr, length, iova, access);
}

ibv_mr*(ibv_reg_mr)(ibv_pd* pd, void* addr, size_t length, int access) {
  return ibv_reg_mr_iova2(pd, addr, length, reinterpret_cast<uint64_t>(addr), access);
}

int ibv_dereg_mr(ibv_mr* mr) {
  nic().tables.regions[mr->handle].lkey = 0;
  nic().node.region_indexes.give_back(mr->handle);
  auto* region = static_cast<Region*>(mr);
  nic().registered_bytes -= region->locked_bytes;
  --Domain::of(mr->pd).users;
  Domain::of(mr->pd).flow().regions.remove();
  delete region;
  return 0;
}

int simnic::check_address(const ibv_ah_attr& address, bool names_peer) {
  const uint8_t port = address.port_num;
  if (!nic().has_port(port)) {
    return broken_rule(45, port, "an address names port " + std::to_string(port) + "; ports count from 1");
  }
  if (!nic().profile.infiniband() && !address.is_global) {
    return broken_rule(44, port,
                       "an address has no GID, and this link has no LIDs; set is_global and the peer's GID");
  }
  if (nic().profile.infiniband() && names_peer && address.dlid == 0) {
    return broken_rule(44, port, "an InfiniBand address has no LID; set dlid to the peer's LID");
  }
  if (address.is_global && !nic().find_gid(port, address.grh.sgid_index)) {
    return broken_rule(47, port,
                       "GID index " + std::to_string(address.grh.sgid_index) +
                           " is a hole in the table; scan the table for an entry");
  }
  return 0;
}

ibv_ah* ibv_create_ah(ibv_pd* pd, ibv_ah_attr* attr) {
  if (const int error = check_address(*attr)) return refuse(error);
  ++Domain::of(pd).users;
  auto* handle = new AddressHandle{{pd->context, pd}, std::make_shared<Address>()};
  handle->address->attributes = *attr;
  ++handles_like(*handle);
  return handle;
}

ibv_ah* ibv_create_ah_from_wc(ibv_pd* pd, ibv_wc* wc, ibv_grh* grh, uint8_t port_num) {
  if (!nic().has_port(port_num)) return refuse(EINVAL);
  ibv_ah_attr address{.dlid = wc->slid, .sl = wc->sl, .port_num = port_num};
  if (wc->wc_flags & IBV_WC_GRH) {
    address.is_global = 1;
    address.grh = {.dgid = grh->sgid, .hop_limit = UINT8_MAX};
    for (const GidEntry& entry : nic().ports[port_num].gids) {
      if (std::memcmp(&entry.gid, &grh->dgid, sizeof(ibv_gid)) == 0) address.grh.sgid_index = entry.index;
    }
  }
  return ibv_create_ah(pd, &address);
}

int ibv_destroy_ah(ibv_ah* ah) {
  auto* handle = static_cast<AddressHandle*>(ah);
  handle->address->destroyed = true;
  --handles_like(*handle);
  --Domain::of(ah->pd).users;
  delete handle;
  return 0;
}
