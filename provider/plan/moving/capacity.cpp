#include "plan/moving/capacity.h"

#include <algorithm>
#include <limits>

namespace snp {

int desiredPods(const WorkloadStatus& status, const MoverMemory::OfWorkload& known) {
  if (const Controller* controller = status.workload->controller)
    return controller->deleting ? 0 : controller->replicas;
  return known.replicas.value_or(std::numeric_limits<int>::max());
}

int owedPods(const WorkloadStatus& status, const MoverMemory::OfWorkload& known) {
  if (!status.keepsCount || known.givenUp) return 0;
  // A pod that was stranded beforehand is already missing from the baseline.
  const int owed = std::min(desiredPods(status, known) - status.stranded, known.baseline.ready);
  if (!known.fewestWantedSinceMoved) return owed;
  // A later scale-up adds nothing to what is owed: its pods were never on the old nodes.
  return status.ignoreHealth ? 0 : std::min(owed, *known.fewestWantedSinceMoved);
}

int podsToKeep(Turn& turn) {
  const bool movedRecently =
      turn.status.keepsCount && !turn.memory.givenUp && turn.readyBeforeMove > 0 &&
      !turn.decision.timers.hasPassed(turn.lastMoveAt + turn.view.settings.readyTimeout);
  // A canary's pods can come on top of the replicas.
  const bool inCanary = turn.workload.controller != nullptr && turn.workload.controller->inCanary;
  const int most = inCanary ? turn.readyBeforeMove : desiredPods(turn) - turn.status.stranded;
  return std::max(owedPods(turn.status, turn.memory),
                  movedRecently ? std::min(most, turn.readyBeforeMove) : 0);
}

int surplusPods(const WorkloadStatus& status) {
  const Workload& workload = *status.workload;
  if (!workload.canSurge() || workload.controller->updating) return 0;
  return std::max(0, status.attached - workload.controller->replicas);
}

}  // namespace snp
