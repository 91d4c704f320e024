#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "net/json_view.h"

namespace snp {

inline constexpr int maxJsonDepth = 200;
// A value of two bytes takes up to a hundred once it is parsed, so a bound on bytes is not enough.
inline constexpr int maxJsonValues = 4'000'000;

// The error is `invalid`, and never quotes the text, which may be secret.
Result<Json> parseJson(std::string_view text);
Result<Json> parseJsonObject(std::string_view text);
// Compact, with sorted keys. Unlike dump(), it does not throw on invalid UTF-8.
std::string jsonText(const Json& value);

// What the body of an error reply says, in any of the usual JSON shapes or as plain text. Valid UTF-8.
std::string errorMessageIn(std::string_view body);

// For code that copies or compares whole values. Null if it is absent.
const Json& member(JsonView object, std::string_view key);

}  // namespace snp
