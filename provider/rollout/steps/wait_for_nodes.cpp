#include <algorithm>

#include "base/text.h"
#include "plan/pools/node_readiness.h"
#include "rollout/steps/steps.h"

namespace snp {
namespace {

constexpr Duration reopenedPatience = 1min;
constexpr Duration latecomerPatience = 3min;
constexpr Duration removedNodePatience = 20s;

std::string problemOf(const Pool& pool) {
  return pool.problem.empty() ? "" : fmt::format(" (the cloud says: {})", pool.problem);
}

Result<> checkNewMachines(PoolRun& pools, const PoolWithMachines& own, const std::vector<Machine>& machines) {
  if (own.pool.state == PoolState::failed)
    return fail(ErrorKind::unhealthy, "pool {} has failed{}.", own.pool.name, problemOf(own.pool));
  const NodeFinder finder(pools.snapshot());

  for (const auto& machine : machines) {
    if (const auto flaw = pools.comparer().flawOf(own, machine, finder))
      return fail(ErrorKind::unhealthy, "the new machine {} does not meet the spec ({}).", machine.id,
                  flaw->text());
  }
  return {};
}

// Some clouds give a node its labels and taints only after it has joined.
std::optional<std::string> whyNotLabelled(const Snapshot& snapshot, const Names& nodes, const Pool& pool) {
  for (const auto& name : nodes) {
    if (!std::ranges::includes(snapshot.nodes.at(name).labels, pool.nodeLabels))
      return fmt::format("node {} to be given the labels of pool {}", name, pool.name);
  }
  return std::nullopt;
}

Result<std::optional<Wait>> obstacleTo(PoolRun& pools, const AwaitedNodes& awaited) {
  const Snapshot& snapshot = pools.snapshot();
  const PoolSpec& spec = pools.request().spec;
  SNP_TRY(pools.refreshNowAndThen());
  SNP_LET(own, pools.ownPool(awaited.poolId));
  const std::vector<Machine> machines = withoutIds(own.machines, awaited.exceptMachines);
  if (awaited.forPods)
    SNP_TRY(pools.run().mark(nodesOf(snapshot, machines),
                             [](const Node&, NodeMarks& marks) { marks.shielded = true; }));
  SNP_TRY(labelNodes(pools, nodesOf(snapshot, machines)));
  SNP_TRY(checkNewMachines(pools, own, awaited.ofAnySpec ? std::vector<Machine>{} : machines));

  const Names nodes = nodesOf(snapshot, machines);
  Wait wait{"", "", 0s, pools.run().settings().readyTimeout, ErrorKind::unhealthy};
  // An autoscaler may have taken an empty node before we could shield it.
  const int expected = spec.maxSize ? std::min(awaited.count, own.pool.size) : awaited.count;
  const auto notMadeYet = std::max<int64_t>(0, expected - std::ssize(own.machines));
  const auto notJoinedYet = std::ssize(machines) - std::ssize(nodes);
  if (const auto absent = notMadeYet + notJoinedYet; absent > 0) {
    wait.text = fmt::format("{} of pool {} to join the cluster{}", counted(absent, "node"), own.pool.name,
                            problemOf(own.pool));
    wait.wayOn =
        "Check that its machines start, and that their security groups and networks let them reach the "
        "control plane.";
    return wait;
  }
  if (!awaited.forPods) return std::nullopt;
  auto unfit = whyNotLabelled(snapshot, nodes, own.pool);
  std::vector<Taint> taints = own.pool.machines.taints;
  std::ranges::copy(own.pool.implied.taints, std::back_inserter(taints));
  const Handover handover{pools.run().settings(), pools.inventory().nodesOfAllBut("", snapshot), taints};
  if (!unfit) unfit = whyNotFitForPods(snapshot, nodes, handover);
  if (!unfit) return std::nullopt;
  wait.text = *unfit;
  return wait;
}

}  // namespace

Result<> waitForNodes(PoolRun& pools, const AwaitedNodes& awaited) {
  if (awaited.forPods) SNP_TRY(pools.loadPods());
  return pools.run().await([&] { return obstacleTo(pools, awaited); });
}

Result<> waitForReopenedNodes(PoolRun& pools, const Names& nodes) {
  SNP_TRY(pools.loadPods());
  const Duration patience = std::min(reopenedPatience, pools.run().settings().readyTimeout);
  return pools.run().awaitAtMost(patience, [&]() -> std::optional<Wait> {
    Names ready;
    std::vector<Taint> taints;
    for (const auto& name : nodes) {
      const Node* node = lookUp(pools.snapshot().nodes, name);
      if (node == nullptr || !node->ready) continue;
      ready.insert(name);
      taints.insert(taints.end(), node->taints.begin(), node->taints.end());
    }
    const auto unfit = whyNotFitForPods(pools.snapshot(), ready, {pools.run().settings(), {}, taints});
    return unfit ? std::optional(Wait{*unfit}) : std::nullopt;
  });
}

Result<std::vector<Machine>> waitForLatecomers(Run& run, std::vector<Machine> machines) {
  SNP_TRY(
      run.awaitAtMost(std::min(latecomerPatience, run.settings().readyTimeout), [&]() -> std::optional<Wait> {
        machines = notJoined(run.snapshot(), machines);
        if (machines.empty()) return std::nullopt;
        return Wait{counted(std::ssize(machines), "machine") + " to join the cluster"};
      }));
  return machines;
}

Result<> waitUntilGone(Run& run, const Names& nodes) {
  return run.awaitAtMost(removedNodePatience, [&]() -> std::optional<Wait> {
    const auto remains = [&](const std::string& name) { return run.snapshot().nodes.contains(name); };
    if (std::ranges::none_of(nodes, remains)) return std::nullopt;
    return Wait{"the old nodes to leave the cluster"};
  });
}

}  // namespace snp
