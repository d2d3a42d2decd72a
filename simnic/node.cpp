#include "simnic/node.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bit>
#include <string>
#include <system_error>

namespace simnic {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(const std::string& what, int error = errno) {
  throw std::system_error(error, std::generic_category(), what);
}

// The descriptor that holds the lock, or -1.
int lock_folder(const fs::path& folder, int flags) {
  const int fd = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (fd < 0) return -1;
  while (flock(fd, LOCK_EX | flags) != 0) {
    if (errno == EINTR) continue;
    close(fd);
    return -1;
  }
  return fd;
}

// Not under TMPDIR: processes with different environments must agree on it.
fs::path make_user_folder() {
  const fs::path base = access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp";
  // The layout's size keeps builds that could not read each other's tables apart.
  fs::path folder =
      base / ("rdmabench-simnic-" + std::to_string(geteuid()) + "-" + std::to_string(sizeof(Tables)));
  if (mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) fail("cannot create " + folder.string());
  struct stat status{};
  if (lstat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid()) {
    fail(folder.string() + " is not this user's folder; remove it", EACCES);
  }
  return folder;
}

void remove_dead_nodes(const fs::path& user_folder) {
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(user_folder)) {
    const int fd = lock_folder(entry.path(), LOCK_NB);
    if (fd < 0) continue;
    fs::remove_all(entry.path(), ignored);
    close(fd);
  }
}

// The node's folder stays locked until the process ends. Returns 0 if every number is taken.
uint32_t claim_node(const fs::path& user_folder) {
  const int guard = lock_folder(user_folder, 0);
  if (guard < 0) fail("cannot lock " + user_folder.string());
  remove_dead_nodes(user_folder);
  uint32_t claimed = 0;
  for (uint32_t attempt = 0; attempt < max_node && claimed == 0; ++attempt) {
    const uint32_t node = 1 + (getpid() + attempt) % max_node;
    const fs::path folder = user_folder / std::to_string(node);
    if (mkdir(folder.c_str(), S_IRWXU) == 0 && lock_folder(folder, LOCK_NB) >= 0) claimed = node;
  }
  flock(guard, LOCK_UN);  // a child forked meanwhile would keep the lock past close()
  close(guard);
  return claimed;
}

}  // namespace

std::optional<uint32_t> IndexPool::take() {
  constexpr size_t resting = 1024;
  const std::lock_guard lock(mutex_);
  if (freed_.size() <= resting && never_used_ < size_) return never_used_++;
  if (freed_.empty()) return std::nullopt;
  const uint32_t index = freed_.front();
  freed_.pop_front();
  return index;
}

void IndexPool::give_back(uint32_t index) {
  const std::lock_guard lock(mutex_);
  freed_.push_back(index);
}

Node::Node() {
  const int fd = memfd_create("rdmabench-simnic", MFD_CLOEXEC);
  if (fd >= 0 && ftruncate(fd, Tables::mapped_bytes) == 0) tables_ = map_tables(fd);
  if (!tables_) fail("cannot map 4 GiB of address space for the NIC's tables; check ulimit -v");

  const fs::path user_folder = make_user_folder();
  tables_->pid = getpid();
  tables_->node = claim_node(user_folder);
  if (tables_->node == 0) fail("no room for another simulated NIC in " + user_folder.string(), ENOSPC);
  tables_->atomics_mutex.initialize();
  folder_ = user_folder / std::to_string(tables_->node);
  fs::create_symlink("/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(fd), folder_ / "tables");
  // Under Yama's default policy only an ancestor could otherwise copy to and from this process.
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
}

void Node::remove_folder() const {
  std::error_code ignored;
  if (getpid() == tables_->pid) fs::remove_all(folder_, ignored);
}

fs::path Node::memory_of(uint32_t node) const {
  std::error_code ignored;
  const fs::path memory = fs::read_symlink(folder_.parent_path() / std::to_string(node) / "tables", ignored);
  // A killed node's link leads nowhere, or by now to some other process's file.
  const bool alive = fs::read_symlink(memory, ignored).string().starts_with("/memfd:rdmabench-simnic");
  return alive ? memory : fs::path();
}

std::shared_ptr<Tables> Node::find_peer(uint32_t node) {
  const fs::path memory = memory_of(node);
  const std::lock_guard lock(mutex_);
  if (const auto known = peers_.find(node); known != peers_.end() && known->second.memory == memory) {
    return known->second.tables;
  }
  // An agent outlives many clients, and must not keep their tables mapped.
  std::erase_if(peers_, [&](const auto& peer) { return memory_of(peer.first) != peer.second.memory; });
  if (memory.empty()) return nullptr;
  const int fd = open(memory.c_str(), O_RDWR | O_CLOEXEC);
  if (fd < 0) return nullptr;
  std::shared_ptr<Tables> tables = map_tables(fd);
  close(fd);
  if (tables) peers_[node] = {memory, tables};
  return tables;
}

size_t Node::allocate_ring(size_t bytes) {
  const size_t size = std::bit_ceil(bytes);
  const std::lock_guard lock(mutex_);
  if (auto& freed = free_rings_[size]; !freed.empty()) {
    const size_t offset = freed.back();
    freed.pop_back();
    return offset;
  }
  if (size > Tables::mapped_bytes - rings_end_) return 0;
  rings_end_ += size;
  return rings_end_ - size;
}

void Node::free_ring(size_t offset, size_t bytes) {
  const std::lock_guard lock(mutex_);
  if (abandoned_rings_.erase(offset) == 0) free_rings_[std::bit_ceil(bytes)].push_back(offset);
}

void Node::abandon_ring(size_t offset) {
  const std::lock_guard lock(mutex_);
  abandoned_rings_.insert(offset);
}

}  // namespace simnic
