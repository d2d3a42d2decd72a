// What the card takes over from the C library, by being preloaded. Each function has a name of its own and
// libc's as its symbol, so that it does not clash with the declarations and inline wrappers in libc's
// headers.

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <linux/netlink.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "tests/cards/device_files.hpp"
#include "tests/cards/doorbell_pages.hpp"
#include "tests/cards/stopwatch.hpp"

namespace cards::libc {

#pragma GCC visibility push(default)
int open(const char* path, int flags, ...) asm("open");
int open64(const char* path, int flags, ...) asm("open64");
int checked_open(const char* path, int flags) asm("__open_2");
int checked_open64(const char* path, int flags) asm("__open64_2");
int openat(int folder, const char* path, int flags, ...) asm("openat");
FILE* fopen(const char* path, const char* mode) asm("fopen");
FILE* fopen64(const char* path, const char* mode) asm("fopen64");
DIR* opendir(const char* path) asm("opendir");
int stat(const char* path, void* status) asm("stat");
int stat64(const char* path, void* status) asm("stat64");
int lstat(const char* path, void* status) asm("lstat");
// Programs built against a glibc before 2.33, as conda-forge's are, call these for stat() and lstat().
int versioned_stat(int version, const char* path, void* status) asm("__xstat");
int versioned_lstat(int version, const char* path, void* status) asm("__lxstat");
int access(const char* path, int how) asm("access");
ssize_t readlink(const char* path, char* target, size_t size) asm("readlink");
char* realpath(const char* path, char* resolved) asm("realpath");
int socket(int domain, int type, int protocol) asm("socket");
ssize_t write(int descriptor, const void* bytes, size_t size) asm("write");
int ioctl(int descriptor, unsigned long request, ...) asm("ioctl");
void* mmap(void* at, size_t size, int protection, int flags, int descriptor, off_t offset) asm("mmap");
int munmap(void* at, size_t size) asm("munmap");
int close(int descriptor) asm("close");
int sched_yield() asm("sched_yield");
ibv_context* open_device(ibv_device* device) asm("ibv_open_device");
#pragma GCC visibility pop

namespace {

// The function that this one hides.
template <auto& own>
auto* hidden_by(const char* name) {
  static constinit void* found = nullptr;
  void* function = __atomic_load_n(&found, __ATOMIC_RELAXED);
  if (function == nullptr) {
    function = dlsym(RTLD_NEXT, name);
    __atomic_store_n(&found, function, __ATOMIC_RELAXED);
  }
  return reinterpret_cast<decltype(&own)>(function);
}

// Read at load time, since a program may clear its environment.
const char* const sysfs_root = std::getenv("CARD_SYSFS");

// A path, moved into the card's own tree if it is about RDMA devices.
class MovedPath {
 public:
  explicit MovedPath(const char* path) : path_(path) {
    if (sysfs_root == nullptr || path == nullptr || !is_about_rdma(path)) return;
    std::snprintf(room_.data(), room_.size(), "%s%s", sysfs_root, path);
    path_ = room_.data();
  }
  MovedPath(const MovedPath&) = delete;
  MovedPath& operator=(const MovedPath&) = delete;

  const char* get() const { return path_; }
  bool is_device_file() const {
    return path_ == room_.data() && std::string_view(path_).ends_with("/dev/infiniband/uverbs0");
  }

 private:
  static bool is_about_rdma(std::string_view path) {
    return path.starts_with("/sys/class/infiniband") || path.starts_with("/dev/infiniband");
  }

