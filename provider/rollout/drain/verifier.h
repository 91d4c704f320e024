#pragma once

#include <optional>

#include "base/background.h"
#include "plan/health/data_gate.h"
#include "plan/health/node_liveness.h"
#include "plan/health/pod_health.h"
#include "plan/health/soak.h"
#include "plan/moving/mover.h"
#include "plan/removal/clear.h"
#include "plan/removal/daemon_stopper.h"
#include "plan/removal/deregistration.h"
#include "rollout/run.h"

namespace snp {

// Asks the gates, in their order, and adds what they answer to the mover's step.
class Verifier {
 public:
  // It judges what the mover saw in its last step.
  Verifier(Run& run, const Mover& mover);

  // While pods move, only their health is judged.
  void checkHealth(const Drain& drain, Step& step);
  // After that, the step is done only once the old machines may go.
  // With `afresh` it waits for the nodes' heartbeats, which are otherwise listed in the background.
  Result<> checkAll(const Drain& drain, Step& step, bool afresh);
  // From now on, it also stops the DaemonSet pods that take requests. That is not for a step or a hold, after
  // which the nodes may be needed again.
  void noteRemovalIsNext() { removalIsNext_ = true; }
  DaemonStopper& daemons() { return daemons_; }
  // Nobody has watched the pods for a while, so the soak starts over.
  void lostSight();

  // The soak goes on from the time that this has, unless something has lapsed since, and keeps it up to date.
  void keepSoakIn(DrainProgress& progress) { progress_ = &progress; }

  bool soakHasBegun() const { return soakHasBegun_; }
  // None unless it is running, or has run to its end.
  std::optional<Instant> soakEnd() const {
    return soak_.running() ? std::optional(soak_.end()) : std::nullopt;
  }
  // When the waits that were planned, such as the soak, will be over.
  Instant plannedEnd() const { return plannedEnd_; }
  // After a step that checkAll() has left done.
  DrainReport report(const Drain& drain) const;

 private:
  void sayWhyTheSoakStartsOver(const std::string& reason) const;
  Result<> beginSoak(const Drain& drain, const Step& step);
  Duration soakedEarlier() const;
  Traffic trafficOf(const Drain& drain) const;
  void noteSoaked();
  Result<> listHeartbeats(bool afresh);

  Run& run_;
  const Mover& mover_;
  const NodeIndex& nodes_;
  const HashTable<MovedWorkload>& workloads_;
  PodHealth podHealth_;
  Soak soak_;
  NodeLiveness liveness_;
  DataGate data_;
  Deregistration deregistration_;
  DaemonStopper daemons_;
  bool removalIsNext_ = false;
  DrainProgress* progress_ = nullptr;
  bool soakHasBegun_ = false;
  bool soakWasForWorkloads_ = false;
  bool mayExtendPlan_ = true;
  Instant plannedEnd_;
  std::optional<Instant> heartbeatsAskedAt_;
  Background<Table<Lease>> heartbeats_;
};

}  // namespace snp
