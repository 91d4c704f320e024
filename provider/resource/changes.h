#pragma once

#include <string>
#include <vector>

#include "resource/schema.h"

namespace snp {

// One input that differs, or may differ because it is unknown. A list counts as one input.
struct InputChange {
  enum class Kind { added, removed, updated };

  std::vector<std::string> keys;  // from the root; never empty
  Kind kind = Kind::updated;
  bool unknown = false;
  bool replaces = false;  // the engine must create the resource anew

  std::string path() const;
};

using InputChanges = std::vector<InputChange>;

// Compares the canonical forms of two checked values.
InputChanges changesBetween(const Shape& shape, const Json& before, const Json& after);

}  // namespace snp
