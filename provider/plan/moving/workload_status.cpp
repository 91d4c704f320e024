#include "plan/moving/workload_status.h"

#include <algorithm>

#include "model/detachment.h"
#include "plan/overrides.h"

namespace snp {
namespace {

class StatusCounter {
 public:
  StatusCounter(const DrainView& view, const Workload& workload) : view_(view), workload_(workload) {
    status_.workload = &workload;
    status_.keepsCount = !workload.bare;
    status_.settleTime = settleTimeOf(workload, view_.traffic(), view_.drain, view_.settings);
    if (!workload.pods.empty() && !view_.drain.balancers.empty()) findBalancers(*workload.pods.front());
  }

  WorkloadStatus count() && {
    for (const Pod* pod : workload_.pods) {
      if (pod->spec->runsToCompletion) status_.keepsCount = false;
      if (pod->terminating()) {
        countTerminating(*pod);
      } else {
        countLive(*pod);
      }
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
    const Node* node = view_.nodes[pod.node].node;
    const bool nodeIsDown = node != nullptr && !node->ready;
    const bool strands = nodeIsDown && leaving && workload_.traits.keepsPodNames;
    if (strands) status_.strandedPod = &pod;
    // One that is stuck on a node that stays is in nobody's way.
    const Duration untilStuck = pod.deletedAt.value_or(view_.wallNow) + stuckTerminatingAfter - view_.wallNow;
    // Nobody is there to see its grace period through.
    const bool machineIsGone = leaving && nodeIsDown && node->silent;
    if (machineIsGone || ((nodeIsDown || !leaving) && isOver(untilStuck))) {
      status_.stranded += strands ? 1 : 0;
      return;
    }
    ++status_.terminating;
    if (leaving) status_.stopping.push_back(&pod);
  }

  void countLive(const Pod& pod) {
    const bool leaving = departs(view_, pod);
    const auto detachment = Detachment::of(pod);
    const bool otherRollouts = detachment && view_.otherRollouts.includes(detachment->lineage);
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
    const Node* node = view_.nodes[pod.node].node;
    const bool ready = pod.ready && (node == nullptr || node->ready);
    if (ready) ++status_.ready;
    if (ready && !crashedOften && !detachment) ++status_.steady;
    if (ready && !crashedOften && leaving) ++status_.steadyOnLeaving;
    if (!leaving && !detachment) {
      countStaying(pod, ready);
    } else if (ready && isOver(view_.settings.settle - readyFor(pod))) {
      // After a change of course, a pod on a leaving node can itself be a fresh replacement.
      ++status_.settled;
      if (!detachment && isReached(pod)) ++reachableLeaving_;
    }
    if ((!leaving && !detachment) || otherRollouts) return;
    if (pod.withdrawn) ++(detachment ? status_.withdrawnDetached : status_.withdrawnAttached);
    status_.podsToMove.push_back({&pod, std::move(method), detachment.has_value()});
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
    return status_.ignoreHealth ? view_.history.sinceFirstReady(pod) : view_.history.readyFor(pod);
  }

  bool isReached(const Pod& pod) const {
    return std::ranges::all_of(ports_,
                               [&](const BalancerPort* port) { return port->healthy.contains(pod.node); });
  }

  void countStaying(const Pod& pod, bool ready) {
    anyStays_ = true;
    if (!ready) {
      // One that has taken longer than readyTimeout no longer loads its node as a start does.
      const auto startingFor = isFailing(pod) ? std::nullopt : view_.history.startingFor(pod);
      if (startingFor && !isOver(view_.settings.readyTimeout - *startingFor))
        status_.starting.push_back(&pod);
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

  void noteSlowPod(const Pod& pod, std::string lack) {
    status_.slowestPod = &pod;
    status_.slowestPodLacks = std::move(lack);
  }

  const DrainView& view_;
  const Workload& workload_;
  std::vector<const BalancerPort*> ports_;
  WorkloadStatus status_;
  bool anyStays_ = false;
  int reachableLeaving_ = 0;
};

}  // namespace

WorkloadStatus statusOf(const DrainView& view, const Workload& workload) {
  return StatusCounter(view, workload).count();
}

Duration settleTimeOf(const Workload& workload, const Traffic& traffic, const Drain& drain,
                      const RolloutSettings& settings) {
  const Duration least =
      std::max(settings.settle, workload.controller != nullptr ? workload.controller->minReady : 0s);
  if (workload.pods.empty()) return least;
  // A pod is of use only once its balancer has registered it or, under the policy Local, has found its node.
  const Pod& pod = *workload.pods.front();
  const bool awaitsBalancer =
      traffic.registersLate(pod) || std::ranges::any_of(traffic.servicesOf(pod), [&](const Service* service) {
        return service->localTraffic && hasUnknownBalancer(*service, drain);
      });
  return awaitsBalancer ? std::max(least, settings.deregisterDelay) : least;
}

bool departs(const DrainView& view, const Pod& pod) {
  const auto& onlyPods = view.drain.onlyPods;
  return view.nodes[pod.node].leaving && (!onlyPods || onlyPods->contains(pod.uid));
}

bool hasUnknownBalancer(const Service& service, const Drain& drain) {
  return service.isExposed() && std::ranges::none_of(drain.balancers, [&](const BalancerPort& port) {
           return port.carries(service) ||
                  std::ranges::find(service.addresses, port.address) != service.addresses.end();
         });
}

}  // namespace snp
