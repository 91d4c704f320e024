#include "plan/moving/turn.h"

namespace snp {
namespace {

std::string_view causeOf(MoveCondition condition) {
  using enum MoveCondition;
  switch (condition) {
    case updateRuns:
    case canaryRuns:
      return "updates";
    case surgeAwaitsRoom:
    case noNodeHasRoom:
      return "room";
    case earlierOrdinalUnready:
    case groupIsShort:
    case memberAwaited:
    case podLapsed:
      return "unready pods";
    case movedByOtherRollout:
      return "other rollouts";
    case replacementAwaited:
    case replacementHeldBySpread:
    case ownerAwaited:
      return "replacements";
    case endpointsLag:
      return "EndpointSlices";
    case proxiesLag:
      return "proxies";
    case nodeLeavesBalancers:
    case podWithdrawn:
      return "traffic to leave";
    case podStops:
      return "pods to stop";
    case podRunsToItsEnd:
      return "pods to end";
    case evictionRefused:
      return "budgets or webhooks";
    default:
      return "a fix";
  }
}

void addWait(Turn& turn, MoveCondition condition, Wait wait, Duration elapsed) {
  wait.cause = causeOf(condition);
  wait.elapsed = elapsed;
  if (wait.limit)
    turn.decision.timers.setAlarm(turn.view.now + std::max<Duration>(*wait.limit - elapsed, 0s));
  auto& waits = turn.decision.waits;
  if (waits.empty() || waits.back().text != wait.text) waits.push_back(std::move(wait));
}

}  // namespace

std::vector<std::string> nodesWithOrdinaryPods(const WorkloadStatus& status) {
  std::vector<std::string> nodes;
  for (const auto& toMove : status.podsToMove) {
    if (!toMove.method.nodeBound) nodes.push_back(toMove.pod->node);
  }
  for (const Pod* pod : status.stopping) nodes.push_back(pod->node);
  return nodes;
}

bool Round::isBusy(const std::string& node) {
  if (!busyNodes) {
    busyNodes.emplace();
    for (const auto& status : observed) {
      for (auto& name : nodesWithOrdinaryPods(status)) busyNodes->insert(std::move(name));
    }
  }
  return busyNodes->contains(node) || others.has(node);
}

bool Turn::hasFreeWrite() {
  decision.dependencies.freeWrite |= round.podWritesLeft <= 0;
  return round.podWritesLeft > 0;
}

void Turn::write(Action action) {
  round.actions.push_back(std::move(action));
  --round.podWritesLeft;
  acted = true;
}

void Turn::beginMove() {
  if (status.detached == 0) readyBeforeMove = status.ready;
  lastMoveAt = view.now;
}

void Turn::waitFor(MoveCondition condition, Wait wait, MoveTimers::Counts counts) {
  addWait(*this, condition, std::move(wait), decision.timers.heldFor(condition, workload.uid, counts));
}

void Turn::waitFor(MoveCondition condition, const Pod& pod, Wait wait, MoveTimers::Counts counts) {
  addWait(*this, condition, std::move(wait), decision.timers.heldFor(condition, pod.uid, counts));
}

}  // namespace snp
