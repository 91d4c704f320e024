#include "kube/decode.h"
#include "kube/quantity.h"
#include "kube/workloads/workload_kind.h"
#include "net/printable.h"

namespace snp::decode {
namespace {

Requirement requirement(JsonView expression) {
  using enum Requirement::Operator;
  const auto& name = expression["operator"].text();
  Requirement decoded{expression["key"].text(), in, expression["values"].texts()};
  if (name == "NotIn") {
    decoded.op = notIn;
  } else if (name == "Exists") {
    decoded.op = exists;
  } else if (name == "DoesNotExist") {
    decoded.op = doesNotExist;
  } else if (name == "Gt") {
    decoded.op = greaterThan;
  } else if (name == "Lt") {
    decoded.op = lessThan;
  } else if (name != "In") {
    decoded.values.clear();  // an operator that we do not know matches nothing
  }
  return decoded;
}

Selector withExpressions(Selector base, JsonView expressions) {
  for (const auto expression : expressions.items()) base.requirements.push_back(requirement(expression));
  return base;
}

}  // namespace

std::optional<Selector> selector(JsonView labelSelector) {
  if (!labelSelector.present()) return std::nullopt;
  return withExpressions(Selector::of(labelSelector["matchLabels"].textMap()),
                         labelSelector["matchExpressions"]);
}

std::vector<NodeTerm> nodeTerms(JsonView nodeSelector) {
  std::vector<NodeTerm> terms;
  for (const auto term : nodeSelector["nodeSelectorTerms"].items()) {
    terms.push_back(
        {withExpressions({}, term["matchExpressions"]), withExpressions({}, term["matchFields"])});
  }
  if (nodeSelector.present() && terms.empty()) terms.emplace_back();
  return terms;
}

Resources resources(JsonView quantities) {
  Resources amounts;
  for (const auto& [name, text] : quantities.textMap()) {
    const bool cpu = name == "cpu" || name == "requests.cpu" || name == "limits.cpu";
    if (const auto amount = parseQuantity(text, cpu ? Unit::thousandths : Unit::whole))
      amounts[name] = *amount;
  }
  return amounts;
}

std::optional<OwnerReference> controllerOf(JsonView metadata) {
  for (const auto owner : metadata["ownerReferences"].items()) {
    if (!owner["controller"].flag()) continue;
    OwnerReference reference{owner["apiVersion"].text(), owner["kind"].text(), owner["name"].text(),
                             owner["uid"].text()};
    reference.traits = traitsOf(reference);
    return reference;
  }
  return std::nullopt;
}

std::string explanation(JsonView state) {
  const auto& reason = state["reason"].text();
  const auto& message = state["message"].text();
  return withoutLineBreaks(reason.empty() || message.empty() ? reason + message : reason + ": " + message);
}

}  // namespace snp::decode
