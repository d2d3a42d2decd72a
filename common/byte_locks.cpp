#include "common/byte_locks.hpp"

#include <fcntl.h>

namespace rdmabench {

ByteLocks::ByteLocks(const std::string& file) : file_(open(file.c_str(), O_RDONLY | O_CLOEXEC)) {}

void ByteLocks::lock(int64_t byte) const {
  struct flock range{.l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
  fcntl(file_.get(), F_OFD_SETLK, &range);
}

void ByteLocks::unlock(int64_t byte) const {
  struct flock range{.l_type = F_UNLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
  fcntl(file_.get(), F_OFD_SETLK, &range);
}

bool ByteLocks::others_hold(int64_t first, int64_t end) const {
  struct flock range{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = first, .l_len = end - first};
  return first < end && fcntl(file_.get(), F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

}  // namespace rdmabench
