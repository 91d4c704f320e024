#include "plan/pools/batches.h"

#include <algorithm>
#include <tuple>

#include "plan/method/method.h"
#include "plan/node_marks.h"
#include "plan/removal/local_data.h"

namespace snp {
namespace {

struct Cost {
  int blockers = 0;
  int data = 0;  // that the user has given up
  int held = 0;
  int evictions = 0;
  int pods = 0;

  auto operator<=>(const Cost&) const = default;
};

Table<Cost> costsToEmpty(const Snapshot& snapshot, const Names& nodes, const RolloutSettings& settings,
                         WallTime now) {
  const MethodChooser chooser(snapshot, settings, {}, now);
  Table<Cost> costs;
  for (const auto& [name, givenUp] : nodesWithData(snapshot, settings, nodes))
    ++(givenUp ? costs[name].data : costs[name].blockers);
  for (const auto& [uid, workload] : groupWorkloads(snapshot)) {
    for (const Pod* pod : workload.pods) {
      if (workload.staysOnNode || pod->terminating() || !nodes.contains(pod->node)) continue;
      const Method method = chooser.choose(workload, *pod);
      const bool refused = method.guarded && method.budgets.front()->disruptionsAllowed == 0;
      Cost& cost = costs[pod->node];
      cost.blockers += method.blocker ? 1 : 0;
      // Between two moves a replica's budget can read zero too, but only a primary's wants all of its pods.
      cost.held += refused                     ? (method.budgets.front()->currentHealthy <= 1 ? 4 : 2)
                   : method.move == Move::wait ? 1
                                               : 0;
      cost.evictions += method.move == Move::surge ? 0 : 1;
      ++cost.pods;
    }
  }
  return costs;
}

}  // namespace

int surgeOf(const RolloutSettings& settings, int size) {
  return settings.maxSurge.roundedUp(size);
}

int unavailableOf(const RolloutSettings& settings, int size) {
  return std::max(settings.maxUnavailable.roundedDown(size), surgeOf(settings, size) == 0 ? 1 : 0);
}

std::vector<Machine> chooseBatch(std::vector<Machine> candidates, int count, const Snapshot& snapshot,
                                 const RolloutSettings& settings, WallTime now, bool canary) {
  Table<Cost> costs = costsToEmpty(snapshot, nodesOf(snapshot, candidates), settings, now);
  const NodeFinder finder(snapshot);
  Table<std::tuple<int, Cost, Duration>> ranks;
  for (const auto& machine : candidates) {
    const Node* node = finder.nodeOf(machine);
    const int urgency = node == nullptr ? 1 : NodeMarks::of(*node).leaving ? 0 : !node->ready ? 2 : 3;
    Cost cost = node != nullptr ? costs[node->name] : Cost{};
    if (canary && cost.pods == 0) cost.held = 1;
    ranks[machine.id] = {urgency, cost, node != nullptr ? now - node->createdAt : 0s};
  }
  std::ranges::stable_sort(candidates, {}, [&](const Machine& machine) { return ranks.at(machine.id); });
  candidates.resize(std::min(candidates.size(), static_cast<size_t>(std::max(count, 0))));
  return candidates;
}

std::vector<std::string> cheapestFirst(const Names& nodes, const Snapshot& snapshot,
                                       const RolloutSettings& settings, WallTime now) {
  Table<Cost> costs = costsToEmpty(snapshot, nodes, settings, now);
  std::vector<std::string> order(nodes.begin(), nodes.end());
  std::ranges::stable_sort(order, {}, [&](const std::string& name) {
    const Cost& cost = costs[name];
    const bool provesNothing = cost.pods == 0 || !snapshot.nodes.at(name).ready;
    return std::tuple(provesNothing, cost);
  });
  return order;
}

std::vector<Machine> chooseSurplus(const PoolWithMachines& own, int size, const Snapshot& snapshot,
                                   const RolloutSettings& settings, WallTime now) {
  const int count = std::max(0, static_cast<int>(own.machines.size()) - size);
  if (!own.pool.isRolling()) return chooseBatch(own.machines, count, snapshot, settings, now);
  return newestOf(own.machines, count, snapshot);
}

std::vector<Machine> newestOf(std::vector<Machine> machines, int count, const Snapshot& snapshot) {
  const NodeFinder finder(snapshot);
  std::ranges::stable_sort(machines, std::greater<>(), [&](const Machine& machine) {
    const Node* node = finder.nodeOf(machine);
    return node != nullptr ? node->createdAt : WallTime::max();
  });
  machines.resize(std::min(machines.size(), static_cast<size_t>(std::max(count, 0))));
  return machines;
}

}  // namespace snp
