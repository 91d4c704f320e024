#pragma once

#include <string>
#include <vector>

#include "resource/value.h"

// The package schema as Terraform sees it.
namespace snp::terraform {

inline constexpr const char* idName = "id";
inline constexpr const char* notesName = "provider_notes";

struct Attribute {
  enum class Kind { string, number, boolean, object, list, set, map };

  std::string key;   // in schema.json; empty for what only Terraform has
  std::string name;  // in Terraform
  std::string description;
  Kind kind = Kind::object;
  bool input = false;
  bool required = false;
  bool sensitive = false;
  bool isCarried = false;          // left unset, it does not take its default
  Json fallback;                   // an input's default
  std::string format;              // the schema's rule
  std::vector<Attribute> members;  // an object's, or else the one element of a collection

  bool isCollection() const { return kind == Kind::list || kind == Kind::set || kind == Kind::map; }
  const Attribute& element() const { return members.front(); }
  const Attribute* find(const std::string& memberKey) const;
};

// A resource type or a data source.
struct Type {
  std::string name;
  std::string token;
  // Terraform tells no provider a resource's address, so this input stands for it. May be empty.
  std::string namedBy;
  Attribute root;
};

struct Types {
  // Of a document like schema.json. A `$ref` is always looked up in schema.json.
  static Types of(const Json& document);

  Attribute config;
  std::vector<Type> resources;
  std::vector<Type> dataSources;
};

std::string snakeCase(const std::string& key);
// With each input that the text mentions spelt as in Terraform.
std::string withTerraformNames(const std::string& text);

}  // namespace snp::terraform
