#include "simnic/buffers.hpp"

#include <cstdio>
#include <cstring>

#include "simnic/nic.hpp"

#ifdef __SANITIZE_THREAD__
extern "C" void __tsan_ignore_thread_begin();
extern "C" void __tsan_ignore_thread_end();
#endif

namespace simnic {
namespace {

constexpr size_t word_bytes = sizeof(uint64_t);

std::byte* bytes_of(const iovec& piece) {
  return static_cast<std::byte*>(piece.iov_base);
}

// Programs poll memory that a NIC writes. ThreadSanitizer does not see DMA on hardware, so it must not here.
void copy_as_dma(std::byte* to, const std::byte* from, size_t length) {
#ifdef __SANITIZE_THREAD__
  __tsan_ignore_thread_begin();
  std::memmove(to, from, length);
  __tsan_ignore_thread_end();
#else
  std::memmove(to, from, length);
#endif
}

void copy_within_process(const Buffers& to, const Buffers& from) {
  auto source = from.pieces().begin();
  size_t source_offset = 0;
  for (const iovec& piece : to.pieces()) {
    std::atomic_thread_fence(std::memory_order_release);
    for (size_t offset = 0; offset < piece.iov_len;) {
      const size_t length = std::min(piece.iov_len - offset, source->iov_len - source_offset);
      copy_as_dma(bytes_of(piece) + offset, bytes_of(*source) + source_offset, length);
      offset += length;
      source_offset += length;
      if (source_offset == source->iov_len) {
        ++source;
        source_offset = 0;
      }
    }
  }
}

bool copy_between_processes(decltype(process_vm_readv) copy, pid_t pid, QpRecord& target,
                            const Buffers& remote, const Buffers& local) {
  if (local.length() == 0) return true;
  std::ranges::copy(remote.pieces(), target.being_copied.begin());
  // Wherever this process is frozen, either it sees that the QP was cut off, or the list is emptied.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (!target.owner) return false;
  const ssize_t copied = copy(pid, local.pieces().data(), local.pieces().size(), target.being_copied.data(),
                              remote.pieces().size(), 0);
  static std::atomic<bool> explained;
  if (copied < 0 && (errno == EPERM || errno == ENOSYS) && !explained.exchange(true)) {
    std::fprintf(
        stderr,
        "simnic: this system forbids copying to and from process %d (%s). Set kernel.yama.ptrace_scope to 0 "
        "or 1, give a container CAP_SYS_PTRACE, or run both ends in one process.\n",
        pid, std::strerror(errno));
  }
  return copied == static_cast<ssize_t>(local.length());
}

}  // namespace

void Buffers::append(void* start, size_t length) {
  if (length == 0) return;
  pieces_[count_++] = {start, length};
  length_ += length;
}

std::optional<Buffers> Buffers::registered(const Tables& tables, std::span<const ibv_sge> sges,
                                           uint32_t domain, uint32_t rights) {
  std::optional<Buffers> buffers(std::in_place);
  for (const ibv_sge& sge : sges) {
    const uint64_t address = tables.translate(sge, domain, rights);
    if (address == 0 && sge.length > 0) {
      buffers.reset();
      break;
    }
    buffers->append(reinterpret_cast<void*>(address), sge.length);
  }
  return buffers;
}

Buffers Buffers::slice(size_t offset, size_t length) const {
  Buffers part;
  for (const iovec& piece : pieces()) {
    const size_t skipped = std::min(offset, piece.iov_len);
    offset -= skipped;
    part.append(bytes_of(piece) + skipped, std::min(piece.iov_len - skipped, length - part.length_));
  }
  return part;
}

Buffers Buffers::with_last_word_apart() const {
  Buffers split = *this;
  if (count_ == 0 || pieces_[count_ - 1].iov_len <= word_bytes) return split;
  iovec& body = split.pieces_[count_ - 1];
  body.iov_len -= word_bytes;
  split.pieces_[split.count_++] = {bytes_of(body) + body.iov_len, word_bytes};
  return split;
}

// Only each piece's first and last word, where programs put sequence numbers: reading it all would double
// the cost of a message.
uint64_t Buffers::fingerprint() const {
  constexpr uint64_t odd_multiplier = 0x9e3779b97f4a7c15;
  uint64_t hash = 0;
  for (const iovec& piece : pieces()) {
    uint64_t first = 0;
    uint64_t last = 0;
    if (piece.iov_len < word_bytes) {
      std::memcpy(&first, bytes_of(piece), piece.iov_len);
    } else {
      std::memcpy(&first, bytes_of(piece), word_bytes);
      std::memcpy(&last, bytes_of(piece) + piece.iov_len - word_bytes, word_bytes);
    }
    hash = ((hash + first) * odd_multiplier + last) * odd_multiplier;
  }
  return hash;
}

std::vector<std::byte> Buffers::gather() const {
  std::vector<std::byte> bytes(length_);
  copy_within_process({bytes.data(), bytes.size()}, *this);
  return bytes;
}

void Buffers::damage_byte(size_t offset) const {
  const Buffers one_byte = slice(offset, 1);
  for (const iovec& piece : one_byte.pieces()) *bytes_of(piece) ^= std::byte{0xff};
}

bool copy_to_peer(const Tables& peer, QpRecord& target, const Buffers& remote, const Buffers& local) {
  if (!nic().profile.copy_payloads) return true;
  const Buffers ordered = remote.with_last_word_apart();
  if (&peer != &nic().tables)
    return copy_between_processes(process_vm_writev, peer.pid, target, ordered, local);
  copy_within_process(ordered, local);
  return true;
}

bool copy_from_peer(const Tables& peer, QpRecord& target, const Buffers& remote, const Buffers& local) {
  if (!nic().profile.copy_payloads) return true;
  const Buffers ordered = local.with_last_word_apart();
  if (&peer != &nic().tables)
    return copy_between_processes(process_vm_readv, peer.pid, target, remote, ordered);
  copy_within_process(ordered, remote);
  return true;
}

}  // namespace simnic
