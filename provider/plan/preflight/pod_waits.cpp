// What the run would wait for while pods move, as far as it shows beforehand.
#include <algorithm>

#include "base/text.h"
#include "plan/method/workload_facts.h"
#include "plan/moving/rules.h"
#include "plan/preflight/analysis.h"

namespace snp::preflight {
namespace {

struct Outlook {
  FindingCode code;
  std::string text;  // follows "its pod x is waited for"
};

// Whether a pod will end is told by its spec and by what it has been doing.
Outlook outlookOf(const Analysis& analysis, const Workload& workload, const PlannedMove& planned) {
  const Pod& pod = *planned.pod;
  const Method& method = *planned.method;
  const Duration timeout = analysis.settings.timeout;
  if (method.evictAfter && *method.evictAfter <= timeout)
    return {codes::waitedFor, ", and evicted after " + formatDuration(*method.evictAfter)};
  if (pod.spec->hasDeadline ||
      (method.protectedFor && *method.protectedFor < timeout && !pod.spec->runsToCompletion))
    return {codes::waitedFor, " until it ends"};
  if (method.chosenByUser) return {codes::mayNotEnd, ", but may not end by itself"};
  if (pod.onlyProxiesRun) return {codes::neverEnds, ", but its work is done, and a sidecar keeps it running"};
  if (!pod.spec->runsToCompletion && (workload.controller != nullptr || workload.bare))
    return {codes::neverEnds, ", but asks not to be disrupted, and will not end by itself"};
  const Duration age = analysis.input.now - pod.startedAt.value_or(analysis.input.now);
  const bool isJob = workload.traits.endsByItself;
  if (age > timeout) {
    return {isJob ? codes::mayNotEnd : codes::neverEnds,
            fmt::format(", but has run for {} already",
                        formatDuration(std::chrono::floor<std::chrono::seconds>(age)))};
  }
  if (isJob) return {codes::waitedFor, " until it ends"};
  return {codes::mayNotEnd, ", but belongs to no Job, and may never end"};
}

void checkWait(Analysis& analysis, const MovingWorkload& entry, const PlannedMove& planned) {
  if (planned.move != Move::wait) return;
  const Workload& workload = *entry.workload;
  // The finding on its guard says how that one goes.
  if (!planned.method->evictAfter && (planned.method->heldByBudget || entry.isGuardedByWebhook)) return;
  const auto [code, text] = outlookOf(analysis, workload, planned);
  const std::string wayOn = fmt::format(
      "The rollout stops after {} without progress. Let the pod end first, raise rollout.timeout, or set "
      "evictAfter.",
      formatDuration(analysis.settings.timeout));
  Finding finding =
      findingOn(workload, {}, code, fmt::format("its pod {} is waited for{}", planned.pod->name, text),
                code == codes::waitedFor ? "" : wayOn);
  analysis.report(workload, offering(std::move(finding), workload, {.evictAfter = 0s}));
}

void checkStop(Analysis& analysis, const MovingWorkload& entry, const PlannedMove& planned) {
  if (!planned.isStopped()) return;
  const Workload& workload = *entry.workload;
  const Pod& pod = *planned.pod;
  const Duration timeout = analysis.settings.timeout;
  if (pod.spec->gracePeriod > timeout) {
    analysis.report(entry, codes::longGrace,
                    fmt::format("a pod may take {} to stop, and the rollout stops after {} without progress",
                                formatDuration(pod.spec->gracePeriod), formatDuration(timeout)),
                    "Raise rollout.timeout if it needs that long.", "rollout.timeout");
  }
  if (pod.hasEvictionResponders) {
    analysis.report(
        entry, codes::evictionResponders,
        fmt::format("its pod {} names evictionResponders, which the Eviction API does not ask", pod.name),
        "If it needs them, move it before the rollout.");
  }
  if (pod.finalizers.empty() || workload.traits.endsByItself || isRunByOperator(workload)) return;
  analysis.report(entry, codes::finalizer,
                  fmt::format("its pod {} goes only once the finalizer {} is removed", pod.name,
                              join(pod.finalizers, " and ")),
                  "Check that the controller which removes it runs.");
}

void checkStartTime(Analysis& analysis, const MovingWorkload& entry) {
  const auto times = startTimesOf(*entry.workload);
  const Duration limit = analysis.settings.readyTimeout;
  if (analysis.underWay || times.empty() || times.front() <= limit ||
      !isReplaced(*entry.workload, entry.moves.front()))
    return;
  analysis.report(entry, codes::slowStart,
                  fmt::format("its pods took {} or more to turn ready, and a replacement gets {}",
                              formatDuration(times.front()), formatDuration(limit)),
                  "Raise rollout.readyTimeout.", "rollout.readyTimeout");
}

void checkOrdinals(Analysis& analysis, const MovingWorkload& entry) {
  int64_t highest = -1;
  for (const PlannedMove& planned : entry.moves) {
    if (planned.stopsFirst() && planned.pod->ready) highest = std::max(highest, planned.pod->ordinal());
  }
  for (const Pod* pod : unreadyPodsBefore(*entry.workload, highest)) {
    analysis.report(
        entry, analysis.isStuck(*pod) ? codes::orderedUnready : codes::waitsForPod,
        fmt::format("its pod {} is not ready, and until it is, the StatefulSet starts no later pod again",
                    pod->name),
        "Fix that pod first.");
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
        Finding finding = findingOn(
            *entry.workload, {}, codes::sharedVolume,
            fmt::format("its pod {} shares the ReadWriteOnce volume {} with {}, so neither starts on "
                        "a new node while the other is on the old one",
                        pod.name, name, other->name),
            "Scale down until one pod mounts it, or use a ReadWriteMany volume.");
        analysis.report(*entry.workload, std::move(finding));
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
      if (overrideFor(analysis.settings, workload, *pod).move == Move::leave) continue;
      const bool byFinalizer = !pod->finalizers.empty();
      analysis.report(
          workload,
          findingOn(
              workload, {}, codes::stuckTerminating,
              fmt::format("its pod {} should have gone {} ago, and {} keeps it on node {}", pod->name,
                          formatDuration(analysis.input.now - pod->deletedAt.value_or(analysis.input.now)),
                          byFinalizer ? "the finalizer " + join(pod->finalizers, " and ") : "its kubelet",
                          pod->node),
              byFinalizer ? "Fix the controller that removes it."
                          : "Look at the kubelet's log for what it cannot stop or unmount."));
    }
  }
}

}  // namespace

void checkPodWaits(Analysis& analysis) {
  for (const MovingWorkload& entry : analysis.moving) {
    for (const PlannedMove& planned : entry.moves) {
      checkWait(analysis, entry, planned);
      checkStop(analysis, entry, planned);
    }
    checkStartTime(analysis, entry);
    checkOrdinals(analysis, entry);
  }
  checkSharedVolumes(analysis);
  checkStuckPods(analysis);
}

}  // namespace snp::preflight
