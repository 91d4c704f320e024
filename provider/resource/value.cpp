#include "resource/value.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>

#include "base/text.h"

namespace snp {

Json unknownValue() {
  return Json::binary({});
}

bool isUnknown(const Json& value) {
  return value.is_binary();
}

bool containsUnknown(const Json& value) {
  return value.is_structured() ? std::any_of(value.begin(), value.end(), containsUnknown) : isUnknown(value);
}

Json withoutUnknowns(const Json& value) {
  if (!value.is_structured()) return isUnknown(value) ? Json() : value;
  Json known(value.type());
  for (const auto& [key, child] : value.items()) {
    if (isUnknown(child)) continue;
    (value.is_array() ? known.emplace_back() : known[key]) = withoutUnknowns(child);
  }
  return known;
}

bool nestsDeeperThan(const Json& value, int levels) {
  if (!value.is_structured()) return false;
  return levels == 0 || std::any_of(value.begin(), value.end(),
                                    [&](const Json& child) { return nestsDeeperThan(child, levels - 1); });
}

std::string childPath(const std::string& parent, const std::string& key) {
  const bool plain = !key.empty() && !absl::ascii_isdigit(key.front()) &&
                     std::ranges::all_of(key, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
  if (plain) return parent.empty() ? key : parent + "." + key;
  return fmt::format(R"({}["{}"])", parent, absl::StrReplaceAll(key, {{"\"", "\\\""}}));
}

std::string childPath(const std::string& parent, size_t index) {
  return fmt::format("{}[{}]", parent, index);
}

Error errorOf(const InputProblems& problems) {
  std::vector<std::string> lines;
  lines.reserve(problems.size());
  for (const auto& [path, reason] : problems) {
    lines.push_back(path.empty() ? reason : fmt::format("{}: {}", path, reason));
  }
  return {ErrorKind::invalid, join(lines, "\n")};
}

}  // namespace snp
