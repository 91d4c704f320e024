// Under externalTrafficPolicy: Local, a node leaves its load balancers before its last pod of a Service is
// withdrawn.
#include <algorithm>

#include "plan/moving/moves/moves.h"
#include "plan/overrides.h"

namespace snp {
namespace {

constexpr Duration pollInterval = 500ms;

// Whether the Service's balancer has had time to find one of its pods on another node.
bool isReachedElsewhere(const Turn& turn, const Service& service, const std::string& node) {
  const DrainView& view = turn.view;
  const Instant foundBy = view.now - view.traffic().deregisterDelayOf(service);
  // The nodes that pods go back to may only just have rejoined it.
  if (view.drain.goingBack && turn.round.memory.startedAt > foundBy) return false;
  const auto pods = inNamespace(view.snapshot.pods, service.ns);
  return std::any_of(pods.begin(), pods.end(), [&](const auto& entry) {
    const Pod& pod = entry.second;
    if (pod.node == node || !pod.serving() || !selects(service, pod) ||
        turn.round.podsGoing.contains(pod.uid))
      return false;
    const Node* host = view.nodes[pod.node].node;
    return host != nullptr && host->ready && !isExcluded(*host) &&
           view.history.of(pod).readySince.value_or(view.now) <= foundBy;
  });
}

// The label takes a node out of every balancer at once. Null if all can do without it.
const Service* serviceThatNeedsNode(const Turn& turn, const std::string& node) {
  const Traffic traffic = turn.view.traffic();
  for (const auto& [pod, workload] : turn.view.index.podsOn(node)) {
    if (!pod->serving() || overrideFor(turn.view.settings, *workload, *pod).move == Move::leave) continue;
    for (const Service* service : traffic.servicesOf(*pod)) {
      if (traffic.arrivesByItsNode(*service, *pod) && !isReachedElsewhere(turn, *service, node))
        return service;
    }
  }
  return nullptr;
}

void exclude(Turn& turn, const Node& node) {
  turn.decision.dependencies.nextStep = true;
  // One node in a step, or two could each count on the other.
  const auto patchesNode = [](const Action& action) { return std::holds_alternative<NodePatch>(action); };
  if (std::ranges::any_of(turn.round.actions, patchesNode)) return;
  NodeMarks marks = turn.view.nodes[node.name].marks;
  marks.excluded = true;
  if (auto patch = patchToward(node, turn.view.drain.lineage, marks))
    turn.round.actions.emplace_back(std::move(*patch));
}

}  // namespace

bool hasLeftBalancers(Turn& turn, const Pod& pod) {
  const Duration delay = turn.view.traffic().registrationTimeOf(pod);
  Wait wait{fmt::format("load balancers to drop node {}", pod.node)};
  if (const Instant* excludedAt = lookUp(turn.round.memory.excludedAt, pod.node)) {
    if (turn.decision.timers.hasPassed(*excludedAt + delay)) return true;
  } else if (const Service* service = serviceThatNeedsNode(turn, pod.node)) {
    turn.decision.timers.setAlarm(turn.view.now + pollInterval);
    wait = {
        .text = fmt::format("Service {} (externalTrafficPolicy: Local) to be reached on another node than {}",
                            service->key(), pod.node),
        .wayOn = "Let its pods run on the new nodes.",
        .limit = turn.view.settings.readyTimeout + turn.view.traffic().deregisterDelayOf(*service)};
  } else {
    exclude(turn, *turn.view.nodes[pod.node].node);
  }
  turn.awaitsBalancers = true;
  const int isExcludedNow = turn.round.memory.excludedAt.contains(pod.node) ? 1 : 0;
  turn.waitFor(MoveCondition::nodeLeavesBalancers, pod, std::move(wait), {isExcludedNow});
  return false;
}

}  // namespace snp
