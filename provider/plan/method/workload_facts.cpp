#include "plan/method/workload_facts.h"

#include <algorithm>

#include "addons/add_on.h"
#include "base/text.h"
#include "model/keys.h"
#include "plan/data_folders.h"

namespace snp {
namespace {

std::string onlyValueOf(const Selector& selector, std::string_view key) {
  for (const Requirement& required : selector.requirements) {
    if (required.key == key && required.op == Requirement::Operator::in && required.values.size() == 1)
      return required.values.front();
  }
  return {};
}

// The name or host name of the one node that the spec allows. Empty if it allows several.
std::string pinnedNodeOf(const PodSpec& spec) {
  if (const std::string& host = valueOf(spec.nodeSelector, keys::hostname); !host.empty()) return host;
  if (spec.nodeAffinity.size() != 1) return {};
  const NodeTerm& term = spec.nodeAffinity.front();
  const std::string name = onlyValueOf(term.fields, "metadata.name");
  return name.empty() ? onlyValueOf(term.labels, keys::hostname) : name;
}

std::string ownerUidOf(const Controller& controller) {
  return controller.owner ? controller.owner->uid : "";
}

bool hasSiblingOnAnotherNode(const Snapshot& snapshot, const Controller& controller,
                             const std::string& node) {
  return std::ranges::any_of(snapshot.controllers, [&](const auto& entry) {
    const Controller& other = entry.second;
    if (other.ns != controller.ns || !other.podSpec || ownerUidOf(other) != ownerUidOf(controller))
      return false;
    const std::string otherNode = pinnedNodeOf(*other.podSpec);
    return !otherNode.empty() && otherNode != node;
  });
}

// People pin a Deployment too, and then mean it to go on running. So it takes two of three signs.
bool isOneOfEachNode(const Snapshot& snapshot, const Controller& controller, const std::string& node) {
  const bool namesNode =
      controller.name.ends_with(node) ||
      std::ranges::any_of(controller.podLabels, [&](const auto& label) { return label.second == node; });
  if (controller.owner && namesNode) return true;
  return (controller.owner || namesNode) && hasSiblingOnAnotherNode(snapshot, controller, node);
}

// A label that is in no template was set while the pod ran, as when a database elects its primary.
bool selectsByRole(const Budget& budget, const Workload& workload, const Pod& pod) {
  const Controller* controller = workload.controller;
  if (controller == nullptr || !controller->podSpec || !budget.selector) return false;
  Labels fixed = pod.labels;
  std::erase_if(fixed, [&](const auto& label) {
    const std::string& key = label.first;
    const bool setByController =
        key.ends_with("-hash") || key.find(".kubernetes.io/pod-") != std::string::npos;
    return !setByController && valueOf(controller->podLabels, key) != label.second;
  });
  return !budget.selector->matches(fixed);
}

}  // namespace

bool isRunByOperator(const Workload& workload) {
  if (workload.controller != nullptr) return workload.controller->owner.has_value();
  return !workload.bare && !workload.traits.endsByItself;
}

bool isKeptByOperator(const Budget& budget, const Workload& workload, const Pod& pod) {
  return budget.operatorOwned || isRunByOperator(workload) || selectsByRole(budget, workload, pod);
}

bool servesItsNode(const Snapshot& snapshot, const Workload& workload, const Pod& pod) {
  const Controller* controller = workload.controller;
  if (controller == nullptr) return !pinnedNodeOf(*pod.spec).empty();
  const std::string node = controller->podSpec ? pinnedNodeOf(*controller->podSpec) : "";
  // A storage cluster pins its members to their disks in the same way.
  const bool holdsData = !node.empty() && (!pod.claims.empty() || dataFolderOf(workload, pod) != nullptr);
  return !node.empty() && workload.canSurge() && controller->replicas <= 1 && !holdsData &&
         isOneOfEachNode(snapshot, *controller, node);
}

bool isStateless(const Workload& workload, const Pod& pod) {
  return workload.canSurge() && !workload.controller->recreate && !isRunByOperator(workload) &&
         pod.claims.empty() && dataFolderOf(workload, pod) == nullptr;
}

bool isAddOn(const Pod& pod) {
  static const Names namespaces{"kube-system", "calico-system", "calico-apiserver", "tigera-operator",
                                "gmp-system"};
  return namespaces.contains(pod.ns) || pod.ns.starts_with("openshift-") || pod.ns.starts_with("gke-");
}

std::string nextRevisionOf(const Workload& workload, const Pod& pod) {
  const Controller* controller = workload.controller;
  if (controller == nullptr || !pod.labels.contains(keys::revisionHash)) return {};
  const std::string& next =
      pod.ordinal() < controller->partition ? controller->currentRevision : controller->updateRevision;
  return next == valueOf(pod.labels, keys::revisionHash) ? "" : next;
}

bool isRevisionProven(const Workload& workload, const std::string& revision) {
  bool anyPodHasIt = false;
  for (const Pod* pod : workload.pods) {
    if (pod->terminating() || valueOf(pod->labels, keys::revisionHash) != revision) continue;
    if (pod->ready || pod->withdrawn) return true;
    anyPodHasIt = true;
  }
  return !anyPodHasIt && revision == workload.controller->currentRevision;
}

std::vector<Duration> startTimesOf(const Workload& workload) {
  // A pod that turned ready later than this has lapsed meanwhile.
  constexpr Duration longestStart = 1h;
  std::vector<Duration> times;
  for (const Pod* pod : workload.pods) {
    if (!pod->ready || pod->restarts > 0 || !pod->readySince || !pod->startedAt) continue;
    const Duration time = pod->containersReadySince.value_or(*pod->readySince) - *pod->startedAt;
    if (time >= 0s && time <= longestStart) times.push_back(time);
  }
  std::ranges::sort(times);
  return times;
}

Duration timeToTurnReady(const Workload& workload, Duration readyTimeout) {
  constexpr Duration usualStart = 1min;
  const auto times = startTimesOf(workload);
  return std::min(std::max(usualStart, times.empty() ? 0s : 2 * times.back()), readyTimeout);
}

std::optional<Duration> crashLoopSuspectedFor(const Pod& pod, WallTime now) {
  // A crash loop backs off for five minutes at most.
  const Duration left = pod.restarts >= 2 && pod.lastExitAt ? *pod.lastExitAt + 10min - now : 0s;
  return left > 0s ? std::optional(left) : std::nullopt;
}

bool isStuckTerminating(const Pod& pod, WallTime now) {
  return pod.deletedAt && now >= *pod.deletedAt + stuckTerminatingAfter;
}

bool isFailing(const Pod& pod) {
  const std::string reason = pod.reason();
  return !pod.ready && (pod.restarts > 0 || reason == "Unschedulable" || reason.ends_with("BackOff") ||
                        reason.find("Err") != std::string::npos);
}

bool cannotDoItsWork(const Pod& pod) {
  constexpr int crashLoopRestarts = 3;
  if (pod.ready || pod.anyContainerRuns) return false;
  if (pod.phase == PodPhase::pending) return isFailing(pod);
  return pod.reason() == "CrashLoopBackOff" && pod.restarts >= crashLoopRestarts;
}

bool isStockSingleton(const Workload& workload, const Pod& pod) {
  if (!workload.canSurge() || !pod.claims.empty()) return false;
  const bool isOfSystem = workload.ns == "kube-system" && pod.spec->priorityClass.starts_with("system-");
  return (isOfSystem && workload.controller->recreate) || addons::roleOf(pod) == addons::Role::mayPause;
}

}  // namespace snp
