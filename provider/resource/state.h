#pragma once

#include <string>

#include "resource/schema.h"

namespace snp {

// A note that holds earlier inputs under their own keys, so each value stays as secret as it was.
inline constexpr const char* formerInputsNote = "formerInputs";

// A resource's state, taken apart. Every later release must open what this one stores: see the samples in
// tests/fixtures/state. Raise the format only for a state that an earlier release would misread.
struct ResourceState {
  Json inputs = Json::object();
  Json outputs = Json::object();
  Json notes = Json::object();  // ours alone; stored with "__" before each key

  // The inputs get the defaults of fields that were added since.
  static Result<ResourceState> open(const Shape& inputShape, const Json& stored);
  static std::string keyOfNote(const std::string& note) { return "__" + note; }
  Json stored() const;
};

}  // namespace snp
