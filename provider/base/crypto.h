#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace snp {

// Digests are raw bytes.
std::string sha256(std::string_view data);
std::string hmacSha256(std::string_view key, std::string_view data);

std::string toHex(std::string_view bytes);
std::string toBase64(std::string_view bytes);
// Skips white space.
std::optional<std::string> fromBase64(std::string_view text);

// 16 hex digits of SHA-256, which fit a label's value.
std::string shortHash(std::string_view data);
// 16 random hex digits.
std::string randomId();

}  // namespace snp
