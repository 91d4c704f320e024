#include "plan/standing.h"

#include <algorithm>

#include "model/detachment.h"

namespace snp {
namespace {

// How long past its grace period a pod on a dead node is still taken to be stopping.
constexpr Duration deadNodeGrace = 1min;

class Tally {
 public:
  Tally(const Situation& situation, const Workload& workload) : at_(situation), workload_(workload) {
    standing_.workload = &workload;
    standing_.keepsCount =
        workload.controller != nullptr || (workload.kind != "Pod" && workload.kind != "Job");
    standing_.settleTime = at_.settings.settle;
    if (workload.controller != nullptr) {
      standing_.settleTime = std::max(standing_.settleTime, workload.controller->minReady);
    }
    if (!workload.pods.empty()) findBalancers(*workload.pods.front());
  }

  Standing count() && {
    for (const Pod* pod : workload_.pods) {
      if (pod->spec->runsToCompletion) standing_.keepsCount = false;
      if (pod->terminating()) {
        countTerminating(*pod);
      } else {
        countLive(*pod);
      }
    }
    // After a change of course a detached pod's replacement may be leaving too, and then no other comes.
    if (standing_.reachable && !anyStays_) standing_.reachable = reachableLeaving_;
    return std::move(standing_);
  }

 private:
  // Under the policy Local, a pod is of use only once the balancer has found its node.
  void findBalancers(const Pod& pod) {
    const auto& services = at_.snapshot.services;
    for (auto entry = services.lower_bound(pod.ns + "/"); entry != services.end(); ++entry) {
      const Service& service = entry->second;
      if (service.ns != pod.ns) break;
      if (!service.localTraffic || !selects(service, pod)) continue;
      if (hasUnknownBalancer(service, at_.drain)) {
        standing_.settleTime = std::max(standing_.settleTime, at_.settings.deregisterDelay);
      }
      for (const auto& port : at_.drain.balancers) {
        if (port.carries(service) && !port.members.empty()) ports_.push_back(&port);
      }
    }
    if (!ports_.empty()) standing_.reachable = 0;
  }

  void countTerminating(const Pod& pod) {
    const bool leaving = departs(at_.drain, pod);
    const Node* node = lookUp(at_.snapshot.nodes, pod.node);
    if (node != nullptr && !node->ready &&
        at_.wallNow > pod.deletedAt.value_or(at_.wallNow) + deadNodeGrace) {
      // Only a StatefulSet waits for the old pod before it starts the next.
      if (leaving && workload_.kind == "StatefulSet") ++standing_.stranded;
      return;
    }
    ++standing_.terminating;
    if (leaving) standing_.stopping.push_back(&pod);
  }

  void countLive(const Pod& pod) {
    const bool leaving = departs(at_.drain, pod);
    const auto detachment = Detachment::of(pod);
    const bool rivals = detachment && at_.rivals.includes(detachment->lineage);
    Method method =
        leaving || detachment || at_.rivals.nodes().contains(pod.node) || &pod == workload_.pods.front()
            ? at_.chooser.choose(workload_, pod)
            : Method{};
    standing_.allowGap |= method.allowGap;
    if (method.nodeBound) standing_.keepsCount = false;
    if (leaving && method.move == Move::leave) return;

    if (rivals) standing_.rival = detachment->lineage;
    if (!leaving) noteSenior(pod, method);
    ++(detachment ? standing_.detached : standing_.attached);
    const bool shaky = isShaky(pod, at_.wallNow);
    standing_.crashing |= shaky;
    if (pod.ready) ++standing_.ready;
    if (pod.ready && !shaky && !detachment) ++standing_.steady;
    if (pod.ready && !shaky && leaving) ++standing_.steadyOnLeaving;

    if (!leaving && !detachment) {
      countStaying(pod);
    } else if (pod.ready && at_.history.readyFor(pod) >= at_.settings.settle) {
      // After a change of course, a pod on a leaving node can itself be a fresh replacement.
      ++standing_.settled;
      if (!detachment && isReached(pod)) ++reachableLeaving_;
    }
    if ((leaving || detachment) && !rivals)
      standing_.residents.push_back({&pod, std::move(method), detachment.has_value()});
  }

  void noteSenior(const Pod& pod, const Method& method) {
    const Node* node = at_.rivals.nodes().contains(pod.node) ? lookUp(at_.snapshot.nodes, pod.node) : nullptr;
    if (node != nullptr && method.move != Move::leave && at_.rivals.isSenior(markedBy(*node)) &&
        NodeMarks::of(*node).leaving) {
      standing_.rival = markedBy(*node);
    }
  }

  bool isReached(const Pod& pod) const {
    return std::ranges::all_of(ports_,
                               [&](const BalancerPort* port) { return port->healthy.contains(pod.node); });
  }

  void countStaying(const Pod& pod) {
    anyStays_ = true;
    if (!pod.ready) {
      ++standing_.starting;
      if (standing_.laggard == nullptr || standing_.laggard->ready || isTroubled(pod)) {
        lags(pod, pod.problem.empty() ? "to be Ready" : fmt::format("to be Ready ({})", pod.problem));
      }
      return;
    }
    if (const Duration left = standing_.settleTime - at_.history.readyFor(pod); left > 0s) {
      standing_.nextSettles = std::min(left, standing_.nextSettles.value_or(left));
      if (standing_.laggard == nullptr)
        lags(pod, "to stay Ready for " + formatDuration(standing_.settleTime));
      return;
    }
    for (const BalancerPort* port : ports_) {
      if (!port->members.contains(pod.node) || port->healthy.contains(pod.node)) continue;
      if (standing_.laggard == nullptr) lags(pod, fmt::format("to be healthy at balancer {}", port->name));
      return;
    }
    ++standing_.settled;
    if (standing_.reachable && isReached(pod)) ++*standing_.reachable;
  }

  void lags(const Pod& pod, std::string lack) {
    standing_.laggard = &pod;
    standing_.lag = std::move(lack);
  }

  const Situation& at_;
  const Workload& workload_;
  std::vector<const BalancerPort*> ports_;
  Standing standing_;
  bool anyStays_ = false;
  int reachableLeaving_ = 0;
};

}  // namespace

Standing standingOf(const Situation& situation, const Workload& workload) {
  return Tally(situation, workload).count();
}

bool departs(const Drain& drain, const Pod& pod) {
  return drain.leaving.contains(pod.node) && (!drain.onlyPods || drain.onlyPods->contains(pod.uid));
}

bool selects(const Service& service, const Pod& pod) {
  return service.ns == pod.ns && !service.selector.empty() &&
         std::ranges::includes(pod.labels, service.selector);
}

bool hasUnknownBalancer(const Service& service, const Drain& drain) {
  return service.loadBalancer && std::ranges::none_of(drain.balancers, [&](const BalancerPort& port) {
           return port.carries(service) ||
                  std::ranges::find(service.addresses, port.address) != service.addresses.end();
         });
}

}  // namespace snp
