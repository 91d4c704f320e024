#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace snp {

using Labels = std::map<std::string, std::string, std::less<>>;
using Names = std::set<std::string, std::less<>>;

// Empty when the key is absent.
const std::string& valueOf(const Labels& labels, std::string_view key);

struct Requirement {
  enum class Operator { in, notIn, exists, doesNotExist, greaterThan, lessThan };

  std::string key;
  Operator op = Operator::in;
  std::vector<std::string> values;

  bool matches(const Labels& labels) const;
  bool operator==(const Requirement&) const = default;
};

// All requirements must hold, so an empty selector matches everything.
struct Selector {
  std::vector<Requirement> requirements;

  static Selector of(const Labels& labels);
  // Reads kubectl's syntax: "a=b,c!=d,e,!f,g in (h,i)". Empty text is refused.
  static Result<Selector> parse(std::string_view text);

  bool matches(const Labels& labels) const;
  bool mentions(std::string_view key) const;
  std::string text() const;
  bool operator==(const Selector&) const = default;
};

// What is wrong with a label's key or value by Kubernetes' rules, if anything.
std::optional<std::string> labelKeyProblem(std::string_view key);
std::optional<std::string> labelValueProblem(std::string_view value);

struct Taint {
  std::string key;
  std::string value;
  std::string effect;  // NoSchedule, PreferNoSchedule or NoExecute

  bool keepsPodsOff() const { return effect != "PreferNoSchedule"; }
  std::string text() const;
  auto operator<=>(const Taint&) const = default;
};

struct Toleration {
  std::string key;  // empty: every key
  bool anyValue = false;
  std::string value;
  std::string effect;  // empty: every effect

  bool tolerates(const Taint& taint) const;
  bool operator==(const Toleration&) const = default;
};

}  // namespace snp
