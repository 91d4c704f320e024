#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/method/method.h"
#include "plan/moving/index/node_index.h"
#include "plan/moving/index/pod_history.h"
#include "plan/moving/step.h"
#include "plan/node_marks.h"
#include "plan/other_rollouts.h"
#include "plan/traffic/traffic.h"
#include "plan/workload_index.h"

namespace snp {

// All that one step decides from.
struct DrainView {
  const Snapshot& snapshot;
  const Drain& drain;
  const RolloutSettings& settings;
  const MethodChooser& chooser;
  const WorkloadIndex& index;
  const NodeIndex& nodes;
  PodHistory& history;  // only observe() changes it
  const OtherRollouts& otherRollouts;
  Instant now;
  WallTime wallNow;

  Traffic traffic() const {
    return {snapshot, chooser.namespaces(), drain.routing, drain.balancers, settings};
  }
};

// A pod that is on a leaving node, or that we have detached or withdrawn.
struct PodToMove {
  const Pod* pod;
  Method method;
  bool detached = false;
  PodState state = PodState::waiting;  // as decide() has found it
};

// Where one workload stands in a drain.
struct WorkloadStatus {
  const Workload* workload = nullptr;
  std::vector<PodToMove> podsToMove;
  std::vector<const Pod*> stopping;  // terminating on a leaving node
  Names podsThatStay;                // see MovedWorkload
  bool keepsCount = false;           // its owner replaces a pod that goes
  bool mayNotReturn = false;         // by the user's consent
  bool ignoreHealth = false;

  int attached = 0;  // these counts leave out terminating pods
  int detached = 0;
  int withdrawnAttached = 0;  // of the pods to move. A withdrawn pod is not ready
  int withdrawnDetached = 0;
  int returning = 0;  // detached pods on nodes that stay
  int ready = 0;
  int settled = 0;  // ready for long enough that proxies and balancers know
  int steady = 0;   // ready, attached, and with no recent crash
  int steadyOnLeaving = 0;
  int terminating = 0;
  int stranded = 0;                  // on a leaving node that is down, where no pod can finish terminating
  const Pod* strandedPod = nullptr;  // one of those, or one that is about to be
  bool crashing = false;
  bool anyMayTurnReady = false;  // of the unready pods on nodes that stay
  bool awaitsMember = false;     // see noteAwaitedMember()

  const Pod* slowestPod = nullptr;      // the unsettled pod that most needs attention
  std::string slowestPodLacks;          // what it lacks
  const Service* unlistedIn = nullptr;  // set if that is its place in this Service
  Names servicesAwaited;  // the keys of those whose slices lag, or could list a withdrawn pod again
  Duration settleTime = 0s;
  std::optional<Duration> changesIn;  // when time alone next makes any of this different
  std::vector<const Pod*> starting;   // on their way to being ready for the first time, scheduled or not
  std::optional<int> reachable;       // settled pods that a bound balancer reaches, if one leads here
  std::string otherRollout;           // another rollout that is moving this workload, or goes first

  int priority() const { return podsToMove.empty() ? 0 : podsToMove.front().pod->spec->priority; }
  bool inFlight() const { return detached > 0 || withdrawnAttached > 0 || terminating > 0; }
};

// `withdrawnByUs` has the uids of the pods that this run has withdrawn. It notes their slices in the history.
WorkloadStatus statusOf(const DrainView& view, const Workload& workload, const Table<int>& withdrawnByUs);

// How long a replacement must be ready before it counts.
Duration settleTimeOf(const Workload& workload, const Traffic& traffic, const RolloutSettings& settings);

// Whether the drain is to take this pod off its node.
bool departs(const DrainView& view, const Pod& pod);

}  // namespace snp
