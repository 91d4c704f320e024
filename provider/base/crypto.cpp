#include "base/crypto.h"

#include <absl/strings/escaping.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include <stdexcept>

namespace snp {
namespace {

const unsigned char* bytesOf(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

unsigned char* bufferOf(std::string& text) {
  return reinterpret_cast<unsigned char*>(text.data());
}

}  // namespace

std::string sha256(std::string_view data) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(bytesOf(data), data.size(), bufferOf(digest));
  return digest;
}

std::string hmacSha256(std::string_view key, std::string_view data) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), bytesOf(data), data.size(), bufferOf(digest),
       nullptr);
  return digest;
}

std::string toHex(std::string_view bytes) {
  return absl::BytesToHexString({bytes.data(), bytes.size()});
}

std::string toBase64(std::string_view bytes) {
  return absl::Base64Escape({bytes.data(), bytes.size()});
}

std::optional<std::string> fromBase64(std::string_view text) {
  std::string bytes;
  if (!absl::Base64Unescape({text.data(), text.size()}, &bytes)) return std::nullopt;
  return bytes;
}

std::string shortHash(std::string_view data) {
  return toHex(sha256(data).substr(0, 8));
}

std::string randomId() {
  std::string bytes(8, '\0');
  if (RAND_bytes(bufferOf(bytes), static_cast<int>(bytes.size())) != 1) {
    throw std::runtime_error("OpenSSL has no source of randomness");
  }
  return toHex(bytes);
}

}  // namespace snp
