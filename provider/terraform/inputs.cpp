#include "terraform/inputs.h"

#include <absl/strings/ascii.h>

#include "base/secret.h"

namespace snp::terraform {
namespace {

void teachAll(const Json& value) {
  if (value.is_string()) const Secret taught(value.get<std::string>());
  if (!value.is_structured()) return;
  for (const Json& element : value) teachAll(element);
}

}  // namespace

void teachSecrets(const Attribute& attribute, const Json& value) {
  if (attribute.input && attribute.sensitive) {
    teachAll(value);
  } else if (attribute.kind == Attribute::Kind::object) {
    for (const Attribute& part : attribute.members) teachSecrets(part, member(value, part.name));
  } else if (attribute.isCollection() && value.is_structured()) {
    for (const Json& element : value) teachSecrets(attribute.element(), element);
  }
}

InputProblems truncatedVersions(const Attribute& attribute, const Json& ours, const std::string& path) {
  if (attribute.format == "version" && ours.is_string()) {
    const auto& text = ours.get_ref<const std::string&>();
    if (text.size() != 3 || !text.starts_with("1.") || !absl::ascii_isdigit(text[2])) return {};
    return {{path, fmt::format(
                       R"(got {0}, which is what the number {0}0 becomes. Put the version in quotes: "{0}0")",
                       text)}};
  }
  InputProblems problems;
  if (attribute.kind != Attribute::Kind::object) return problems;
  for (const Attribute& part : attribute.members) {
    const auto found = truncatedVersions(part, member(ours, part.key), childPath(path, part.key));
    problems.insert(problems.end(), found.begin(), found.end());
  }
  return problems;
}

}  // namespace snp::terraform
