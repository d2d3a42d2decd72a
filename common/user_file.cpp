#include "common/user_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <iconv.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "common/buffer.hpp"
#include "common/descriptor.hpp"
#include "common/error.hpp"
#include "common/json.hpp"
#include "common/json_shape.hpp"
#include "common/text.hpp"
#include "common/units.hpp"

namespace rdmabench {
namespace {

std::string read_user_bytes(const std::string& path, size_t largest) {
  const auto unreadable = [&] {
    return UsageError(
        fmt::format("cannot read '{}': {}; check the name and its permissions", path, error_text(errno)));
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
    // A device, or a file that was never written.
    if (bytes.empty() && got == std::ssize(block) && std::ranges::count(block, 0) == got)
      throw UsageError(fmt::format("'{}' holds zero bytes in place of text; give the right file", path));
    bytes.append(block.data(), got);
  }
  return bytes;
}

bool is_compressed(std::string_view bytes) {
  // gzip, zip, xz, zstd, bzip2
  return std::ranges::any_of(std::array{"\x1f\x8b", "PK\3\4", "\3757zXZ", "\x28\xb5\x2f\xfd", "BZh9"},
                             [&](const char* magic) { return bytes.starts_with(magic); });
}

// By its byte-order mark, or by the zero bytes beside a first ASCII character. Null for 8-bit text.
const char* wide_encoding_of(std::string_view bytes) {
  using namespace std::string_view_literals;
  if (bytes.starts_with("\xff\xfe\0\0"sv)) return "UTF-32LE";
  if (bytes.starts_with("\0\0\xfe\xff"sv)) return "UTF-32BE";
  if (bytes.starts_with("\xff\xfe")) return "UTF-16LE";
  if (bytes.starts_with("\xfe\xff")) return "UTF-16BE";
  if (bytes.size() < 4) return nullptr;
  if (bytes[0] != 0 && bytes[1] == 0 && bytes[2] != 0 && bytes[3] == 0) return "UTF-16LE";
  if (bytes[0] == 0 && bytes[1] != 0 && bytes[2] == 0 && bytes[3] != 0) return "UTF-16BE";
  return nullptr;
}

std::string narrowed(std::string bytes, const char* encoding, const std::string& path) {
  std::string text(2 * bytes.size(), '\0');
  char* from = bytes.data();
  char* to = text.data();
  size_t unread = bytes.size();
  size_t room = text.size();
  iconv_t converter = iconv_open("UTF-8", encoding);
  const bool opened = reinterpret_cast<intptr_t>(converter) != -1;
  // Half a character at the end (EINVAL) is a file cut short, which the caller's parser describes better.
  const bool converted = opened && (iconv(converter, &from, &unread, &to, &room) == 0 || errno == EINVAL);
  if (opened) iconv_close(converter);
  if (!converted) throw UsageError(fmt::format("'{}' is not valid {}; save it as UTF-8", path, encoding));
  text.resize(text.size() - room);
  return text;
}

void check_shape(const std::string& text, const std::string& path) {
  const JsonShape shape(text);
  if (shape.excess) throw UsageError(fmt::format("'{}' {}; give the right file", path, *shape.excess));
  if (shape.bytes_when_parsed < 64 * mebibyte ||
      shape.bytes_when_parsed < available_memory().value_or(UINT64_MAX))
    return;
  throw UsageError(
      fmt::format("reading '{}' could take {} MiB, which is more memory than is free; use a larger host",
                  path, shape.bytes_when_parsed / mebibyte));
}

}  // namespace

std::string read_user_text(const std::string& path, size_t largest) {
  std::string text = read_user_bytes(path, largest);
  if (is_compressed(text)) throw UsageError(fmt::format("'{}' is compressed; unpack it first", path));
  if (const char* encoding = wide_encoding_of(text)) text = narrowed(std::move(text), encoding, path);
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
  check_shape(text, path);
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
