#pragma once

#include <string>

namespace snp {

// Protobuf rejects a message that holds any other text.
std::string validUtf8(const std::string& text);
// With secrets hidden, and valid UTF-8.
std::string printable(std::string text);

}  // namespace snp
