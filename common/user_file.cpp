#include "common/user_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include <boost/locale/utf.hpp>
#include "common/descriptor.hpp"
#include "common/error.hpp"
#include "common/json.hpp"
#include "common/json_shape.hpp"
#include "common/units.hpp"

namespace rdmabench {
namespace {

UsageError not_utf8(const std::string& path) {
  return UsageError(
      fmt::format("'{}' is not UTF-8 text; save it as UTF-8, and unpack it first if it is compressed", path));
}

std::string read_user_bytes(const std::string& path, size_t largest) {
  const auto unreadable = [&] {
    return UsageError(fmt::format(
        "cannot read '{}': {}; {}", path, error_text(errno),
        errno == EMFILE ? "raise the limit with 'ulimit -n'" : "check the name and its permissions"));
  };
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.get() < 0) throw unreadable();
  const auto too_large = [&] {
    return UsageError(fmt::format("'{}' is over {}; give a smaller file", path, format_size(largest)));
  };
  std::string bytes;
  if (struct stat status{}; fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode)) {
    if (static_cast<size_t>(status.st_size) > largest) throw too_large();
    bytes.reserve(status.st_size);
  }
  std::array<char, 65536> block{};
  for (ssize_t got = 0; (got = read(file.get(), block.data(), block.size())) != 0;) {
    if (got < 0) throw unreadable();
    if (bytes.size() + got > largest) throw too_large();
    // Such as /dev/zero, which has no end.
    if (bytes.empty() && got == std::ssize(block) && std::ranges::count(block, 0) == got)
      throw not_utf8(path);
    bytes.append(block.data(), got);
  }
  return bytes;
}

// A file that was cut short may end in half a character or in zeros, which the caller's parser describes
// better.
bool is_utf8_text(std::string_view bytes) {
  bytes = bytes.substr(0, bytes.find_last_not_of('\0') + 1);
  // A log may hold a stray zero, but no text begins with a line that has one.
  if (bytes.substr(0, bytes.find('\n')).find('\0') != std::string_view::npos) return false;
  using Utf8 = boost::locale::utf::utf_traits<char>;
  for (auto at = bytes.begin(); at != bytes.end();) {
    if (Utf8::decode(at, bytes.end()) == boost::locale::utf::illegal) return false;
  }
  return true;
}

}  // namespace

std::string read_user_text(const std::string& path, size_t largest) {
  std::string text = read_user_bytes(path, largest);
  if (!is_utf8_text(text)) throw not_utf8(path);
  size_t kept = 0;
  for (size_t at = text.starts_with("\xef\xbb\xbf") ? 3 : 0; at < text.size(); ++at) {
    if (text[at] == '\r' && at + 1 < text.size() && text[at + 1] == '\n') continue;
    text[kept++] = text[at] == '\r' ? '\n' : text[at];
  }
  text.resize(kept);
  return text;
}

Json parse_user_json(const std::string& text, const std::string& path, const std::string& kind,
                     bool with_comments) {
  if (text.find_first_not_of(" \t\n") == std::string::npos)
    throw UsageError(fmt::format("'{}' is empty; give {}", path, kind));
  if (const auto excess = JsonShape(text).excess)
    throw UsageError(fmt::format("'{}' {}; give the right file", path, *excess));
  try {
    return parse_json(text, with_comments);
  } catch (const Json::exception& error) {
    const auto* syntax = dynamic_cast<const Json::parse_error*>(&error);
    // An editor ends a cut file with a line break, and a crash may leave zeros.
    const size_t length = text.find_last_not_of(std::string_view(" \t\n\0", 4)) + 1;
    if (syntax != nullptr && syntax->byte > length) {
      throw UsageError(
          fmt::format("'{}' is truncated: it ends in the middle of its JSON; copy it again", path));
    }
    const std::string_view what = error.what();
    throw UsageError(fmt::format("'{}' is not JSON ({:.200}); correct it, or give {}", path,
                                 printable(std::string(what.substr(what.find("] ") + 2))), kind));
  }
}

}  // namespace rdmabench
