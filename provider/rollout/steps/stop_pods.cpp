#include <algorithm>

#include "plan/workload.h"
#include "rollout/steps/steps.h"

namespace snp {

Result<> stopPodsOn(Run& run, const Names& nodes) {
  SNP_TRY(run.mark(nodes, [](const Node&, NodeMarks& marks) { marks.cordoned = true; }));
  std::vector<PodName> pods;
  Duration longestGrace = 0s;
  for (const auto& [uid, workload] : groupWorkloads(run.snapshot())) {
    for (const Pod* pod : workload.pods) {
      const Node* node = nodes.contains(pod->node) ? lookUp(run.snapshot().nodes, pod->node) : nullptr;
      if (workload.staysOnNode || node == nullptr || !node->ready) continue;
      pods.push_back(PodName::of(*pod));
      longestGrace = std::max(longestGrace, pod->spec->gracePeriod);
    }
  }
  std::vector<PodName> stopping;
  for (const auto& pod : pods) {
    SNP_TRY(run.mayGoOn());
    // No budget can be met without nodes, and a pod that we may not stop ends with its machine.
    const auto evicted = run.cluster().evict(pod, "");
    if ((evicted && evicted->kind == EvictionAnswer::Kind::started) || run.cluster().deletePod(pod))
      stopping.push_back(pod);
  }
  return run.awaitAtMost(longestGrace + 10s, [&]() -> std::optional<Wait> {
    for (const auto& name : stopping) {
      const Pod* pod = lookUp(run.snapshot().pods, name.key());
      if (pod != nullptr && pod->uid == name.uid) return Wait{name.key() + " to stop"};
    }
    return std::nullopt;
  });
}

}  // namespace snp
