#include "terraform/values.h"

namespace snp::terraform {
namespace {

using Kind = Attribute::Kind;

bool isOpaque(const Json& value) {
  return value.is_null() || isUnknown(value);
}

// Changes each member or element. Of an object, exactly the attributes remain.
template <class Change>
Json eachPart(const Attribute& attribute, Json value, const Change& change) {
  if (attribute.isCollection() && value.is_structured()) {
    for (Json& element : value) element = change(attribute.element(), element);
  }
  if (attribute.kind != Kind::object || !value.is_object()) return value;
  Json object = Json::object();
  for (const Attribute& part : attribute.members) object[part.name] = change(part, member(value, part.name));
  return object;
}

Json conformed(const Attribute& attribute, const Json& value) {
  return eachPart(attribute, value, conformed);
}

// Binary data with a subtype becomes an extension, which is how msgpack carries an unknown.
Json toSend(const Attribute& attribute, const Json& value) {
  if (isUnknown(value)) return value.get_binary().has_subtype() ? value : Json::binary({0}, 0);
  return eachPart(attribute, value, toSend);
}

}  // namespace

Result<Json> decode(const Attribute& root, const std::string& msgpack, const std::string& json) {
  if (msgpack.empty() && json.empty()) return Json();
  const Json value =
      msgpack.empty() ? parseJson(json).value_or(Json(false)) : Json::from_msgpack(msgpack, true, false);
  if (!value.is_object() && !isOpaque(value)) {
    return fail(ErrorKind::invalid, "Cannot read a value that Terraform sent: it is malformed");
  }
  return conformed(root, value);
}

std::string encode(const Attribute& root, const Json& value) {
  std::string bytes;
  Json::to_msgpack(toSend(root, value), bytes);
  return bytes;
}

Json toOurs(const Attribute& attribute, const Json& value) {
  if (isUnknown(value)) return unknownValue();
  if (attribute.kind != Kind::object || !value.is_object()) return eachPart(attribute, value, toOurs);
  Json ours = Json::object();
  for (const Attribute& part : attribute.members) {
    Json converted = toOurs(part, member(value, part.name));
    if (!converted.is_null()) ours[part.key] = std::move(converted);
  }
  return ours;
}

Json toTerraform(const Attribute& attribute, const Json& ours) {
  if (isOpaque(ours)) return ours;
  if (attribute.kind == Kind::string && !ours.is_string()) return jsonText(ours);
  if (attribute.kind != Kind::object) return eachPart(attribute, ours, toTerraform);
  Json value = Json::object();
  for (const Attribute& part : attribute.members)
    value[part.name] = toTerraform(part, member(ours, part.key));
  return value;
}

Json inputsIn(const Attribute& root, const Json& value) {
  Json inputs = Json::object();
  for (const Attribute& part : root.members) {
    if (!part.input) continue;
    Json converted = toOurs(part, isUnknown(value) ? value : member(value, part.name));
    if (!converted.is_null()) inputs[part.key] = std::move(converted);
  }
  return inputs;
}

Json withDefaults(const Attribute& attribute, Json value) {
  if (value.is_null()) return attribute.isCarried ? value : toTerraform(attribute, attribute.fallback);
  return eachPart(attribute, std::move(value), withDefaults);
}

Json withFormerDefaults(const Attribute& attribute, const Json& config, const Json& prior, Json planned) {
  if (config.is_null()) return attribute.fallback.is_null() || prior.is_null() ? planned : prior;
  if (attribute.kind != Kind::object || !planned.is_object()) return planned;
  for (const Attribute& part : attribute.members)
    planned[part.name] =
        withFormerDefaults(part, member(config, part.name), member(prior, part.name), planned[part.name]);
  return planned;
}

}  // namespace snp::terraform
