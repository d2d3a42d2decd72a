// This process's place among the simulated NICs of one user on one host.
#pragma once

#include <deque>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "simnic/tables.hpp"

namespace simnic {

// Hands out table indexes. A freed one rests a while, so that late messages find no new owner.
class IndexPool {
 public:
  explicit IndexPool(uint32_t size) : size_(size) {}
  std::optional<uint32_t> take();
  void give_back(uint32_t index);

 private:
  std::mutex mutex_;
  uint32_t size_;
  uint32_t never_used_ = 0;
  std::deque<uint32_t> freed_;
};

// The tables are anonymous memory, which ends with the process. Others find them through a link in the
// node's folder; a lock on the folder tells a live node from one that was killed.
class Node {
 public:
  Node();  // throws std::system_error

  Tables& tables() { return *tables_; }
  [[nodiscard]] std::filesystem::path device_folder() const { return folder_ / "sim0"; }
  [[nodiscard]] std::filesystem::path server_root() const { return folder_ / "server"; }
  void remove_folder() const;

  // Another process's tables, or nullptr if it has gone.
  std::shared_ptr<Tables> find_peer(uint32_t node);

  // The offset in the tables of room for a ring, or 0 if there is none.
  size_t allocate_ring(size_t bytes);
  void free_ring(size_t offset, size_t bytes);
  // Its room is not used again once it is freed.
  void abandon_ring(size_t offset);

  IndexPool qp_indexes{max_qps};
  IndexPool region_indexes{max_regions};

 private:
  struct Peer {
    std::filesystem::path memory;
    std::shared_ptr<Tables> tables;
  };

  // Empty if the node has gone.
  [[nodiscard]] std::filesystem::path memory_of(uint32_t node) const;

  std::filesystem::path folder_;
  std::shared_ptr<Tables> tables_;
  std::mutex mutex_;
  std::map<uint32_t, Peer> peers_;
  size_t rings_end_ = sizeof(Tables);
  std::map<size_t, std::vector<size_t>> free_rings_;  // by size
  std::set<size_t> abandoned_rings_;
};

}  // namespace simnic
