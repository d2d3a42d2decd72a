#include "harness/control/secret_key.hpp"

#include <sodium.h>

#include <span>
#include <vector>

#include "common/error.hpp"

namespace rdmabench {
namespace {

constexpr size_t nonce_bytes = crypto_aead_xchacha20poly1305_ietf_NPUBBYTES;
static_assert(sealing_overhead == nonce_bytes + crypto_aead_xchacha20poly1305_ietf_ABYTES);
static_assert(signature_length == size_t{2} * crypto_aead_xchacha20poly1305_ietf_KEYBYTES);

void start_sodium() {
  static const int outcome = sodium_init();
  if (outcome < 0) throw UsageError("libsodium cannot start: check that /dev/urandom can be read");
}

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

unsigned char* room_in(std::string& text) {
  return reinterpret_cast<unsigned char*>(text.data());
}

std::string hex_of(std::span<const unsigned char> bytes) {
  std::string digits(2 * bytes.size(), '\0');
  sodium_bin2hex(digits.data(), digits.size() + 1, bytes.data(), bytes.size());
  return digits;
}

}  // namespace

std::string random_hex(size_t bytes) {
  start_sodium();
  std::vector<unsigned char> drawn(bytes);
  randombytes_buf(drawn.data(), drawn.size());
  return hex_of(drawn);
}

std::string sha256_hex(std::string_view bytes) {
  start_sodium();
  std::array<unsigned char, crypto_hash_sha256_BYTES> digest{};
  crypto_hash_sha256(digest.data(), bytes_of(bytes), bytes.size());
  return hex_of(digest);
}

SecretKey::SecretKey(const Token& token) {
  start_sodium();
  bytes_ = derive({"rdmabench token", token.text()}).bytes_;
}

SecretKey SecretKey::derive(std::initializer_list<std::string_view> words) const {
  // Each word is prefixed with its length, so that no two lists give the same bytes.
  std::string input;
  for (const std::string_view word : words) input += frame(word);
  SecretKey derived = *this;
  crypto_generichash(derived.bytes_.data(), derived.bytes_.size(), bytes_of(input), input.size(),
                     bytes_.data(), bytes_.size());
  return derived;
}

std::string SecretKey::sign(std::string_view text) const {
  return hex_of(derive({"signature", text}).bytes_);
}

bool SecretKey::has_signed(std::string_view text, std::string_view signature) const {
  return signature.size() == signature_length &&
         sodium_memcmp(sign(text).data(), signature.data(), signature_length) == 0;
}

std::string SecretKey::seal(std::string_view text, std::string_view place) const {
  std::string sealed(text.size() + sealing_overhead, '\0');
  unsigned char* nonce = room_in(sealed);
  randombytes_buf(nonce, nonce_bytes);
  crypto_aead_xchacha20poly1305_ietf_encrypt(nonce + nonce_bytes, nullptr, bytes_of(text), text.size(),
                                             bytes_of(place), place.size(), nullptr, nonce, bytes_.data());
  return sealed;
}

std::string SecretKey::open(std::string_view sealed, std::string_view place) const {
  if (sealed.size() < sealing_overhead) throw Forged();
  std::string text(sealed.size() - sealing_overhead, '\0');
  const unsigned char* nonce = bytes_of(sealed);
  if (crypto_aead_xchacha20poly1305_ietf_decrypt(room_in(text), nullptr, nullptr, nonce + nonce_bytes,
                                                 sealed.size() - nonce_bytes, bytes_of(place), place.size(),
                                                 nonce, bytes_.data()) != 0) {
    throw Forged();
  }
  return text;
}

}  // namespace rdmabench
