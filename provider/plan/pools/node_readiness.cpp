#include "plan/pools/node_readiness.h"

#include <algorithm>

#include "model/keys.h"
#include "plan/overrides.h"
#include "plan/workload.h"

namespace snp {
namespace {

// Any other taint that nobody declared and no established node has was put there by something that starts up.
bool isStartUpTaint(const Taint& taint, const std::vector<Taint>& declared, const Names& established) {
  if (!taint.keepsPodsOff() || taint.key == keys::unschedulable) return false;
  return namesStartUp(taint) ||
         (std::ranges::find(declared, taint) == declared.end() && !established.contains(taint.key));
}

std::optional<std::string> whyDaemonLags(const Snapshot& snapshot, const Controller& daemonSet,
                                         const std::vector<const Pod*>& pods, const Names& nodes) {
  Table<const Pod*> onNode;
  for (const Pod* pod : pods) {
    if (!pod->terminating()) onNode[pod->node] = pod;
  }
  for (const auto& name : nodes) {
    if (!shouldRunOn(*daemonSet.podSpec, snapshot.nodes.at(name))) continue;
    const Pod* const* pod = lookUp(onNode, name);
    if (pod == nullptr)
      return fmt::format("DaemonSet {}/{} to start a pod on node {}", daemonSet.ns, daemonSet.name, name);
    if (!(*pod)->ready) {
      return fmt::format("{} to be Ready on node {}{}", (*pod)->key(), name,
                         (*pod)->problem.empty() ? "" : fmt::format(" ({})", (*pod)->problem));
    }
  }
  return std::nullopt;
}

}  // namespace

bool namesStartUp(const Taint& taint) {
  return taint.key.find("not-ready") != std::string::npos || taint.key.ends_with("uninitialized") ||
         taint.key.ends_with("unregistered") || taint.key.ends_with("network-unavailable");
}

bool shouldRunOn(const PodSpec& spec, const Node& node) {
  return spec.selects(node) && std::ranges::all_of(node.taints, [&](const Taint& taint) {
           return !taint.keepsPodsOff() || spec.tolerates(taint);
         });
}

bool isAwaited(const Snapshot& snapshot, const Controller& daemonSet, const std::vector<const Pod*>& pods,
               const Names& nodes, const Handover& handover) {
  if (daemonSet.deleting || allows(consentFor(handover.settings, daemonSet), codes::stuckUpdate))
    return false;
  Names due;  // the other nodes on which it should be ready
  for (const auto& [name, node] : snapshot.nodes) {
    if (!nodes.contains(name) && node.ready && shouldRunOn(*daemonSet.podSpec, node)) due.insert(name);
  }
  // The nodes that are replaced tell most, since another pool may have hardware that they lack.
  const auto isOfOtherPool = [&](const std::string& name) { return !handover.former.contains(name); };
  if (!std::ranges::all_of(due, isOfOtherPool)) std::erase_if(due, isOfOtherPool);
  const auto readyOnDueNode = [&](const Pod* pod) { return pod->ready && due.contains(pod->node); };
  return due.empty() || std::ranges::any_of(pods, readyOnDueNode);
}

std::optional<std::string> whyNotFitForPods(const Snapshot& snapshot, const Names& nodes,
                                            const Handover& handover) {
  Names established;
  for (const auto& [name, node] : snapshot.nodes) {
    if (nodes.contains(name)) continue;
    for (const auto& taint : node.taints) established.insert(taint.key);
  }
  for (const auto& name : nodes) {
    const Node& node = snapshot.nodes.at(name);
    if (!node.ready) {
      return fmt::format("node {} to be Ready{}", name,
                         node.problem.empty() ? "" : fmt::format(" ({})", node.problem));
    }
    for (const auto& taint : node.taints) {
      if (isStartUpTaint(taint, handover.declared, established))
        return fmt::format("node {} to lose its taint {}", name, taint.text());
    }
  }
  const Table<Workload> workloads = groupWorkloads(snapshot);
  for (const auto& [uid, controller] : snapshot.controllers) {
    if (!controller.traits.perNode) continue;
    const Workload* workload = lookUp(workloads, uid);
    const auto pods = workload != nullptr ? workload->pods : std::vector<const Pod*>{};
    if (!isAwaited(snapshot, controller, pods, nodes, handover)) continue;
    if (auto lag = whyDaemonLags(snapshot, controller, pods, nodes)) return lag;
  }
  return std::nullopt;
}

bool isStarting(const Node& node) {
  return !node.ready || std::ranges::any_of(node.taints, namesStartUp);
}

bool isDown(const Node& node, WallTime now) {
  constexpr Duration longestStart = 10min;
  return !node.ready && (node.silent || now - node.createdAt > longestStart);
}

bool isControlPlane(const Node& node) {
  return std::ranges::any_of(node.taints, [](const Taint& taint) {
    return taint.key == "node-role.kubernetes.io/control-plane" ||
           taint.key == "node-role.kubernetes.io/master";
  });
}

Names workersAmong(const Snapshot& snapshot, const Names& except) {
  Names workers;
  for (const auto& [name, node] : snapshot.nodes) {
    if (!except.contains(name) && !node.unschedulable && !isControlPlane(node)) workers.insert(name);
  }
  return workers;
}

}  // namespace snp