  const char* path_;
  std::array<char, PATH_MAX> room_;
};

int open_moved(int folder, const char* path, int flags, mode_t mode) {
  const MovedPath moved(path);
  const int descriptor = hidden_by<openat>("openat")(folder, moved.get(), flags, mode);
  return descriptor >= 0 && moved.is_device_file() ? open_device_file(descriptor) : descriptor;
}

mode_t mode_among(va_list rest, int flags) {
  return (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
}

}  // namespace

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = mode_among(rest, flags);
  va_end(rest);
  return open_moved(AT_FDCWD, path, flags, mode);
}

int open64(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = mode_among(rest, flags);
  va_end(rest);
  return open_moved(AT_FDCWD, path, flags, mode);
}

int openat(int folder, const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = mode_among(rest, flags);
  va_end(rest);
  return open_moved(folder, path, flags, mode);
}

int checked_open(const char* path, int flags) {
  return open_moved(AT_FDCWD, path, flags, 0);
}

int checked_open64(const char* path, int flags) {
  return open_moved(AT_FDCWD, path, flags, 0);
}

FILE* fopen(const char* path, const char* mode) {
  return hidden_by<fopen>("fopen")(MovedPath(path).get(), mode);
}

FILE* fopen64(const char* path, const char* mode) {
  return hidden_by<fopen64>("fopen64")(MovedPath(path).get(), mode);
}

DIR* opendir(const char* path) {
  return hidden_by<opendir>("opendir")(MovedPath(path).get());
}

int stat(const char* path, void* status) {
  return fstatat(AT_FDCWD, MovedPath(path).get(), static_cast<struct ::stat*>(status), 0);
}

int lstat(const char* path, void* status) {
  return fstatat(AT_FDCWD, MovedPath(path).get(), static_cast<struct ::stat*>(status), AT_SYMLINK_NOFOLLOW);
}

// On x86-64 every version of the struct is the same.
int stat64(const char* path, void* status) {
  return stat(path, status);
}

int versioned_stat(int /*version*/, const char* path, void* status) {
  return stat(path, status);
}

int versioned_lstat(int /*version*/, const char* path, void* status) {
  return lstat(path, status);
}

int access(const char* path, int how) {
  return hidden_by<access>("access")(MovedPath(path).get(), how);
}

ssize_t readlink(const char* path, char* target, size_t size) {
  return hidden_by<readlink>("readlink")(MovedPath(path).get(), target, size);
}

char* realpath(const char* path, char* resolved) {
  return hidden_by<realpath>("realpath")(MovedPath(path).get(), resolved);
}

// libibverbs asks netlink before sysfs, and there it would find the host's own NICs.
int socket(int domain, int type, int protocol) {
  if (domain != AF_NETLINK || protocol != NETLINK_RDMA)
    return hidden_by<socket>("socket")(domain, type, protocol);
  errno = EPROTONOSUPPORT;
  return -1;
}

ssize_t write(int descriptor, const void* bytes, size_t size) {
  if (is_device_file(descriptor)) return write_device_file(descriptor, bytes, size);
  return hidden_by<write>("write")(descriptor, bytes, size);
}

int ioctl(int descriptor, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void* argument = va_arg(rest, void*);
  va_end(rest);
  if (is_device_file(descriptor)) return control_device_file(descriptor, request, argument);
  return hidden_by<ioctl>("ioctl")(descriptor, request, argument);
}

void* mmap(void* at, size_t size, int protection, int flags, int descriptor, off_t offset) {
  if ((flags & MAP_ANONYMOUS) == 0 && is_device_file(descriptor))
    return map_device_file(descriptor, offset, size);
  return hidden_by<mmap>("mmap")(at, size, protection, flags, descriptor, offset);
}

int munmap(void* at, size_t size) {
  return is_doorbell_address(at) ? 0 : hidden_by<munmap>("munmap")(at, size);
}

int close(int descriptor) {
  before_close(descriptor);
  return hidden_by<close>("close")(descriptor);
}

int sched_yield() {
  return run_card_off_the_clock() ? 0 : hidden_by<sched_yield>("sched_yield")();
}

ibv_context* open_device(ibv_device* device) {
  auto* next = hidden_by<open_device>("ibv_open_device");
  // RTLD_NEXT does not see a libibverbs that came with dlopen(), as an MPI's or Python's does.
  if (next == nullptr) {
    void* library = dlopen("libibverbs.so.1", RTLD_LAZY | RTLD_NOLOAD);
    next = reinterpret_cast<decltype(next)>(dlsym(library, "ibv_open_device"));
  }
  ibv_context* context = next(device);
  if (context != nullptr) watch_empty_polls(*context);
  return context;
}

}  // namespace cards::libc
