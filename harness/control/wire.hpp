#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "common/json_fwd.hpp"
#include "common/units.hpp"
#include "harness/control/message.hpp"

namespace rdmabench {

// The byte form of messages. What comes from a peer is untrusted: the readers throw Malformed.

constexpr size_t largest_value = 64 * mebibyte;
constexpr size_t largest_header = mebibyte;
constexpr size_t largest_message = largest_header + largest_value;

struct Malformed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct FromPerftest : Malformed {
  FromPerftest() : Malformed("perftest's protocol") {}
};

// The names are in the enum's order.
template <typename Enum>
Enum named_among(std::span<const std::string_view> names, const std::string& name, const std::string& what) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) throw Malformed("an unknown " + what);
  return static_cast<Enum>(found - names.begin());
}

// Whether a connection's first bytes are perftest's.
bool starts_like_perftest(std::string_view bytes);

// Prefixes the payload with its length, as four big-endian bytes.
std::string frame(std::string_view payload);

// Takes a frame's payload off the front of the bytes; nothing if it is not all there yet.
std::optional<std::string_view> take_frame(std::string_view& bytes, size_t largest);

// A message is a JSON header and, on a second line, the value, so that the leader can relay values without
// parsing them.
std::string encode_message(const Message& message);
Message decode_message(std::string_view payload);

Json parse_untrusted(std::string_view text);

// Cuts a peer's text to a length that suits a message, and removes the terminal's control characters.
std::string tame_text(const std::string& text);

}  // namespace rdmabench
