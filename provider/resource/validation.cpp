#include <absl/strings/numbers.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/text.h"
#include "resource/formats.h"
#include "resource/schema.h"

namespace snp {
namespace {

constexpr size_t mostProblems = 50;

// Empty if no name is near.
std::string nearest(const std::string& word, const std::vector<std::string>& names) {
  constexpr size_t longestWord = 64;
  if (word.size() > longestWord) return "";
  std::string best;
  size_t least = std::max<size_t>(2, word.size() / 4) + 1;
  for (const auto& name : names) {
    if (const size_t distance = editDistance(lowerCase(word), lowerCase(name)); distance < least) {
      least = distance;
      best = name;
    }
  }
  return best;
}

bool isUnset(const Json& property, const Json& value) {
  return value.is_null() || (value == Json("") && ruleOf(property, "format").is_null());
}

// Each method returns the converted value, or null for one that it cannot convert.
class Validator {
 public:
  Json object(const Shape& shape, const Json& value, const std::string& path) {
    if (!value.is_object()) return refuse(path, "must be an object, not " + kindOf(value));
    const Names meant = refuseStrangers(shape, value, path);
    Json result = Json::object();
    for (const auto& [key, property] : shape.properties().items()) {
      const Json& given = member(value, key);
      const Json& original = ruleOf(property, "aliasOf");
      if (isUnset(property, given)) {
        const Json& usual = defaultOf(property);
        if (!usual.is_null() && ruleOf(property, "carried") != true) result[key] = usual;
        if (shape.needs(key) && !meant.contains(key)) refuse(childPath(path, key), "is required");
      } else if (original.is_string() && !given.empty() &&
                 !member(value, original.get<std::string>()).empty()) {
        refuse(childPath(path, key),
               fmt::format("is another spelling of {}. Set only one of them", original.get<std::string>()));
      } else if (Json checked = any(property, property, given, childPath(path, key)); !checked.is_null()) {
        result[key] = std::move(checked);
      }
    }
    return result;
  }

  InputProblems takeProblems() { return std::move(problems_); }

 private:
  Json refuse(const std::string& path, std::string reason) {
    if (problems_.size() < mostProblems) problems_.push_back({path, std::move(reason)});
    return nullptr;
  }

  // Returns the fields that were probably meant, so that a misspelt one is not also called missing.
  Names refuseStrangers(const Shape& shape, const Json& value, const std::string& path) {
    std::vector<std::string> names;
    for (const auto& property : shape.properties().items()) names.push_back(property.key());
    Names meant;
    for (const auto& [key, given] : value.items()) {
      if (shape.has(key) || given.is_null() || problems_.size() == mostProblems) continue;
      const std::string guess = nearest(key, names);
      meant.insert(guess);
      refuse(childPath(path, key), guess.empty() ? "unknown field. The fields here are " + join(names, ", ")
                                                 : fmt::format("unknown field. Did you mean {}?", guess));
    }
    return meant;
  }

  // `holder` has the rules: a list's or map's own hold for its values.
  Json any(const Json& property, const Json& holder, const Json& value, const std::string& path) {
    if (isUnknown(value)) return value;
    const Json& type = typeOf(property);
    if (type.contains("properties")) return object(Shape::ofProperty(property), value, path);
    if (type.contains("enum")) return choice(type["enum"], value, path);
    const std::string& kind = JsonView(type)["type"].text();
    if (kind == "array") return list(type["items"], holder, value, path);
    if (kind == "object") return map(type["additionalProperties"], holder, value, path);
    if (kind == "integer") return integer(holder, value, path);
    if (kind == "number") return number(value, path);
    if (kind == "boolean") return boolean(value, path);
    return text(ruleOf(holder, "format"), value, path);
  }

  bool fits(const Json& holder, const Json& value, const std::string& path) {
    const Json& most = ruleOf(holder, "maxItems");
    if (most.is_null() || value.size() <= most.get<size_t>()) return true;
    refuse(path, fmt::format("has {} entries, and may have at most {}", value.size(), most.dump()));
    return false;
  }

