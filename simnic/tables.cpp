#include "simnic/tables.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <string>
#include <tuple>

namespace simnic {

ibv_wc bare_completion(uint64_t wr_id, ibv_wc_status status, uint32_t qp_num) {
  return {.wr_id = wr_id,
          .status = status,
          .opcode = IBV_WC_DRIVER1,
          .byte_len = undefined_field,
          .imm_data = undefined_field,
          .qp_num = qp_num};
}

uint64_t Tables::translate(const ibv_sge& bytes, uint32_t domain, uint32_t rights) const {
  const RegionRecord& region = region_of(bytes.lkey);
  if (bytes.lkey == 0 || region.lkey != bytes.lkey) return 0;
  if (region.domain != domain || (region.access & rights) != rights) return 0;
  const uint64_t offset = bytes.addr - region.iova;
  if (offset > region.length || bytes.length > region.length - offset) return 0;
  return region.address + offset;
}

void Tables::complete_receive(const QpRecord& qp, const ibv_wc& wc, Time visible_at) {
  auto& ring = at<CompletionRing>(qp.completions);
  QueuePair* owner = qp.owner;
  if (const auto lock = ring.mutex.lock_unless_frozen(); lock && owner) {
    if (ring.size() > ring.mask) {
      ring.overrun = true;
    } else {
      ring.at(ring.pushed) = {wc, visible_at, owner, qp.number};
      ++ring.pushed;
    }
  }
  wake_if_armed(ring);
}

void Tables::wake_if_armed(CompletionRing& ring) const {
  if (!ring.armed || !ring.armed.exchange(false)) return;
  if (pid == getpid()) {
    std::ignore = write(ring.wake_fd, "", 1);
    return;
  }
  // Opened for reading too, so that the owner's death cannot raise SIGPIPE here.
  const std::string path = "/proc/" + std::to_string(pid) + "/fd/" + std::to_string(ring.wake_fd);
  const int fd = open(path.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC);
  if (fd < 0) return;
  std::ignore = write(fd, "", 1);
  close(fd);
}

void Tables::enter_error_state(QpRecord& qp) {
  qp.state = IBV_QPS_ERR;
  if (qp.uses_srq || !moves_data) return;
  auto& ring = at<ReceiveRing>(qp.receives);
  const auto lock = ring.mutex.lock_unless_frozen();
  for (; lock && ring.taken != ring.posted; ++ring.taken) {
    complete_receive(qp, bare_completion(ring.at(ring.taken).wr_id, IBV_WC_WR_FLUSH_ERR, qp.number),
                     current_time());
  }
}

std::shared_ptr<Tables> map_tables(int fd) {
  void* memory =
      mmap(nullptr, Tables::mapped_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, fd, 0);
  if (memory == MAP_FAILED) return nullptr;
  madvise(memory, Tables::mapped_bytes, MADV_DONTDUMP);
  return {static_cast<Tables*>(memory), [](Tables* tables) { munmap(tables, Tables::mapped_bytes); }};
}

}  // namespace simnic
