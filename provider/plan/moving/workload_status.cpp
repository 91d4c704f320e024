#include "plan/moving/workload_status.h"

#include <algorithm>
#include <span>

#include "model/detachment.h"
#include "plan/method/workload_facts.h"
#include "plan/overrides.h"
#include "plan/traffic/endpoints.h"

namespace snp {
namespace {

// A large cluster's pods are far apart in memory. Asked for together, they arrive in the time of one.
void prefetch(const Pod& pod) {
  constexpr size_t cacheLine = 64;
  const auto bytes = std::as_bytes(std::span(&pod, 1));
  for (size_t at = 0; at < bytes.size(); at += cacheLine) __builtin_prefetch(&bytes[at]);
}

// The first ordinal that a StatefulSet does not want. Its lowest may be above 0.
std::optional<int64_t> firstSurplusOrdinal(const Workload& workload) {
  if (!workload.traits.keepsPodNames || workload.controller == nullptr || workload.pods.empty())
    return std::nullopt;
  return std::ranges::min(workload.pods, {}, &Pod::ordinal)->ordinal() + workload.controller->replicas;
}

class StatusCounter {
 public:
  StatusCounter(const DrainView& view, const Workload& workload) : view_(view), workload_(workload) {
    status_.workload = &workload;
    status_.keepsCount = !workload.bare;
    status_.settleTime = settleTimeOf(workload, view_.traffic(), view_.settings);
    if (!workload.pods.empty() && !view_.drain.balancers.empty()) findBalancers(*workload.pods.front());
  }

  WorkloadStatus count(const Table<int>& withdrawnByUs) && {
    for (const Pod* pod : workload_.pods) prefetch(*pod);
    for (const Pod* pod : workload_.pods) {
      if (pod->spec->runsToCompletion) status_.keepsCount = false;
      if (pod->terminating()) {
        countTerminating(*pod);
      } else {
        countLive(*pod);
      }
    }
    for (const Pod* pod : withdrawnOnNodesThatStay_) {
      const Node* node = view_.nodes[pod->node].node;
      const bool isOurs = withdrawnByUs.contains(pod->uid) || status_.detached > 0 ||
                          (node != nullptr && markedBy(*node) == view_.drain.lineage);
      if (!isOurs || !status_.otherRollout.empty()) continue;
      ++status_.withdrawnAttached;
      status_.podsToMove.push_back({pod, view_.chooser.choose(workload_, *pod)});
    }
    // After a change of course a detached pod's replacement may be leaving too, and then no other comes.
    if (status_.reachable && !anyStays_) status_.reachable = reachableLeaving_;
    return std::move(status_);
  }

 private:
  void findBalancers(const Pod& pod) {
    for (const Service* service : view_.traffic().servicesOf(pod)) {
      for (const auto& port : view_.drain.balancers) {
        if (service->localTraffic && port.carries(*service) && !port.members.empty()) ports_.push_back(&port);
      }
    }
    if (!ports_.empty()) status_.reachable = 0;
  }

  void countTerminating(const Pod& pod) {
    const bool leaving = departs(view_, pod);
    if (leaving && overrideFor(view_.settings, workload_, pod).move == Move::leave) return;
    const NodeIndex::Entry& host = view_.nodes[pod.node];
    const bool strands = host.isDown && leaving && workload_.traits.keepsPodNames;
    if (strands) status_.strandedPod = &pod;
    // One that is stuck on a node that stays is in nobody's way.
    const Duration untilStuck = pod.deletedAt.value_or(view_.wallNow) + stuckTerminatingAfter - view_.wallNow;
    // Nobody is there to see its grace period through.
    const bool machineIsGone = leaving && host.isDown && host.node->silent;
    if (machineIsGone || ((host.isDown || !leaving) && isOver(untilStuck))) {
      status_.stranded += strands ? 1 : 0;
      return;
    }
    ++status_.terminating;
    if (leaving) status_.stopping.push_back(&pod);
  }

