#pragma once

#include <string>

#include "terraform/attributes.h"

// Terraform's values are kept as JSON with Terraform's names and every attribute present. An unknown keeps
// what Terraform knows about it.
namespace snp::terraform {

// From whichever encoding is not empty. Attributes that `root` lacks are dropped, and missing ones are null.
Result<Json> decode(const Attribute& root, const std::string& msgpack, const std::string& json);
std::string encode(const Attribute& root, const Json& value);

// With the names of schema.json, and no nulls. The keys of maps stay as they are.
Json toOurs(const Attribute& attribute, const Json& value);
Json toTerraform(const Attribute& attribute, const Json& ours);
// Like toOurs(), of the inputs alone.
Json inputsIn(const Attribute& root, const Json& value);

// Fills in the defaults within each object that is there.
Json withDefaults(const Attribute& attribute, Json value);
// Where the config leaves an attribute to its default, `planned` gets the value that the state has.
Json withFormerDefaults(const Attribute& attribute, const Json& config, const Json& prior, Json planned);

}  // namespace snp::terraform
