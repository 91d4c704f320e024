#include "resource/changes.h"

namespace snp {
namespace {

// A value as it was written, and what it means.
struct Side {
  const Json& written;
  const Json& meant;

  Side operator[](const std::string& key) const { return {member(written, key), member(meant, key)}; }
  bool hasMembers() const { return meant.is_object() || meant.is_null(); }
};

InputChange::Kind kindOfChange(const Side& before, const Side& after) {
  if (before.written.is_null()) return InputChange::Kind::added;
  return after.written.is_null() ? InputChange::Kind::removed : InputChange::Kind::updated;
}

void collect(const Side& before, const Side& after, std::vector<std::string>& keys, InputChanges& changes) {
  if (before.meant == after.meant) return;
  if (!before.hasMembers() || !after.hasMembers()) {
    changes.push_back({keys, kindOfChange(before, after), containsUnknown(after.meant)});
    return;
  }
  Names names;
  for (const Json* object : {&before.meant, &after.meant}) {
    for (const auto& item : object->items()) names.insert(item.key());
  }
  for (const auto& name : names) {
    keys.push_back(name);
    collect(before[name], after[name], keys, changes);
    keys.pop_back();
  }
}

}  // namespace

std::string InputChange::path() const {
  std::string text;
  for (const auto& key : keys) text = childPath(text, key);
  return text;
}

InputChanges changesBetween(const Shape& shape, const Json& before, const Json& after) {
  InputChanges changes;
  std::vector<std::string> keys;
  collect({before, shape.canonical(before)}, {after, shape.canonical(after)}, keys, changes);
  return changes;
}

}  // namespace snp
