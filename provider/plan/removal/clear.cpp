#include "plan/removal/clear.h"

#include <algorithm>

#include "base/text.h"
#include "model/offers.h"
#include "plan/removal/attached_volumes.h"
#include "plan/removal/copies.h"
#include "plan/removal/last_nodes.h"

namespace snp {
namespace {

Wait lasting(std::string text, std::string wayOn) {
  return {std::move(text), std::move(wayOn), 0s, 0s};
}

// The conditions for one set of machines to go. Each says what stands in the way, if anything does.
class Conditions {
 public:
  Conditions(const FreshView& view, const PoolWithMachines& own, const std::vector<Machine>& machines)
      : view_(view),
        snapshot_(view.snapshot),
        own_(own),
        machines_(machines),
        nodes_(nodesOf(snapshot_, machines)) {}

  std::optional<Wait> isSameCluster() const {
    const auto& pools = view_.inventory.ownPools;
    const bool anyNode =
        std::ranges::any_of(pools, [&](const auto& pool) { return !pool.allNodes(snapshot_).empty(); });
    if (!view_.userKubeconfig || anyNode || !own_.isAbsentFrom(snapshot_)) return std::nullopt;
    return lasting(
        fmt::format("a machine of pool {} to be a node of the cluster that the kubeconfig leads to",
                    own_.pool.name),
        "Check the kubeconfig and its current context.");
  }

  // A label proves nothing to be ours, but it is reason enough to doubt that a machine has no node.
  std::optional<Wait> eachMachineIsAccountedFor() const {
    // A pool takes along even the machines that the cloud has failed to list.
    const bool allGo = machines_.size() == own_.machines.size();
    if (nodes_.size() == machines_.size() && !allGo) return std::nullopt;
    for (const Machine& machine : notJoined(snapshot_, machines_)) {
      if (view_.bootingMachines.contains(machine.id))
        return Wait{fmt::format("machine {}, which pool {} has just added, to join the cluster", machine.id,
                                own_.pool.name)};
    }
    const Names known = own_.allNodes(snapshot_);
    for (const auto& [name, node] : snapshot_.nodes) {
      const bool labelled =
          !own_.pool.nodeLabels.empty() && std::ranges::includes(node.labels, own_.pool.nodeLabels);
      if (!labelled || known.contains(name) || !node.ready || !runWorkloads(snapshot_, {name})) continue;
      return Wait{
          fmt::format("node {}, which has the labels of pool {}, to be matched to one of its machines", name,
                      own_.pool.name),
          "Check the kubeconfig, and the node's spec.providerID.", 0s, view_.settings.readyTimeout};
    }
    return std::nullopt;
  }

  std::optional<Wait> nodesAreCordoned() const {
    for (const auto& name : nodes_) {
      if (!snapshot_.nodes.at(name).unschedulable) return Wait{fmt::format("node {} to be cordoned", name)};
    }
    return std::nullopt;
  }

  std::optional<Wait> nodesHoldNoData() const {
    const Findings losses = checkLocalData(snapshot_, view_.settings, dataCheck());
    if (losses.empty()) return std::nullopt;
    const Finding& first = losses.front();
    return lasting(fmt::format("the data of {} to be safe: {}", first.subject, first.cause), adviceOf(first));
  }

  std::optional<Wait> copiesAreOnOtherNodes() const {
    return awaitCopies(snapshot_, view_.settings, dataCheck());
  }

  std::optional<Wait> nodesAreEmpty() const {
    const MethodChooser chooser(snapshot_, view_.settings, {}, view_.now);
    for (const auto& [uid, workload] : groupWorkloads(snapshot_)) {
      for (const Pod* pod : workload.pods) {
        if (workload.staysOnNode || !nodes_.contains(pod->node) ||
            view_.drain->podsThatStay.contains(pod->uid))
          continue;
        // No pod finishes stopping on a node that is down.
        const bool cannotStop = pod->terminating() && !snapshot_.nodes.at(pod->node).ready;
        const Method method = chooser.choose(workload, *pod);
        const bool mayRemain = cannotStop || (method.move == Move::leave && !method.blocker);
        if (!mayRemain) return Wait{fmt::format("{} to leave node {}", pod->key(), pod->node)};
      }
    }
    return std::nullopt;
  }

  std::optional<Wait> volumesAreDetached() const {
    const auto volume = whyVolumesRemain(snapshot_, nodes_);
    return volume ? std::optional(Wait{*volume, "Check the volume's CSI driver."}) : std::nullopt;
  }

