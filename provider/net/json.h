#pragma once

#include <cstdint>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace snp {

using Json = nlohmann::json;

inline constexpr int maxJsonDepth = 200;

// The error is `invalid`, and never quotes the text, which may be secret.
Result<Json> parseJson(std::string_view text);
// Compact, with sorted keys. Unlike dump(), it does not throw on invalid UTF-8.
std::string jsonText(const Json& value);

// What the body of an error reply says, in any of the usual JSON shapes or as plain text. Valid UTF-8.
std::string errorMessageIn(std::string_view body);

// These read replies of any shape: what is absent or of another type is null, empty or none.
const Json& member(const Json& object, std::string_view key);
// Always an array.
const Json& arrayAt(const Json& object, std::string_view key);
const std::string& stringAt(const Json& object, std::string_view key);
// Also a whole number that is written as a float, as Pulumi sends them.
std::optional<int64_t> integerAt(const Json& object, std::string_view key);
// Clamped to the range of int.
int intAt(const Json& object, std::string_view key, int fallback = 0);
bool boolAt(const Json& object, std::string_view key, bool fallback = false);
std::vector<std::string> stringsAt(const Json& object, std::string_view key);
std::map<std::string, std::string, std::less<>> stringMapAt(const Json& object, std::string_view key);

}  // namespace snp
