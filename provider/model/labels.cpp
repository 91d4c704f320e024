#include "model/labels.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace snp {
namespace {

using Operator = Requirement::Operator;

bool isAlphanumeric(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0;
}

bool isName(std::string_view text) {
  return !text.empty() && text.size() <= 63 && isAlphanumeric(text.front()) && isAlphanumeric(text.back()) &&
         std::ranges::all_of(text,
                             [](char c) { return isAlphanumeric(c) || c == '-' || c == '_' || c == '.'; });
}

bool isDomain(std::string_view text) {
  return !text.empty() && text.size() <= 253 && text == lowerCase(text) &&
         text.find('_') == std::string_view::npos && std::ranges::all_of(split(text, '.'), isName);
}

// Commas inside "in (a,b)" do not separate requirements.
std::vector<std::string_view> splitTerms(std::string_view text) {
  std::vector<std::string_view> terms;
  bool inList = false;
  size_t start = 0;
  for (size_t at = 0; at <= text.size(); ++at) {
    if (at == text.size() || (text[at] == ',' && !inList)) {
      terms.push_back(trim(text.substr(start, at - start)));
      start = at + 1;
    } else if (text[at] == '(' || text[at] == ')') {
      inList = text[at] == '(';
    }
  }
  return terms;
}

Requirement readTerm(std::string_view term) {
  if (term.starts_with('!')) return {std::string(trim(term.substr(1))), Operator::doesNotExist, {}};
  const size_t keyEnd = std::min(term.find_first_of(" =!"), term.size());
  Requirement requirement{std::string(term.substr(0, keyEnd)), Operator::exists, {}};
  const std::string_view rest = trim(term.substr(keyEnd));
  if (rest.empty()) return requirement;

  for (const std::string_view sign : {"==", "=", "!="}) {
    if (!rest.starts_with(sign)) continue;
    requirement.op = sign == "!=" ? Operator::notIn : Operator::in;
    requirement.values.emplace_back(trim(rest.substr(sign.size())));
    return requirement;
  }
  const size_t open = rest.find('(');
  const std::string_view word = trim(rest.substr(0, open));
  if (open == std::string_view::npos || !rest.ends_with(')') || (word != "in" && word != "notin")) return {};
  requirement.op = word == "in" ? Operator::in : Operator::notIn;
  for (const auto& value : split(rest.substr(open + 1, rest.size() - open - 2), ',')) {
    requirement.values.emplace_back(trim(value));
  }
  return requirement.values.empty() ? Requirement{} : requirement;
}

std::string textOf(const Requirement& requirement) {
  const std::string values = join(requirement.values, ",");
  const bool single = requirement.values.size() == 1;
  switch (requirement.op) {
    case Operator::in:
      return requirement.key + (single ? "=" + values : " in (" + values + ")");
    case Operator::notIn:
      return requirement.key + (single ? "!=" + values : " notin (" + values + ")");
    case Operator::exists:
      return requirement.key;
    case Operator::doesNotExist:
      return "!" + requirement.key;
    case Operator::greaterThan:
      return requirement.key + ">" + values;
    case Operator::lessThan:
      return requirement.key + "<" + values;
  }
  return {};
}

}  // namespace

const std::string& valueOf(const Labels& labels, std::string_view key) {
  static const std::string absent;
  const auto found = labels.find(key);
  return found == labels.end() ? absent : found->second;
}

bool Requirement::matches(const Labels& labels) const {
  const auto found = labels.find(key);
  if (found == labels.end()) return op == Operator::notIn || op == Operator::doesNotExist;
  switch (op) {
    case Operator::in:
    case Operator::notIn:
      return (std::ranges::find(values, found->second) != values.end()) == (op == Operator::in);
    case Operator::exists:
    case Operator::doesNotExist:
      return op == Operator::exists;
    case Operator::greaterThan:
    case Operator::lessThan:
      break;
  }
  const auto actual = parseInteger(found->second);
  const auto bound = values.size() == 1 ? parseInteger(values.front()) : std::nullopt;
  return actual && bound && (op == Operator::greaterThan ? *actual > *bound : *actual < *bound);
}

Selector Selector::of(const Labels& labels) {
  Selector selector;
  for (const auto& [key, value] : labels) selector.requirements.push_back({key, Operator::in, {value}});
  return selector;
}

Result<Selector> Selector::parse(std::string_view text) {
  Selector selector;
  for (const auto term : splitTerms(text)) {
    Requirement requirement = readTerm(term);
    if (labelKeyProblem(requirement.key) || std::ranges::any_of(requirement.values, [](const auto& v) {
          return labelValueProblem(v).has_value();
        })) {
      return fail(
          ErrorKind::invalid,
          R"("{}" is not a label selector: cannot read "{}". Write it as for kubectl, such as pool=workers)",
          text, term);
    }
    selector.requirements.push_back(std::move(requirement));
  }
  return selector;
}

bool Selector::matches(const Labels& labels) const {
  return std::ranges::all_of(requirements, [&](const Requirement& r) { return r.matches(labels); });
}

bool Selector::mentions(std::string_view key) const {
  return std::ranges::any_of(requirements, [&](const Requirement& r) { return r.key == key; });
}

std::string Selector::text() const {
  std::vector<std::string> terms;
  terms.reserve(requirements.size());
  for (const auto& requirement : requirements) terms.push_back(textOf(requirement));
  return join(terms, ",");
}

std::optional<std::string> labelKeyProblem(std::string_view key) {
  const size_t slash = key.find('/');
  if (slash == std::string_view::npos ? isName(key)
                                      : isDomain(key.substr(0, slash)) && isName(key.substr(slash + 1))) {
    return std::nullopt;
  }
  return "a key is 1 to 63 letters, digits, '-', '_' or '.', starts and ends with a letter or digit, and may "
         "have a lower-case prefix such as example.com/";
}

std::optional<std::string> labelValueProblem(std::string_view value) {
  if (value.empty() || isName(value)) return std::nullopt;
  return "a value is at most 63 letters, digits, '-', '_' or '.', and starts and ends with a letter or digit";
}

std::string Taint::text() const {
  return key + (value.empty() ? "" : "=" + value) + ":" + effect;
}

bool Toleration::tolerates(const Taint& taint) const {
  return (effect.empty() || effect == taint.effect) && (key.empty() || key == taint.key) &&
         (anyValue || value == taint.value);
}

}  // namespace snp