  std::optional<Wait> workloadsAreReadyOnLiveNodes() const {
    for (const MovedWorkload& workload : view_.drain->workloads) {
      const auto ready = std::ranges::count_if(workload.pods, [&](const Pod* pod) {
        return pod->serving() && !nodes_.contains(pod->node) && view_.drain->aliveNodes.contains(pod->node);
      });
      if (ready >= workload.readyPodsOwed) continue;
      return Wait{fmt::format("{} to have {} on nodes that are alive; it has {}", workload.key,
                              counted(workload.readyPodsOwed, "ready pod"), ready)};
    }
    return std::nullopt;
  }

  std::optional<Wait> noNodeWillRemain() const {
    if (!workloadsRelyOn(snapshot_, nodes_)) return std::nullopt;
    const Names remaining = remainingWorkers(snapshot_, view_.inventory, *view_.others);
    if (!remaining.empty())
      return Wait{fmt::format("the pods to move, since node {} can take them", *remaining.begin())};
    return whyNodesMayCome(snapshot_, view_.inventory, *view_.others, view_.settings);
  }

  std::optional<Wait> workloadsMayStop() const {
    const auto finding = lastWorkloadsFinding(snapshot_, nodes_, view_.onDelete);
    if (!finding || !finding->blocks()) return std::nullopt;
    return Wait{fmt::format("{} to have another node", finding->subject), finding->wayOn};
  }

 private:
  // Only the last nodes go with no drain.
  DataCheck dataCheck() const {
    DataCheck check = view_.drain != nullptr ? view_.drain->data : DataCheck{.lastNodes = true};
    check.leaving = nodes_;
    return check;
  }

  const FreshView& view_;
  const Snapshot& snapshot_;
  const PoolWithMachines& own_;
  const std::vector<Machine>& machines_;
  Names nodes_;
};

using Condition = std::optional<Wait> (Conditions::*)() const;

std::vector<Condition> conditionsFor(Intent intent) {
  switch (intent) {
    case Intent::podsMoved:
      return {&Conditions::isSameCluster,         &Conditions::eachMachineIsAccountedFor,
              &Conditions::nodesAreCordoned,      &Conditions::nodesHoldNoData,
              &Conditions::copiesAreOnOtherNodes, &Conditions::nodesAreEmpty,
              &Conditions::volumesAreDetached,    &Conditions::workloadsAreReadyOnLiveNodes};
    case Intent::lastNodes:
      return {&Conditions::isSameCluster,    &Conditions::eachMachineIsAccountedFor,
              &Conditions::nodesAreCordoned, &Conditions::nodesHoldNoData,
              &Conditions::noNodeWillRemain, &Conditions::workloadsMayStop};
    case Intent::force:
      break;
  }
  return {};
}

}  // namespace

std::string Clearance::text() const {
  return fmt::format("{}pool {}{}", wholePool_ ? "" : counted(std::ssize(machineIds_), "machine") + " of ",
                     pool_.name, intent_ == Intent::force ? " by force, with no drain" : "");
}

tl::expected<Clearance, Wait> clear(const MachinesToRemove& machines, const FreshView& view, Intent intent) {
  const PoolWithMachines* own = view.inventory.find(machines.poolId);
  if (own == nullptr) return tl::unexpected(Wait{fmt::format("the cloud to list pool {}", machines.poolId)});
  if ((intent == Intent::podsMoved && view.drain == nullptr) ||
      (intent == Intent::lastNodes && view.others == nullptr))
    return tl::unexpected(lasting("a full view of the cluster", "This is a fault of safenodepool."));

  const bool wholePool = !machines.ids;
  if (const auto bound = boundTo(view.balancers, own->pool); wholePool && !bound.empty()) {
    return tl::unexpected(lasting(
        fmt::format("load balancer {} to be unbound from pool {}", bound.front().name, own->pool.name),
        "Delete the Service or the balancer first, or bind it to another pool."));
  }
  const std::vector<Machine> going = wholePool ? own->machines : onlyWithIds(own->machines, *machines.ids);
  // Of a pool that the cloud is deleting already, all that is left is to wait for the end.
  if (!own->isBeingDeleted()) {
    const Conditions conditions(view, *own, going);
    for (const Condition condition : conditionsFor(intent)) {
      if (std::optional<Wait> obstacle = (conditions.*condition)())
        return tl::unexpected(std::move(*obstacle));
    }
  }
  return Clearance(view.inventory.inCloud(machines.poolId), wholePool, idsOf(going), intent);
}

}  // namespace snp
