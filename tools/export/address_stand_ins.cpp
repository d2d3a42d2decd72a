#include "tools/export/address_stand_ins.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "common/text.hpp"

namespace rdmabench {
namespace {

bool is_digit_at(std::string_view text, size_t at) {
  return at < text.size() && std::isdigit(static_cast<unsigned char>(text[at])) != 0;
}

// The hexadecimal digits of `model`, overwritten by those of a locally administered address.
std::string in_form_of(std::string model, size_t number) {
  const auto digits = static_cast<size_t>(std::ranges::count_if(model, [](char one) { return one != ':'; }));
  const std::string wanted = fmt::format("02{:0{}x}", number, digits - 2);
  size_t next = 0;
  for (char& letter : model) {
    if (letter != ':') letter = wanted[next++];
  }
  return model;
}

}  // namespace

bool ends_word(std::string_view text, size_t at) {
  return at >= text.size() || std::isalnum(static_cast<unsigned char>(text[at])) == 0;
}

bool starts_word(std::string_view text, size_t at) {
  const std::string_view before = text.substr(0, at);
  return at == 0 || ends_word(text, at - 1) || before.ends_with("\\n") || before.ends_with("\\t");
}

size_t AddressStandIns::number_of(const std::string& kind, const std::string& address) {
  auto& numbers = numbers_[kind];
  return numbers.try_emplace(address, numbers.size() + 1).first->second;
}

// From 198.18.0.0/15, which is reserved for benchmarks.
std::optional<std::string> AddressStandIns::for_ipv4(const std::string& word) {
  in_addr ignored{};
  if (inet_pton(AF_INET, word.c_str(), &ignored) != 1) return std::nullopt;
  const auto is_in = [&](const std::string& version) {
    const size_t at = version.find(word);
    return at != std::string::npos && starts_word(version, at) && ends_word(version, at + word.size());
  };
  if (word == "127.0.0.1" || word == "0.0.0.0" || std::ranges::any_of(versions_, is_in)) return word;
  const size_t number = number_of("ipv4", word);
  return fmt::format("198.{}.{}.{}", 18 + (number >> 16), number >> 8 & 255, number & 255);
}

// A GID stays link-local or IPv4-mapped, since that says how the port was addressed.
std::optional<std::string> AddressStandIns::for_ipv6(const std::string& word) {
  std::array<unsigned char, 16> bytes{};
  if (inet_pton(AF_INET6, word.c_str(), bytes.data()) != 1) return std::nullopt;
  const std::string address(bytes.begin(), bytes.end());
  const size_t zeros = address.find_first_not_of('\0');
  if (zeros >= 15) return word;
  if (zeros == 10 && address.substr(10, 2) == "\xff\xff")
    return "::ffff:" +
           for_ipv4(fmt::format("{}.{}.{}.{}", bytes[12], bytes[13], bytes[14], bytes[15])).value();
  const size_t number = number_of("ipv6", address);
  return fmt::format("{}::{}{:x}", address.starts_with("\xfe\x80") ? "fe80" : "2001:db8",
                     number > 0xffff ? fmt::format("{:x}:", number >> 16) : "", number & 0xffff);
}

// A GUID; or a MAC address, an IPoIB link address, or a GID as perftest prints it.
std::optional<std::string> AddressStandIns::for_groups(const std::string& word) {
  static const RE2 groups("(?i)[0-9a-f]{4}(:[0-9a-f]{4}){3}|[0-9a-f]{2,3}(:[0-9a-f]{2,3}){5,}");
  if (!RE2::FullMatch(word, groups)) return std::nullopt;
  return in_form_of(word, number_of("link", lower_case(word)));
}

// These are plain numbers, and only the word before them shows what they are. udev names a device after its
// MAC address or GUID.
std::optional<Replacement> AddressStandIns::for_labelled(std::string_view rest) {
  static const RE2 guid(R"((?i)^(guid[:=\s]*0x|enx|ibx|iwx|rocex|rdmax)([0-9a-f]{12,16})\b)");
  static const RE2 lid(R"((?i)^([sd]?lid[:=\s]+)(0x[0-9a-f]+|\d+)\b)");
  const std::string start(rest.substr(0, 64));
  std::string label;
  std::string digits;
  if (RE2::PartialMatch(start, guid, &label, &digits))
    return Replacement{label.size() + digits.size(), label + in_form_of(digits, number_of("link", digits))};
  if (RE2::PartialMatch(start, lid, &label, &digits))
    return Replacement{label.size() + digits.size(), label + '0'};
  return std::nullopt;
}

std::optional<Replacement> AddressStandIns::at(std::string_view text, size_t at) {
  constexpr size_t longest = 64;
  const std::string_view before = text.substr(0, at);
  const bool is_own_word = starts_word(text, at);
  if (at > 0 && is_digit_at(text, at - 1)) return std::nullopt;
  // A longer version number, as in libibverbs.so.1.14.44.0.
  if (before.ends_with(".so.")) return std::nullopt;
  if (const auto labelled = is_own_word ? for_labelled(text.substr(at)) : std::nullopt) return labelled;
  const std::string_view rest = text.substr(at, longest);
  const std::string_view run = rest.substr(0, rest.find_first_not_of("0123456789abcdefABCDEF:."));
  if (run.find_first_of(":.") == std::string_view::npos) return std::nullopt;
  // The run may go on with a port or a full stop.
  for (size_t length = run.size(); length >= 3; --length) {
    if (is_digit_at(text, at + length)) continue;
    const std::string word(run.substr(0, length));
    auto stand_in = for_ipv4(word);
    if (!stand_in && is_own_word && ends_word(text, at + length)) {
      stand_in = for_groups(word);
      if (!stand_in && word.find_first_of("0123456789") != std::string::npos) stand_in = for_ipv6(word);
    }
    if (stand_in) return Replacement{length, *stand_in};
  }
  return std::nullopt;
}

}  // namespace rdmabench
