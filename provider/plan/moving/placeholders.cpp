#include "plan/moving/placeholders.h"

#include <algorithm>

#include "base/crypto.h"
#include "model/keys.h"
#include "plan/other_rollouts.h"

namespace snp {
namespace {

constexpr const char* placeholderNamespace = "kube-system/";

Selector selectorOf(const Workload& workload) {
  if (workload.controller != nullptr) return workload.controller->selector;
  Labels common = workload.pods.front()->labels;
  for (const Pod* pod : workload.pods) {
    std::erase_if(common,
                  [&](const auto& label) { return valueOf(pod->labels, label.first) != label.second; });
  }
  return Selector::of(common);
}

// A kubelet refuses even a placeholder when its node is full.
const Node* emptiestNode(const Snapshot& snapshot, const Names& names) {
  Table<int> pods;
  for (const auto& name : names) pods[name] = 0;
  for (const auto& [key, pod] : snapshot.pods) {
    if (const auto node = pods.find(pod.node); node != pods.end()) ++node->second;
  }
  const auto emptiest = std::ranges::min_element(pods, {}, [](const auto& entry) { return entry.second; });
  return emptiest == pods.end() ? nullptr : lookUp(snapshot.nodes, emptiest->first);
}

}  // namespace

std::optional<Placeholder> missingPlaceholder(const Snapshot& snapshot, const Drain& drain,
                                              const Workload& workload) {
  const std::string name = fmt::format("{}-{}", objectNameOf(drain.lineage), shortHash(workload.uid));
  const Pod* existing = lookUp(snapshot.pods, placeholderNamespace + name);
  if (existing != nullptr && !existing->finished() && !existing->terminating() &&
      drain.leaving.contains(existing->node)) {
    return std::nullopt;
  }
  const Node* node = emptiestNode(snapshot, drain.leaving);
  if (node == nullptr) return std::nullopt;
  return Placeholder{name, drain.lineage, node->name, node->uid, workload.ns, selectorOf(workload)};
}

std::vector<RemovePlaceholder> stalePlaceholders(const Snapshot& snapshot, const std::string& lineage,
                                                 const Names& leaving) {
  const std::string prefix = placeholderNamespace + objectNameOf(lineage);
  std::vector<RemovePlaceholder> stale;
  for (auto entry = snapshot.pods.lower_bound(prefix);
       entry != snapshot.pods.end() && entry->first.starts_with(prefix); ++entry) {
    const Pod& pod = entry->second;
    if (valueOf(pod.labels, keys::placeholder) == lineage && !pod.terminating() &&
        (pod.finished() || !leaving.contains(pod.node))) {
      stale.push_back({PodName::of(pod)});
    }
  }
  return stale;
}

}  // namespace snp
