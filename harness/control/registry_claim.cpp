#include "harness/control/registry_claim.hpp"

#include <fmt/format.h>

namespace rdmabench {
namespace {

constexpr std::string_view before_signature = R"({"signature":")";

}  // namespace

ClaimSigner::ClaimSigner(const Token& token, std::string_view agent, std::string_view key_of_claim)
    : key_(SecretKey(token).derive({"claim", agent, key_of_claim})) {}

std::string ClaimSigner::sign(const Greeting& greeting) const {
  const std::string rest = "\"," + encode_greeting(greeting).substr(1);
  return fmt::format("{}{}{}", before_signature, key_.sign(rest), rest);
}

bool ClaimSigner::is_genuine(std::string_view record) const {
  if (!record.starts_with(before_signature)) return false;
  record.remove_prefix(before_signature.size());
  return record.size() > signature_length &&
         key_.has_signed(record.substr(signature_length), record.substr(0, signature_length));
}

}  // namespace rdmabench
