#include "harness/control/wire.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "common/error.hpp"
#include "common/json.hpp"
#include "common/json_shape.hpp"
#include "common/quota.hpp"

namespace rdmabench {
namespace {

constexpr size_t length_bytes = 4;
constexpr size_t longest_text = 4096;

// In the order of Message::Kind, without `fault`.
constexpr std::array<std::string_view, 7> kind_names = {"heartbeat", "value", "barrier", "abort",
                                                        "done",      "next",  "end"};

}  // namespace

// It sends its version, or with -R on iWARP an MPA request.
bool starts_like_perftest(std::string_view bytes) {
  const std::string start(bytes.substr(0, 16));
  return fnmatch("[0-9].[0-9]*", start.c_str(), 0) == 0 || start.starts_with("MPA ID Req");
}

std::string frame(std::string_view payload) {
  std::string bytes;
  bytes.reserve(length_bytes + payload.size());
  for (int shift = 24; shift >= 0; shift -= 8) bytes += static_cast<char>(payload.size() >> shift);
  bytes += payload;
  return bytes;
}

std::optional<std::string_view> take_frame(std::string_view& bytes, size_t largest) {
  if (bytes.size() < length_bytes) return std::nullopt;
  size_t length = 0;
  for (const unsigned char byte : bytes.substr(0, length_bytes)) length = length << 8 | byte;
  if (length > largest) throw Malformed(fmt::format("longer than {}", format_size(largest)));
  if (bytes.size() < length_bytes + length) return std::nullopt;
  const std::string_view payload = bytes.substr(length_bytes, length);
  bytes.remove_prefix(length_bytes + length);
  return payload;
}

std::string encode_message(const Message& message) {
  Json header = Json::object();
  header["kind"] = kind_names.at(static_cast<size_t>(message.kind));
  header["from"] = message.from;
  header["to"] = message.to;
  header["step"] = message.step;
  if (!message.key.empty()) header["key"] = message.key;
  if (!message.cause.empty()) header["cause"] = message.cause.substr(0, longest_text);
  if (message.status == Status::skipped) header["skipped"] = true;
  if (message.progressed) header["progressed"] = true;
  if (message.parts != 0) header["parts"] = message.parts;
  return message.value.empty() ? dump(header) : dump(header) + '\n' + message.value;
}

Message decode_message(std::string_view payload) {
  const std::string_view first_line = payload.substr(0, payload.find('\n'));
  if (first_line.size() > largest_header) throw Malformed("an oversized header");
  const Json header = parse_untrusted(first_line);
  Message message;
  try {
    message.kind = named_among<Message::Kind>(kind_names, header.at("kind").get<std::string>(), "kind");
    header.at("from").get_to(message.from);
    header.at("to").get_to(message.to);
    header.at("step").get_to(message.step);
    read_member(header, "key", message.key);
    read_member(header, "cause", message.cause);
    read_member(header, "progressed", message.progressed);
    read_member(header, "parts", message.parts);
    if (header.contains("skipped")) message.status = Status::skipped;
  } catch (const Json::exception&) {
    throw Malformed("a field is missing or has the wrong type");
  }
  message.cause = tame_text(message.cause);
  if (first_line.size() < payload.size()) message.value = payload.substr(first_line.size() + 1);
  return message;
}

Json parse_untrusted(std::string_view text) {
  const JsonShape shape(text);
  if (shape.excess) throw Malformed("it " + *shape.excess);
  const Quota room(Resource::memory, shape.bytes_when_parsed > mebibyte ? shape.bytes_when_parsed : 0);
  Json json = try_parse_json(text);
  if (json.is_discarded()) throw Malformed("not JSON");
  return json;
}

std::string tame_text(const std::string& text) {
  return printable(text.substr(0, longest_text));
}

}  // namespace rdmabench
