#pragma once

#include <map>
#include <vector>

#include "model/routing.h"
#include "model/settings.h"
#include "model/writes.h"
#include "plan/namespace_index.h"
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
    localTraffic,     // its node would drop what a balancer goes on sending there
    refused,          // the server does not let us write its condition, and no label can be removed
    readinessIsMoot,  // a readiness gate, publishNotReadyAddresses or its budget rules that way out
    delayTooLong,     // its condition holds for only a part of the delay
  };

  Way way = Way::none;
  Labels labels;  // to remove
  std::map<const Service*, Risk> risks;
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
};

// It points into its arguments.
class Traffic {
 public:
  Traffic(const Snapshot& snapshot, const NamespaceIndex& namespaces, const Routing& routing,
          const RolloutSettings& settings)
      : snapshot_(snapshot), namespaces_(namespaces), routing_(routing), settings_(settings) {}

  // Those that send it requests. A headless Service that publishes unready pods only lets peers find it.
  std::vector<const Service*> servicesOf(const Pod& pod) const;
  // Whether a balancer may start to send to the pod only some time after it is Ready.
  bool registersLate(const Pod& pod) const;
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

 private:
  Withdrawal chooseWay(const PodToWithdraw& leaving, const std::vector<const Service*>& services) const;
  bool hasPodTargets(const Service& service, const Pod& pod) const;
  // Empty if no safe choice takes the pod out of all of them.
  Labels labelsToRemove(const Pod& pod, const std::vector<const Service*>& services) const;

  const Snapshot& snapshot_;
  const NamespaceIndex& namespaces_;
  const Routing& routing_;
  const RolloutSettings& settings_;
};

// Whether the Service sends to this pod.
bool selects(const Service& service, const Pod& pod);

PodPatch withdrawLabelsPatch(const Pod& pod, const Labels& labels);
// Adds to the patch what undoes that one, if the pod has its note.
void restoreLabels(const Pod& pod, PodPatch& patch);

}  // namespace snp
