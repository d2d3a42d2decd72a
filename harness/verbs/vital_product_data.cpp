#include "harness/verbs/vital_product_data.hpp"

#include <algorithm>
#include <array>
#include <fstream>

#include "common/text.hpp"

namespace rdmabench {
namespace {

// A large resource is a tag, a 16-bit length with its low byte first, and the data.
std::optional<std::string> next_vpd_resource(std::istream& file, unsigned char tag) {
  std::array<unsigned char, 3> head{};
  if (!file.read(reinterpret_cast<char*>(head.data()), head.size()) || head[0] != tag) return std::nullopt;
  std::string data(head[1] + (head[2] * 256U), '\0');
  if (!file.read(data.data(), static_cast<std::streamsize>(data.size()))) return std::nullopt;
  return data;
}

// Makers pad a field with spaces or zeros.
std::optional<std::string> vpd_text(std::string_view field) {
  const std::string_view text = trim(field.substr(0, field.find('\0')));
  const bool is_text = std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; });
  return is_text && !text.empty() ? std::optional(std::string(text)) : std::nullopt;
}

}  // namespace

VitalProductData read_vital_product_data(const std::string& function) {
  constexpr unsigned char identifier_tag = 0x82;
  constexpr unsigned char read_only_tag = 0x90;
  // The card hands over four bytes at a time, slowly, so nothing is read ahead.
  std::ifstream file;
  file.rdbuf()->pubsetbuf(nullptr, 0);
  file.open(function + "/vpd", std::ios::binary);
  const auto identifier = next_vpd_resource(file, identifier_tag);
  if (!identifier) return {};
  VitalProductData found{.product = vpd_text(*identifier)};
  // Each field is a keyword of two letters, a length of one byte, and the data.
  const std::string fields = next_vpd_resource(file, read_only_tag).value_or("");
  for (std::string_view rest = fields; rest.size() >= 3;) {
    const size_t length = static_cast<unsigned char>(rest[2]);
    if (3 + length > rest.size()) break;
    if (rest.starts_with("PN")) found.part_number = vpd_text(rest.substr(3, length));
    rest.remove_prefix(3 + length);
  }
  return found;
}

}  // namespace rdmabench
