#pragma once

#include <string>

#include "model/labels.h"

namespace snp {

inline constexpr const char* secretMask = "[secret]";

// The inputs that the user or the schema has marked as secret, as JSON pointers.
struct SecretInputs {
  Names pointers;

  // Whether the input is one of them, lies inside one or holds one.
  bool touch(const std::string& pointer) const;
  std::string masked(const std::string& pointer, const std::string& value) const {
    return touch(pointer) ? secretMask : value;
  }
};

}  // namespace snp
