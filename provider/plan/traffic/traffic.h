#pragma once

#include <map>
#include <optional>
#include <vector>

#include "model/routing.h"
#include "model/settings.h"
#include "model/writes.h"
#include "plan/namespace_index.h"
#include "plan/traffic/balancers.h"
#include "plan/workload.h"

// How traffic is taken off a pod before it stops. The preview and the run both ask here.
namespace snp {

// A kubelet puts a pod's Ready condition back every 10 s. The rest of that is for its budget to count it
// again, and for our requests.
inline constexpr Duration longestWithdrawalByReadiness = 6s;

// A pod with no probe reads Ready at once, whether it listens or not.
inline constexpr Duration timeToListen = 30s;

struct Withdrawal {
  enum class Way { none, readiness, labels };
  // Why a request can fail all the same.
  enum class Risk {
    lastEndpoint,  // withdrawing it would only begin the gap sooner
    ownService,  // the Service is there to reach this very pod, so its callers expect it to be away at times
    soleRole,    // the Service leads to whichever pod of the workload has a role, such as the primary
    localTraffic,       // its node would drop what a balancer goes on sending there
    refused,            // the server does not let us write its condition, and no label can be removed
    readinessIsMoot,    // a readiness gate, publishNotReadyAddresses or its budget rules that way out
    delayTooLong,       // its condition holds for only a part of the delay
    podTargets,         // its balancer ignores its condition
    resetsConnections,  // the data plane would, so it stops in service
  };

  Way way = Way::none;
  Labels labels;  // to remove
  std::map<const Service*, Risk> risks;
  bool excludesNode = false;  // its node has to leave the load balancers first
  Duration hook = 0s;         // a preStop sleep that would do instead of a withdrawal
};

// A ready pod that is about to be evicted.
struct PodToWithdraw {
  const Workload& workload;
  const Pod& pod;
  const std::vector<const Budget*>& budgets;
  bool surged = false;  // it is detached, and has a replacement that its Services select too
  bool readinessRefused = false;
  bool labelsRefused = false;
  bool isSurplus = false;  // it is a replacement, and the pod that it was to replace serves again
  bool nodeCanBeExcluded = true;
};

// It points into its arguments.
class Traffic {
 public:
  Traffic(const Snapshot& snapshot, const NamespaceIndex& namespaces, const Routing& routing,
          const std::vector<BalancerPort>& balancers, const RolloutSettings& settings)
      : snapshot_(snapshot),
        namespaces_(namespaces),
        routing_(routing),
        balancers_(balancers),
        settings_(settings) {}

  // Whether a balancer that we cannot ask may lead to the Service.
  bool hasUnknownBalancer(const Service& service) const;
  // How long such a balancer takes to add a target, or to drop one.
  Duration deregisterDelayOf(const Service& service) const;
  // The longest of those in the cluster. None if it has no such balancer.
  std::optional<Duration> longestDeregisterDelay() const;
  // Whether its balancer sends to a node, which passes requests only to its own pods.
  bool arrivesByItsNode(const Service& service, const Pod& pod) const {
    return service.localTraffic && !hasPodTargets(service, pod);
  }

  // Those that send it requests. A headless Service that publishes unready pods only lets peers find it.
  std::vector<const Service*> servicesOf(const Pod& pod) const;
  // How long after it is Ready a balancer may start to send to it.
  Duration registrationTimeOf(const Pod& pod) const;
  // Whether nothing but time can tell that its replacement listens.
  bool needsTimeToListen(const Workload& workload, const Pod& pod) const;
  bool needsWithdrawal(const Pod& pod) const {
    return settings_.trafficDelay > 0s && !servicesOf(pod).empty();
  }
  // How long it has to be out of its Services before it is told to stop. Zero if its own hook sees to that.
  Duration delayFor(const Pod& pod) const;
  // Those of its Services that have no ready pod but this one and those in `going`, by uid.
  std::vector<const Service*> servicesThatNeed(const Workload& workload, const Pod& pod,
                                               const Names& going) const;
  // Whether a withdrawn pod must go back into a Service that has no other endpoint. If the user accepts a
  // gap, it stays out for the sake of its other Services.
  bool isNeededBack(const Workload& workload, const Pod& pod, const Names& going, bool acceptsGap) const;
  Withdrawal choose(const PodToWithdraw& leaving, const Names& going = {}) const;
  const DataPlane& dataPlane() const { return routing_.dataPlane; }

 private:
  Withdrawal chooseWay(const PodToWithdraw& leaving, const std::vector<const Service*>& services) const;
  Withdrawal chooseLocalWay(const PodToWithdraw& leaving, const std::vector<const Service*>& services,
                            const Names& going) const;
  bool hasPodTargets(const Service& service, const Pod& pod) const;
  // How long requests go on reaching a pod that has left its Services.
  Duration lagOf(const Pod& pod) const;
  // How long a balancer goes on sending to a node that has lost its last pod of the Service.
  Duration healthCheckTimeOf(const Service& service) const;
  bool hasPeerOnNode(const Service& service, const Pod& pod, const Names& going) const;
  bool isReachable(const Service& service, const Pod& pod) const;
  // Empty if no safe choice takes the pod out of all of them.
  Labels labelsToRemove(const Pod& pod, const std::vector<const Service*>& services) const;

  const Snapshot& snapshot_;
  const NamespaceIndex& namespaces_;
  const Routing& routing_;
  const std::vector<BalancerPort>& balancers_;
  const RolloutSettings& settings_;
};

// Whether the Service sends to this pod.
bool selects(const Service& service, const Pod& pod);

PodPatch withdrawLabelsPatch(const Pod& pod, const Labels& labels);
// Adds to the patch what undoes that one, if the pod has its note.
void restoreLabels(const Pod& pod, PodPatch& patch);

}  // namespace snp
