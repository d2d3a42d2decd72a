// The part of a process's NIC that senders in other processes read and write: its QPs, memory regions,
// posted receives and receive completions. Zeroed memory is a valid empty table.
#pragma once

#include <endian.h>
#include <infiniband/verbs.h>
#include <sys/uio.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>

#include "simnic/driven_clock.hpp"
#include "simnic/profile.hpp"
#include "simnic/shared_mutex.hpp"

namespace simnic {

struct QueuePair;

// A QP number is the owning process's node number followed by an index into its table.
constexpr uint32_t qp_index_bits = 15;
constexpr uint32_t max_qps = 1 << qp_index_bits;
constexpr uint32_t max_node = (1 << (24 - qp_index_bits)) - 2;
constexpr uint32_t max_regions = 1 << 18;
constexpr uint32_t grh_bytes = sizeof(ibv_grh);
// Fills the completion fields that a NIC leaves undefined (rule 68).
constexpr uint32_t undefined_field = 0xdeadbeef;

struct Completion {
  ibv_wc wc;
  Time visible_at;
  QueuePair* qp;          // an address in the owning process
  uint32_t owner_number;  // of that QP. On XRC it is the SRQ's, and not the one in `wc`
};

// A completion with only the fields that are valid whatever its status.
ibv_wc bare_completion(uint64_t wr_id, ibv_wc_status status, uint32_t qp_num);

// Senders push under `mutex`; the owner pops. The entries follow in memory.
struct CompletionRing {
  SharedMutex mutex;
  uint32_t mask;
  int wake_fd;  // the owner's pipe to its completion channel
  std::atomic<bool> armed;
  std::atomic<bool> overrun;
  std::atomic<QueuePair*> first_listed;  // null profile: QPs with new arrivals
  alignas(64) std::atomic<uint32_t> pushed;
  alignas(64) std::atomic<uint32_t> popped;

  Completion& at(uint32_t count) { return reinterpret_cast<Completion*>(this + 1)[count & mask]; }
  [[nodiscard]] uint32_t size() const { return pushed - popped; }
};

// Its SGEs follow in memory.
struct Receive {
  uint64_t wr_id;
  uint64_t sge_count;

  std::span<ibv_sge> sges() { return {reinterpret_cast<ibv_sge*>(this + 1), sge_count}; }
};

// The owner posts; senders take under `mutex`. The entries follow in memory.
struct ReceiveRing {
  SharedMutex mutex;
  uint32_t mask;
  uint32_t stride;
  uint32_t domain;
  std::atomic<uint32_t> newest_lkey;  // tells a sender beforehand where its message will land
  alignas(64) std::atomic<uint32_t> posted;
  alignas(64) std::atomic<uint32_t> taken;

