#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "resource/value.h"

// The package schema, the one description of the inputs. schema/README.md lists our rules in it.
namespace snp {

std::string_view schemaText();
const Json& schemaDocument();

// The type that a property's `$ref` names, or else the property itself.
const Json& typeOf(const Json& property);
// Null if the property has no such rule.
const Json& ruleOf(const Json& property, const std::string& name);
// Null if it has none.
const Json& defaultOf(const Json& property);

struct Checked {
  Json value;
  InputProblems problems;
};

// The properties of one object in the schema. It has none if the token or key is not there.
class Shape {
 public:
  static Shape ofConfig();
  static Shape ofInputs(const std::string& resourceToken);
  static Shape ofOutputs(const std::string& resourceToken);
  static Shape ofArguments(const std::string& functionToken);
  static Shape ofProperty(const Json& property);

  const Json& properties() const { return *properties_; }
  bool has(const std::string& key) const { return properties_->contains(key); }
  bool needs(const std::string& key) const;
  Shape child(const std::string& key) const { return ofProperty(member(*properties_, key)); }
  const Json& rule(const std::string& key, const std::string& name) const;
  std::vector<std::string> secretKeys() const;

  // Converts each value to its type and fills in defaults. Unknowns pass. A value of the wrong type is
  // left out, one that is only out of bounds is kept. No problem quotes a text, which may be secret.
  Checked check(const Json& value) const;
  // Of a checked value. Two spellings of one meaning have the same canonical form.
  Json canonical(const Json& value) const;

 private:
  Shape(const Json& properties, const Json& required) : properties_(&properties), required_(&required) {}

  const Json* properties_;
  const Json* required_;
};

}  // namespace snp
