#include "kube/yaml.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "net/user_file.h"

namespace snp {
namespace {

constexpr int deepest = 64;
constexpr size_t mostValues = 200'000;
constexpr size_t mostBytes = size_t{32} << 20U;

Result<Json> tooDeep() {
  return fail(ErrorKind::invalid, "it is nested more than {} levels deep", deepest);
}

Json scalarOf(const YAML::Node& node) {
  const auto& text = node.Scalar();
  if (node.Tag() != "?") return text;  // quoted
  if (text == "true" || text == "false") return text == "true";
  const auto number = parseInteger(text);
  return number && std::to_string(*number) == text ? Json(*number) : Json(text);
}

// Recursion is bounded by `deepest`, which also ends an alias that holds itself.
// NOLINTBEGIN(misc-no-recursion)
class Expander {
 public:
  Result<Json> expand(const YAML::Node& node, int depth) {
    if (depth > deepest) return tooDeep();
    bytes_ += node.Scalar().size();
    if (++values_ > mostValues || bytes_ > mostBytes) {
      return fail(ErrorKind::invalid, "with its aliases expanded it holds more than {} values or {} MiB",
                  mostValues, mostBytes >> 20U);
    }
    if (node.IsMap()) return expandMap(node, depth);
    if (node.IsScalar()) return scalarOf(node);
    if (!node.IsSequence()) return Json();
    Json list = Json::array();
    for (const auto& item : node) {
      SNP_LET(value, expand(item, depth + 1));
      list.push_back(std::move(value));
    }
    return list;
  }

 private:
  Result<Json> expandMap(const YAML::Node& node, int depth) {
    Json map = Json::object();
    for (const auto& entry : node) {
      const std::string key = entry.first.Scalar();
      bytes_ += key.size();
      SNP_LET(value, expand(entry.second, depth + 1));
      if (key != "<<") {
        map[key] = std::move(value);
        continue;
      }
      for (const auto& base : value.is_array() ? value : Json::array({value})) {
        if (base.is_object()) map.insert(base.begin(), base.end());
      }
    }
    return map;
  }

  size_t values_ = 0;
  size_t bytes_ = 0;
};
// NOLINTEND(misc-no-recursion)

// yaml-cpp needs hundreds of bytes per value, and reads all of a bracketed list before it checks the depth.
bool tooManyValues(const std::string& text) {
  const auto marks =
      std::ranges::count_if(text, [](char c) { return c == '[' || c == '{' || c == ',' || c == '\n'; });
  return static_cast<size_t>(marks) > mostValues;
}

}  // namespace

Result<Json> parseYamlOrJson(const std::string& text) {
  if (trim(text).starts_with('{')) {
    if (auto json = parseJson(text)) return json;
  }
  if (tooManyValues(text))
    return fail(ErrorKind::invalid, "it holds more than {} values or lines", mostValues);
  try {
    return Expander().expand(YAML::Load(text), 0);
  } catch (const YAML::Exception& problem) {
    if (problem.msg == YAML::ErrorMsg::BAD_FILE) return tooDeep();  // its words for too deep a recursion
    // Its own message can quote the text.
    std::string hint = syntaxHint(text);
    if (hint.empty() && text.find("\n\t") != std::string::npos) hint = ". Indent with spaces, not tabs";
    return fail(ErrorKind::invalid, "it is not valid YAML or JSON (line {}){}", problem.mark.line + 1, hint);
  }
}

}  // namespace snp
