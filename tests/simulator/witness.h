#pragma once

#include "model/settings.h"
#include "simulator/world.h"

namespace snp::sim {

// Nobody can act on what happened this recently: it is still on its way through the watches.
inline constexpr Duration newsDelay = 2s;

// Checks the design's promises against the world itself. It uses nothing of plan/ or rollout/.
class Witness {
 public:
  Witness(World& world, const RolloutSettings& settings);
  Witness(const Witness&) = delete;
  Witness& operator=(const Witness&) = delete;

  // Takes the world as it stands for what the workloads are owed.
  void takeStock();
  void userCordons(const std::string& node);
  // A workload is owed no more pods than it has wanted since.
  void userScales(const App& app) { owedTo(app); }

  void beforeChange(const Labels& leases);
  void afterChange();
  void afterDetaching(const Pod& pod);
  void afterReattaching(const Pod& pod);
  void beforeWithdrawing(const Pod& pod);
  void beforeDeleting(const Pod& pod);
  void beforeCreating(const Pool& pool, int size);
  void beforeRemoving(const Vm& vm);

  void expectNoneDetached();
  // Nothing of ours is left on any node or pod.
  void expectClean();
  void expectWhole();

  bool anyMachineDied() const;
  bool anyPodCrashed() const { return !world_.downUntil.empty(); }
  // The sum of the overrides that name the app.
  Override consentOf(const App& app) const;
  void object(const std::string& complaint);
  const std::vector<std::string>& complaints() const { return complaints_; }

  bool evicting = false;  // the pod that stops now does so at our request
  // When the write that lands now was sent, if the server has held it up.
  std::optional<WallTime> heldUpSince;
  // When the run last listed the cluster, if a call has hung or the process has slept since. A clearance
  // lasts for some seconds.
  std::optional<Duration> blindSince;
  bool lastNodesGo = false;      // in a destroy that leaves no node, workloads are owed only a graceful stop
  bool mayStopLastPods = false;  // the user has asked for that
  int stoppedInService = 0;      // pods that were told to stop while requests could reach them
  Names poolsInDoubt;            // whose deletion got no clear answer, so that they cannot be used again
  bool inWrongCluster = false;
  bool severalLineages = false;
  std::optional<int> mostMachines;  // in any one pool
  bool countsAllPools = false;      // towards that limit

 private:
  void beforeStopping(const Pod& pod);
  void checkCapacityWithout(const Pod& pod, bool byUs);
  // In witness_traffic.cpp, with beforeWithdrawing().
  void checkTrafficHasLeft(const Pod& pod);
  bool mayStopInService(const Pod& pod);
  bool controllerMayStopInService(const Pod& pod) const;
  // In witness_consent.cpp, with consentOf().
  bool acceptsDowntime(const App& app) const;
  bool isGivenUp(const App& app) const;
  void checkConsentToStop(const Pod& pod);
  void checkConsentToRemove(const Vm& vm);
  void checkBalancerCanSpare(const Pod& pod);
  void checkIsNoEndpoint(const Pod& daemonPod, const Vm& vm);
  int owedTo(const App& app);
  // A pod on a machine that died after `unknownSince` counts for as long as it reads Ready.
  int readyPods(const App& app, const Pod* except, Duration forAtLeast,
                Duration unknownSince = Duration::max());
  int strandedPods(const App& app);
  bool landedDuringRemoval(const Pod& pod) const;
  void checkDataSurvives(const Vm& vm);
  std::vector<std::string> traces() const;

  World& world_;
  const RolloutSettings& settings_;
  Table<int> owed_;  // by app
  Names firstMachines_;
  Names userCordons_;
  Table<WallTime> reattachedAt_;  // by app: the last time
  Names reattachedLate_;          // apps whose last reattachment was held up
  Names stoppedForGood_;          // apps, in a destroy of the last nodes
  Names deletedByUs_;             // pod uids
  Table<Duration> lastEviction_;  // by node
  Table<Duration> lastMoveOf_;    // by app: its last withdrawal or eviction
  Table<Names> movedOff_;         // the apps, by node
  bool removedSinceEviction_ = true;
  std::vector<std::string> complaints_;
};

}  // namespace snp::sim
