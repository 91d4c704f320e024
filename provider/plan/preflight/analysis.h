#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "plan/overrides.h"
#include "plan/preflight/preflight.h"
#include "plan/removal/daemon_pods.h"
#include "plan/scheduling/fit.h"
#include "plan/traffic/traffic.h"

// What the preflight's checks share.
namespace snp::preflight {

// A pod on a leaving node.
struct PlannedMove {
  const Pod* pod;
  const Method* method;
  Move move;              // the method's, or `evict` where a surge turns out not to be possible
  bool maySurge = false;  // the run then surges it, also after a wait and before a forceDelete

  // It stops before its replacement is ready, and by our doing.
  bool stopsFirst() const { return isStopped() && !surges(); }
  bool surges() const { return move == Move::surge || (maySurge && isStopped()); }
  bool isStopped() const { return move == Move::forceDelete || needsEviction(); }
  void giveUpSurge() {
    maySurge = false;
    if (move == Move::surge) move = Move::evict;
  }
  bool needsEviction() const {
    return move == Move::surge || move == Move::evict || (move == Move::wait && method->evictAfter);
  }
};

struct MovingWorkload {
  const Workload* workload;
  std::vector<PlannedMove> moves;  // never empty
  int serving = 0;                 // its ready pods, on any node
  int attached = 0;                // its pods that are neither detached nor terminating
  std::string whyNoSurge;          // of a kind that can surge

  // What the rehearsal has shown.
  std::shared_ptr<const PodSpec> nextSpec;  // of its replacements; null if unknown

  std::optional<DryRunAnswer> replacement;  // none: it needs no dry run
  bool isGuardedByWebhook = false;
  std::string readinessRefusal;  // the server's words; empty if it has not refused
  std::string labelsRefusal;
  bool dependsOnZone = false;  // and the new nodes' zones are not known
};

class Analysis {
 public:
  Analysis(const Snapshot& snapshot, const RolloutSettings& settings, const PreflightInput& input);
  Analysis(const Analysis&) = delete;
  Analysis& operator=(const Analysis&) = delete;

  // Keeps one finding for each workload and code: the gravest, and of those the first.
  void report(const Workload& workload, Finding finding);
  void report(const MovingWorkload& entry, FindingCode code, std::string cause, std::string wayOn,
              std::string inputName = "");
  bool hasReported(const Workload& workload, FindingCode code) const;
  // Whether the pod has been unready for longer than a start takes, and the new nodes will not cure that.
  bool isStuck(const Pod& pod) const;
  // For a workload that stays on its nodes: one of its ready pods on a leaving node, or null.
  const Pod* leavingPodOf(const Workload& workload) const;
  DaemonEnd endOf(const Workload& workload, const Pod& pod) const;
  // Null if none has been reported so far.
  const Finding* blockerOf(const Workload& workload) const;
  // Turns the surges of pods that are not detached yet into evictions.
  void giveUpSurge(MovingWorkload& entry, const std::string& why);
  void noteNoSurge(MovingWorkload& entry, const std::string& why);

  const Snapshot& snapshot;
  const RolloutSettings& settings;
  const PreflightInput& input;
  const Table<Workload> workloads;
  const MethodChooser chooser;
  const std::vector<BalancerPort> balancers;
  const Traffic traffic;
  const Names closed;                // the nodes that will take no pod
  const std::vector<Node> newNodes;  // see imagineNodes()
  // An earlier run has begun, so what is broken now may be its doing, and may end with this run.
  const bool underWay;
  std::vector<MovingWorkload> moving;
  Table<DaemonRefusals> daemonRefusals;  // by workload uid
  Findings findings;

 private:
  std::deque<Method> methods_;
  std::map<std::pair<const Workload*, std::string_view>, size_t> reported_;
  mutable std::unique_ptr<FitModel> model_;  // made when it is first needed
};

// These three come first, since they turn the surges that cannot happen into evictions.
void rehearse(Analysis& analysis);
void checkUpdates(Analysis& analysis);
void checkSurges(Analysis& analysis);

void checkReplacements(Analysis& analysis);
void checkZones(Analysis& analysis);  // before checkRoom()
void checkRoom(Analysis& analysis);
void checkOrder(Analysis& analysis);
void checkTemplates(Analysis& analysis);

void checkBudgets(Analysis& analysis);
void checkGaps(Analysis& analysis);
void checkPodWaits(Analysis& analysis);
void checkNodeWaits(Analysis& analysis);
void checkTraffic(Analysis& analysis);
void checkRequests(Analysis& analysis);
void checkData(Analysis& analysis);
void checkOverrides(Analysis& analysis);

// Last of all, since no finding can be reported after it.
void mergeDataPlaneFindings(Analysis& analysis);

ChangePlan planOf(const Analysis& analysis);

// Whether the workload's owner starts another pod for this one, somewhere else.
bool isReplaced(const Workload& workload, const PlannedMove& planned);

}  // namespace snp::preflight
