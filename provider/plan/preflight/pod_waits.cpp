// What the run would wait for while pods move, as far as it shows beforehand.
#include <algorithm>

#include "base/text.h"
#include "plan/moving/pod_history.h"
#include "plan/moving/workload_facts.h"
#include "plan/preflight/analysis.h"

namespace snp::preflight {
namespace {

// Empty if it will.
std::string whyItMayNotEnd(const Analysis& analysis, const Workload& workload, const PlannedMove& planned) {
  const Pod& pod = *planned.pod;
  if (pod.spec->hasDeadline) return {};
  if (const auto& left = planned.method->protectedFor; left && !pod.spec->runsToCompletion)
    return *left < analysis.settings.timeout ? "" : "asks not to be disrupted for " + formatDuration(*left);
  if (!pod.spec->runsToCompletion) return "will not end by itself";
  if (isFailing(pod) && pod.restarts == 0) return fmt::format("cannot start ({})", pod.reason());
  return workload.traits.endsByItself ? "" : "belongs to no Job, and may never end";
}

void checkWait(Analysis& analysis, const MovingWorkload& entry, const PlannedMove& planned) {
  if (planned.move != Move::wait) return;
  const Workload& workload = *entry.workload;
  const Pod& pod = *planned.pod;
  const std::string timeout = formatDuration(analysis.settings.timeout);
  if (const auto& after = planned.method->evictAfter) {
    const bool tooLate = *after > analysis.settings.timeout;
    analysis.report(
        workload, tooLate ? Severity::warning : Severity::note, "waited-for",
        fmt::format("its pod {} is waited for, and evicted after {}", pod.name, formatDuration(*after)),
        tooLate ? fmt::format("Raise rollout.timeout, which is {}.", timeout) : "");
    return;
  }
  // The finding on its guard says how that one goes.
  if (planned.method->heldByBudget || entry.isGuardedByWebhook) return;
  const std::string doubt = whyItMayNotEnd(analysis, workload, planned);
  analysis.report(workload, doubt.empty() ? Severity::note : Severity::warning, "waited-for",
                  fmt::format("its pod {} is waited for{}; the rollout stops after {} without progress",
                              pod.name, doubt.empty() ? " until it ends" : ", but " + doubt, timeout),
                  fmt::format("To bound the wait, and cut its work short, {}.",
                              overrideHint(workload, "evictAfter: 30m")));
}

void checkStop(Analysis& analysis, const Workload& workload, const PlannedMove& planned) {
  if (!planned.needsEviction() && !planned.stopsFirst()) return;
  const Pod& pod = *planned.pod;
  const Duration timeout = analysis.settings.timeout;
  if (pod.spec->gracePeriod > timeout) {
    analysis.report(workload, Severity::warning, "long-grace",
                    fmt::format("a pod may take {} to stop, and the rollout stops after {} without progress",
                                formatDuration(pod.spec->gracePeriod), formatDuration(timeout)),
                    "Raise rollout.timeout if it needs that long.", "rollout.timeout");
  }
  if (pod.finalizers.empty() || workload.traits.endsByItself || isRunByOperator(workload)) return;
  analysis.report(workload, Severity::warning, "finalizer",
                  fmt::format("its pod {} goes only once the finalizer {} is removed", pod.name,
                              join(pod.finalizers, " and ")),
                  "Check that the controller which removes it runs.");
}

void checkStartTime(Analysis& analysis, const MovingWorkload& entry) {
  const auto times = startTimesOf(*entry.workload);
  const Duration limit = analysis.settings.readyTimeout;
  if (times.empty() || times.front() <= limit || !isReplaced(*entry.workload, entry.moves.front())) return;
  analysis.report(*entry.workload, Severity::warning, "slow-start",
                  fmt::format("its pods took {} or more to turn ready, and a replacement gets {}",
                              formatDuration(times.front()), formatDuration(limit)),
                  "Raise rollout.readyTimeout.", "rollout.readyTimeout");
}

void checkOrdinals(Analysis& analysis, const MovingWorkload& entry) {
  const Workload& workload = *entry.workload;
  if (workload.controller == nullptr || !workload.controller->ordered) return;
  int64_t highest = -1;
  for (const PlannedMove& planned : entry.moves) {
    if (planned.stopsFirst() && planned.pod->ready) highest = std::max(highest, planned.pod->ordinal());
  }
  for (const Pod* pod : workload.pods) {
    if (pod->ready || pod->withdrawn || pod->ordinal() >= highest) continue;
    analysis.report(
        workload, Severity::warning, "ordered-unready",
        fmt::format("its pod {} is not ready, and until it is, the StatefulSet starts no later pod again",
                    pod->name),
        "Mend that pod first.");
  }
}

// Such a volume is attached to one node, so no pod that mounts it starts elsewhere until all have left.
void checkSharedVolumes(Analysis& analysis) {
  Table<const Pod*> firstUser;
  for (const MovingWorkload& entry : analysis.moving) {
    for (const PlannedMove& planned : entry.moves) {
      const Pod& pod = *planned.pod;
      if (!pod.serving() || pod.spec->runsToCompletion || !isReplaced(*entry.workload, planned)) continue;
      for (const std::string& name : pod.claims) {
        const Claim* claim = lookUp(analysis.snapshot.claims, pod.ns + "/" + name);
        const Volume* volume = claim != nullptr ? lookUp(analysis.snapshot.volumes, claim->volume) : nullptr;
        if (volume == nullptr || volume->driver.empty() || !claim->singleNode) continue;
        const Pod* other = firstUser.try_emplace(claim->volume, &pod).first->second;
        if (other == &pod || other->node != pod.node) continue;
        analysis.report(
            *entry.workload, Severity::warning, "shared-volume",
            fmt::format("its pod {} shares the ReadWriteOnce volume {} with {}, so neither starts on "
                        "a new node while the other is on the old one",
                        pod.name, name, other->name),
            "Scale down until one pod mounts it, or use a ReadWriteMany volume.");
      }
    }
  }
}

void checkStuckPods(Analysis& analysis) {
  for (const auto& [uid, workload] : analysis.workloads) {
    if (workload.staysOnNode) continue;
    for (const Pod* pod : workload.pods) {
      if (!isStuckTerminating(*pod, analysis.input.now) || !analysis.input.leaving.contains(pod->node))
        continue;
      // On a node that is down, it goes with its machine.
      if (const Node* node = lookUp(analysis.snapshot.nodes, pod->node); node == nullptr || !node->ready)
        continue;
      const bool byFinalizer = !pod->finalizers.empty();
      analysis.report(
          workload, Severity::blocker, "stuck-terminating",
          fmt::format("its pod {} should have gone {} ago, and {} keeps it on node {}", pod->name,
                      formatDuration(analysis.input.now - pod->deletedAt.value_or(analysis.input.now)),
                      byFinalizer ? "the finalizer " + join(pod->finalizers, " and ") : "its kubelet",
                      pod->node),
          byFinalizer ? "Mend the controller that removes it."
                      : "Look at the kubelet's log for what it cannot stop or unmount.");
    }
  }
}

}  // namespace

void checkPodWaits(Analysis& analysis) {
  for (const MovingWorkload& entry : analysis.moving) {
    for (const PlannedMove& planned : entry.moves) {
      checkWait(analysis, entry, planned);
      checkStop(analysis, *entry.workload, planned);
    }
    checkStartTime(analysis, entry);
    checkOrdinals(analysis, entry);
  }
  checkSharedVolumes(analysis);
  checkStuckPods(analysis);
}

}  // namespace snp::preflight
