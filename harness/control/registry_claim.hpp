#pragma once

#include <string>
#include <string_view>

#include "harness/control/greeting.hpp"
#include "harness/control/secret_key.hpp"

namespace rdmabench {

// Signs the greetings in a claim, the registry item through which a client reserves an agent. They stay plain
// JSON, with the signature as the first member, so that an end with another version or token can still say
// what is wrong.
class ClaimSigner {
 public:
  // The name is signed too, so a forged advertisement cannot lead a client to another agent.
  ClaimSigner(const Token& token, std::string_view agent, std::string_view key_of_claim);

  std::string sign(const Greeting& greeting) const;
  bool is_genuine(std::string_view record) const;

 private:
  SecretKey key_;
};

}  // namespace rdmabench