  void countLive(const Pod& pod) {
    const bool leaving = departs(view_, pod);
    const auto detachment = Detachment::of(pod);
    const bool otherRollouts =
        detachment && (view_.drain.givingBack ? detachment->lineage != view_.drain.lineage
                                              : view_.otherRollouts.includes(detachment->lineage));
    Method method = leaving || detachment || view_.otherRollouts.nodes().contains(pod.node) ||
                            status_.attached + status_.detached == 0
                        ? view_.chooser.choose(workload_, pod)
                        : Method{};
    if (method.changesIn) changesIn(*method.changesIn);
    status_.mayNotReturn |= method.consent.noReturn;
    status_.ignoreHealth |= method.ignoreHealth;
    if (method.nodeBound) status_.keepsCount = false;
    if (leaving && method.move == Move::leave && !method.blocker) return;

    if (otherRollouts) status_.otherRollout = detachment->lineage;
    if (!leaving) noteRolloutThatGoesFirst(pod, method);
    ++(detachment ? status_.detached : status_.attached);
    const auto suspectedFor = crashLoopSuspectedFor(pod, view_.wallNow);
    const bool crashedOften = suspectedFor && !isOver(*suspectedFor);
    status_.crashing |= crashedOften;
    // A node that goes down is marked before its pods are.
    const bool ready = pod.ready && !view_.nodes[pod.node].isDown && (detachment || !isAboutToBeDeleted(pod));
    if (ready) ++status_.ready;
    if (ready && !crashedOften && !detachment) ++status_.steady;
    if (ready && !crashedOften && leaving) ++status_.steadyOnLeaving;
    const Service* lagging = ready || pod.withdrawn ? lookAtSlices(pod) : nullptr;
    const bool stays = !leaving && !detachment;
    anyStays_ |= stays;
    if (ready && lagging != nullptr) {
      if (status_.slowestPod == nullptr)
        noteSlowPod(pod, fmt::format("to be listed in the EndpointSlices of Service {}", lagging->key()),
                    lagging);
    } else if (stays && pod.withdrawn) {
      withdrawnOnNodesThatStay_.push_back(&pod);
    } else if (stays) {
      countStaying(pod, ready);
    } else if (ready && isOver(view_.settings.settle - readyFor(pod))) {
      // After a change of course, a pod on a leaving node can itself be a fresh replacement.
      ++status_.settled;
      if (!detachment && isReached(pod)) ++reachableLeaving_;
    }
    if (stays || otherRollouts) return;
    if (detachment && !leaving) ++status_.returning;
    if (pod.withdrawn) ++(detachment ? status_.withdrawnDetached : status_.withdrawnAttached);
    status_.podsToMove.reserve(workload_.pods.size());
    status_.podsToMove.push_back({&pod, std::move(method), detachment.has_value()});
  }

  // Such as a StatefulSet's last after a scale-down, or one that was given back after its Deployment was
  // edited.
  bool isAboutToBeDeleted(const Pod& pod) const {
    if (firstSurplusOrdinal_) return pod.ordinal() >= *firstSurplusOrdinal_;
    if (!workload_.canSurge() || (pod.controller && !hasOldReplicaSets_)) return false;
    const Controller* replicaSet = directControllerOf(view_.snapshot, pod);
    return replicaSet != nullptr && replicaSet->replicas == 0;
  }

  // Returns a Service whose slices do not show the pod as it is, if any.
  const Service* lookAtSlices(const Pod& pod) {
    PodPast& past = view_.history.of(pod);
    if (past.slicesAgree == true && !pod.withdrawn) return nullptr;
    const auto services = view_.traffic().servicesOf(pod);
    const Service* lagging = serviceThatLags(view_.snapshot, services, workload_, pod);
    past.noteSlices(lagging == nullptr, view_.now);
    if (lagging == nullptr && !pod.withdrawn) return nullptr;
    for (const Service* service : services) status_.servicesAwaited.insert(service->key());
    return lagging;
  }

  void noteRolloutThatGoesFirst(const Pod& pod, const Method& method) {
    const Node* node =
        view_.otherRollouts.nodes().contains(pod.node) ? lookUp(view_.snapshot.nodes, pod.node) : nullptr;
    if (node != nullptr && method.move != Move::leave && view_.otherRollouts.goesFirst(markedBy(*node)) &&
        view_.nodes[pod.node].marks.leaving) {
      status_.otherRollout = markedBy(*node);
    }
  }

