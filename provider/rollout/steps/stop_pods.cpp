#include <algorithm>

#include "plan/workload.h"
#include "rollout/steps/steps.h"

namespace snp {
namespace {

// Returns false if the cluster does not allow it. That pod ends with its machine.
Result<bool> stopPod(Cluster& cluster, const PodName& pod) {
  const auto evicted = cluster.evict(pod, "", Look::ofAnyAge());
  if (evicted && evicted->kind == EvictionAnswer::Kind::started) return true;
  // No budget can be met without nodes.
  const auto deleted = cluster.deletePod(pod, Look::ofAnyAge());
  if (failedWith(deleted, ErrorKind::unavailable))
    return failWhile("cannot stop " + pod.key(), deleted.error());
  return deleted.has_value();
}

}  // namespace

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
  std::vector<std::optional<PodName>> stopping(pods.size());
  SNP_TRY(run.writeEach(pods.size(), [&](size_t index) -> Result<> {
    SNP_TRY(run.mayGoOn());
    SNP_LET(stops, stopPod(run.cluster(), pods[index]));
    if (stops) stopping[index] = pods[index];
    return {};
  }));
  return run.awaitAtMost(longestGrace + 10s, [&]() -> std::optional<Wait> {
    for (const auto& name : stopping) {
      if (!name) continue;
      const Pod* pod = lookUp(run.snapshot().pods, name->key());
      if (pod != nullptr && pod->uid == name->uid) return Wait{name->key() + " to stop"};
    }
    return std::nullopt;
  });
}

}  // namespace snp
