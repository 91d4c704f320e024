#pragma once

#include "resource/resource.h"
#include "terraform/attributes.h"

namespace snp::terraform {

// The version of every resource's schema. Every later release must open what this one stores: see the samples
// in tests/fixtures/terraform. Raise it only for a state that an earlier release would misread.
inline constexpr int stateVersion = 1;

// A resource's state in Terraform. Its inputs are spelt as the configuration spelt them, and the notes hold
// all of the resource's own state that has no attribute.
class State {
 public:
  State(const Attribute& root, Json value) : root_(root), value_(std::move(value)) {}

  const Json& value() const { return value_; }
  Stored stored() const;
  // Takes all but the inputs.
  void take(const Stored& stored);
  // Takes the inputs whose meaning differs.
  void takeInputs(const Shape& shape, const Json& inputs);

  // An update is due even with no change.
  bool unfinished() const;
  // The create failed, so Terraform has tainted the resource.
  bool halfMade() const;
  void mark(bool unfinished, bool halfMade);

 private:
  Json notes() const;

  const Attribute& root_;
  Json value_;
};

}  // namespace snp::terraform
