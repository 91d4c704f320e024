#include "plan/moving/rules.h"

#include <fmt/format.h>

#include <algorithm>

#include "model/keys.h"
#include "plan/moving/groups.h"
#include "plan/overrides.h"

namespace snp {

int surgeLimitOf(const Controller& controller) {
  return std::max(1, controller.maxSurge.roundedUp(controller.replicas));
}

bool isSurgeUsedUp(const Controller& controller, int attached, int surges, const Method& method) {
  const int extra = std::max(0, attached - controller.replicas) + surges;
  return extra >= surgeLimitOf(controller) && (!method.isForcedSurge() || surges > 0);
}

std::string whyNoRoomToSurge(const Quota* exhausted, const std::function<Fit()>& beside,
                             const std::function<Fit()>& instead) {
  if (exhausted != nullptr)
    return fmt::format("quota {}/{} has no room for it", exhausted->ns, exhausted->name);
  const Fit fit = beside();
  return !fit.fits() && instead().fits() ? "that pod " + fit.reason : "";
}

bool needsPlaceholder(const Workload& workload, const Pod& pod, const Method& method) {
  const bool isReplaced =
      !workload.bare && !pod.spec->runsToCompletion && !method.nodeBound && method.move != Move::leave;
  return isReplaced && pod.spec->tolerates({keys::unschedulable, "", "NoSchedule"});
}

std::vector<const Pod*> unreadyPodsBefore(const Workload& workload, int64_t ordinal) {
  if (workload.controller == nullptr || !workload.controller->ordered) return {};
  std::vector<const Pod*> pods = workload.pods;
  std::erase_if(pods,
                [&](const Pod* pod) { return pod->ready || pod->withdrawn || pod->ordinal() >= ordinal; });
  return pods;
}

std::optional<Finding> gapFinding(const Snapshot& snapshot, const NamespaceIndex& namespaces,
                                  const Workload& workload, int readyPods, const Pod& pod,
                                  const Method& method) {
  if (readyPods > 1 || hasStandIn(snapshot, namespaces, workload, pod)) return std::nullopt;
  if (method.gapIsUnavoidable) {
    return findingOn(workload, method.consent, codes::addOnRestart,
                     "it restarts. The cluster comes with one replica of it, which serves no requests", "");
  }
  return findingOn(workload, method.consent, codes::gap,
                   "its only ready pod must stop before its replacement starts",
                   "Run a second replica if it can have one.");
}

}  // namespace snp
