#include "pulumi/values.h"

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/secret.h"

namespace snp::pulumi {
namespace {

using google::protobuf::Value;

constexpr const char* signatureKey = "4dabf18193072939515e22adb298388d";
constexpr const char* secretSignature = "1b47061264138c4ac30d75fd1eb44270";
// For text, which the engine takes for any type, then boolean, number, list and object.
constexpr std::array<std::string_view, 5> unknownSentinels = {
    "04da6b54-80e4-46f7-96ec-b56ff0331ba9", "1c4a061d-8072-4f0a-a4cb-0ff528b18fe7",
    "3eeb2bf0-c639-47a8-9e75-3b44932eb421", "6a19a0b0-7e62-4c92-b797-7f8e31da9cc2",
    "dd056dcd-154b-4c76-9bd3-c8f88648b5ff"};

std::string below(const std::string& pointer, const std::string& key) {
  return pointer + "/" + absl::StrReplaceAll(key, {{"~", "~0"}, {"/", "~1"}});
}

bool within(const std::string& inner, const std::string& outer) {
  return inner.starts_with(outer) && (inner.size() == outer.size() || inner[outer.size()] == '/');
}

Json decodeNumber(double number) {
  constexpr double largestExact = 9007199254740992.0;
  const bool whole = std::abs(number) <= largestExact && number == std::trunc(number);
  return whole ? Json(static_cast<int64_t>(number)) : Json(number);
}

Json decodeValue(const Value& value, const std::string& pointer, Names& secrets);

Json decodeObject(const Struct& object, const std::string& pointer, Names& secrets) {
  const auto& fields = object.fields();
  if (fields.contains(signatureKey) && fields.at(signatureKey).string_value() == secretSignature) {
    secrets.insert(pointer);
    return fields.contains("value") ? decodeValue(fields.at("value"), pointer, secrets) : Json();
  }
  Json result = Json::object();
  for (const auto& [key, child] : fields) result[key] = decodeValue(child, below(pointer, key), secrets);
  return result;
}

// Protobuf's parser has bounded the depth.
Json decodeValue(const Value& value, const std::string& pointer, Names& secrets) {
  switch (value.kind_case()) {
    case Value::kBoolValue:
      return value.bool_value();
    case Value::kNumberValue:
      return decodeNumber(value.number_value());
    case Value::kStringValue:
      if (std::ranges::count(unknownSentinels, value.string_value()) > 0) return unknownValue();
      return value.string_value();
    case Value::kStructValue:
      return decodeObject(value.struct_value(), pointer, secrets);
    case Value::kListValue: {
      Json list = Json::array();
      for (const Value& child : value.list_value().values()) {
        list.push_back(decodeValue(child, below(pointer, std::to_string(list.size())), secrets));
      }
      return list;
    }
    default:
      return nullptr;
  }
}

void encodeValue(const Json& value, const std::string& pointer, const Properties* marks, Value& out) {
  if (marks != nullptr &&
      (value.is_structured() ? marks->secrets.contains(pointer) : marks->touchesSecret(pointer))) {
    auto& wrapper = *out.mutable_struct_value()->mutable_fields();
    wrapper[signatureKey].set_string_value(secretSignature);
    encodeValue(value, pointer, nullptr, wrapper["value"]);
  } else if (value.is_object()) {
    auto& fields = *out.mutable_struct_value()->mutable_fields();
    for (const auto& [key, child] : value.items()) {
      encodeValue(child, below(pointer, key), marks, fields[validUtf8(key)]);
    }
  } else if (value.is_array()) {
    auto& list = *out.mutable_list_value();
    for (const auto& [index, child] : value.items()) {
      encodeValue(child, below(pointer, index), marks, *list.add_values());
    }
  } else if (isUnknown(value)) {
    out.set_string_value(std::string(unknownSentinels[0]));
  } else if (value.is_string()) {
    out.set_string_value(validUtf8(value));
  } else if (value.is_number()) {
    out.set_number_value(value.get<double>());
  } else if (value.is_boolean()) {
    out.set_bool_value(value.get<bool>());
  } else {
    out.set_null_value(google::protobuf::NULL_VALUE);
  }
}

void teach(const Json& value, const std::string& pointer, const Properties& marks) {
  if (!marks.touchesSecret(pointer)) return;
  if (value.is_string()) const Secret taught(value.get<std::string>());
  if (!value.is_structured()) return;
  for (const auto& [key, child] : value.items()) teach(child, below(pointer, key), marks);
}

}  // namespace

bool Properties::touchesSecret(const std::string& pointer) const {
  return std::ranges::any_of(
      secrets, [&](const std::string& secret) { return within(secret, pointer) || within(pointer, secret); });
}

void Properties::markSecret(const std::string& key) {
  secrets.insert(below("", key));
}

void Properties::teachSecrets() const {
  teach(value, "", *this);
}

Properties decode(const Struct& message) {
  Properties properties;
  Json value = decodeObject(message, "", properties.secrets);
  if (value.is_object()) properties.value = std::move(value);
  return properties;
}

Struct encode(const Properties& properties) {
  Struct message;
  for (const auto& [key, child] : properties.value.items()) {
    encodeValue(child, below("", key), &properties, (*message.mutable_fields())[validUtf8(key)]);
  }
  return message;
}

}  // namespace snp::pulumi