  Json list(const Json& element, const Json& holder, const Json& value, const std::string& path) {
    if (!value.is_array()) return refuse(path, "must be a list, not " + kindOf(value));
    if (!fits(holder, value, path)) return nullptr;
    Json result = Json::array();
    for (size_t index = 0; index < value.size(); ++index) {
      Json checked = any(element, holder, value[index], childPath(path, index));
      if (!checked.is_null()) result.push_back(std::move(checked));
    }
    return result;
  }

  Json map(const Json& element, const Json& holder, const Json& value, const std::string& path) {
    if (!value.is_object()) return refuse(path, "must be a map, not " + kindOf(value));
    if (!fits(holder, value, path)) return nullptr;
    Json result = Json::object();
    for (const auto& [key, given] : value.items()) {
      if (given.is_null()) continue;
      const std::string where = childPath(path, key);
      if (const auto valid = checkFormat(ruleOf(holder, "keyFormat"), key); !valid) {
        refuse(where, valid.error().message);
      }
      if (Json checked = any(element, holder, given, where); !checked.is_null()) {
        result[key] = std::move(checked);
      }
    }
    return result;
  }

  Json choice(const Json& options, const Json& value, const std::string& path) {
    std::vector<std::string> names;
    for (const Json& option : options) {
      if (option["value"] == value) return value;
      names.push_back(JsonView(option)["value"].text());
    }
    const std::string guess = value.is_string() ? nearest(value, names) : "";
    return refuse(path, fmt::format("must be one of {}{}", join(names, ", "),
                                    guess.empty() ? "" : fmt::format(". Did you mean {}?", guess)));
  }

  Json integer(const Json& holder, const Json& value, const std::string& path) {
    std::optional<int64_t> number;
    if (value.is_number_integer()) number = value.get<int64_t>();
    if (value.is_string()) number = parseInteger(trim(value.get_ref<const std::string&>()));
    if (!number) return refuse(path, "must be a whole number, not " + kindOf(value));

    const auto bound = [&](const char* name, int fallback) {
      return ruleOf(holder, name).is_null() ? fallback : ruleOf(holder, name).get<int>();
    };
    const int least = bound("minimum", std::numeric_limits<int>::min());
    const int most = bound("maximum", std::numeric_limits<int>::max());
    if (*number < least || *number > most) refuse(path, fmt::format("must be from {} to {}", least, most));
    return *number;
  }

  Json number(const Json& value, const std::string& path) {
    double number = value.is_number() ? value.get<double>() : NAN;
    // Stack config and Terraform send some numbers as text.
    const bool isRead = !value.is_string() || absl::SimpleAtod(value.get_ref<const std::string&>(), &number);
    if (!isRead || !std::isfinite(number)) return refuse(path, "must be a number, such as 0.05");
    return number;
  }

  Json boolean(const Json& value, const std::string& path) {
    if (value.is_boolean()) return value;
    if (value == "true" || value == "false") return value == "true";
    return refuse(path, "must be true or false");
  }

  Json text(const Json& format, const Json& value, const std::string& path) {
    if (containsUnknown(value)) return unknownValue();
    const auto converted = toText(format, value);
    if (!converted) return refuse(path, converted.error().message);
    if (const auto valid = checkFormat(format, *converted); !valid) refuse(path, valid.error().message);
    return *converted;
  }

  InputProblems problems_;
};

}  // namespace

Checked Shape::check(const Json& value) const {
  for (const auto& [key, child] : value.items()) {
    if (nestsDeeperThan(child, deepestNesting)) {
      return {Json::object(), {{key, fmt::format("nests more than {} levels deep", deepestNesting)}}};
    }
  }
  Validator validator;
  Json result = validator.object(*this, value.is_null() ? Json::object() : value, "");
  return {result.is_null() ? Json::object() : std::move(result), validator.takeProblems()};
}

}  // namespace snp
