#include "net/json.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace snp {
namespace {

// Copying, comparing and printing a value all recurse, so depth is refused before anything is built.
bool tooDeep(std::string_view text) {
  int64_t depth = 0;
  bool inString = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (inString) {
      if (c == '\\') ++i;
      inString = c != '"';
    } else if (c == '"') {
      inString = true;
    } else if (c == '[' || c == '{') {
      if (++depth > maxJsonDepth) return true;
    } else if (c == ']' || c == '}') {
      --depth;
    }
  }
  return false;
}

std::string plainMessage(std::string_view body) {
  constexpr size_t longest = 8192;
  if (trim(body).starts_with('<')) return "a web page, not the API's reply";
  // Printing replaces invalid UTF-8, which the engines' protocols refuse.
  return Json::parse(jsonText(std::string(trim(body).substr(0, longest)))).get<std::string>();
}

}  // namespace

Result<Json> parseJson(std::string_view text) {
  if (tooDeep(text)) return fail(ErrorKind::invalid, "JSON nested more than {} levels deep", maxJsonDepth);
  Json value = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (value.is_discarded()) return fail(ErrorKind::invalid, "not valid JSON");
  return value;
}

std::string jsonText(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string errorMessageIn(std::string_view body) {
  const auto reply = parseJson(body);
  if (!reply) return plainMessage(body);
  std::vector<std::string> parts;
  const auto add = [&](const std::string& part) {
    if (!part.empty() && (parts.empty() || parts.back() != part)) parts.push_back(part);
  };
  for (const char* key : {"message", "Message", "error", "title", "detail"}) add(stringAt(*reply, key));
  for (const auto& text : stringsAt(*reply, "errors")) add(text);
  for (const auto& error : arrayAt(*reply, "errors")) {
    for (const char* key : {"location", "message", "detail"}) add(stringAt(error, key));
  }
  return join(parts, ": ");
}

const Json& member(const Json& object, std::string_view key) {
  static const Json null;
  const auto found = object.find(key);
  return found == object.end() ? null : *found;
}

const Json& arrayAt(const Json& object, std::string_view key) {
  static const Json empty = Json::array();
  const Json& value = member(object, key);
  return value.is_array() ? value : empty;
}

const std::string& stringAt(const Json& object, std::string_view key) {
  static const std::string empty;
  const Json& value = member(object, key);
  return value.is_string() ? value.get_ref<const std::string&>() : empty;
}

std::optional<int64_t> integerAt(const Json& object, std::string_view key) {
  const Json& value = member(object, key);
  if (!value.is_number()) return std::nullopt;
  constexpr double largest = 9e18;
  const auto number = value.get<double>();
  if (number != std::floor(number) || std::abs(number) > largest) return std::nullopt;
  return value.get<int64_t>();
}

int intAt(const Json& object, std::string_view key, int fallback) {
  using Limits = std::numeric_limits<int>;
  return static_cast<int>(
      std::clamp<int64_t>(integerAt(object, key).value_or(fallback), Limits::min(), Limits::max()));
}

bool boolAt(const Json& object, std::string_view key, bool fallback) {
  const Json& value = member(object, key);
  return value.is_boolean() ? value.get<bool>() : fallback;
}

std::vector<std::string> stringsAt(const Json& object, std::string_view key) {
  std::vector<std::string> strings;
  for (const auto& value : arrayAt(object, key)) {
    if (value.is_string()) strings.push_back(value.get<std::string>());
  }
  return strings;
}

std::map<std::string, std::string, std::less<>> stringMapAt(const Json& object, std::string_view key) {
  std::map<std::string, std::string, std::less<>> strings;
  const Json& map = member(object, key);
  if (!map.is_object()) return strings;
  for (const auto& [name, value] : map.get_ref<const Json::object_t&>()) {
    if (value.is_string()) strings.emplace_hint(strings.end(), name, value.get<std::string>());
  }
  return strings;
}

}  // namespace snp
