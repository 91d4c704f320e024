#pragma once

#include <string>

#include "base/result.h"
#include "resource/value.h"

// The schema's `format` rules. A null format is any text.
namespace snp {

// The text that a known value stands for. YAML and stack config turn much text into other types.
Result<std::string> toText(const Json& format, const Json& value);
Result<> checkFormat(const Json& format, const std::string& text);
// Text that is not in the format stays as it is.
std::string canonicalText(const Json& format, const std::string& text);

// "a list", "a number".
std::string kindOf(const Json& value);

}  // namespace snp
