#include "model/pod.h"

#include <algorithm>

#include "base/text.h"

namespace snp {

bool NodeTerm::matches(const Node& node) const {
  if (fields.requirements.empty()) return !labels.requirements.empty() && labels.matches(node.labels);
  return labels.matches(node.labels) && fields.matches({{"metadata.name", node.name}});
}

bool allows(const std::vector<NodeTerm>& terms, const Node& node) {
  return terms.empty() ||
         std::ranges::any_of(terms, [&](const NodeTerm& term) { return term.matches(node); });
}

bool PodSpec::tolerates(const Taint& taint) const {
  return std::ranges::any_of(tolerations, [&](const Toleration& t) { return t.tolerates(taint); });
}

bool PodSpec::selects(const Node& node) const {
  return std::ranges::includes(node.labels, nodeSelector) && allows(nodeAffinity, node);
}

bool PodSpec::selectsOn(std::string_view key) const {
  return nodeSelector.contains(key) ||
         std::ranges::any_of(nodeAffinity, [&](const NodeTerm& term) { return term.labels.mentions(key); });
}

int64_t Pod::ordinal() const {
  return parseInteger(std::string_view(name).substr(name.rfind('-') + 1)).value_or(0);
}

}  // namespace snp
