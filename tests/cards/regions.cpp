#include "tests/cards/regions.hpp"

#include <fcntl.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <sys/mman.h>

#include <atomic>

#include "tests/cards/doorbell_pages.hpp"

namespace cards {

[[gnu::visibility("default")]] AttachPeerDriver attach_peer_driver asm("emulated_card_attach_peer_driver");

namespace {

constinit std::atomic<PeerDriver*> peer_driver = nullptr;

// Faults the pages in, as pinning does. Older C libraries lack the names of these two kinds of advice.
bool can_pin(uint64_t start, uint64_t length, bool writable) {
  constexpr int populate_read = 22;
  constexpr int populate_write = 23;
  void* first = reinterpret_cast<void*>(start - start % page_size);
  length += start % page_size;
  // A kernel before 5.14 lacks them too, and can only say whether the pages are mapped.
  if (madvise(first, 0, populate_read) != 0) return msync(first, length, MS_ASYNC) == 0;
  return madvise(first, length, writable ? populate_write : populate_read) == 0;
}

// `start` is an address, or an offset in a dma-buf.
std::unique_ptr<Mr> draft_region(Card& card, Context& context, uint32_t pd, uint64_t start, uint64_t iova,
                                 uint32_t access) {
  auto mr = card.mrs.draft(context);
  mr->pd = use(card.pds.get(context, pd));
  if ((start ^ iova) % page_size != 0) forbid(EINVAL, "a region's start and its iova differ within a page");
  if ((access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) != 0 &&
      (access & IBV_ACCESS_LOCAL_WRITE) == 0)
    forbid(EINVAL, "a region allows remote writes without local ones");
  card.driver->check_rights(access & ~IB_UVERBS_ACCESS_OPTIONAL_RANGE);
  // The low byte varies, so that a key that is made up from another does not work.
  mr->key = mr->handle << 8 | (mr->handle * 37 & 0xff);
  mr->access = access;
  mr->iova = iova;
  return mr;
}

void check_length(uint64_t start, uint64_t length) {
  if (length + start % page_size == 0 || start + length < start)
    forbid(EINVAL, "a region has a length of {} B", length);
}

void take_pinned(Mr& mr, Pinning pinning, const char* what) {
  if (!pinning.memory) refuse(pinning.error, "{} cannot be pinned", what);
  mr.memory = pinning.memory->bytes();
  mr.peer = std::move(pinning.memory);
}

}  // namespace

void attach_peer_driver(PeerDriver* driver) {
  peer_driver = driver;
}

const Mr& register_address(Card& card, Context& context, const ib_uverbs_reg_mr& input) {
  // A kernel ignores the optional flags that it does not know.
  const uint32_t access = input.access_flags & ~IB_UVERBS_ACCESS_OPTIONAL_RANGE;
  auto mr = draft_region(card, context, input.pd_handle, input.start, input.hca_va, access);
  if (access >> 10 != 0) refuse(EINVAL, "a region has the unknown flags {:#x}", access);
  if ((access & IBV_ACCESS_ON_DEMAND) != 0 || access >> 8 != 0)
    refuse(EOPNOTSUPP, "on-demand paging and flushing are not emulated");
  check_length(input.start, input.length);
  PeerDriver* peer = peer_driver;
  Pinning pinning = peer != nullptr ? peer->pin_address(input.start, input.length) : Pinning{.error = EFAULT};
  if (!pinning.memory &&
      can_pin(input.start, input.length, (access & (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND)) != 0)) {
    mr->memory = {reinterpret_cast<std::byte*>(input.start), input.length};
  } else {
    take_pinned(*mr, std::move(pinning), "a region's pages");
  }
  return card.mrs.add(std::move(mr));
}

void register_dma_buf(Card& card, Context& context, const Method& method, bool is_data_direct) {
  constexpr uint32_t allowed = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE |
                               IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_RELAXED_ORDERING;
  const auto number = [&](uint16_t id) { return read_struct<uint64_t>(method.input(id)); };
  const uint64_t offset = number(UVERBS_ATTR_REG_DMABUF_MR_OFFSET);
  const uint64_t length = number(UVERBS_ATTR_REG_DMABUF_MR_LENGTH);
  const uint32_t access = number(UVERBS_ATTR_REG_DMABUF_MR_ACCESS_FLAGS);
  const auto descriptor = static_cast<int>(number(UVERBS_ATTR_REG_DMABUF_MR_FD));
  auto mr = draft_region(card, context, method.value(UVERBS_ATTR_REG_DMABUF_MR_PD_HANDLE), offset,
                         number(UVERBS_ATTR_REG_DMABUF_MR_IOVA), access);
  if ((access & ~allowed) != 0)
    forbid(EINVAL, "a dma-buf region cannot have the flags {:#x}", access & ~allowed);
  if (is_data_direct && mr->iova % page_size != 0)
    forbid(EOPNOTSUPP, "a data-direct region's iova does not start a page");
  // Programs ask in this way whether there is support.
  if (fcntl(descriptor, F_GETFD) < 0) refuse(EBADF, "descriptor {} is not open", descriptor);
  check_length(offset, length);
  PeerDriver* peer = peer_driver;
  if (peer == nullptr) refuse(EINVAL, "descriptor {} is no dma-buf", descriptor);
  take_pinned(*mr, peer->pin_dma_buf(descriptor, offset, length, is_data_direct), "a dma-buf");
  write_struct(method.output(UVERBS_ATTR_REG_DMABUF_MR_RESP_LKEY), mr->key);
  write_struct(method.output(UVERBS_ATTR_REG_DMABUF_MR_RESP_RKEY), mr->key);
  method.value(UVERBS_ATTR_REG_DMABUF_MR_HANDLE) = card.mrs.add(std::move(mr)).handle;
}

}  // namespace cards
