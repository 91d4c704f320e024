#include "plan/removal/last_nodes.h"

#include <algorithm>

#include "base/text.h"
#include "plan/method/workload_facts.h"
#include "plan/node_marks.h"
#include "plan/pools/node_readiness.h"
#include "plan/removal/daemon_pods.h"
#include "plan/workload.h"

namespace snp {
namespace {

// Long enough for a reboot.
constexpr Duration cordonPatience = 2min;

// A failed pool takes no write, so it cannot say that it is to be deleted.
bool isGoing(const Pool& pool) {
  return pool.marks.deleting || pool.state == PoolState::deleting || pool.state == PoolState::failed;
}

bool isDeletingItsPools(const std::string& lineage, const Snapshot& snapshot, const Inventory& inventory) {
  if (!isPoolLineage(lineage)) return false;
  bool hasPools = false;
  for (const Pool& pool : inventory.allPools) {
    if (pool.marks.lineage != lineage) continue;
    if (!isGoing(pool)) return false;
    hasPools = true;
  }
  // With no pool it is either about to create its first, or has just deleted its last.
  return hasPools || std::ranges::any_of(snapshot.nodes, [&](const auto& entry) {
           return markedBy(entry.second) == lineage;
         });
}

}  // namespace

Names remainingWorkers(const Snapshot& snapshot, const Inventory& inventory, const OtherRollouts& others) {
  Names going = inventory.nodesOfAllBut("", snapshot);
  going.insert(others.nodes().begin(), others.nodes().end());
  return workersAmong(snapshot, going);
}

std::optional<Wait> whyNodesMayCome(const Snapshot& snapshot, const Inventory& inventory,
                                    const OtherRollouts& others, const RolloutSettings& settings) {
  for (const auto& lineage : others.lineages()) {
    if (isDeletingItsPools(lineage, snapshot, inventory)) continue;
    return Wait{fmt::format("another pool's rollout ({}) to bring its new nodes", lineage), "", 0s,
                settings.readyTimeout};
  }
  const Names own = inventory.nodesOfAllBut("", snapshot);
  for (const auto& [name, node] : snapshot.nodes) {
    const bool isLeaving = own.contains(name) || others.nodes().contains(name) || NodeMarks::of(node).leaving;
    if (isLeaving || !node.unschedulable || isControlPlane(node)) continue;
    return Wait{fmt::format("node {} to be uncordoned, since no other can take the pods", name),
                "Uncordon it, or delete that node first.", 0s,
                std::min(cordonPatience, settings.readyTimeout)};
  }
  for (const Pool& pool : inventory.allPools) {
    const bool unfinished =
        !pool.marks.lineage.empty() && pool.marks.stage != Stage::finished && pool.size > 0;
    if (!unfinished || isGoing(pool) || inventory.find(pool.id) != nullptr) continue;
    // Its own delete, or the run that finishes it, may be just about to begin.
    constexpr Duration patience = 15s;
    return Wait{fmt::format("pool {}, whose rollout is unfinished, to have a schedulable node", pool.name),
                "Finish or undo that rollout first, or delete that pool too.", 0s, patience};
  }
  return std::nullopt;
}

Names workloadsThatNeed(const Snapshot& snapshot, const Names& nodes) {
  Names moved;
  for (const auto& name : nodes) {
    for (const auto& [uid, baseline] : NodeMarks::of(snapshot.nodes.at(name)).baselines) moved.insert(uid);
  }
  Names names;
  for (const auto& [uid, workload] : groupWorkloads(snapshot)) {
    const Controller* controller = workload.controller;
    // The garbage collector has yet to reach the pods of a controller that has been deleted.
    const bool isDeleted = controller != nullptr ? controller->deleting : workload.traits.builtIn;
    if (workload.staysOnNode || isDeleted) continue;
    const bool hasLeftThem = moved.contains(uid);
    for (const Pod* pod : workload.pods) {
      const bool needsThem = nodes.contains(pod->node) || (hasLeftThem && pod->node.empty());
      if (needsThem && !pod->terminating() && !isAddOn(*pod)) names.insert(workload.key());
    }
  }
  return names;
}

std::optional<Finding> lastWorkloadsFinding(const Snapshot& snapshot, const Names& nodes, OnDelete onDelete) {
  const Names workloads = workloadsThatNeed(snapshot, nodes);
  if (workloads.empty()) return std::nullopt;
  return Finding{.code = codes::lastWorkloads,
                 .subject = listSome({workloads.begin(), workloads.end()}),
                 .cause = "no node would remain, so every pod would stop",
                 .wayOn =
                     "Add another pool first, or delete the workloads first. A renamed pool needs a `moved` "
                     "block or an alias.",
                 .input = "onDelete",
                 .consent = {.lastWorkloads = onDelete != OnDelete::drain}};
}

bool runWorkloads(const Snapshot& snapshot, const Names& nodes) {
  return std::ranges::any_of(groupWorkloads(snapshot), [&](const auto& entry) {
    const Workload& workload = entry.second;
    return !workload.staysOnNode &&
           std::ranges::any_of(workload.pods, [&](const Pod* pod) { return nodes.contains(pod->node); });
  });
}

bool workloadsRelyOn(const Snapshot& snapshot, const Names& nodes) {
  const auto hasHadPodsMoved = [&](const std::string& name) {
    return !NodeMarks::of(snapshot.nodes.at(name)).baselines.empty();
  };
  return std::ranges::any_of(nodes, hasHadPodsMoved) || runWorkloads(snapshot, nodes) ||
         daemonPodsTakeRequests(snapshot, nodes);
}

}  // namespace snp
