#pragma once

#include <cstddef>
#include <nlohmann/json.hpp>
#include <string_view>

#include "net/json_view.h"

namespace snp {

// One value of a document that lies in one array, where each object or array is followed by what it holds.
// Unlike a tree of Json, that needs no allocation once the array has held a similar document.
struct JsonNode {
  enum class Type { scalar, object, array };

  std::string_view key;  // in its object
  Type type = Type::scalar;
  size_t span = 1;     // the nodes that it takes up, itself included
  mutable Json value;  // for an object or an array, only once JsonView::json() has asked

  const JsonNode* first() const { return this + 1; }
  // Its next sibling, and so the end of its own members.
  const JsonNode* next() const { return this + span; }
};

}  // namespace snp
