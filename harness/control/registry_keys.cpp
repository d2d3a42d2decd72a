#include "harness/control/registry_keys.hpp"

#include <fmt/format.h>

#include <cctype>

namespace rdmabench {
namespace {

// Two such fields and the numbers stay within memcached's 250 characters.
constexpr size_t longest_field = 80;
constexpr size_t hash_digits = 16;

// FNV-1a: unlike std::hash, the same on every host.
uint64_t hash_of(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001b3;
  return hash;
}

std::string field(std::string_view text) {
  std::string escaped;
  for (const unsigned char c : text) {
    if (c < 0x80 && (std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_')) {
      escaped += static_cast<char>(c);
    } else {
      escaped += fmt::format("%{:02X}", c);
    }
  }
  if (escaped.size() <= longest_field) return escaped;
  return fmt::format("{}~{:016x}", escaped.substr(0, longest_field - hash_digits - 1), hash_of(text));
}

}  // namespace

std::string agent_key(std::string_view name) {
  return "rdmabench:agent:" + field(name);
}

std::string advertisement(const std::string& incarnation, uint64_t beat) {
  return fmt::format("{} {}", incarnation, beat);
}

std::string incarnation_in(const std::string& advertised) {
  return advertised.substr(0, advertised.find(' '));
}

std::string claim_key(std::string_view incarnation) {
  return "rdmabench:claim:" + field(incarnation);
}

std::string roll_key(std::string_view name) {
  return "rdmabench:roll:" + field(name);
}

std::string inbox_key(std::string_view run, int rank) {
  return fmt::format("rdmabench:{}:inbox:{}", field(run), rank);
}

std::string value_key(std::string_view run, uint64_t step, int rank, int first_reader, std::string_view key,
                      size_t part) {
  const std::string whole =
      fmt::format("rdmabench:{}:{}:{}:{}:{}", field(run), step, rank, first_reader, field(key));
  return part == 0 ? whole : fmt::format("{}:{}", whole, part);
}

}  // namespace rdmabench