  Receive& at(uint32_t count) {
    return *reinterpret_cast<Receive*>(reinterpret_cast<std::byte*>(this + 1) +
                                       size_t{count & mask} * stride);
  }
};

// The null profile counts messages in place of queueing them, so a sender never waits.
struct alignas(64) Arrivals {
  std::atomic<uint64_t> count;
  std::atomic<uint32_t> last_length;
  std::atomic<uint32_t> last_immediate;
  std::atomic<ibv_wr_opcode> last_opcode;
  std::atomic<bool> listed;  // the receiver's CQ knows to look here
  QueuePair* next_listed;
};

// A sender holds `mutex` while it delivers, which keeps the QP and its rings alive.
struct QpRecord {
  SharedMutex mutex;
  std::atomic<QueuePair*> owner;  // nullptr once destroyed or cut off
  // The bytes that a sender in another process is copying. The kernel reads the list from here, so the owner
  // can empty it while that sender is frozen.
  std::array<iovec, max_sges + 1> being_copied;
  std::atomic<ibv_qp_state> state;
  Transport transport;
  QpRole role;
  uint32_t number;
  uint32_t context;
  uint32_t domain;
  uint32_t access;
  uint32_t qkey;
  uint64_t dc_key;
  std::atomic<uint32_t> xrc_domain;  // of an XRC SRQ; else 0
  uint32_t peer_number;
  uint32_t first_psn;
  ibv_mtu mtu;
  uint8_t port;
  uint8_t max_dest_rd_atomic;
  uint8_t min_rnr_timer;
  bool uses_srq;
  size_t receives;              // offset of the ReceiveRing
  size_t completions;           // offset of the CompletionRing
  std::atomic<double> stretch;  // by an anomaly, of its latest doorbell
  Arrivals arrivals;
};

// Two ends, of which the first is in this process and sends payload to the second.
struct DirectionRecord {
  std::atomic<uint64_t> ends;  // 0: the place is free
  uint32_t qps;
};

// A key is an index into the table and a generation. An rkey also has `remote_key_bit`, so that mixing the
// two up fails.
constexpr uint32_t key_generation_bits = 8;
constexpr uint32_t remote_key_bit = 1 << 30;

struct RegionRecord {
  std::atomic<uint32_t> lkey;  // 0 once deregistered
  uint32_t generation;
  uint32_t domain;
  uint32_t access;
  uint64_t address;
  uint64_t iova;
  uint64_t length;
  PartId home;
};

struct PortRecord {
  Resource transmit;
  Resource receive;
  std::atomic<uint64_t> out_of_buffer;
  std::optional<double> listed_gbps;  // else the requester's rate holds at both ends
  PartId part;
  bool down;
};

// Something in a server that payloads take turns on.
struct Conduit {
  Resource turns;
  double gbps;
};

struct PartRecord {
  Conduit outward;  // its link: toward its holder, or from a socket to the others
  Conduit inward;
  Conduit memory;  // these two are a socket's
  Conduit peers;
  double corrupt;
  bool reads_fail;
  PartId holder;
  PartId socket;
  bool redirects;
};

struct GidRecord {
  ibv_gid gid;
  GidType type;
};

// The rings follow in memory, up to `mapped_bytes`. Only the pages that are touched cost anything.
struct Tables {
  static constexpr size_t mapped_bytes = size_t{1} << 32;

  pid_t pid;
  uint32_t node;
  bool moves_data;
  uint64_t driven_clock;  // its identity, or 0
  uint32_t gid_count;
  std::array<GidRecord, gid_table_length> gids;
  SharedMutex atomics_mutex;
  std::array<PortRecord, max_ports + 1> ports;
  std::array<PartRecord, max_parts + 1> parts;
  std::array<QpRecord, max_qps> qps;
  std::array<RegionRecord, max_regions> regions;
  std::array<std::atomic<uint32_t>, 1 << 18> address_handles;
  std::atomic<uint32_t> directions_used;
  std::array<DirectionRecord, max_qps> directions;

  template <class T>
  T& at(size_t offset) {
    return *reinterpret_cast<T*>(reinterpret_cast<std::byte*>(this) + offset);
  }
  [[nodiscard]] uint16_t lid(uint8_t port) const { return (node - 1) * max_ports + port; }
  [[nodiscard]] const RegionRecord& region_of(uint32_t key) const {
    return regions[(key >> key_generation_bits) % max_regions];
  }

  // How many address handles the domain has for a port, named by its LID or else by its GID. Two pairs may
  // share a count, which at worst lets a missing handle pass.
  std::atomic<uint32_t>& handles_for(uint32_t domain, uint16_t peer_lid, const ibv_gid& peer_gid) {
    const uint64_t peer = peer_lid != 0 ? peer_lid : be64toh(peer_gid.global.interface_id);
    return address_handles[(domain * uint64_t{0x9e3779b1} + peer) % address_handles.size()];
  }

  // The address of these bytes in the owning process, or 0 unless the key covers them with these rights.
  [[nodiscard]] uint64_t translate(const ibv_sge& bytes, uint32_t domain, uint32_t rights) const;

  // These three need the QP's mutex.
  void complete_receive(const QpRecord& qp, const ibv_wc& wc, Time visible_at);
  void wake_if_armed(CompletionRing& ring) const;
  void enter_error_state(QpRecord& qp);
};

// nullptr, with errno, on failure.
std::shared_ptr<Tables> map_tables(int fd);

}  // namespace simnic
