#pragma once

#include <cstdint>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"

namespace snp {

using Json = nlohmann::json;
struct JsonNode;

// The one way to read JSON of any shape. Whatever is absent, null or of another type reads as empty, as
// Kubernetes and the clouds leave zero values out. It must not outlive the JSON.
class JsonView {
 public:
  JsonView() = default;
  JsonView(const Json& value) : value_(&value) {}
  static JsonView of(const JsonNode& node);

  JsonView operator[](std::string_view key) const;
  // By a JSON pointer, such as "/spec/replicas".
  JsonView at(const std::string& pointer) const;
  // Null if it is absent.
  const Json& json() const;
  bool contains(std::string_view key) const { return (*this)[key].value_ != nullptr; }
  bool present() const;
  bool isObject() const;
  bool isArray() const;

  const std::string& text() const;
  // Also a number or a boolean, as text.
  std::string scalar() const;
  bool flag(bool fallback = false) const;
  // Also one that is written as a float, as Pulumi sends them.
  std::optional<int64_t> wholeNumber() const;
  int64_t integer(int64_t fallback = 0) const;
  // Clamped to the range of int.
  int count(int fallback = 0) const;
  std::optional<WallTime> time() const;

  std::vector<JsonView> items() const;
  // These two leave out what is not a scalar.
  std::vector<std::string> texts() const;
  std::map<std::string, std::string, std::less<>> textMap(bool (*keep)(std::string_view key) = nullptr) const;
  std::vector<std::string> keys() const;
  // The first item of an array whose `key` is `value`.
  JsonView itemWith(std::string_view key, std::string_view value) const;
  std::string dump() const;

 private:
  bool isScalar() const;

  // Calls `visit` with the key and the value of each member of an object.
  template <class Visit>
  void forEachMember(const Visit& visit) const;

  const Json* value_ = nullptr;
  const JsonNode* container_ = nullptr;  // set for an object or array of nodes, whose value_ is not filled in
};

}  // namespace snp