  Duration readyFor(const Pod& pod) const {
    const PodPast& past = view_.history.of(pod);
    return view_.now - (status_.ignoreHealth ? past.firstReadyAt : past.readySince).value_or(view_.now);
  }

  bool isReached(const Pod& pod) const {
    return std::ranges::all_of(ports_, [&](const BalancerPort* port) {
      return port->isCurrent && port->healthy.contains(pod.node);
    });
  }

  bool mayStillRecover(const Pod& pod, Instant unreadySince) {
    if (cannotDoItsWork(pod)) return false;
    if (!timeToTurnReady_) timeToTurnReady_ = timeToTurnReady(workload_, view_.settings.readyTimeout);
    return !isOver(unreadySince + *timeToTurnReady_ - view_.now);
  }

  void countStaying(const Pod& pod, bool ready) {
    if (!ready) {
      // One that has taken longer than readyTimeout no longer loads its node as a start does.
      const PodPast& past = view_.history.of(pod);
      const bool isStarting = !isFailing(pod) && !past.firstReadyAt &&
                              !isOver(past.firstSeenAt + view_.settings.readyTimeout - view_.now);
      if (isStarting) status_.starting.push_back(&pod);
      const bool awaitsNode = pod.node.empty() && past.appearedDuringRun;
      if (!status_.anyMayTurnReady)
        status_.anyMayTurnReady =
            past.unreadySince ? mayStillRecover(pod, *past.unreadySince) : isStarting || awaitsNode;
      if (status_.slowestPod == nullptr || status_.slowestPod->ready || isFailing(pod)) {
        noteSlowPod(pod, pod.problem.empty() ? "to be Ready" : fmt::format("to be Ready ({})", pod.problem));
      }
      return;
    }
    if (!isOver(status_.settleTime - readyFor(pod))) {
      if (status_.slowestPod == nullptr)
        noteSlowPod(pod, "to stay Ready for " + formatDuration(status_.settleTime));
      return;
    }
    for (const BalancerPort* port : ports_) {
      if (!port->members.contains(pod.node) || port->healthy.contains(pod.node)) continue;
      if (status_.slowestPod == nullptr)
        noteSlowPod(pod, fmt::format("to be healthy at balancer {}", port->name));
      return;
    }
    ++status_.settled;
    if (status_.reachable && isReached(pod)) ++*status_.reachable;
  }

  void changesIn(Duration left) { status_.changesIn = std::min(left, status_.changesIn.value_or(left)); }

  bool isOver(Duration left) {
    if (left > 0s) changesIn(left);
    return left <= 0s;
  }

  void noteSlowPod(const Pod& pod, std::string lack, const Service* unlistedIn = nullptr) {
    status_.unlistedIn = unlistedIn;
    status_.slowestPod = &pod;
    status_.slowestPodLacks = std::move(lack);
  }

  const DrainView& view_;
  const Workload& workload_;
  std::vector<const BalancerPort*> ports_;
  WorkloadStatus status_;
  std::vector<const Pod*> withdrawnOnNodesThatStay_;
  bool hasOldReplicaSets_ = view_.index.ownedBy(workload_.uid).size() > 1;
  std::optional<int64_t> firstSurplusOrdinal_ = firstSurplusOrdinal(workload_);
  std::optional<Duration> timeToTurnReady_;
  bool anyStays_ = false;
  int reachableLeaving_ = 0;
};

}  // namespace

WorkloadStatus statusOf(const DrainView& view, const Workload& workload, const Table<int>& withdrawnByUs) {
  return StatusCounter(view, workload).count(withdrawnByUs);
}

Duration settleTimeOf(const Workload& workload, const Traffic& traffic, const RolloutSettings& settings) {
  const Duration least =
      std::max(settings.settle, workload.controller != nullptr ? workload.controller->minReady : 0s);
  if (workload.pods.empty()) return least;
  const Pod& pod = *workload.pods.front();
  return std::max<Duration>(
      {least, traffic.registrationTimeOf(pod), traffic.needsTimeToListen(workload, pod) ? timeToListen : 0s});
}

bool departs(const DrainView& view, const Pod& pod) {
  const auto& onlyPods = view.drain.onlyPods;
  return view.nodes[pod.node].leaving && (!onlyPods || onlyPods->contains(pod.uid));
}

}  // namespace snp
