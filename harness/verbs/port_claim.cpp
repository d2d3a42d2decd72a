#include "harness/verbs/port_claim.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <random>

namespace rdmabench {

PortClaim::PortClaim(const std::string& file, uint64_t run_mark, std::string port_name)
    : file_(open(file.c_str(), O_RDONLY | O_CLOEXEC)),
      byte_(1 + static_cast<int64_t>(run_mark >> 2)),
      port_name_(std::move(port_name)) {
  struct flock own{.l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = byte_, .l_len = 1};
  if (file_) fcntl(file_.get(), F_OFD_SETLK, &own);
  was_shared_ = is_shared();
}

bool PortClaim::is_shared() const {
  const auto is_locked = [&](int64_t start, int64_t length) {
    struct flock range{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = start, .l_len = length};
    return fcntl(file_.get(), F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
  };
  constexpr int64_t to_the_end = 0;
  return file_ && (is_locked(0, byte_) || is_locked(byte_ + 1, to_the_end));
}

std::optional<std::string> PortClaim::overlap() const {
  if (!was_shared_ && !is_shared()) return std::nullopt;
  return fmt::format(
      "another rdmabench run was using {} at the same time, so the figures are not this run's alone; "
      "measure again when it has ended",
      port_name_);
}

uint64_t mark_of_this_leader() {
  static const uint64_t mark = [] {
    std::random_device random;
    return uint64_t{random()} << 32 | random();
  }();
  return mark;
}

}  // namespace rdmabench
