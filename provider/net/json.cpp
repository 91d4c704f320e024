#include "net/json.h"

#include <nlohmann/json.hpp>

#include "base/text.h"

namespace snp {
namespace {

// Copying, comparing and printing a value all recurse, so depth is refused before anything is built.
Result<> checkBounds(std::string_view text) {
  int64_t depth = 0;
  int64_t values = 0;
  bool inString = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (inString) {
      if (c == '\\') ++i;
      inString = c != '"';
    } else if (c == '"') {
      inString = true;
    } else if (c == '[' || c == '{') {
      ++values;
      if (++depth > maxJsonDepth)
        return fail(ErrorKind::invalid, "JSON nested more than {} levels deep", maxJsonDepth);
    } else if (c == ',') {
      ++values;
    } else if (c == ']' || c == '}') {
      --depth;
    }
  }
  if (values > maxJsonValues) return fail(ErrorKind::invalid, "JSON of more than {} values", maxJsonValues);
  return {};
}

std::string plainMessage(std::string_view body) {
  constexpr size_t longest = 8192;
  if (trim(body).starts_with('<')) return "a web page, not the API's reply";
  // Printing replaces invalid UTF-8, which the engines' protocols refuse.
  return Json::parse(jsonText(std::string(trim(body).substr(0, longest)))).get<std::string>();
}

}  // namespace

Result<Json> parseJson(std::string_view text) {
  SNP_TRY(checkBounds(text));
  Json value = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (value.is_discarded()) return fail(ErrorKind::invalid, "not valid JSON");
  return value;
}

Result<Json> parseJsonObject(std::string_view text) {
  SNP_LET(value, parseJson(text));
  if (!value.is_object()) return fail(ErrorKind::invalid, "not a JSON object");
  return std::move(value);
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
  for (const char* key : {"message", "Message", "error", "title", "detail"})
    add(JsonView(*reply)[key].text());
  add(JsonView(*reply)["error"]["message"].text());
  add(JsonView(*reply)["error_description"].text());
  for (const JsonView detail : JsonView(*reply)["details"].items()) {
    for (const char* key : {"argument_name", "resource", "help_message", "message"}) add(detail[key].text());
  }
  for (const auto& text : JsonView(*reply)["errors"].texts()) add(text);
  for (const JsonView error : JsonView(*reply)["errors"].items()) {
    for (const char* key : {"location", "message", "detail"}) add(error[key].text());
  }
  return join(parts, ": ");
}

const Json& member(JsonView object, std::string_view key) {
  return object[key].json();
}

}  // namespace snp
