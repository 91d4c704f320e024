#include "plan/pools/node_readiness.h"

#include <algorithm>

#include "model/keys.h"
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
  int elsewhere = 0;
  int readyElsewhere = 0;
  for (const Pod* pod : pods) {
    if (nodes.contains(pod->node)) {
      if (!pod->terminating()) onNode[pod->node] = pod;
    } else if (const Node* node = lookUp(snapshot.nodes, pod->node); node != nullptr && node->ready) {
      ++elsewhere;
      readyElsewhere += pod->ready ? 1 : 0;
    }
  }
  // One that works nowhere else says nothing about these nodes.
  if (elsewhere > 0 && readyElsewhere == 0) return std::nullopt;
  if (pods.empty() && std::ranges::any_of(snapshot.nodes, [&](const auto& entry) {
        return !nodes.contains(entry.first) && shouldRunOn(*daemonSet.podSpec, entry.second);
      })) {
    return std::nullopt;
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

std::optional<std::string> whyNotFitForPods(const Snapshot& snapshot, const Names& nodes,
                                            const std::vector<Taint>& declared) {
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
      if (isStartUpTaint(taint, declared, established))
        return fmt::format("node {} to lose its taint {}", name, taint.text());
    }
  }
  const Table<Workload> workloads = groupWorkloads(snapshot);
  for (const auto& [uid, controller] : snapshot.controllers) {
    if (!controller.traits.perNode || controller.deleting) continue;
    const Workload* workload = lookUp(workloads, uid);
    if (auto lag = whyDaemonLags(snapshot, controller,
                                 workload != nullptr ? workload->pods : std::vector<const Pod*>{}, nodes)) {
      return lag;
    }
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

Names workersAmong(const Snapshot& snapshot, const Names& except) {
  Names workers;
  for (const auto& [name, node] : snapshot.nodes) {
    const bool controlPlane = std::ranges::any_of(node.taints, [](const Taint& taint) {
      return taint.key == "node-role.kubernetes.io/control-plane" ||
             taint.key == "node-role.kubernetes.io/master";
    });
    if (!except.contains(name) && !node.unschedulable && !controlPlane) workers.insert(name);
  }
  return workers;
}

}  // namespace snp
