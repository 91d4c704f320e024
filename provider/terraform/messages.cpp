#include "terraform/messages.h"

#include "plugin/valid_utf8.h"
#include "terraform/state.h"

namespace snp::terraform {
namespace {

using Kind = Attribute::Kind;

Json typeExpression(const Attribute& attribute) {
  switch (attribute.kind) {
    case Kind::string:
      return "string";
    case Kind::number:
      return "number";
    case Kind::boolean:
      return "bool";
    case Kind::list:
      return Json::array({"list", typeExpression(attribute.element())});
    case Kind::set:
      return Json::array({"set", typeExpression(attribute.element())});
    case Kind::map:
      return Json::array({"map", typeExpression(attribute.element())});
    case Kind::object:
      break;
  }
  Json members = Json::object();
  for (const Attribute& part : attribute.members) members[part.name] = typeExpression(part);
  return Json::array({"object", members});
}

tfwire::Nested::Nesting nestingOf(Kind kind) {
  if (kind == Kind::list) return tfwire::Nested::LIST;
  if (kind == Kind::set) return tfwire::Nested::SET;
  return kind == Kind::map ? tfwire::Nested::MAP : tfwire::Nested::SINGLE;
}

void fill(const Attribute& attribute, tfwire::Attribute& message) {
  const bool hasDefault = !attribute.fallback.is_null();
  const bool required = attribute.required && !hasDefault;
  message.set_name(attribute.name);
  message.set_description(attribute.description +
                          (hasDefault ? fmt::format(" Default: `{}`.", jsonText(attribute.fallback)) : ""));
  message.set_required(required);
  message.set_optional(attribute.input && !required);
  // Only a computed attribute may be planned as other than its configuration.
  message.set_computed(!attribute.input || hasDefault);
  message.set_sensitive(attribute.sensitive);
  const Attribute& object = attribute.isCollection() ? attribute.element() : attribute;
  if (object.kind != Kind::object) {
    message.set_type(jsonText(typeExpression(attribute)));
    return;
  }
  message.mutable_nested()->set_nesting(nestingOf(attribute.kind));
  for (const Attribute& part : object.members) fill(part, *message.mutable_nested()->add_attributes());
}

tfwire::Schema schemaOf(const Attribute& root, int version) {
  tfwire::Schema schema;
  schema.set_version(version);
  schema.mutable_block()->set_description(root.description);
  for (const Attribute& attribute : root.members) fill(attribute, *schema.mutable_block()->add_attributes());
  return schema;
}

}  // namespace

tfwire::SchemaResponse schemaMessage(const Types& types) {
  tfwire::SchemaResponse response;
  *response.mutable_provider() = schemaOf(types.config, 0);
  for (const Type& type : types.resources)
    (*response.mutable_resources())[type.name] = schemaOf(type.root, stateVersion);
  for (const Type& type : types.dataSources)
    (*response.mutable_data_sources())[type.name] = schemaOf(type.root, 0);
  response.mutable_capabilities()->set_plan_destroy(true);
  response.mutable_capabilities()->set_schema_call_optional(true);
  return response;
}

tfwire::Path pathMessage(const Path& path) {
  tfwire::Path message;
  for (const PathStep& step : path) {
    auto& added = *message.add_steps();
    if (step.kind == PathStep::Kind::attribute) added.set_attribute(step.text);
    if (step.kind == PathStep::Kind::key) added.set_key(validUtf8(step.text));
    if (step.kind == PathStep::Kind::index) added.set_index(step.index);
  }
  return message;
}

tfwire::Diagnostic diagnosticMessage(const Diagnostic& diagnostic) {
  tfwire::Diagnostic message;
  message.set_severity(diagnostic.error ? tfwire::Diagnostic::ERROR : tfwire::Diagnostic::WARNING);
  message.set_summary(diagnostic.summary);
  message.set_detail(diagnostic.detail);
  if (!diagnostic.path.empty()) *message.mutable_path() = pathMessage(diagnostic.path);
  return message;
}

}  // namespace snp::terraform
