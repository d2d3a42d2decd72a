#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "harness/control/token.hpp"
#include "harness/control/wire.hpp"

namespace rdmabench {

// All the cryptography, which is libsodium's: keyed BLAKE2b to derive and sign, XChaCha20-Poly1305 to seal.

// Thrown for data that was sealed with another key, or was changed, replayed or reordered on the way.
struct Forged : Malformed {
  Forged() : Malformed("it fails authentication, so something changed it on the way") {}
};

constexpr size_t signature_length = 64;
constexpr size_t sealing_overhead = 40;

// That many bytes from the system's random generator, as hexadecimal digits.
std::string random_hex(size_t bytes);

// The digest as sha256sum prints it.
std::string sha256_hex(std::string_view bytes);

class SecretKey {
 public:
  explicit SecretKey(const Token& token);

  // Derives a key that reveals nothing about this one, nor about any derived from other words.
  SecretKey derive(std::initializer_list<std::string_view> words) const;

  std::string sign(std::string_view text) const;  // in hexadecimal digits
  bool has_signed(std::string_view text, std::string_view signature) const;

  // Encrypts and authenticates. `place` is associated data: the text opens only if the same is given to
  // open().
  std::string seal(std::string_view text, std::string_view place) const;
  std::string open(std::string_view sealed, std::string_view place) const;  // throws Forged

 private:
  std::array<unsigned char, 32> bytes_{};
};

// Seals or opens the messages of one direction. They are numbered, so each opens only once and only in order.
class SealedStream {
 public:
  explicit SealedStream(const SecretKey& key) : key_(key) {}

  std::string seal(std::string_view text) { return key_.seal(text, std::to_string(count_++)); }
  std::string open(std::string_view sealed) { return key_.open(sealed, std::to_string(count_++)); }

 private:
  SecretKey key_;
  uint64_t count_ = 0;
};

}  // namespace rdmabench
