#include "model/pod.h"

#include <algorithm>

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

}  // namespace snp
