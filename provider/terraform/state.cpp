#include "terraform/state.h"

#include "terraform/values.h"

namespace snp::terraform {
namespace {

constexpr const char* restKey = "state";
constexpr const char* unfinishedKey = "unfinished";
constexpr const char* halfMadeKey = "halfMade";

// Copies what lies under these keys. An object that only one side has goes, or comes, as a whole.
void copyChange(const Attribute& attribute, const std::vector<std::string>& keys, size_t depth,
                const Json& ours, Json& value) {
  const bool isMap = attribute.kind == Attribute::Kind::map;
  const bool isObject = attribute.kind == Attribute::Kind::object;
  if (depth == keys.size() || !ours.is_object() || !value.is_object() || !(isMap || isObject)) {
    value = toTerraform(attribute, ours);
    return;
  }
  const std::string& key = keys[depth];
  if (isMap && !ours.contains(key)) {
    value.erase(key);
  } else if (isMap) {
    copyChange(attribute.element(), keys, depth + 1, ours[key], value[key]);
  } else if (const Attribute* part = attribute.find(key)) {
    copyChange(*part, keys, depth + 1, member(ours, key), value[part->name]);
  }
}

}  // namespace

Stored State::stored() const {
  Json state = member(notes(), restKey);
  for (const Attribute& attribute : root_.members) {
    Json ours = toOurs(attribute, member(value_, attribute.name));
    if (!attribute.key.empty() && !ours.is_null()) state[attribute.key] = std::move(ours);
  }
  return {JsonView(value_)[idName].text(), state};
}

void State::take(const Stored& stored) {
  Json rest = stored.state;
  for (const Attribute& attribute : root_.members) {
    if (!attribute.input)
      value_[attribute.name] = toTerraform(attribute, member(stored.state, attribute.key));
    if (rest.is_object()) rest.erase(attribute.key);
  }
  value_[idName] = stored.id;
  value_[notesName] = jsonText({{restKey, withoutUnknowns(rest)}});
}

void State::takeInputs(const Shape& shape, const Json& inputs) {
  const Json before = shape.check(inputsIn(root_, value_)).value;
  for (const auto& change : changesBetween(shape, before, inputs))
    copyChange(root_, change.keys, 0, inputs, value_);
  value_ = withDefaults(root_, std::move(value_));
}

bool State::unfinished() const {
  return JsonView(notes())[unfinishedKey].flag();
}

bool State::halfMade() const {
  return JsonView(notes())[halfMadeKey].flag();
}

void State::mark(bool unfinished, bool halfMade) {
  Json marked = {{restKey, member(notes(), restKey)}};
  if (unfinished) marked[unfinishedKey] = true;
  if (halfMade) marked[halfMadeKey] = true;
  value_[notesName] = jsonText(marked);
}

Json State::notes() const {
  Json notes = parseJson(JsonView(value_)[notesName].text()).value_or(Json());
  return member(notes, restKey).is_object() ? notes : Json();
}

}  // namespace snp::terraform
