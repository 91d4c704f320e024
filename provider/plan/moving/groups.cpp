#include "plan/moving/groups.h"

#include <algorithm>

#include "addons/add_on.h"
#include "plan/method/workload_facts.h"
#include "plan/moving/stored_baselines.h"

namespace snp {
namespace {

// Tells whether pods with some labels are in a group with one pod.
class Peers {
 public:
  Peers(const NamespaceIndex& namespaces, const Pod& pod)
      : budgets_(namespaces.budgetsOf(pod)), services_(namespaces.servicesOf(pod)) {}

  bool none() const { return budgets_.empty() && services_.empty(); }
  const std::vector<const Service*>& services() const { return services_; }

  bool include(const Labels& labels) const {
    const auto byBudget = [&](const Budget* budget) {
      return budget->selector && budget->selector->matches(labels);
    };
    const auto byService = [&](const Service* service) {
      return std::ranges::includes(labels, service->selector);
    };
    return std::ranges::any_of(budgets_, byBudget) || std::ranges::any_of(services_, byService);
  }

 private:
  std::vector<const Budget*> budgets_;
  std::vector<const Service*> services_;
};

// Those that neither a budget nor a Service makes. `annotations` are those of a pod with these labels.
std::vector<std::string> operatorsGroupsOf(const Workload& workload, const Labels& labels,
                                           const Labels& annotations) {
  std::vector<std::string> groups;
  if (workload.controller != nullptr && workload.controller->owner) {
    const OwnerReference& owner = *workload.controller->owner;
    groups.push_back(fmt::format("{} {}/{}", owner.kind, workload.ns, owner.name));
  } else if (workload.controller == nullptr && isRunByOperator(workload)) {
    groups.push_back(fmt::format("{} {}", workload.kind, workload.key()));
  }
  if (const std::string budget = addons::budgetOf(labels, annotations); !budget.empty())
    groups.push_back(fmt::format("{} in {}", budget, workload.ns));
  return groups;
}

std::string rolloutThatMovesFirst(const DrainView& view, const Pod& pod) {
  const NodeIndex::Entry& host = view.nodes[pod.node];
  const bool goesFirst = host.marks.leaving && view.otherRollouts.goesFirst(markedBy(*host.node));
  return goesFirst ? markedBy(*host.node) : "";
}

bool lacksPodMovedByOthers(const DrainView& view, const std::string& uid) {
  const auto baseline = baselineOfOtherRollouts(view, uid);
  const Workload* workload = lookUp(view.index.workloads(), uid);
  const auto ready = workload != nullptr ? std::ranges::count_if(workload->pods, &Pod::serving) : 0;
  const Controller* controller = lookUp(view.snapshot.controllers, uid);
  return baseline &&
         ready < std::min(baseline->ready, controller != nullptr ? controller->replicas : baseline->ready);
}

}  // namespace

std::vector<std::string> groupsOf(const NamespaceIndex& namespaces, const Workload& workload,
                                  const Pod& pod) {
  std::vector<std::string> groups = operatorsGroupsOf(workload, pod.labels, pod.annotations);
  for (const Budget* budget : namespaces.budgetsOf(pod)) groups.push_back("budget " + budget->key());
  for (const Service* service : namespaces.servicesOf(pod)) groups.push_back("Service " + service->key());
  return groups;
}

std::string shortLock(const std::string& group) {
  return "short " + group;
}

std::string movingLock(const std::string& group) {
  return "moving " + group;
}

bool hasStandIn(const Snapshot& snapshot, const NamespaceIndex& namespaces, const Workload& workload,
                const Pod& pod) {
  const Peers peers(namespaces, pod);
  if (peers.none()) return false;
  // One budget can cover a whole namespace, so each Service that takes requests needs another pod of its own.
  std::vector<const Service*> needy = peers.services();
  std::erase_if(needy, [](const Service* service) { return service->headless; });
  for (const auto& [key, other] : inNamespace(snapshot.pods, pod.ns)) {
    const bool perNode = other.controller && other.controller->traits.perNode;
    if (!other.serving() || perNode || other.spec->runsToCompletion || !peers.include(other.labels) ||
        std::ranges::count(workload.pods, &other) > 0)
      continue;
    std::erase_if(needy, [&, &other = other](const Service* service) { return selects(*service, other); });
    if (needy.empty()) return true;
  }
  return false;
}

std::string rolloutMovingGroupOf(const DrainView& view, const Workload& workload, const Pod& pod) {
  if (view.otherRollouts.lineages().empty()) return {};
  const Peers peers(view.chooser.namespaces(), pod);
  const auto ownGroups = operatorsGroupsOf(workload, pod.labels, pod.annotations);
  if (peers.none() && ownGroups.empty()) return {};
  const auto isInGroup = [&](const Workload& other, const Labels& labels, const Labels& annotations) {
    if (peers.include(labels)) return true;
    if (ownGroups.empty()) return false;
    const auto groups = operatorsGroupsOf(other, labels, annotations);
    return std::ranges::find_first_of(groups, ownGroups) != groups.end();
  };
  const std::string& anyRollout = *view.otherRollouts.lineages().begin();
  for (const auto& uid : view.index.workloadsIn(pod.ns)) {
    const Workload& other = view.index.workloads().at(uid);
    if (uid == workload.uid || other.staysOnNode ||
        !isInGroup(other, other.pods.front()->labels, other.pods.front()->annotations))
      continue;
    if (lacksPodMovedByOthers(view, uid)) return anyRollout;
    for (const Pod* peer : other.pods) {
      std::string rollout = rolloutThatMovesFirst(view, *peer);
      if (!rollout.empty() && view.chooser.choose(other, *peer).move == Move::evict) return rollout;
    }
  }
  // A workload whose only pod has just gone is in no index.
  for (const auto& [uid, controller] : view.snapshot.controllers) {
    if (uid != workload.uid && controller.ns == pod.ns &&
        isInGroup(Workload::ledBy(controller), controller.podLabels, {}) && lacksPodMovedByOthers(view, uid))
      return anyRollout;
  }
  return {};
}

}  // namespace snp
