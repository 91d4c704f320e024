#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "model/labels.h"

namespace snp {

// Reads JSON as Kubernetes writes it, with zero values left out: whatever is absent, null or of another
// type reads as empty. It must not outlive the JSON.
class JsonView {
 public:
  JsonView() = default;
  explicit JsonView(const nlohmann::json& value) : value_(&value) {}

  JsonView operator[](std::string_view key) const;
  bool present() const;
  bool isObject() const;
  bool isArray() const;

  const std::string& text() const;
  // Also a number or a boolean, as text.
  std::string scalar() const;
  bool flag(bool fallback = false) const;
  int64_t integer(int64_t fallback = 0) const;
  int count(int fallback = 0) const;
  std::optional<WallTime> time() const;

  std::vector<JsonView> items() const;
  std::vector<std::string> texts() const;
  Labels textMap(bool (*keep)(std::string_view key) = nullptr) const;
  std::vector<std::string> keys() const;
  // The first item of an array whose `key` is `value`.
  JsonView itemWith(std::string_view key, std::string_view value) const;
  std::string dump() const;

 private:
  const nlohmann::json* value_ = nullptr;
};

}  // namespace snp
