#pragma once

#include <string>

namespace snp {

// Protobuf rejects a message that holds any other text.
std::string validUtf8(const std::string& text);

}  // namespace snp
