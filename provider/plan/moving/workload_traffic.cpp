// The part of WorkloadMover that keeps a pod out of its Services until it is evicted.
#include <algorithm>

#include "model/detachment.h"
#include "model/withdrawal.h"
#include "plan/moving/workload_mover.h"

namespace snp {
namespace {

constexpr Duration budgetPollInterval = 500ms;

}  // namespace

Withdrawal WorkloadMover::withdrawalOf(const PodToMove& toMove) const {
  const Pod& pod = *toMove.pod;
  const Traffic traffic = view_.traffic();
  // Nothing answers on a node that is down.
  const Node* node = view_.nodes[pod.node].node;
  if (!pod.ready || node == nullptr || !node->ready || traffic.delayFor(pod) == 0s) return {};
  // Its replacement may lack a label that was added to this pod alone, or may not be wanted any more.
  const bool surged = toMove.detached && traffic.servicesThatNeed(workload_, pod, round_.podsGoing).empty();
  return traffic.choose({workload_, pod, toMove.method.budgets, surged, !memory_.readinessRefusal.empty(),
                         !memory_.labelsRefusal.empty()},
                        round_.podsGoing);
}

bool WorkloadMover::mayTakeTrafficFrom(const PodToMove& toMove, const Withdrawal& withdrawal) {
  // Its owner has asked for it to go.
  if (desired() == 0) return true;
  const std::string& refusal =
      memory_.readinessRefusal.empty() ? memory_.labelsRefusal : memory_.readinessRefusal;
  return std::ranges::all_of(requestFindings(workload_, toMove.method.consent, withdrawal, refusal),
                             [&](const Finding& harm) { return isAccepted(harm); });
}

bool WorkloadMover::kubeletUndidWithdrawal() const {
  return std::ranges::any_of(status_.podsToMove, [&](const PodToMove& toMove) {
    return toMove.pod->ready && !toMove.detached && memory_.withdrawals.contains(toMove.pod->uid);
  });
}

bool WorkloadMover::staysWithdrawn(const PodToMove& toMove) {
  const Pod& pod = *toMove.pod;
  if (toMove.method.blocker || round_.memory.refusals.contains(pod.uid)) return false;
  const bool isHome = toMove.detached && view_.drain.goingBack && !view_.nodes[pod.node].leaving;
  if (isHome && readyPodThatIsDue() != nullptr) return false;
  // A pod of another workload may be all that its Service has left.
  decision_.dependencies.otherPods |= status_.ready == 0;
  return !view_.traffic().emptiesService(workload_, pod, round_.podsGoing);
}

void WorkloadMover::finishWithdrawal(const PodToMove& toMove) {
  const Pod& pod = *toMove.pod;
  // With no surge, the workload does without this pod until its replacement is ready.
  const int mayLack = status_.detached + releasing_ == 0 ? 1 : 0;
  const int needed = readyToGoOn() - mayLack + surplusPods(status_);
  if (status_.ready + restoring_ < needed || !staysWithdrawn(toMove)) return restore(pod);

  Duration delay = view_.traffic().delayFor(pod);
  if (withdrawnLabels(pod).empty()) delay = std::min(delay, longestWithdrawalByReadiness);
  const bool trafficHasLeft = timers_.hasPassed(view_.now - view_.history.withdrawnFor(pod) + delay);
  const bool replaced = status_.settled >= needed && (!toMove.detached || status_.reachable.value_or(1) > 0);
  if (!trafficHasLeft || !replaced) {
    waitFor(MoveCondition::podWithdrawn, pod, {fmt::format("traffic to leave {}", pod.key())});
    return;
  }
  if (!evict(toMove, evictionOf(toMove)) || !toMove.detached) return;
  --status_.detached;
  --status_.withdrawnDetached;
  ++releasing_;
}

void WorkloadMover::restore(const Pod& pod) {
  if (!hasFreeWrite()) return;
  PodPatch labels{PodName::of(pod)};
  restoreLabels(pod, labels);
  const ReadinessPatch readiness{PodName::of(pod), pod.resourceVersion, true};
  round_.actions.emplace_back(
      Restore{PodName::of(pod), workload_.uid, labels.labels.empty() ? ServicePatch(readiness) : labels});
  --round_.podWritesLeft;
  ++restoring_;
  acted_ = true;
}

// A dry run spends nothing, so the budget's status alone would tell of another workload's withdrawn pod, and
// that can lag.
bool WorkloadMover::budgetAwaitsWithdrawal(const Budget& budget) {
  const Pod* last = lookUp(view_.snapshot.pods, valueOf(round_.memory.withdrawnUnder, budget.key()));
  if (last == nullptr || !last->withdrawn || last->terminating()) return false;
  timers_.setAlarm(view_.now + budgetPollInterval);
  return true;
}

const PodToMove* WorkloadMover::readyPodThatIsDue() const {
  const auto found = std::ranges::find_if(
      status_.podsToMove, [&](const PodToMove& toMove) { return toMove.pod->ready && isDue(toMove); });
  return found != status_.podsToMove.end() ? &*found : nullptr;
}

WorkloadMover::Surplus WorkloadMover::makeRoomFor(const PodToMove& detached) {
  // The ReplicaSet deletes an unready pod first, and a ready one with no warning to its Services. A pod that
  // we have just given back counts, though it has not been adopted yet.
  const int readyAttached = static_cast<int>(std::ranges::count_if(workload_.pods, [](const Pod* pod) {
    return !Detachment::of(*pod) && !pod->terminating() && (pod->ready || pod->withdrawn);
  }));
  const bool hasRoom = readyAttached + reattaching_ < desired();
  if (hasRoom || !detached.pod->ready || view_.traffic().delayFor(*detached.pod) == 0s)
    return Surplus::harmless;
  if (status_.withdrawnAttached > 0 || acted_) return Surplus::beingMoved;

  const PodToMove* leaving = readyPodThatIsDue();
  const PodToMove& toGo = leaving != nullptr ? *leaving : detached;
  if (round_.memory.refusals.contains(toGo.pod->uid) || withdrawalOf(toGo).way == Withdrawal::Way::none)
    return Surplus::harmless;
  if (&toGo == &detached) return Surplus::staying;
  // The ReplicaSet has yet to delete the pod that it started for the last one that we evicted.
  if (surplusPods(status_) > 0) return Surplus::beingMoved;
  if (status_.ready <= readyToGoOn()) return Surplus::harmless;
  evict(toGo, evictionOf(toGo));
  return Surplus::beingMoved;
}

}  // namespace snp
